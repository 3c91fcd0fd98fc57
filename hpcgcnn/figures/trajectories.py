"""Every trajectory's training curve, and where each ended."""

from collections.abc import Sequence
from typing import Any

import h5py
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from hpcgcnn.figures.axes import legend_above, log_scale, marks, round_ticks, whole_ticks
from hpcgcnn.figures.labels import PlottedQuantity, texts
from hpcgcnn.figures.style import BLUE, GREEN, GREY, INK, ORANGE, RED, Illustration, new_figure, plain, sentences
from hpcgcnn.figures.values import drawable, extremes

LOOKS = {"converged": (BLUE, "o"), "slow": (GREEN, "s"), "trapped": (ORANGE, "^"), "diverged": (RED, "x")}
MOST_POINTS, MOST_BINS, FEWEST_BINS = 300_000, 200, 24  # in all the curves; and along one
MOST_VECTOR_POINTS = 20_000  # more are rasterised in PDF and SVG
FEW_EPOCHS = 50  # more get a log scale
FEW_CURVES = 16
WIDE_RANGE = 3.0  # last errors that differ by more than this factor get a log scale
HEADROOM = 10.0  # times the starting error: the axis ends there, even if a curve blows up


def _binned(epochs: np.ndarray, curves: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Bins of equal width on a log scale: their epochs, each curve's geometric mean in them, and their starts."""
    bins = int(np.clip(MOST_POINTS // len(curves), FEWEST_BINS, MOST_BINS))
    edges = np.searchsorted(epochs, np.geomspace(epochs[0], epochs[-1], bins)) if len(epochs) > bins else None
    starts = np.arange(len(epochs)) if edges is None else np.unique(edges.clip(max=len(epochs) - 1))
    counts = np.diff(starts, append=len(epochs))
    means = np.exp(np.add.reduceat(np.log(curves), starts, axis=1) / counts)
    return np.add.reduceat(epochs, starts) / counts, means, starts


def draw_curves(axes: Axes, curves: Sequence[np.ndarray], colour: str, among: int, **look: Any) -> None:
    """Curves of (point, 2), fainter the more there are."""
    fading: dict[str, Any] = {
        "linewidths": 0.9 if among <= FEW_CURVES else 0.4,
        "alpha": float(np.clip(3 / among**0.5, 0.1, 0.85)),
    }
    lines = LineCollection(curves, colors=colour, **fading | look)
    lines.set_rasterized(sum(map(len, curves)) * among > MOST_VECTOR_POINTS * len(curves))
    axes.add_collection(lines)


def _training(axes: Axes, group: h5py.Group, labels: np.ndarray) -> None:
    epochs, curves, ends = group["curve_epochs"][...], drawable(group["curves"][...]), group["epochs"][...]
    curves[curves <= 0] = np.nan
    middles, means, starts = _binned(epochs, curves)
    # A curve keeps its last value after its end, where the line stops.
    kept = np.searchsorted(np.append(epochs[starts[1:] - 1], epochs[-1]), ends)
    lines = [
        np.vstack([np.column_stack([middles[:count], mean[:count]]), (max(end, 1), last)])
        for mean, count, end, last in zip(means, kept, ends, curves[:, -1], strict=True)
    ]
    if len(starts) < len(epochs) and len(curves) <= FEW_CURVES:
        for curve, count, label in zip(curves, kept, labels, strict=True):
            band = extremes(curve, starts).reshape(-1, 2)[:count].T
            axes.fill_between(middles[:count], *band, color=LOOKS[label][0], alpha=0.15, linewidth=0)
    log_scale(axes, "xy" if epochs[-1] > FEW_EPOCHS else "y")
    for label, (colour, _) in LOOKS.items():
        if len(rows := np.flatnonzero(labels == label)):
            draw_curves(axes, [lines[row] for row in rows], colour, len(lines))
            if len(lines) <= FEW_CURVES and label != "diverged":
                axes.plot(ends[rows].clip(1), curves[rows, -1], LOOKS[label][1], color=colour, markersize=3)
            axes.plot([], [], color=colour, marker=LOOKS[label][1], label=f"{label} ({len(rows):,})")
    if len(winners := group["winners"][...]) == 1:
        marker = "o" if len(lines[winners[0]]) == 1 else None
        axes.plot(*lines[winners[0]].T, color=INK, linewidth=0.8, marker=marker, label=f"winner (no. {winners[0]})")
    axes.autoscale_view()
    top = HEADROOM * np.fmax.reduce(drawable(group["starting_rmse"][...]))
    if (least := np.fmin.reduce(curves, None)) < top < axes.get_ylim()[1]:
        axes.set_ylim(least / 2, top)
    if epochs[-1] <= FEW_EPOCHS:
        whole_ticks(axes)
    axes.set(title="Training", xlabel="epoch")


def _is_wide(errors: np.ndarray) -> bool:
    return bool(np.fmax.reduce(errors, initial=0) > WIDE_RANGE * np.fmin.reduce(errors, initial=np.inf) > 0)


def _ends(axes: Axes, group: h5py.Group, labels: np.ndarray, quantity: PlottedQuantity) -> str:
    training, is_tested = drawable(group["training_rmse"][...]), "test_rmse" in group
    x, y = (training, drawable(group["test_rmse"][...])) if is_tested else (np.arange(len(training)), training)
    is_kept, winners = labels != "diverged", group["winners"][...]
    for label, (colour, marker) in LOOKS.items():
        rows, size = is_kept & (labels == label), 3.5 if len(labels) <= 200 else 1.5
        axes.plot(x[rows], y[rows], marker, color=colour, markersize=size, markeredgewidth=0)
    axes.plot(x[winners], y[winners], "o", color=INK, markerfacecolor="none", markersize=7, markeredgewidth=0.7)
    if _is_wide(y[is_kept]):
        log_scale(axes)
    if is_tested and _is_wide(x[is_kept]):
        log_scale(axes, "x")
    else:
        round_ticks(axes.xaxis, counts=not is_tested)
    if is_tested:
        axes.set(xlabel=quantity.label("training RMSE"), ylabel=quantity.label("test RMSE"))
    else:
        axes.set(xlabel="trajectory", ylabel=quantity.label("training RMSE"))
    axes.set_title("At the end")
    return "Right: the last errors of those that did not diverge. Rings mark what the model is made of."


def _sizes(axes: Axes, scores: h5py.Group, quantity: PlottedQuantity) -> str:
    hidden, errors, strategies = (
        scores["hidden"][...],
        scores["cross_validated_rmse"][...],
        np.array(texts(scores["recipe"])),
    )
    sizes = np.unique(hidden)
    for index, strategy in enumerate(dict.fromkeys(strategies)):
        rows = strategies == strategy
        look: dict[str, Any] = marks(index, 0) | ({"color": GREY} if not hidden[rows].any() else {})
        axes.plot(np.searchsorted(sizes, hidden[rows]), errors[rows], label=strategy, markerfacecolor="none", **look)
    axes.set_xticks(range(len(sizes)), list(map(str, sizes)))
    axes.set(title="Choice of size", xlabel="hidden units", ylabel=quantity.label("cross-validated RMSE"))
    if _is_wide(errors):
        log_scale(axes)
    axes.legend(frameon=True)  # or its markers pass for scores
    return "Right: the cross-validated error of each size and strategy that was tried."


def trajectory_figure(group: h5py.Group, target: PlottedQuantity, name: str) -> Illustration:
    labels = np.array(texts(group["labels"]))
    figure, ((left, right),) = new_figure(1, 2, 3.1, width_ratios=(3, 2))
    _training(left, group, labels)
    left.set_ylabel(target.label("training RMSE"))
    legend_above(figure)
    beside = _sizes(right, group["trials"], target) if "trials" in group else _ends(right, group, labels, target)
    caption = sentences(
        f"Left: the training error of every trajectory ({len(labels):,}), by how it ended.",
        len(group["curve_epochs"]) > MOST_BINS
        and "Lines are means over bins of epochs"
        + ", in the shade of their ranges" * (len(labels) <= FEW_CURVES)
        + ".",
        not group["training_rmse"][...].all() and "An error of zero is off the log scale.",
        beside,
    )
    return Illustration(name, f"Trajectories for {plain(target.name)}", caption, figure)
