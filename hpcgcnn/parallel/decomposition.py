"""A lattice cut into one block for each rank."""

import bisect
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hpcgcnn.boxes import Box, extent, overlap, whole
from hpcgcnn.parallel.world import World, share

# What a cell on a cut costs, in cells of a block. Cuts across rows cost more: their cells are not contiguous.
CUT_COST, CUT_ACROSS_ROWS_COST = 4, 12


def rank_grid(shape: Sequence[int], ranks: int) -> tuple[int, ...]:
    """How many blocks to cut each axis into. Ranks that are left over stay idle."""

    def grids(sizes: Sequence[int], left: int) -> Iterator[tuple[int, ...]]:
        if len(sizes) == 1:
            yield (min(sizes[0], left),)
            return
        for parts in range(min(sizes[0], left), 0, -1):
            yield from ((parts, *rest) for rest in grids(sizes[1:], left // parts))

    def cost(grid: tuple[int, ...]) -> float:
        block = [math.ceil(size / parts) for size, parts in zip(shape, grid, strict=True)]
        costs = [CUT_COST] * (len(shape) - 1) + [CUT_ACROSS_ROWS_COST]
        cuts = sum(cost / size for cost, size, parts in zip(costs, block, grid, strict=True) if parts > 1)
        return math.prod(block) * (1 + cuts)

    return min(grids(shape, ranks), key=cost)


@dataclass(frozen=True)
class Decomposition:
    """`bounds[axis]` are where the blocks begin along it, and then its length. Ranks take blocks in C order."""

    world: World
    bounds: tuple[tuple[int, ...], ...]

    @classmethod
    def of(cls, shape: Sequence[int], world: World) -> Self:
        grid = rank_grid(shape, world.size)
        bounds = [
            [share(n, part, parts).start for part in range(parts + 1)] for n, parts in zip(shape, grid, strict=True)
        ]
        return cls(world, tuple(map(tuple, bounds)))

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(along[-1] for along in self.bounds)

    @cached_property
    def grid(self) -> tuple[int, ...]:
        return tuple(len(along) - 1 for along in self.bounds)

    @cached_property
    def place(self) -> tuple[int, ...] | None:
        """This rank's place in the grid, unless it is idle."""
        if self.world.rank >= math.prod(self.grid):
            return None
        return tuple(map(int, np.unravel_index(self.world.rank, self.grid)))

    @cached_property
    def box(self) -> Box:
        """This rank's cells."""
        return whole([0] * len(self.bounds)) if self.place is None else self.box_at(self.place)

    @cached_property
    def largest(self) -> tuple[int, ...]:
        """The largest block's extent along each axis."""
        return tuple(max(b - a for a, b in itertools.pairwise(along)) for along in self.bounds)

    def box_at(self, place: Sequence[int]) -> Box:
        return tuple(slice(along[i], along[i + 1]) for along, i in zip(self.bounds, place, strict=True))

    def rank_at(self, place: Sequence[int]) -> int:
        return int(np.ravel_multi_index(tuple(place), self.grid))

    def selected(self, selection: Box) -> tuple["Decomposition", Box]:
        """The cut of the lattice that strided slices pick out, and this rank's part as an index into its block."""
        picks = [range(along.start, along.stop, along.step) for along in selection]
        bounds = [
            [bisect.bisect_left(pick, bound) for bound in along] for pick, along in zip(picks, self.bounds, strict=True)
        ]
        smaller = Decomposition(self.world, tuple(map(tuple, bounds)))
        mine = [(pick[part], own.start) for pick, part, own in zip(picks, smaller.box, self.box, strict=True)]
        return smaller, tuple(slice(p.start - at, p.stop - at, p.step) if p else slice(0, 0) for p, at in mine)

    def pieces(self, slab: Box) -> Iterator[tuple[int, Box]]:
        """Each rank that holds part of `slab`, and that part."""
        spans = [
            range(bisect.bisect_right(along, part.start) - 1, bisect.bisect_left(along, part.stop))
            for along, part in zip(self.bounds, slab, strict=True)
        ]
        for place in itertools.product(*spans):
            piece = overlap(self.box_at(place), slab)
            if all(extent(piece)):
                yield self.rank_at(place), piece
