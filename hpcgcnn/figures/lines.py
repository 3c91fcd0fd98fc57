"""How curves are told apart, and the errors of a model beside its baselines."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hpcgcnn.figures.labels import steps_ahead
from hpcgcnn.figures.style import COLOURS, MARKERS
from hpcgcnn.figures.ticks import log_scale, whole_ticks
from hpcgcnn.figures.values import drawable

MOST_MARKED = 30  # points of a curve that get markers
DASHES = ("-", "--", "-.", ":")
LEGEND_KEY, LETTER = 0.5, 0.058  # inches
WIDE_RANGE = 30.0  # errors that differ by more than this factor get a log scale


def marks(index: int, points: int) -> dict[str, Any]:
    """How the curve with this index is told from the others, also in black and white."""
    marker = MARKERS[index % len(MARKERS)] if points <= MOST_MARKED else None
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index % len(DASHES)], "marker": marker}


def error_scale(axes: Axes, errors: Any) -> None:
    """From zero; or logarithmic, where the errors are of very different sizes and none is zero."""
    errors = np.ravel(errors)
    known = errors[~np.isnan(errors)]
    if known.size and known.max() > WIDE_RANGE * known.min() > 0:
        log_scale(axes)
    else:
        axes.set_ylim(bottom=-0.02 * axes.get_ylim()[1] * (known == 0).any())


def draw_errors(axes: Axes, horizons: np.ndarray, errors: Mapping[str, np.ndarray], label: str) -> None:
    """The model, which comes first, over its baselines."""
    curves = drawable(list(errors.values()))
    if len(horizons) == 1:
        axes.bar(list(errors), curves[:, 0], 0.6, color=COLOURS[: len(errors)])
        axes.set_ylabel(label)
        axes.set_title(steps_ahead(horizons[0]))
        error_scale(axes, curves)
        return
    for index, (name, curve) in enumerate(zip(errors, curves, strict=True)):
        weight = {"linewidth": 1.6, "zorder": 3} if not index else {"markerfacecolor": "none"}
        axes.plot(horizons, curve, label=name, **marks(index, len(horizons)), **weight)
    axes.set(xlabel="steps ahead", ylabel=label)
    whole_ticks(axes)
    error_scale(axes, curves)


def legend_above(figure: Figure) -> None:
    """One legend for all panels, where it covers nothing."""
    entries = {
        label: handle for axes in figure.axes for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        inches = sum(LEGEND_KEY + LETTER * len(label) for label in entries)
        rows = math.ceil(inches / (0.9 * figure.get_figwidth()))
        figure.legend(entries.values(), entries, loc="outside upper center", ncols=math.ceil(len(entries) / rows))
