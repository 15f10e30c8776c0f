"""The study's results as Markdown tables."""

from collections.abc import Iterable, Sequence
from statistics import mean, stdev
from typing import Any

from kerascap.study.experiments import ROWS

_BLEU = ("bleu1", "bleu2", "bleu3", "bleu4")
_BLEU_HEADS = ("BLEU-1", "BLEU-2", "BLEU-3", "BLEU-4")

Results = dict[str, Any]


def study_tables(results: Results) -> str:
    intro = (
        f"Test split, {results['images']:,} images; {results['encoder']} features; greedy unless "
        "said. Epochs are chosen on the validation split, and RL epoch 0 is the XE start. With "
        "several seeds, a score is their mean, and ± their standard deviation. A gain is in "
        "CIDEr, with its 95% interval and p-value by paired bootstrap over the images."
    )
    sections = {
        "Against the paper, `tutorial` protocol": _paper(results),
        "Methods and rewards, `coco` protocol": _methods(results),
        "The last RL epoch, chosen or not": _last_epochs(results),
        "Gradient variance at the XE model, `cider` reward": _variance(results["variance"]),
        "Search, `coco` protocol": _search(results["search"]),
    }
    return (
        "\n\n".join([intro, *(f"### {title}\n\n{body}" for title, body in sections.items())]) + "\n"
    )


def _paper(results: Results) -> str:
    lines = []
    for row in ROWS:
        result = results["rows"][row.name]
        last = _bleus(result["last"]) if "last" in result else "diverged" if row.reinforced else ""
        ours = [mean(scores[name] for scores in result["best"]["tutorial"]) for name in _BLEU]
        short = [h for h, a, b in zip(_BLEU_HEADS, ours, row.published, strict=False) if a < b]
        published = " / ".join(f"{score:.3f}" for score in row.published)
        lines.append(
            [row.label, _epochs(result), _bleus(result["best"]), last, published, ", ".join(short)]
        )
    heads = ["Row", "Epoch", "BLEU-1..4", "At the last RL epoch", "Yang and Cheng", "Short in"]
    note = "The published figures are for Flickr8k and VGG16: on other data, ignore them."
    return f"{_table(heads, lines)}\n\n{note}"


def _methods(results: Results) -> str:
    lines = []
    for row in ROWS:
        result = results["rows"][row.name]
        scores = result["best"]["coco"]
        lines.append(
            [
                row.label,
                _epochs(result),
                *(_mean(scores, name) for name in (*_BLEU, "rouge_l")),
                _mean(scores, "cider", spread=True),
                _mean(result["last"]["coco"], "cider") if "last" in result else "",
                _gain(result["gain"]) if "gain" in result else "",
            ]
        )
    heads = [
        "Row",
        "Epoch",
        *_BLEU_HEADS,
        "ROUGE-L",
        "CIDEr",
        "At the last RL epoch",
        "Gain over XE",
    ]
    return _table(heads, lines)


def _last_epochs(results: Results) -> str:
    lines, notes = [], []
    for row in (row for row in ROWS if "last" in results["rows"][row.name]):
        result = results["rows"][row.name]
        coco, explained = result["last"]["coco"], result["rl"].get("explained_variance")
        lines.append(
            [
                row.label,
                _mean(coco, "bleu4"),
                f"{mean(s['mean_length'] for s in coco):.1f}",
                *(f"{mean(s[name] for s in coco):.1%}" for name in ("distinct", "dangling")),
                "" if explained is None else f"{explained:.2f}",
            ]
        )
        if recall := result.get("embedding"):
            captions, images = (
                " / ".join(f"{recall[f'val_{sought}_recall_at_{k}']:.1%}" for k in (1, 5, 10))
                for sought in ("caption", "image")
            )
            notes.append(
                f"The joint embedding's validation recall at 1 / 5 / 10 is {captions} for an "
                f"image's captions, and {images} for a caption's image."
            )
    heads = [
        "Row",
        "`coco` BLEU-4",
        "Words",
        "Distinct",
        "Dangling",
    ]
    return "\n\n".join([_table([*heads, "Critic's explained variance"], lines), *notes])


def _variance(variances: dict[str, float]) -> str:
    first = next(iter(variances.values())) or 1.0
    lines = ([label, f"{value:.3g}", f"{value / first:.2f}"] for label, value in variances.items())
    return _table(["Estimator", "Variance", "Relative"], lines)


def _search(models: Results) -> str:
    lines = [
        [
            label,
            search,
            f"{scores['bleu4']:.3f}",
            f"{scores['cider']:.3f}",
            _gain(result["gain"]) if search.startswith("lookahead") else "",
        ]
        for label, result in models.items()
        for search, scores in result["scores"].items()
    ]
    return _table(["Model", "Search", "BLEU-4", "CIDEr", "Gain over the best plain beam"], lines)


def _epochs(result: Results) -> str:
    return ", ".join(map(str, result["epochs"]))


def _bleus(protocols: Results) -> str:
    return " / ".join(_mean(protocols["tutorial"], name) for name in _BLEU)


def _mean(seeds: Sequence[dict[str, float]], name: str, spread: bool = False) -> str:
    values = [scores[name] for scores in seeds]
    return f"{mean(values):.3f}" + (f" ± {stdev(values):.3f}" if spread and len(values) > 1 else "")


def _gain(gain: Results) -> str:
    low, high = gain["interval"]
    return f"{gain['difference']:+.3f} ({low:+.3f} to {high:+.3f}), p = {gain['p_value']:.2g}"


def _table(heads: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [heads, ["---"] * len(heads), *lines])
