"""Curves of any length, and the errors of a model beside its baselines."""

import math
from collections.abc import Mapping
from typing import Any

import h5py
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hpcgcnn.figures.fields import HUGE
from hpcgcnn.figures.labels import steps_ahead
from hpcgcnn.figures.style import COLOURS, MARKERS, log_scale, whole_ticks

MOST_BINS = 2000  # along a curve: about one for each pixel
MOST_MARKED = 30  # points of a curve that get markers
BLOCK_ROWS = 2**20
DASHES = ("-", "--", "-.", ":")
LEGEND_KEY, LETTER = 0.5, 0.058  # inches
WIDE_RANGE = 30.0  # errors that differ by more than this factor get a log scale


def drawable(values: Any) -> np.ndarray:
    """As floats, with a gap for each value that has overflowed."""
    values = np.asarray(values, float)
    return np.where(np.abs(values) < HUGE, values, np.nan)


def extremes(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The least and then the greatest value of each bin along the first axis, so that thinning loses no spike."""
    pairs = np.stack([np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)], 1)
    return pairs.reshape(-1, *values.shape[1:])


def thinned(values: h5py.Dataset, *index: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows, and values[rows, *index], of a curve that looks like the whole. It is read a block at a time."""
    if len(values) <= 2 * MOST_BINS:
        return np.arange(len(values)), drawable(values[(slice(None), *index)])
    size = -(-len(values) // MOST_BINS)
    step = size * max(BLOCK_ROWS // size, 1)
    blocks = (drawable(values[(slice(start, start + step), *index)]) for start in range(0, len(values), step))
    parts = [extremes(block, np.arange(0, len(block), size)) for block in blocks]
    return np.arange(0, len(values), size).repeat(2), np.concatenate(parts)


def at_rows(dataset: h5py.Dataset, rows: np.ndarray) -> np.ndarray:
    """For rows in any order and with repeats, which HDF5 does not take."""
    distinct, places = np.unique(rows, return_inverse=True)
    return (dataset.asstr() if dataset.dtype == object else dataset)[distinct][places]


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
