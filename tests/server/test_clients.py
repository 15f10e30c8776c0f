"""Through the official clients, and as PhotoPrism asks."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import ollama
import openai
import pytest
from openai.types.chat import ChatCompletion
from openai.types.responses import Response
from pydantic import BaseModel

from kerascap.errors import InputError
from kerascap.formats.search import Caption, Search
from kerascap.server.answers import Answerer
from kerascap.server.question import Question
from tests.served import ColourTagger, data_url, encoded, generate, photo, send, user

TEMPLATE = '{\n  "labels": [{\n    "name": "",\n    "confidence": 0,\n    "topicality": 0 }]\n}'
LABEL_PROMPT = (
    "Analyze the image and return label objects with name, confidence (0-1), and topicality (0-1)."
    f"\n\nReturn JSON that matches this schema:\n{TEMPLATE}"
)


def chat(gpt, messages, **options):
    return gpt.chat.completions.create(model="any", messages=messages, **options)


def response_input(red, text):
    image = {"type": "input_image", "image_url": data_url(photo(red)), "detail": "low"}
    parts = [{"type": "input_text", "text": text}, image]
    return [{"role": "user", "type": "message", "content": parts}]


def test_openais_chat_streamed_or_not(gpt):
    whole = chat(gpt, user(photo(1)), temperature=0.2, max_tokens=300)
    ChatCompletion.model_validate(whole.to_dict())
    assert (whole.model, whole.choices[0].message.content) == ("colours", "red 1")
    text = 'What does "größe"\n\nmean?'
    with gpt.chat.completions.stream(model="any", messages=user(photo(2), text)) as stream:
        [choice] = stream.get_final_completion().choices
    assert (choice.message.content, choice.finish_reason) == (f"red 2 / {text}", "stop")
    assert [model.id for model in gpt.models.list()] == [gpt.models.retrieve("a/b").id]


def test_openais_responses_streamed_or_not(gpt):
    whole = gpt.responses.create(model="any", input=response_input(3, "Describe this image."))
    assert Response.model_validate(whole.to_dict()).output_text == "red 3"
    with gpt.responses.stream(model="any", input=response_input(4, "Describe it in detail")) as s:
        deltas = [event.delta for event in s if event.type == "response.output_text.delta"]
        assert "".join(deltas) == s.get_final_response().output_text == "red 4 / detailed"


def test_ollama_streamed_or_not(llama):
    assert llama.generate("any", images=[photo(1)]).response == "red 1"
    parts = list(llama.generate("any", "Caption this", images=[photo(2)], stream=True))
    assert [(part.response, part.done) for part in parts] == [("red 2", False), ("", True)]
    messages = [{"role": "user", "content": "Is it day?", "images": [photo(3)]}]
    assert llama.chat("any", messages).message.content == "red 3 / Is it day?"
    parts = llama.chat("any", messages, stream=True)
    assert "".join(part.message.content for part in parts) == "red 3 / Is it day?"
    assert llama.generate("any").done_reason == llama.chat("any").done_reason == "load"
    assert [m.model for m in llama.list().models + llama.ps().models] == ["colours"] * 2
    assert "vision" in llama.show("colours").capabilities


def test_a_chat_is_about_its_latest_photo_and_text(gpt):
    said = [{"role": "assistant", "content": "red"}]
    history = [{"role": "system", "content": "Help."}, *user(photo(1), "Who?"), *said]
    follow_up = chat(gpt, [*history, {"role": "user", "content": "Where?"}])
    assert follow_up.choices[0].message.content == "red 1 / Where?"
    assert chat(gpt, [*history, *user(photo(2))]).choices[0].message.content == "red 2"


def test_a_model_without_prompts_captions_but_answers_no_question(llama, model):
    model.follows_prompts = False
    for text in "Describe it in detail.", "Write a cheerful caption for my blog.":
        assert llama.generate("any", text, images=[photo()]).response == "red 7"
    with pytest.raises(ollama.ResponseError, match="--model general.*400"):
        llama.generate("any", "What does the sign say?", images=[photo()])


def test_clients_at_once_each_get_their_own_caption(gpt, llama):
    def ask(red):
        if red % 2:
            return llama.generate("any", images=[photo(red)]).response
        return chat(gpt, user(photo(red))).choices[0].message.content

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, range(48))) == [f"red {red}" for red in range(48)]


def test_base64_may_be_wrapped_unpadded_or_url_safe(url):
    content = photo(255, kind="BMP") + b"\xfb\xef\xbe"
    wrapped, safe = base64.encodebytes(content), base64.urlsafe_b64encode(content + b"\xff")
    assert b"\n" in wrapped and b"_" in safe and safe.endswith(b"=")
    for image in wrapped.decode(), safe.decode().rstrip("="), data_url(content):
        assert send(url, "/api/generate", generate(images=[image]))[1]["response"] == "red 255"


def test_photoprisms_ollama_engine_gets_a_caption_and_labels(url, model):
    usual = {"id": "1", "suffix": "", "think": False, "options": {"stop": ["\n\n"], "top_p": 0.9}}
    prompt = (
        "Create a caption with exactly one sentence in the active voice that describes the main "
        "visual content. Begin with the main subject and clear action. Avoid text formatting, "
        "meta-language, and filler words."
    )
    assert send(url, "/api/generate", generate(prompt=prompt, **usual))[1]["response"] == "red 7"
    system = "You are a PhotoPrism vision model. Output concise JSON that matches the schema."
    asked = generate(9, prompt=LABEL_PROMPT, system=system, format="json", **usual)
    answer = json.loads(send(url, "/api/generate", asked)[1]["response"])
    assert list(answer) == ["labels"] and len(answer["labels"]) == 5 and model.seen == [7]
    assert answer["labels"][:2] == [
        {"name": "tag 9.0", "confidence": 0.59, "topicality": 1},
        {"name": "tag 9.1", "confidence": 0.43, "topicality": 0.73},
    ]
    for count in 3, 40:
        asked["prompt"] = f"{LABEL_PROMPT}\n- Return AT MOST {count} labels."
        labels = json.loads(send(url, "/api/generate", asked)[1]["response"])["labels"]
        assert len(labels) == count and all(label["confidence"] > 0 for label in labels)


def test_photoprisms_openai_engine_gets_labels_that_claim_nothing_of_nsfw(url):
    fields = {"name": {"type": "string"}, "nsfw": {"type": "boolean"}}
    label = {"type": "object", "properties": fields, "required": list(fields)}
    schema = {"properties": {"labels": {"type": "array", "items": label}}, "required": ["labels"]}
    text = {"format": {"type": "json_schema", "name": "labels_v1", "schema": schema}}
    asked = {"model": "any", "input": response_input(5, LABEL_PROMPT), "text": text}
    [message] = send(url, "/v1/responses", asked | {"max_output_tokens": 1024})[1]["output"]
    best = json.loads(message["content"][0]["text"])["labels"][0]
    assert best == {"name": "tag 5.0", "confidence": 0.59, "topicality": 1}


@pytest.mark.parametrize(
    ("text", "form", "expected"),
    [
        ("", "json", {"caption": "red 7"}),
        ("Describe this photo in detail as JSON.", None, {"caption": "red 7 / detailed"}),
        ("Is it day? Answer in JSON: {}", None, {"answer": "red 7 / Is it day?"}),
        ("Reply with JSON. Is it day?", "json", {"answer": "red 7 / Is it day?"}),
    ],
)
def test_the_model_is_never_asked_for_json(llama, text, form, expected):
    answer = llama.generate("any", text, images=[photo()], format=form)
    assert json.loads(answer.response) == expected


def test_a_schema_is_filled_or_refused(gpt):
    class Entry(BaseModel):
        description: str
        keywords: list[str]

    class Weather(Entry):
        degrees: int

    messages = user(photo(), "Give 2 keywords")
    parsed = gpt.chat.completions.parse(model="any", messages=messages, response_format=Entry)
    expected = Entry(description="red 7", keywords=["tag 7.0", "tag 7.1"])
    assert parsed.choices[0].message.parsed == expected
    with pytest.raises(openai.BadRequestError, match="no other field"):
        gpt.chat.completions.parse(model="any", messages=messages, response_format=Weather)


@pytest.mark.parametrize(
    "optional",
    [lambda s: {"anyOf": [{"type": "null"}, s]}, lambda s: s | {"type": [s["type"], "null"]}],
)
def test_an_optional_field_is_filled_with_its_own_type(url, optional):
    text = {"type": "string"}
    fields = {"alt": optional(text), "tags": optional({"type": "array", "items": text})}
    asked = generate(prompt="Give 1 tags", format={"properties": fields, "required": [*fields]})
    answer = send(url, "/api/generate", asked)[1]["response"]
    assert json.loads(answer) == {"alt": "red 7", "tags": ["tag 7.0"]}


def test_a_detailed_caption_starts_from_the_servers_search(model):
    model.describe_images = lambda images, search: [Caption(str(search), 0.0)]
    search = model.search.overridden(beam=7)
    answer = Answerer(model, search).answer(Question(photo(), "Describe it in detail", "", None))
    assert answer == f"{search} / detailed" != f"{Search()} / detailed"


def test_labels_tell_a_broken_image_from_a_failed_download(url, monkeypatch):
    def offline(self, photo):
        raise InputError("No network.")

    asked = generate(prompt=LABEL_PROMPT)
    assert send(url, "/api/generate", asked | {"images": [encoded(b"no")]})[0] == 400
    monkeypatch.setattr(ColourTagger, "scores", offline)
    assert send(url, "/api/generate", asked) == (503, {"error": "Labels need SigLIP. No network."})
