"""Images with their captions and splits, and what was wrong with the files they came from."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from kerascap.errors import InputError

SPLITS = ("train", "val", "test")
HELD_OUT_SPLITS = SPLITS[1:]
ALL = "all"  # in place of a split: every image
LEFT_OUT = {
    "trained_images": "of the images, as a model learnt from them",
    "generated_captions": "of the references, as `kerascap caption` wrote them",
}
_NOTHING_LEFT = {
    "trained_images": "The model learnt from {:,} of its images. Score it on other photos, or on "
    "the splits that it was trained with; or pass --split all to score these too.",
    "generated_captions": "`kerascap caption` wrote {:,} of its captions, so a score would compare "
    "one model with another, or with itself. Correct some of them, or give "
    "`evaluate` or `score` --keep-generated.",
}


class NothingToScore(InputError):
    """A split of which `for_scoring` leaves nothing."""


@dataclass(frozen=True)
class Problem:
    """Something wrong at a line of a file, and how many captions were skipped because of it.

    One that is `by_design` is the data set's own choice: it is listed, but `strict` lets it pass.
    """

    file: Path
    line: int | None
    message: str
    skipped: int = 0
    by_design: bool = False

    def __str__(self) -> str:
        place = f"{self.file}, line {self.line}" if self.line else self.file
        return f"{place}: {self.message}"


@dataclass(frozen=True)
class Example:
    """One image. `id` is the data set's own id, or else the name; `name` is unique in its set.

    `file` and `line` say where it is first mentioned, and `candidates` are the files that its name
    fits equally well, if there are several. `namesake` is another image that has its file name.
    `original` is the image of which it is a byte-for-byte copy, where splits were drawn.
    `generated` are those of its captions that `kerascap caption` wrote, and nobody corrected.
    """

    id: int | str
    name: str
    path: Path
    captions: tuple[str, ...]
    split: str
    file: Path | None = field(default=None, compare=False, repr=False)
    line: int | None = field(default=None, compare=False, repr=False)
    candidates: tuple[Path, ...] = field(default=(), compare=False, repr=False)
    namesake: str = field(default="", compare=False, repr=False)
    original: str = field(default="", compare=False, repr=False)
    generated: tuple[str, ...] = field(default=(), compare=False, repr=False)

    def problem(self, cause: str, skipped: bool = True) -> Problem:
        count = len(self.captions) if skipped else 0
        return Problem(self.file or self.path, self.line, f"{shown(self.name)}: {cause}", count)


@dataclass(frozen=True)
class CaptionSet:
    """`notes` tell of choices made for the user; `drawn` names the splits that we chose.

    `flagged` are the images left out because the data set disowns all their captions, or by
    `for_scoring`, which gives its counts in `left_out`.
    """

    examples: tuple[Example, ...]
    problems: tuple[Problem, ...] = ()
    notes: tuple[str, ...] = ()
    drawn: tuple[str, ...] = ()
    flagged: tuple[Example, ...] = ()
    left_out: dict[str, int] = field(default_factory=dict, compare=False)

    def split(self, name: str) -> tuple[Example, ...]:
        if name == ALL:
            return self.examples
        if name not in SPLITS:
            raise InputError(f"There is no split {name!r}: choose from {', '.join(SPLITS)}.")
        examples = tuple(example for example in self.examples if example.split == name)
        if examples:
            return examples
        sizes = {split: size for split, size in self.sizes().items() if size}
        held = ", ".join(f"{size:,} in {split}" for split, size in sizes.items()) or "none"
        if name in self.drawn or (name == "train" and self.drawn) or not sizes:
            way_out = "Add more captioned images."
        elif name == "test":
            way_out = f"Pass --split {list(sizes)[-1]}, or --resplit to ignore the data's splits."
        else:
            way_out = "Pass --resplit to ignore the data's own splits and draw new ones."
        raise InputError(f"The data has no usable {name} images (it has {held}). {way_out}")

    def for_scoring(
        self, split: str, keep_generated: bool = False, trained_on: Container[str] = ()
    ) -> Self:
        """The set without what would make a score of `split` too high.

        That is the captions that we wrote, and the held-out images that `trained_on` names.
        """
        scored, changed, counts = self.split(split), {}, Counter[str]()
        for example in scored:
            if split in HELD_OUT_SPLITS and example.name in trained_on:
                counts["trained_images"] += 1
                changed[example.name] = replace(example, captions=())
            elif example.generated and not keep_generated:
                counts["generated_captions"] += len(example.generated)
                own = Counter(example.captions) - Counter(example.generated)
                changed[example.name] = replace(example, captions=(*own.elements(),), generated=())
        gone = {name: example for name, example in changed.items() if not example.captions}
        if len(gone) == len(scored):
            causes = (_NOTHING_LEFT[name].format(count) for name, count in counts.items())
            raise NothingToScore(" ".join([f"Nothing in --split {split} can be scored.", *causes]))
        kept = tuple(changed.get(e.name, e) for e in self.examples if e.name not in gone)
        flagged = (*self.flagged, *gone.values())
        return replace(self, examples=kept, flagged=flagged, left_out=dict(counts))

    def generated(self) -> int:
        """The number of captions that `kerascap caption` wrote."""
        return sum(len(example.generated) for example in self.examples)

    def faults(self) -> list[Problem]:
        """The problems that `strict` stops at."""
        return [problem for problem in self.problems if not problem.by_design]

    def sizes(self) -> dict[str, int]:
        """The number of images in each split."""
        return {name: sum(example.split == name for example in self.examples) for name in SPLITS}

    def report(self) -> dict[str, Any]:
        """What `check --json` prints. The first three count what is usable."""
        return {
            "images": len(self.examples),
            "captions": sum(len(example.captions) for example in self.examples),
            "splits": self.sizes(),
            "generated": self.generated(),
            "skipped": sum(problem.skipped for problem in self.problems),
            "problems": [
                {"file": str(p.file), "line": p.line, "message": p.message, "skipped": p.skipped}
                for p in self.problems
            ],
        }

    def summary(self) -> str:
        """Such as `8,000 images with 40,000 captions (train 6,000, val 1,000, test 1,000)`."""
        captions = sum(len(example.captions) for example in self.examples)
        sizes = ", ".join(f"{split} {size:,}" for split, size in self.sizes().items())
        return f"{_count(len(self.examples), 'image')} with {_count(captions, 'caption')} ({sizes})"

    def tally(self) -> str:
        """Such as `2 problems, 5 captions skipped`."""
        if not self.problems:
            return "no problems"
        skipped = sum(problem.skipped for problem in self.problems)
        return f"{_count(len(self.problems), 'problem')}, {_count(skipped, 'caption')} skipped"


def left_out_notes(counts: dict[str, int]) -> list[str]:
    return [f"Left out: {count:,} {LEFT_OUT[name]}." for name, count in counts.items() if count]


def shown(name: str) -> str:
    """An image's name for a message: on one line, and whole unless it is too long to be a path."""
    name = name.strip().replace("\n", r"\n").replace("\t", r"\t")  # as in JSON's photos\new.jpg
    return name if len(name) <= 1000 else f"{name[:200]}..."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
