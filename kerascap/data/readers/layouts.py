"""Telling which files hold the captions."""

import itertools
import re
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from kerascap._support.paths import user_path
from kerascap.data.caption_set import Problem
from kerascap.data.folders import ImageFinder, image_stem, is_image_name, walk, without_query
from kerascap.data.library import XMP_SUFFIX, is_xmp
from kerascap.data.readers.columns import SAMPLE_ROWS
from kerascap.data.readers.descriptions import read_descriptions
from kerascap.data.readers.files import SUFFIXES, read_file
from kerascap.data.readers.lines import OnlyNames, listed_split
from kerascap.data.readers.rows import NoCaptions, NotCaptions, Reading, Undecided, clean_name
from kerascap.data.readers.shards import SHARD_SUFFIXES
from kerascap.data.readers.sidecars import SIDECAR_SUFFIXES, images_of, read_sidecars
from kerascap.data.source import DataSource
from kerascap.data.splits import split_named, split_word
from kerascap.errors import InputError

# These ship beside the captions of public sets. Some would read as captions, some take minutes.
_NEVER = re.compile(
    r"(readme|licen[cs]e)\.|~\$|.*\.lemma\.|(instances|person_keypoints|panoptic|stuff)_.*json$"
    r"|(expert|crowdflower)annotations",
    re.IGNORECASE,
)
_SOUNDS_LIKE_CAPTIONS = re.compile(r"caption|metadata|token|annotation|dataset_", re.IGNORECASE)
_RESULTS = re.compile(
    r'\s*\[\s*\{(\s*"(image_id|caption|score)"\s*:\s*("(\\.|[^"\\])*"|[-\d.e]+),?)+\s*\}'
)


def read_captions(path: Path, source: DataSource) -> Reading:
    """Read a caption file, or the one data set in a folder."""
    top = path if path.is_dir() else path.parent
    finder = ImageFinder([user_path(source.images) if source.images else top])
    if not path.is_dir():
        return _placed({path: read_file(path, source, finder)}, top)
    closed: list[Problem] = []
    files = _caption_files(path, source, closed)
    if _asks_for_descriptions(source):
        reading = read_descriptions(path, finder)
        return _of_folder(reading, path, closed)
    has_xmp = any(map(is_xmp, files))
    files = list(itertools.filterfalse(is_xmp, files))
    shards = [file for file in files if file.suffix.lower() in SHARD_SUFFIXES]
    files = [file for file in files if file.suffix.lower() not in SHARD_SUFFIXES]
    named = {file for file in files if _is_of_one_image(file, finder)}
    readings, reasons = _read_each([file for file in files if file not in named], source, finder)
    tables = {file: read for file, read in readings.items() if not read.fallback}
    fallbacks = {file: read for file, read in readings.items() if read.fallback}
    sure = {file: read for file, read in tables.items() if not _is_by_product(file, read, finder)}
    likely = {f: read for f, read in fallbacks.items() if not _is_by_product(f, read, finder)}
    texts = [
        file
        for file in files
        if file.suffix.lower() in SIDECAR_SUFFIXES
        and not isinstance(reasons.get(file), OnlyNames)
        and file not in tables
    ]
    homes = {file.parent for file in named.intersection(texts)}
    sidecars = [file for file in texts if file.parent in homes]
    are_stray = len(texts) > 1 and not fallbacks.keys() >= set(texts)
    if are_stray and not (sure or likely or shards or finder.by_stem):
        sidecars = texts  # with no image in sight they may be sidecars yet, for scoring or features
    if sure or sidecars:
        chosen = tables if source.captions else sure
    elif shards:
        reading = _read_shards(path, shards, source, finder)
        return replace(reading, problems=reading.problems + closed)
    else:
        is_pointed = source.captions or source.images or source.features
        if not (likely or is_pointed or any(type(r) is Undecided for r in reasons.values())):
            reading = read_descriptions(path, finder)
            # A table that names its images by number outweighs a few descriptions.
            if len(reading.rows) > len(reading.problems) * bool(readings):
                reading.notes += [_unread_note(file, path) for file in list(readings)[:1]]
                return _of_folder(reading, path, closed)
            damaged = [problem for problem in reading.problems if problem.skipped]
            reasons |= {problem.file: NotCaptions(str(problem)) for problem in damaged}
        chosen = likely or tables or fallbacks
    if not source.captions:
        _refuse_several(path, list(chosen), sidecars)
    if chosen:
        reading = _placed(chosen, path)
    elif sidecars:
        reading = _of_folder(read_sidecars(sidecars, path, finder, source.encoding), path, [])
    else:
        causes = [*(InputError(str(p)) for p in closed), *reasons.values()]
        only_photos = finder.by_stem and not (causes or source.captions or source.images)
        raise _nothing_found(path, causes, NoCaptions if only_photos else InputError)
    if unread := [file for file in likely if file not in chosen and file not in sidecars] + shards:
        reading.notes.append(_unread_note(unread[0], path))
    if has_xmp and not source.captions:
        reading.notes.append(
            f"{path}: the XMP sidecars were not read; --captions '*.xmp' reads them."
        )
    return replace(reading, problems=reading.problems + closed)


