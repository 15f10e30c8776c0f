"""The samples of a tar, as WebDataset's writers make one, or as `tar cf` packs a folder.

The webdataset library needs each sample's members side by side, and no dot in its name.
"""

import json
import os
import posixpath
import re
import tarfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kerascap.data.folders import is_clutter, is_image_name, is_mask
from kerascap.data.provenance import SIDECAR_RECORD, by_model, fingerprint, recorded
from kerascap.data.readers.rows import LONGEST_LINE, TOO_LONG
from kerascap.data.readers.sidecars import SIDECAR_SUFFIXES, captions_in

_TEXTS = (*SIDECAR_SUFFIXES, ".text")
_MAIN_IMAGE = re.compile(r"((image|img|photo|rgb)\.)?\w*")  # and not x.mask.png


@dataclass
class Sample:
    """`fields` are those of its JSON, and `texts` has the captions of each text part.

    `fault` is why one of its members could not be read. `generated` has the fingerprints of the
    captions that `kerascap caption` wrote for its photo.
    """

    images: dict[str, bytes] = field(default_factory=dict)
    fields: dict[str, Any] = field(default_factory=dict)
    texts: dict[str, list[str]] = field(default_factory=dict)
    fault: str = ""
    generated: list[str] = field(default_factory=list)


def tar_samples(file: Path) -> Iterator[Sample]:
    """Raises TarError if the file is damaged."""
    with tarfile.open(file, "r:") as tar:
        members = [member for member in tar if _is_part(member)]
        _check_whole(file)
        names = [posixpath.normpath(member.name) for member in members]
        samples: dict[tuple[str, int], dict[str, tarfile.TarInfo]] = defaultdict(dict)
        seen: Counter[str] = Counter()  # a name that comes again begins another sample
        for member, name, key in zip(members, names, _keys(names), strict=True):
            samples[key, seen[name]][name[len(key) + 1 :].lower()] = member
            seen[name] += 1
        written = _written(tar)
        for (key, _), parts in samples.items():
            sample = _sample(tar, key, parts)
            for photo in sample.images.values() if written else ():
                sample.generated += written.get(fingerprint(photo), [])
            yield sample


def _written(tar: tarfile.TarFile) -> dict[str, list[str]]:
    """Captions' fingerprints by their photo's, from the records that were packed with sidecars."""
    written: dict[str, list[str]] = defaultdict(list)
    for member in tar:
        if posixpath.basename(member.name) == SIDECAR_RECORD and member.isfile():
            for _, entry in recorded(tar.extractfile(member) or ()):
                written[entry.photo] += [entry.caption] * by_model(entry)
    return written


def _is_part(member: tarfile.TarInfo) -> bool:
    path = Path(member.name)
    is_wanted = is_image_name(path.name) or path.suffix.lower() in (*_TEXTS, ".json")
    is_hidden = is_mask(path) or any(is_clutter(part) for part in path.parts if part != "..")
    return (member.isfile() or member.islnk()) and is_wanted and not is_hidden


def _check_whole(file: Path) -> None:
    """A tar ends with two blocks of zeros. `tarfile` takes a cut in a header for the end."""
    end = bytes(2 * tarfile.BLOCKSIZE)
    with file.open("rb") as stream:
        stream.seek(max(stream.seek(0, os.SEEK_END) - len(end), 0))
        if stream.read() != end:
            raise tarfile.ReadError("unexpected end of data")


def _keys(names: list[str]) -> Iterator[str]:
    """Each member's sample: the stem that an image shares with a text, as `v1.5` or `a.jpg`.

    Where none does, as for x.image.jpg and x.caption.txt, the name ends at its first dot.
    """
    texts = [name for name in names if name.lower().endswith(_TEXTS)]
    texts = texts or [name for name in names if not is_image_name(name)]
    images = {key for name in filter(is_image_name, names) for key in (name, _stem(name))}
    stems = images.intersection(map(_stem, texts))
    are_dotted = any("." in posixpath.basename(stem) for stem in stems)
    for name in names:
        cuts = [name[: dot.start()] for dot in re.finditer(r"\.(?!.*/)", name)]
        shared = (cut for cut in [name, *reversed(cuts)] if cut in stems)
        yield next(shared, cuts[-1] if are_dotted else cuts[0])


def _stem(name: str) -> str:
    return name.rpartition(".")[0]


def _sample(tar: tarfile.TarFile, key: str, parts: dict[str, tarfile.TarInfo]) -> Sample:
    def content(part: str) -> bytes:
        stream = tar.extractfile(parts[part])
        return stream.read() if stream else b""

    images = [part for part in parts if is_image_name(parts[part].name)]
    main = list(filter(_MAIN_IMAGE.fullmatch, images)) or images
    sample = Sample({f"{key}.{part}".rstrip("."): content(part) for part in main})
    for part in (part for part in parts if part not in images):
        try:
            if parts[part].size > LONGEST_LINE:
                raise ValueError(TOO_LONG)
            if part.endswith("json"):
                value = json.loads(content(part))
                sample.fields |= (
                    value if isinstance(value, dict) else {_stem(part) or "json": value}
                )
            else:
                text = "\n".join(content(part).decode("utf-8-sig").splitlines())
                sample.texts[_stem(part) or part] = [line for _, line in captions_in(text)]
        except (ValueError, RecursionError) as error:
            cause = "it is too deeply nested" if isinstance(error, RecursionError) else error
            sample.fault = f"its {part} part cannot be read: {cause}"
    return sample
