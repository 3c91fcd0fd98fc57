"""Boxes of cells, as a slice for each axis, and the slabs in which large ones are read, sent and written."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

Box = tuple[slice, ...]
SLAB_VALUES = 2**20


def whole(shape: Sequence[int]) -> Box:
    return tuple(slice(0, size) for size in shape)


def extent(box: Box) -> tuple[int, ...]:
    return tuple(max(along.stop - along.start, 0) for along in box)


def overlap(a: Box, b: Box) -> Box:
    starts = [max(p.start, q.start) for p, q in zip(a, b, strict=True)]
    return tuple(slice(start, max(start, min(p.stop, q.stop))) for start, p, q in zip(starts, a, b, strict=True))


def cells_in(array: np.ndarray, box: Box, outer: Box | None = None) -> np.ndarray:
    """A view of `box` in an array whose last axes hold the box `outer`, or else begin at the lattice's first cell."""
    if outer is not None:
        box = tuple(slice(p.start - q.start, p.stop - q.start) for p, q in zip(box, outer, strict=True))
    return array[(slice(None),) * (array.ndim - len(box)) + box]


def nearest_cube(shape: Sequence[int], cells: int) -> tuple[int, ...]:
    """The shape of at most `cells` cells that fits in `shape` and is closest to a cube. Short axes stay whole."""
    if math.prod(shape) <= cells:
        return tuple(shape)
    sides = list(shape)
    for done, axis in enumerate(np.argsort(shape, kind="stable")):
        sides[axis] = min(shape[axis], max(int(cells ** (1 / (len(shape) - done))), 1))
        cells //= sides[axis]
    return tuple(sides)


def slab_shape(shape: Sequence[int], most_values: int = SLAB_VALUES) -> tuple[int, ...]:
    """The shape of contiguous pieces of at most `most_values` cells, nearly equal in size, that cover `shape`."""
    sizes: list[int] = []
    for size in reversed(shape):
        room = max(most_values // math.prod(sizes), 1)
        sizes.insert(0, math.ceil(size / math.ceil(size / room)) if size else 1)
    return tuple(sizes)


def cut(box: Box, shape: Sequence[int], touching: Box | None = None) -> Iterator[Box]:
    """`box` in pieces of `shape`, or less at its far ends, in C order; or only those that overlap `touching`."""
    wanted = box if touching is None else overlap(box, touching)
    pieces = [
        [
            slice(start, min(start + size, along.stop))
            for start in range(part.start - (part.start - along.start) % size, part.stop, size)
            if part.start < part.stop
        ]
        for along, part, size in zip(box, wanted, shape, strict=True)
    ]
    return itertools.product(*pieces)


def slabs(box: Box, most_values: int = SLAB_VALUES) -> Iterator[Box]:
    return cut(box, slab_shape(extent(box), most_values))