def _unread_note(file: Path, folder: Path) -> str:
    name = file.relative_to(folder).as_posix()
    return f"{folder}: {name} was not read; --captions chooses the files."


def _asks_for_descriptions(source: DataSource) -> bool:
    return (source.captions or "").lower() == f"*{XMP_SUFFIX}"


def _of_folder(reading: Reading, folder: Path, closed: list[Problem]) -> Reading:
    """Captions that lie with their photos, in a folder that may be one split."""
    split = _own_split(folder)
    for row in reading.rows:
        row.split = split
    return replace(reading, problems=reading.problems + closed)


def _nothing_found(folder: Path, reasons: list[InputError], kind: type[InputError]) -> InputError:
    reasons.sort(
        key=lambda reason: (not isinstance(reason, Undecided), type(reason) is NotCaptions)
    )
    if reasons and type(reasons[0]) is Undecided:
        return reasons[0]
    return kind(
        f"{folder}: found no captions. Expected a CSV, TSV, JSON, JSON Lines or Parquet file of "
        "images and captions, WebDataset shards, a .txt beside each image, or descriptions in "
        "XMP or IPTC." + "".join(f"\n  {reason}" for reason in reasons[:5])
    )


def _read_shards(
    folder: Path, shards: list[Path], source: DataSource, finder: ImageFinder
) -> Reading:
    """The shards of one folder, or of its splits' folders, are one set."""
    tars = {file.with_suffix("") for file in shards if file.suffix.lower() == ".tar"}
    # img2dataset writes its log of each tar beside it, as Parquet.
    shards = [f for f in shards if f.suffix.lower() == ".tar" or f.with_suffix("") not in tars]
    sets = {
        tuple(part for part in file.parent.relative_to(folder).parts if not split_word(part)): file
        for file in shards
    }
    if len(sets) > 1 and not source.captions:
        patterns = [
            repr(file.with_name(f"*{file.suffix}").relative_to(folder).as_posix())
            for file in list(sets.values())[:20]
        ]
        raise InputError(
            f"{folder} holds several sets of shards: {', '.join(patterns)}. Choose with "
            "--captions PATTERN, or give one set's folder as DATA."
        )
    scattered = len({file.parent for file in shards}) > 1  # as in test-clean/ beside train-clean/
    words = {
        file: _split_place(file, folder) or (split_word(file.parent.name) if scattered else "")
        for file in shards
    }
    unread = []
    if "train" in map(split_named, words.values()) and not (source.captions or source.resplit):
        unread = [file for file in shards if not words[file]]  # a split of the set's own naming
    readings = {file: read_file(file, source, finder) for file in shards if file not in unread}
    for file, reading in readings.items():
        for row in reading.rows:
            row.split = row.split or words[file]
    whole = _placed(readings, folder)
    kinds = {re.sub(r"^.*?: |[\d,]+", "", note): note for note in reversed(whole.notes)}
    whole.notes = list(kinds.values())[::-1]  # each once, from the first shard that has it
    if unread:
        whole.notes.append(
            f"{folder}: passed over the shards that are named for no known split "
            f"({len(unread):,}), such as {unread[0].name}. --captions chooses the files."
        )
    return whole


def _caption_files(folder: Path, source: DataSource, problems: list[Problem]) -> list[Path]:
    """The files that might hold captions, or those that --captions names."""
    pattern = source.captions
    if pattern and (folder / pattern).is_file():
        return [folder / pattern]
    files, runs = [], set()
    found = walk(folder, ImageFinder.DEPTH, lambda at, why: problems.append(Problem(at, None, why)))
    for at, _, names in found:
        if at.parent in runs or (at != folder and {"run.json", "history.jsonl"} & set(names)):
            runs.add(at)  # a training run was written into the data's folder
            continue
        names = [name for name in names if name.lower().endswith((*SUFFIXES, XMP_SUFFIX))]
        files += [at / name for name in names if not _NEVER.match(name)]
    if not pattern or _asks_for_descriptions(source):
        return files
    chosen = [
        file
        for file in files
        if fnmatch(file.name, pattern) or fnmatch(file.relative_to(folder).as_posix(), pattern)
    ]
    if not chosen:
        raise InputError(f"--captions {pattern}: no caption file in {folder} has such a name.")
    return chosen


