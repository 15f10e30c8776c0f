"""SmolVLM's vocabulary, and the way its prompts are laid out."""

from pathlib import Path

from kerascap.text.pretrained import PretrainedVocabulary

# With five tags the model strings them together. Three seldom need more tokens than these, and in
# training padding costs as much as words do.
TAGS, TAG_LENGTH, TAG_TOKENS = 3, 6, 16
TAGS_OPEN, TAGS_JOIN, TAGS_CLOSE = "Tags:", ",", ".\n"
_START, _END, _IMAGE_EDGE = "<|im_start|>", "<end_of_utterance>", "<fake_token_around_image>"


class ChatVocabulary(PretrainedVocabulary):
    """`folder` is the model's."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / "tokenizer.json", ("<|im_end|>", _START, _END, "<|endoftext|>"))

    def template(self) -> tuple[list[int], list[int], list[int]]:
        """The tokens before the image, between the image and the prompt, and up to the answer."""
        token, text = self.id_of, self.encode_verbatim
        before = [token(_START), *text("User:"), token(_IMAGE_EDGE), token("<global-img>")]
        return before, [token(_IMAGE_EDGE)], [token(_END), *text("\nAssistant:")]

    def prompt(self, text: str, tags: list[str]) -> list[int]:
        """The tokens of "Tags: trombone, brass, horn." if there are any, and then of `text`."""
        listed: list[int] = []
        for tag in tags:
            listed += self.encode_verbatim(TAGS_JOIN if listed else TAGS_OPEN)
            listed += self.encode(tag)[:TAG_LENGTH]
        closing = self.encode_verbatim(TAGS_CLOSE) if tags else []
        return listed[:TAG_TOKENS] + closing + self.encode_verbatim(text)
