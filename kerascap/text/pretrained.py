"""The vocabulary of a pretrained language model, from its byte-level tokenizer.json."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import msgspec
from tokenizers import Tokenizer

from kerascap.errors import InputError
from kerascap.text.special import SpecialIds
from kerascap.text.vocabulary import PRETRAINED, Vocabulary

# A byte-level token spells printable bytes as themselves, and the others as U+0100 and up.
_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_OTHERS = [byte for byte in range(0x100) if byte not in _PRINTABLE]
# A caption is one line, so a control character prints as a space.
_BYTES = {0x100 + n: byte if byte > 0x7F else 0x20 for n, byte in enumerate(_OTHERS)}


class PretrainedVocabulary(Vocabulary):
    """It spells any text, with its case and punctuation, so it never grows.

    A token may hold a part of a character, so each character of its `pieces` stands for one byte.

    Args:
        special: the tokens for padding, start, end and unknown.
    """

    byte_level = True

    def __init__(self, file: Path, special: tuple[str, str, str, str]) -> None:
        try:
            document = msgspec.json.decode(file.read_bytes())
            silent = {entry["id"]: entry["content"] for entry in document["added_tokens"]}
            self._ids = document["model"]["vocab"] | {token: n for n, token in silent.items()}
            # Without its added tokens, "<image>" in a caption is text.
            plain = Tokenizer.from_str(
                msgspec.json.encode(document | {"added_tokens": []}).decode()
            )
            # transformers still needs tokenizers 0.x, which has no such step.
            self._tokenizer: Any = plain.compile() if hasattr(plain, "compile") else plain
        except Exception as error:  # the library raises nothing more specific
            raise InputError(f"{file} is not a tokenizer ({error}). Copy it again.") from error
        self._file, self.tokenizer = file, PRETRAINED
        self.tokens = tuple(sorted(self._ids, key=self._ids.__getitem__))
        self.special = SpecialIds(*map(self.id_of, special))
        self.pieces = tuple(
            "" if n in silent else token.translate(_BYTES) for n, token in enumerate(self.tokens)
        )

    def id_of(self, token: str) -> int:
        if token not in self._ids:
            raise InputError(f"{self._file} has no token {token}: it is another model's.")
        return self._ids[token]

    def grown(self, captions: Iterable[str], min_count: int | None = None) -> Self:
        return self

    def encode(self, text: str, rare: dict[str, int] | None = None) -> list[int]:
        """The ids of a caption, which follows its prompt after a space."""
        return self.encode_verbatim("".join(f" {word}" for word in text.split()))

    def encode_verbatim(self, text: str) -> list[int]:
        text = text.encode(errors="replace").decode()  # JSON can hold half of a surrogate pair
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)
