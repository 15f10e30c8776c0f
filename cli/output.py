"""Score reports on standard output, as a table or as JSON."""

import json
from collections.abc import Sequence
from typing import Any

import click

from kerascap._support.console import plain
from kerascap.data.caption_set import left_out_notes

LABELS = {
    "bleu1": "BLEU-1",
    "bleu2": "BLEU-2",
    "bleu3": "BLEU-3",
    "bleu4": "BLEU-4",
    "meteor": "METEOR",
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr-D",
    "siglip_score": "SigLIP",
    "chair_s": "CHAIRs",
    "chair_i": "CHAIRi",
}


def print_scores(report: dict[str, Any], as_json: bool) -> None:
    """Print a `score_report`."""
    if as_json:
        click.echo(json.dumps(report))
        return
    floor = report.get("floor") or {}
    rows = [["", "Score", "Floor" if floor else ""]]
    for name, label in LABELS.items():
        if report.get(name) is not None:
            rows.append(
                [label, f"{report[name]:.4f}", f"{floor[name]:.4f}" if name in floor else ""]
            )
    _print_table(rows)
    _explain_chair(report)
    click.echo(
        f"Images: {report['images']:,}. Mean length: {report['mean_length']:.1f} {report['unit']}. "
        f"Distinct captions: {report['distinct']:.1%}. Dangling endings: {report['dangling']:.1%}. "
        f"Repeats: {report['repeats']:.1%}."
    )
    if floor:
        click.echo(plain(f'The floor gives every image one training caption: "{floor["caption"]}"'))
    _print_footer(report)


def print_comparison(report: dict[str, Any], names: tuple[str, str], as_json: bool) -> None:
    """Print a `compare_report` of the two files in `names`."""
    if as_json:
        click.echo(json.dumps(report))
        return
    click.echo(plain(f"A: {names[0]}\nB: {names[1]}\n"))
    rows = [["", "A", "B", "B - A", "95% interval", "p"]]
    for name, label in LABELS.items():
        if row := report.get(name):
            scores = [f"{row['a']:.4f}", f"{row['b']:.4f}", f"{row['difference']:+.4f}"]
            interval = "{:+.4f} to {:+.4f}".format(*row["interval"])
            rows.append([label, *scores, interval, f"{row['p_value']:.2g}"])
    _print_table(rows)
    _explain_chair(report)
    click.echo(
        f"Images: {report['images']:,}. "
        f"Paired bootstrap: {report['resamples']:,} resamples, seed {report['seed']}."
    )
    _print_footer(report)


def _print_footer(report: dict[str, Any]) -> None:
    if report["unit"] == "characters":
        click.echo(
            "These captions have no spaces, so each character counts as a word. Such scores are "
            "higher than those by words, which --protocol chinese gives for Chinese."
        )
    for note in left_out_notes(report["left_out"]):
        click.echo(note)
    click.echo(plain(f"Signature: {report['signature']}"))


def _explain_chair(report: dict[str, Any]) -> None:
    if "chair_s" in report:
        click.echo("CHAIR counts objects that are named but absent: lower is better.")


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    """Padded by hand, so that a narrow terminal never cuts a figure short."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for label, *cells in rows:
        click.echo("   ".join([label.ljust(first), *map(str.rjust, cells, widths)]).rstrip())
    click.echo()
