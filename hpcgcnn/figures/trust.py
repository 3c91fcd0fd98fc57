"""The trust report as figures: held-out error against horizon, and a long run against the film."""

from collections.abc import Iterator, Sequence
from typing import Any

import h5py
import numpy as np
from matplotlib.axes import Axes

from hpcgcnn.figures.axes import draw_errors, error_scale, legend_above, log_scale, round_ticks
from hpcgcnn.figures.labels import PlottedQuantity
from hpcgcnn.figures.style import (
    BLUE,
    GREY,
    INK,
    MINUS,
    MOST_CHANNELS,
    Illustration,
    left_out,
    new_figure,
    panel_grid,
    plain,
    sentences,
)
from hpcgcnn.figures.values import drawable
from hpcgcnn.report.climate import STEPS
from hpcgcnn.report.trust import USEFUL
from hpcgcnn.validation.baselines import COMPARED

SIDES = {"data": ("film", INK), "law": ("long run of the law", BLUE)}
WORST = 5.0  # times the spread: where the axis ends
LABEL_ROOM = 0.3  # of the bars' length
FAINTEST = 1e-12  # of a spectrum's peak


def _skill(file: h5py.File, channels: Sequence[PlottedQuantity]) -> Illustration:
    group, shown = file["held_out"], channels[:MOST_CHANNELS]
    figure, grid = panel_grid(len(shown), 2, 2.5)
    names = {law: name for law, name in COMPARED.items() if law in group}
    for channel, (axes, quantity) in enumerate(zip(grid, shown, strict=True)):
        errors = drawable([group["by_channel"][law][:, channel] for law in names])
        spread, noise = group["spread"][channel], file["noise/level"][channel]
        draw_errors(
            axes, np.arange(errors.shape[1]) + 1, dict(zip(names.values(), errors, strict=True)), quantity.label("RMSE")
        )
        axes.axhline(USEFUL * spread, color=GREY, linewidth=0.8, linestyle=(0, (6, 2)), label="useful limit")
        if file["noise"].attrs["measured"] and noise > np.fmin.reduce(errors, None) / 10:
            axes.axhline(noise, color=GREY, linewidth=0.8, linestyle=":", label="noise")
        axes.autoscale(axis="y")
        error_scale(axes, np.append(errors, USEFUL * spread))
        if 0 < (top := WORST * max(spread, np.fmax.reduce(errors[:, 0]))) < np.fmax.reduce(errors, None):
            axes.set_ylim(np.fmin.reduce(errors, None) / 2 or None, top)
        axes.set_title(plain(quantity.name) * (len(channels) > 1), loc="left")
    legend_above(figure)
    caption = sentences(
        "Error on held-out frames, beside the baselines.",
        "Above the useful limit, a prediction explains less than half of the variance.",
        left_out(len(channels), "channels"),
    )
    return Illustration("errors", "Error against horizon", caption, figure)


def _statistics(axes: Axes, sides: dict[str, h5py.Group], channel: int, quantity: PlottedQuantity) -> None:
    """The mean is measured from the film's, so that all three share an axis."""
    for place, (side, group) in enumerate(sides.items()):
        mean, spread, pace = (group[name][channel] for name in ("mean", "spread", "pace"))
        sizes = drawable([mean - sides["data"]["mean"][channel], spread, pace])
        places = np.arange(3) + 0.4 * (place - (len(sides) - 1) / 2)
        axes.barh(places, sizes, 0.37, color=SIDES[side][1])
        for height, size in list(zip(places, sizes, strict=True))[side == "data" :]:
            text, end = f"{size:.3g}".replace("-", MINUS), (np.fmax(size, 0), height)
            axes.annotate(text, end, (2, 0), textcoords="offset points", va="center", fontsize=6.5)
    axes.axvline(0, color=INK, linewidth=0.6)
    axes.set_yticks(range(3), ["shift of\nthe mean", "standard\ndeviation", "RMS change\nin a step"])
    round_ticks(axes.xaxis, counts=False)
    left, right = axes.get_xlim()
    axes.set(xlabel=quantity.label(), xlim=(left, right + LABEL_ROOM * (right - left)), ylim=(2.6, -0.6))


def _spectrum(axes: Axes, sides: dict[str, h5py.Group], name: str, channel: int, cells: int) -> None:
    for side, group in sides.items():
        amplitudes = drawable(group[name][channel])
        amplitudes[~(amplitudes > FAINTEST * np.fmax.reduce(amplitudes, initial=0))] = np.nan
        look: dict[str, Any] = {"color": SIDES[side][1], "linestyle": "-" if side == "data" else "--"}
        marker = "o" if np.isfinite(amplitudes).sum() < 3 else None
        axes.plot(np.arange(1, len(amplitudes) + 1) / cells, amplitudes, label=SIDES[side][0], marker=marker, **look)
    axes.set_xlabel(f"waves per cell along {name[-1]}")
    if any(np.isfinite(line.get_ydata()).any() for line in axes.lines):
        log_scale(axes, "xy")
    else:
        axes.set_xticks([])
        axes.text(0.5, 0.5, "no waves", ha="center", color=GREY, transform=axes.transAxes)


def _long_run(file: h5py.File, channels: Sequence[PlottedQuantity]) -> Illustration:
    run, shown = file["long_run"], channels[:MOST_CHANNELS]
    sides = {side: run[side] for side in SIDES if side in run}
    cells = dict(zip((axis for axis in file["model"].attrs["axes"] if axis in "zyx"), run["shape"], strict=True))
    figure, grid = new_figure(len(shown), 1 + len(cells), 0.4 + 2.1 * len(shown))
    for channel, ((first, *others), quantity) in enumerate(zip(grid, shown, strict=True)):
        _statistics(first, sides, channel, quantity)
        for axes in others[1:]:
            axes.sharey(others[0])
            axes.tick_params(which="both", labelleft=False)
        for axes, axis in zip(others, sorted(cells), strict=True):
            _spectrum(axes, sides, f"spectrum_{axis}", channel, cells[axis])
        if others[0].get_yscale() != "log":  # no axis has waves
            others[0].set_yticks([])
        others[0].set_ylabel(quantity.label("amplitude"))
    legend_above(figure)
    caption = sentences(
        f"The second half of a run of {STEPS:,} steps against the second half of the film.",
        "law" not in run and f"The run diverged at step {run.attrs['finite_steps'] + 1:,}, so only the film is drawn.",
        "The curves are the spectra in space.",
        left_out(len(channels), "channels"),
    )
    return Illustration("trust", "A long run against the film", caption, figure)


def trust_figures(file: h5py.File, channels: Sequence[PlottedQuantity]) -> Iterator[Illustration]:
    if "held_out" in file:
        yield _skill(file, channels)
    if "long_run" in file:
        yield _long_run(file, channels)