def _is_of_one_image(file: Path, finder: ImageFinder) -> bool:
    """Whether it is a sidecar, or a photo library's JSON record of an image."""
    suffix = file.suffix.lower()
    is_record = suffix == ".json" and not _SOUNDS_LIKE_CAPTIONS.search(file.name)
    return (suffix in SIDECAR_SUFFIXES or is_record) and bool(images_of(file, finder))


def _read_each(
    files: list[Path], source: DataSource, finder: ImageFinder
) -> tuple[dict[Path, Reading], dict[Path, InputError]]:
    """The files that hold captions or seem meant to, and why the others were passed over."""
    readings: dict[Path, Reading] = {}
    reasons: dict[Path, InputError] = {}
    for file in files:
        try:
            if listed_split(file, source.encoding):
                raise OnlyNames(file)
            readings[file] = read_file(file, source, finder)
        except NotCaptions as error:
            reasons[file] = error
        except InputError as error:
            meant = _SOUNDS_LIKE_CAPTIONS.search(file.name) or split_word(file.stem)
            if meant or file.suffix.lower() not in (".json", *SIDECAR_SUFFIXES):
                readings[file] = Reading(error=error)
            else:
                reasons[file] = error
    return readings, reasons


def _is_by_product(file: Path, reading: Reading, finder: ImageFinder) -> bool:
    """Whether it only reads like captions: a report that names no image, or a model's results."""
    if reading.error:
        return False
    names = (without_query(clean_name(row.image)) for row in reading.rows[:SAMPLE_ROWS])
    if not any(is_image_name(name) or image_stem(name) in finder.by_stem for name in names):
        return True
    with file.open(encoding="ascii", errors="replace") as stream:
        return _RESULTS.match(stream.read(4096)) is not None


def _refuse_several(folder: Path, files: list[Path], sidecars: list[Path]) -> None:
    """Several files are one set if each is a different split, or each a folder's metadata."""
    splits = {split_named(_split_place(file, folder)) for file in files}
    one_set = (None not in splits and len(splits) == len(files)) or (
        all(file.stem.lower() == "metadata" for file in files)
        and len({file.parent for file in files}) == len(files)
    )
    if not files or (not sidecars and (len(files) == 1 or one_set)):
        return
    names = [file.relative_to(folder).as_posix() for file in files[:20]]
    if sidecars:
        names.append(f"'*{sidecars[0].suffix}' (a file for each image, such as {sidecars[0].name})")
    raise InputError(
        f"{folder} holds several sets of captions: {', '.join(names)}. Choose with --captions NAME "
        "(a pattern such as '*2017.json' takes several), or give the file as DATA, with --images "
        "DIR if the images are elsewhere."
    )


def _placed(readings: dict[Path, Reading], top: Path) -> Reading:
    """Join the files' rows, adding what a file's name and folder say of its split and images."""
    whole = Reading()
    scattered = len({file.parent for file in readings}) > 1
    for file, reading in readings.items():
        if reading.error:
            raise reading.error
        word = _split_place(file, top)
        folder = word
        if file.is_relative_to(top) and (scattered or word in file.parent.parts):
            folder = "/".join(file.parent.relative_to(top).parts)
        split = word or _own_split(top)
        for row in reading.rows:
            row.split, row.folder = row.split or split, row.folder or folder
        whole.extend(reading)
    return whole


def _split_place(file: Path, top: Path) -> str:
    """The folder below `top`, or the word in the file's name, that names a split; or ''."""
    folders = file.parent.relative_to(top).parts if file.is_relative_to(top) else ()
    return next(filter(split_named, folders), "") or split_word(file.stem)


def _own_split(top: Path) -> str:
    """A folder named `test` is that split beside a `train`, and otherwise somebody's trial."""
    top = top.resolve()
    split = split_named(top.name)
    if split and any(
        split_named(other.name) not in (None, split) for other in top.parent.iterdir()
    ):
        return split
    return ""
