"""Sending a model folder to the Hugging Face Hub, with its card."""

import re
from pathlib import Path
from typing import Any

import huggingface_hub as hub

from kerascap._support.console import say, warn
from kerascap._support.downloads import HUB_NAME
from kerascap._support.paths import user_path
from kerascap._support.registry import is_import_path
from kerascap._support.version import __version__
from kerascap.encoders import PRESETS
from kerascap.encoders.lookup import UNSCALED
from kerascap.errors import InputError, first_line
from kerascap.formats.hub import HUB, at_commit, hub_name
from kerascap.formats.model_folder import DESCRIPTION, FILES, Description
from kerascap.formats.versions import read_stamped

CARD = "README.md"
_BEGIN, _END = "<!-- kerascap: each push rewrites from here -->", "<!-- kerascap: to here -->"
_NO_METADATA = "---\n{}\n---\n"  # the client warns of a card without a header
_METADATA = {"library_name": "kerascap", "pipeline_tag": "image-to-text", "tags": ["keras"]}


def push(
    folder: Path,
    repo_id: str,
    card: str | Path | None,
    source: Path | None,
    private: bool | None,
    token: str | None,
) -> str:
    """Send `folder` in one commit, and give its name at that commit.

    `source` is the folder that the model was read from, which may have a card.
    """
    name = hub_name(HUB + str(repo_id).removeprefix(HUB))
    if name["revision"]:
        raise InputError(f"A push goes to the main branch. Leave @{name['revision']} out.")
    repository, about, api = name["repository"], Description.read(folder), hub.HfApi(token=token)
    given = _read_card(user_path(card)) if card else None
    try:
        api.create_repo(repository, private=private is not False, exist_ok=True)
        before = api.model_info(repository)
        if private is not None and private != before.private:
            raise InputError(
                f"{name[0]} is already {'private' if before.private else 'public'}. Change that in "
                "its settings on the hub, or leave `private` out."
            )
        there = {file.rfilename for file in before.siblings or ()}
        if not given and CARD in there:
            given = _read_card(Path(api.hf_hub_download(repository, CARD, revision=before.sha)))
        text = _card(given or _own_card(source, about, repository), about, name[0])
        files: dict[str, Any] = {file.name: file for file in sorted(folder.iterdir())}
        stale = there.intersection(FILES).difference(files)
        operations: list[Any] = [hub.CommitOperationDelete(file) for file in stale]
        operations += [hub.CommitOperationAdd(*f) for f in (files | {CARD: text.encode()}).items()]
        message = f"Upload the model with kerascap {__version__}"
        commit = api.create_commit(
            repository, operations, commit_message=message, parent_commit=before.sha
        )
    except InputError:
        raise
    except Exception as error:  # the client's errors have no closer base in common
        raise InputError(f"Could not push to {name[0]}: {_cause(error)}.") from error
    say(f"Pushed to {api.endpoint}/{repository} ({'private' if before.private else 'public'})")
    for need in _needs(about):
        warn(need)
    return at_commit(name[0], commit.oid)


def _cause(error: Exception) -> str:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403):
        return f"not allowed (HTTP {status}). Set HF_TOKEN to a token that may write there"
    if status == 412:
        return "another commit came in meanwhile. Push again"
    return " ".join(str(error).split()).rstrip(".") or type(error).__name__


def _read_card(file: Path) -> hub.ModelCard:
    try:
        text = file.read_text("utf-8-sig")
        return hub.ModelCard(text if text.lstrip().startswith("---") else _NO_METADATA + text)
    except Exception as error:  # of the file, its YAML or its metadata
        raise InputError(
            f"The card {file} cannot be read ({first_line(error)}). Give a Markdown file in UTF-8 "
            "as `card`."
        ) from error


def _own_card(source: Path | None, about: Description, repository: str) -> hub.ModelCard:
    """The one in its folder, unless the model has learnt since."""
    if source and (source / CARD).is_file():
        saved = read_stamped(source / DESCRIPTION).get("checksums", {})
        if saved.get("decoder.safetensors") == about.checksums["decoder.safetensors"]:
            return _read_card(source / CARD)
    return hub.ModelCard(f"{_NO_METADATA}# {repository.partition('/')[2]}\n")


def _card(card: hub.ModelCard, about: Description, name: str) -> str:
    """`card`, with our section added or brought up to date. Its own text and metadata stay."""
    for key, value in _METADATA.items():
        card.data[key] = card.data.get(key) or value
    notes = [need[0].upper() + need[1:] for need in _needs(about)]
    if about.trained_on:
        notes.append("Anyone who has a photo can tell whether this model learnt from it.")
    section = f"""{_BEGIN}
## Use

An image captioner for kerascap {__version__} or later: the decoder `{about.decoder}` on the frozen
encoder `{about.encoder.name}`, with the search `{about.search}`.
The encoder's weights are not in this repository, and have terms of their own.

```sh
kerascap caption photo.jpg --model {name}
```

```python
from kerascap.inference import open_model

open_model("{name}").caption("photo.jpg")
```

Captions can be wrong. Read one before you publish it. {" ".join(notes)}
{_END}"""
    ours = re.compile(f"{_BEGIN}.*?{_END}", re.DOTALL)
    text, found = ours.subn(lambda _: section, card.text, count=1)
    card.text = text if found else f"{text.rstrip()}\n\n{section}\n"
    return card.content


def _needs(about: Description) -> list[str]:
    """What the repository lacks to caption a photo on another computer."""
    encoder = about.encoder.name.removesuffix(UNSCALED)
    needs = [
        f"the code of `{part}` is not in the repository. Opening the model needs that module, and "
        "`--trust-code`."
        for part in (about.decoder, encoder)
        if is_import_path(part)
    ]
    if about.encoder.foreign:
        needs.append("this model reads precomputed features, not photos.")
    elif not (encoder in PRESETS or is_import_path(encoder) or HUB_NAME.fullmatch(encoder)):
        needs.append("its encoder is a local folder. Others need a copy, as `--encoder-weights`.")
    return needs
