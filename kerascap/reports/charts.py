"""A report's curves, as SVG. They hold none of the user's text: the page sets that beside them."""

import io
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from kerascap.runs.run_folder import RunState

History = Sequence[dict[str, Any]]

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_XE, _RL = COLOURS[:2]
_GREY = "#59636e"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "kerascap",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "axes.grid": True,
    "axes.ymargin": 0.09,
    "axes.formatter.useoffset": False,
    "grid.alpha": 0.25,
    "lines.marker": ".",
}
# A history's key, the stage that it is taken from (None for all), a title, and how to read it.
_CURVES = (
    ("val_cider", None, "Validation CIDEr", "Higher is better. The ring marks the kept model."),
    ("loss", "xe", "XE training loss", "If it falls while CIDEr does not rise, it is overfitting."),
    ("reward", "rl", "RL training reward", "Of captions sampled for the training images."),
    ("val_bleu4", None, "Validation BLEU-4", "A second opinion on what CIDEr says."),
    ("val_distinct", None, "Distinct captions", "Near zero, all images get the same caption."),
    ("val_mean_length", None, "Words a caption", "Shorter captions are safer, and say less."),
)


@dataclass(frozen=True)
class Chart:
    title: str
    hint: str
    svg: str


@matplotlib.style.context(["default", _STYLE])
def run_charts(state: RunState) -> list[Chart]:
    """One run's curves over its XE and RL epochs together."""
    epochs, switch = _timeline(state.history)
    charts = []
    for key, stage, title, hint in _CURVES:
        points = {x: r[key] for x, r in epochs.items() if key in r and stage in (None, r["stage"])}
        if not points:
            continue
        axes = _axes(epochs)
        first = {x: y for x, y in points.items() if epochs[x]["stage"] != "rl"}
        if switch is not None:
            later = {x: y for x, y in points.items() if x > switch}
            start = max(reversed(first), key=lambda x: epochs[x]["val_cider"], default=None)
            if start is not None and later:  # RL starts from the best model so far, not the last
                axes.plot([start, switch + 1], [first[start], later[switch + 1]], ":", color=_RL)
            axes.plot(list(later), list(later.values()), color=_RL)
            axes.axvline(switch + 0.5, color=_GREY, linestyle="--", linewidth=1, marker="")
            axes.text(
                switch + 0.5, 1.02, "XE → RL", ha="center", transform=axes.get_xaxis_transform()
            )
        axes.plot(list(first), list(first.values()), color=_XE)
        if key == "val_cider":
            kept = [x for x, record in epochs.items() if record == state.best]
            axes.plot(kept, [points[x] for x in kept], "o", ms=11, mfc="none", color="black")
        if key == "val_distinct":
            axes.set_ylim(0, 1.04)
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        charts.append(Chart(title, hint, _svg(axes)))
    return charts


@matplotlib.style.context(["default", _STYLE])
def shared_charts(histories: Sequence[History]) -> list[Chart]:
    """Several runs' validation curves on the same axes, in the order of COLOURS."""
    timelines = [_timeline(history) for history in histories]
    every = [x for epochs, _ in timelines for x in epochs]
    charts = []
    for key, stage, title, _ in _CURVES:
        if stage or key == "val_distinct" or not every:
            continue
        axes = _axes(every)
        for number, (epochs, switch) in enumerate(timelines):
            colour = COLOURS[number % len(COLOURS)]
            width = max(1.2, 3.0 - 1.5 * number)  # runs often share their XE epochs exactly
            axes.plot(list(epochs), [r[key] for r in epochs.values()], color=colour, lw=width)
            if switch is not None:
                axes.axvline(switch + 0.5, color=colour, linestyle="--", linewidth=1, marker="")
        switched = any(switch is not None for _, switch in timelines)
        hint = "A dashed line marks a run's switch from XE to RL." if switched else ""
        charts.append(Chart(title, hint, _svg(axes)))
    return charts


def _timeline(history: History) -> tuple[dict[int, dict], int | None]:
    """The policy's records by epoch, RL's counted on from XE's; and XE's last, if RL followed."""
    switch = sum(record["stage"] == "xe" for record in history)
    offsets = {"start": 0, "xe": 0, "rl": switch}
    epochs = {offsets[r["stage"]] + r["epoch"]: r for r in history if r["stage"] in offsets}
    return epochs, switch if max(epochs, default=0) > switch else None


def _axes(epochs: Collection[int]) -> Axes:
    # Fixed margins line the charts up, and spare the time that a layout engine takes.
    axes = Figure(figsize=(3.8, 2.5)).add_axes((0.15, 0.18, 0.82, 0.72))
    axes.set(xlabel="Epoch", xlim=(min(epochs) - 0.5, max(epochs) + 0.5))
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, min_n_ticks=1))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return axes


def _svg(axes: Axes) -> str:
    """Without the prologue, namespaces and repeated ids that do not belong inside HTML."""
    stream = io.StringIO()
    metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    axes.figure.figure.savefig(stream, format="svg", metadata=metadata)
    svg = stream.getvalue()
    return re.sub(r' xmlns(:\w+)?="[^"]*"|(?<=<g) id="[^"]*"', "", svg[svg.index("<svg") :])
