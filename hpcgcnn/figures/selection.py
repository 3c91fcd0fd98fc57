"""How a law's size was chosen: the paper's ESR and APRESS, or the default method's candidates."""

from collections.abc import Iterator, Sequence

import h5py
import numpy as np
from matplotlib.collections import LineCollection

from hpcgcnn.figures.axes import legend_above, log_scale, marks, whole_ticks
from hpcgcnn.figures.labels import PlottedQuantity, texts
from hpcgcnn.figures.style import (
    COLOURS,
    GREY,
    INK,
    MARKERS,
    MOST_CHANNELS,
    RED,
    Illustration,
    left_out,
    new_figure,
    plain,
    sentences,
)
from hpcgcnn.figures.values import drawable

ROUNDING = 1e-16  # of the spread: smaller errors are drawn here
WORST = 10.0  # times the spread: where the axes end
CHOSEN = {"marker": "*", "markersize": 11, "markeredgecolor": "white", "markeredgewidth": 0.5, "linestyle": "none"}


def _pursuit(curves: h5py.Group, outputs: Sequence[PlottedQuantity]) -> Illustration:
    shown = outputs[:MOST_CHANNELS]
    figure, grid = new_figure(len(shown), 2, 0.4 + 2.2 * len(shown))
    for (left, right), quantity, *rows in zip(grid, shown, curves["esr"], curves["apress"], strict=False):
        esr, apress = (row[~np.isnan(row)].clip(ROUNDING**2) for row in rows)
        left.plot(np.arange(len(esr)), esr, **marks(0, len(esr)))
        right.plot(np.arange(1, len(apress) + 1), apress, **marks(0, len(apress)))
        of = f" of {plain(quantity.name)}" * (len(outputs) > 1)
        left.set(title=f"Pursuit{of}", xlabel="units found", ylabel="ESR")
        right.set(title=f"Forward regression{of}", xlabel="units kept", ylabel="APRESS")
        if len(apress):
            right.plot(kept := apress.argmin() + 1, apress.min(), color=RED, label=f"least, at {kept}", **CHOSEN)
            right.legend()
        for axes in (left, right):
            log_scale(axes)
            whole_ticks(axes)
    caption = sentences(
        "Left: the error-to-signal ratio (ESR) as pursuit adds units.",
        "Right: the adjustable prediction error sum of squares (APRESS) as forward regression picks among them.",
        "Its minimum sets the model's size.",
        left_out(len(outputs), "outputs"),
    )
    return Illustration("selection", "ESR and APRESS", caption, figure)


def _candidates(group: h5py.Group) -> Illustration:
    horizons, origins, sizes = (
        group["horizons"][...],
        np.array(texts(group["origin"])),
        group["parameters"][...].clip(1),
    )
    errors = drawable(group["errors"][...]).clip(ROUNDING)
    typical = np.exp(np.log(errors).mean(axis=1))
    figure, ((left, right),) = new_figure(1, 2, 3.1, sharey=True)
    log_scale(left, "xy")
    log_scale(right)
    for index, origin in enumerate(sorted(set(origins[typical <= WORST]))):
        rows = origins == origin
        look = {
            "color": COLOURS[index % len(COLOURS)],
            "marker": MARKERS[(index + index // len(MARKERS)) % len(MARKERS)],
        }
        left.plot(sizes[rows], typical[rows], linestyle="none", markerfacecolor="none", label=origin, **look)
    left.plot(sizes[0], typical[0], color=INK, label="chosen", **CHOSEN)
    others = np.stack(np.broadcast_arrays(horizons, errors[1:]), axis=-1)
    right.add_collection(LineCollection(list(others), colors=GREY, linewidths=0.5, alpha=0.5), autolim=False)
    right.plot(horizons, errors[0], color=INK, linewidth=1.6, marker="o")
    left.set(title="Error against size", xlabel="parameters", ylabel="RMSE in standard deviations")
    right.set(title="Error against horizon", xlabel="steps ahead")
    whole_ticks(right)
    if (seen := errors[typical <= WORST]).size:
        low, high = seen.min(), max(typical[typical <= WORST].max(), np.fmax.reduce(errors[0].clip(max=WORST)))
        room = max((high / low) ** 0.08, 1.2)
        left.set_ylim(low / room, high * room)
    legend_above(figure)
    lost = int((~(typical <= WORST)).sum())
    caption = sentences(
        f"The {len(errors):,} candidates, iterated on the frames that validated them.",
        "Left: the geometric mean of each one's errors, marked by the step of the search that made it.",
        "Right: the same errors by horizon, with the chosen law in black.",
        "Size, reach and a long run count too, so the lowest point need not win.",
        lost and f"Off the scale: {lost:,} that blew up.",
    )
    return Illustration("selection", "The candidate laws", caption, figure)


def _terms(group: h5py.Group, outputs: Sequence[PlottedQuantity]) -> Illustration:
    figure, ((axes,),) = new_figure(1, 1, 3.1)
    columns = zip(outputs[:MOST_CHANNELS], group["errors"], group["noise"], group["chosen"], strict=False)
    for index, (quantity, row, noise, chosen) in enumerate(columns):
        errors = row[~np.isnan(row)].clip(ROUNDING)
        [line] = axes.plot(np.arange(len(errors)), errors, label=plain(quantity.name), **marks(index, len(errors)))
        axes.plot(chosen, row[chosen].clip(ROUNDING), color=INK, label=None if index else "chosen", **CHOSEN)
        if noise > errors.min(initial=1) / WORST:
            axes.axhline(noise, color=line.get_color(), linestyle=":", linewidth=1)
    axes.set(xlabel="terms", ylabel="share of the rate of change that is missed")
    log_scale(axes)
    whole_ticks(axes)
    legend_above(figure)
    caption = sentences(
        "The RMS error, in the weak form, of the best differential equation with each number of terms.",
        "Terms that share a coefficient count once. A dotted line is what the film's noise alone would leave.",
        left_out(len(outputs), "channels"),
    )
    return Illustration("terms", "Error against the number of terms", caption, figure)


def selection_figures(file: h5py.File, outputs: Sequence[PlottedQuantity]) -> Iterator[Illustration]:
    if "curves/esr" in file:
        yield _pursuit(file["curves"], outputs)
    if "pde/relative_covariance" in file:
        yield _terms(file["pde"], outputs)
    if "candidates/merit" in file:
        yield _candidates(file["candidates"])
