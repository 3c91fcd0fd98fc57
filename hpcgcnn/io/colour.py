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


def _is_grey(values: np.ndarray, axis: int) -> bool:
    first, *others = np.moveaxis(values, axis, 0)
    return all(np.array_equal(first, other) for other in others)


def _spread(count: int) -> list[int]:
    return list(dict.fromkeys([0, count - 1, count // 2, *range(0, count, max(count // MOST_FRAMES, 1))]))


def _samples(arrays: Sequence[StoredArray]) -> Iterator[tuple[np.ndarray, int]]:
    """Frames from all over the film, as far as they are cheap to reach, and their axis of colour."""
    for array in (arrays[index] for index in _spread(len(arrays))):
        box, axis = whole(array.shape), array.labels.index(COLOUR)
        if array.labels[0] in ("y", COLOUR):
            yield array.fetch(box), axis
            continue
        for time in range(min(array.shape[0], MOST_FRAMES)) if array.is_sequential else _spread(array.shape[0]):
            yield array.fetch((slice(time, time + 1), *box[1:])), axis


def looks_grey(arrays: Sequence[StoredArray]) -> bool:
    """Whether these arrays, which all have an axis of colour, make no use of it."""
    telling = 0
    for values, axis in _samples(arrays):
        if not _is_grey(values, axis):
            return False
        telling += values.min() < values.max()
        if telling == TELLING_FRAMES:
            break
    return True


def _grey_level(name: str, values: np.ndarray, axis: int) -> np.ndarray:
    if not _is_grey(values, axis):
        raise InputError(f"{name} has colour, though the film begins grey. To read three channels, put c in data.axes")
    return np.moveaxis(values, axis, 0)[0]


def as_grey(array: StoredArray) -> StoredArray:
    if COLOUR not in array.labels:
        return array
    return array.without(array.labels.index(COLOUR), partial(_grey_level, array.name))
