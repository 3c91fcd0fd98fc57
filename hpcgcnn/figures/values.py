"""Stored numbers as matplotlib can take them: finite, and few enough."""

from collections.abc import Iterable, Iterator
from typing import Any

import h5py
import numpy as np

HUGE = 1e150  # matplotlib's arithmetic overflows not far beyond
MOST_BINS = 2000  # along a curve: about one for each pixel
BLOCK_ROWS = 2**20
BLOWN_UP = 4.0  # times the size of the first frame's values


def drawable(values: Any) -> np.ndarray:
    """As floats, with a gap for each value that has overflowed."""
    values = np.asarray(values, float)
    return np.where(np.abs(values) < HUGE, values, np.nan)


def is_even(coordinates: np.ndarray) -> bool:
    """To within half a cell. Pressure levels are not, nor longitudes that cross the date line."""
    first, last, count = coordinates[0], coordinates[-1], len(coordinates)
    misses = np.abs(coordinates - np.linspace(first, last, count))
    return count == 1 or bool(2 * (count - 1) * misses.max() < abs(last - first))


def before_blow_up(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Those frames of a run that diverged, from its first on, that are not blowing up."""
    limit = 0.0
    for frame in frames:
        size = np.fmax.reduce(np.abs(frame), None, initial=0)
        limit = limit or BLOWN_UP * (size or 1)
        if size <= limit:
            yield frame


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
