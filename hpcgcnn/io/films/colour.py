"""Pictures whose red, green and blue are equal have one channel."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from hpcgcnn.boxes import whole
from hpcgcnn.errors import InputError
from hpcgcnn.io.arrays import StoredArray
from hpcgcnn.io.axes import COLOUR

TELLING_FRAMES = 3  # that are grey and not blank, after which the film is taken for grey
MOST_FRAMES = 64
TINTED_ROWS = 8  # lossy formats blur colour, so one row in this many shows it
FAINT, PLAIN = 0.03, 0.12  # of the full scale: tints that lossy compression often gives to grey, and that it never does


def _is_grey(array: StoredArray, values: np.ndarray, tint: float) -> bool:
    rows = (slice(None, None, TINTED_ROWS if array.is_lossy and label == "y" else 1) for label in array.labels)
    first, *others = np.moveaxis(values[tuple(rows)], array.labels.index(COLOUR), 0)
    differing = (other for other in others if not np.array_equal(first, other))
    return all(
        array.is_lossy
        and (np.maximum(first, other) - np.minimum(first, other)).max() <= tint * np.iinfo(values.dtype).max
        for other in differing
    )


def _spread(count: int) -> list[int]:
    return list(dict.fromkeys([0, count - 1, count // 2, *range(0, count, max(count // MOST_FRAMES, 1))]))


def _samples(arrays: Sequence[StoredArray]) -> Iterator[tuple[StoredArray, np.ndarray]]:
    """Frames from all over the film, as far as they are cheap to reach."""
    for array in (arrays[index] for index in _spread(len(arrays))):
        box = whole(array.shape)
        if array.labels[0] in ("y", COLOUR):
            yield array, array.fetch(box)
            continue
        for time in range(min(array.shape[0], MOST_FRAMES)) if array.is_sequential else _spread(array.shape[0]):
            yield array, array.fetch((slice(time, time + 1), *box[1:]))


def looks_grey(arrays: Sequence[StoredArray]) -> bool:
    """Whether these arrays, which all have an axis of colour, make no use of it."""
    telling = 0
    for array, values in _samples(arrays):
        if not _is_grey(array, values, FAINT):
            return False
        telling += values.min() < values.max()
        if telling == TELLING_FRAMES:
            break
    return True


def _grey_level(array: StoredArray, values: np.ndarray, axis: int) -> np.ndarray:
    if not _is_grey(array, values, PLAIN):
        raise InputError(f"{array.name} has colour, but other frames are grey. For three channels, put c in data.axes")
    return np.moveaxis(values, axis, 0)[1]  # green, which compression harms least


def as_grey(array: StoredArray) -> StoredArray:
    if COLOUR not in array.labels:
        return array
    return array.without(array.labels.index(COLOUR), partial(_grey_level, array))
