"""The report's charts. Each returns a figure, or None when it has nothing to draw."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ensemble.pipeline.ledger import Record
from ensemble.report.findings import Curve
from ensemble.report.verdict import distinct_entries
from ensemble.selection.board import Board
from oof.arrays import Array
from oof.terminal import printable

BLUE, GREY, ORANGE = "#2563a8", "#8b95a1", "#d9731a"
MOST_ROWS, MOST_LINES = 30, 8
STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "outfold",
    "text.parse_math": False,  # a label may hold dollar signs
}


def gains(board: Board) -> Figure | None:
    entries = sorted(distinct_entries(board), key=lambda e: (e.chosen, e.gain))[-MOST_ROWS:]
    if not any(entry.gain for entry in entries):
        return None
    entries.sort(key=lambda entry: entry.gain)
    figure, axes = _rows([entry.name for entry in entries], f"gain in {board.metric} over the mean")
    axes.axvline(0, color=GREY, linewidth=0.8)
    for row, entry in enumerate(entries):
        colour = ORANGE if entry.chosen else GREY if entry.status else BLUE
        axes.plot([entry.gain_low, entry.gain_high], [row, row], color=colour)
        axes.plot(entry.gain, row, "o", color=colour, markersize=4)
    return figure


def bars(
    values: Mapping[str, float],
    title: str,
    errors: Sequence[float] | None = None,
    most: int = MOST_ROWS,
) -> Figure | None:
    """Of more than `most` values, those at both ends. A single bar would compare nothing."""
    numbers = np.array(list(values.values()))
    order = [at for at in np.argsort(numbers) if np.isfinite(numbers[at])]
    if len(order) < 2:
        return None
    if len(order) > most:
        order = order[: most // 2] + order[-most // 2 :]
    names = list(values)
    figure, axes = _rows([names[at] for at in order], title)
    spread = None if errors is None else np.array(errors)[order]
    axes.barh(range(len(order)), numbers[order], 0.65, xerr=spread, color=BLUE, ecolor=GREY)
    return figure


def costs(rises: Mapping[str, tuple[float, float]]) -> Figure | None:
    """From each rise in loss and its standard error."""
    heights = {name: rise for name, (rise, _) in rises.items()}
    return bars(heights, "rise in held-out loss", [2 * error for _, error in rises.values()])


def intervals(points: Mapping[str, tuple[float, float, float]], title: str) -> Figure | None:
    if len(points) < 2:
        return None
    figure, axes = _rows(list(points)[::-1], title)
    for row, (score, low, high) in enumerate(reversed(list(points.values()))):
        axes.plot([low, high], [row, row], color=BLUE)
        axes.plot(score, row, "o", color=BLUE, markersize=4)
    return figure


def correlations(errors: Mapping[str, Array]) -> Figure | None:
    names = [name for name, values in errors.items() if np.ptp(values)][:MOST_ROWS]
    if len(names) < 2:
        return None
    matrix = np.corrcoef([errors[name] for name in names])
    figure, axes = _plot("", "", height=min(2.4 + 0.15 * len(names), 5))
    figure.colorbar(axes.pcolormesh(matrix, cmap="Blues", vmax=1))
    middles, short = np.arange(len(names)) + 0.5, [_short(name) for name in names]
    axes.set_xticks(middles, short, rotation=45, ha="right")
    axes.set_yticks(middles, short)
    axes.invert_yaxis()
    return figure


def curves(lines: Mapping[str, Sequence[Curve]], x: str, y: str) -> Figure | None:
    """The curves of one name share a colour."""
    shown = dict(list(lines.items())[:MOST_LINES])
    if not shown:
        return None
    figure, axes = _plot(x, y)
    handles = []
    for at, group in enumerate(shown.values()):
        for curve in group:
            marker = "." if len(curve.x) < 3 else ""
            (line,) = axes.plot(curve.x, curve.y, color=f"C{at}", linewidth=1.2, marker=marker)
        handles.append(line)
    axes.locator_params(axis="x", integer=x == "epoch")
    figure.legend(handles, map(_short, shown), loc="outside right upper")
    return figure


def calibration(sample: Curve | None) -> Figure | None:
    if sample is None:
        return None
    which = np.digitize(sample.x, np.linspace(sample.x.min(), sample.x.max(), 11)[1:-1])
    bins = [which == each for each in np.unique(which)]
    predicted, observed = (
        [values[rows].mean() for rows in bins] for values in (sample.x, sample.y)
    )
    errors = [2 * sample.y[rows].std() / np.sqrt(rows.sum()) for rows in bins]
    figure, axes = _plot("predicted", "observed")
    axes.plot(predicted, predicted, color=GREY, linewidth=0.8)
    ends = np.subtract(observed, errors), np.add(observed, errors)
    low, high = np.clip(ends, sample.y.min(), sample.y.max())
    axes.vlines(predicted, low, high, BLUE)
    axes.plot(predicted, observed, "o", color=BLUE, markersize=4)
    return figure


def shift(samples: Mapping[str, tuple[Array, Array]]) -> Figure | None:
    """Quantile against quantile. Where the lines would be too many, a bar for each model."""
    if len(samples) > MOST_LINES:
        gaps = {name: _largest_gap(*pair) for name, pair in samples.items()}
        return bars(gaps, "largest gap between the two distributions (0 to 1)", most=len(gaps))
    levels = np.linspace(0.005, 0.995, 199)
    lines = {
        name: [Curve(*(np.quantile(s, levels) for s in pair))] for name, pair in samples.items()
    }
    figure = curves(lines, "out-of-fold quantile", "test quantile")
    if figure:
        start = float(next(iter(lines.values()))[0].x[0])
        figure.axes[0].axline((start, start), slope=1, color=GREY, linewidth=0.8)
    return figure


def leaderboard(records: Sequence[Record]) -> Figure | None:
    scored = {number: r for number, r in enumerate(records, 1) if r.leaderboard is not None}
    if not scored:
        return None
    figure, axes = _plot("cross-fitted score", "leaderboard")
    for number, record in scored.items():
        public = record.leaderboard or 0.0
        axes.plot([record.low, record.high], [public, public], color=GREY)
        axes.plot(record.score, public, "o", color=BLUE)
        axes.annotate(str(number), (record.score, public), (4, 4), textcoords="offset points")
    return figure


def _largest_gap(first: Array, second: Array) -> float:
    """The Kolmogorov-Smirnov statistic."""
    at = np.concatenate([first, second])
    below = [np.searchsorted(np.sort(each), at, "right") / len(each) for each in (first, second)]
    return float(np.abs(below[0] - below[1]).max())


def _plot(x: str, y: str, height: float = 3.1) -> tuple[Figure, Axes]:
    figure = Figure((5.2, height), layout="constrained")
    return figure, figure.add_subplot(xlabel=x, ylabel=y)


def _rows(names: Sequence[str], x: str) -> tuple[Figure, Axes]:
    figure, axes = _plot(x, "", height=0.9 + 0.2 * len(names))
    axes.set_yticks(range(len(names)), [_short(name) for name in names])
    axes.set_ylim(-0.7, len(names) - 0.3)
    axes.locator_params(axis="x", nbins=6)
    return figure, axes


def _short(name: str) -> str:
    return printable(name if len(name) <= 26 else f"{name[:12]}…{name[-13:]}")
