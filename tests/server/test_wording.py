import pytest

from kerascap.server.wording import asks_for_json, plain_style

SHORT = [
    "",
    "Describe this image.",
    "caption",
    "What’s in this picture?",
    "What do you see?",
    "Describe the photo. Keep it no longer than ten words.",
    "Write a short caption. Use only the key details.",
    "Could you please describe the photo in one sentence?",
    "Write alt text for this image, in under 125 words.",
    "You are a helpful assistant. Describe the scene briefly. Do not go into detail.",
    "Provide exactly one sentence describing the key subject and action in the image. Avoid "
    "filler words and technical jargon.",
    "Write one or two concise sentences that describe the main subject, key actions, and setting "
    "of the image:\n- Describe only what is clearly visible; do not invent names.\n- Use natural "
    "language.\n- Respond with the caption text only.",
]
DETAILED = [
    "Describe this image in detail.",
    "Give me a long description",
    "Describe the photo. Be thorough.",
    "Write a descriptive caption in 3 sentences or fewer that captures the essence of the visual "
    "content. Begin with the subject(s), then add atmosphere (e.g., time of day).",
]
OTHER = [
    "What does the sign say?",
    "What is the text in this image?",
    "Describe the man's hat in detail.",
    "Describe this image. How many dogs are there?",
    "Describe this image. Read the sign.",
    "Describe this image. Only the left dog has a collar, no?",
    "Describe this image in German.",
    "Describe this image. Focus on the sign.",
    "Is this a photo?",
    "Use the picture to count the dogs.",
    "这是什么？",
]


@pytest.mark.parametrize(
    ("text", "style"),
    [(t, s) for ts, s in ((SHORT, "short"), (DETAILED, "detailed"), (OTHER, None)) for t in ts],
)
def test_only_a_request_about_nothing_in_particular_is_plain(text, style):
    assert plain_style(text) == style


def test_a_question_about_json_is_no_wish_for_it():
    assert asks_for_json("Return only valid JSON.")
    assert not asks_for_json("What is in the JSON on this screen?")
