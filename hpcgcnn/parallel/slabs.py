"""Slabs of a lattice on their way between the ranks that hold its blocks and the few that read or write it."""

import heapq
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hpcgcnn.boxes import SLAB_VALUES, Box, cells_in, cut, extent, overlap, slab_shape, slabs, whole
from hpcgcnn.errors import HpcgcnnError
from hpcgcnn.parallel.clock import Phase
from hpcgcnn.parallel.decomposition import Decomposition
from hpcgcnn.parallel.world import wait

SLAB_TAG = 1


class Region(NamedTuple):
    """Cells that one rank, their aggregator, reads or writes in slabs."""

    box: Box
    slab: tuple[int, ...]
    aggregator: int


def _turns(decomposition: Decomposition, regions: Sequence[Region]) -> Iterator[list[tuple[int, Box]]]:
    """The slabs that this rank has a part in, with their regions' numbers. A turn has at most one of each region.

    All ranks follow one order, so none waits for ever; and none looks at the slabs that do not concern it.
    """

    def places(number: int, region: Region) -> Iterator[tuple[list[int], int, Box]]:
        touching = None if region.aggregator == decomposition.world.rank else decomposition.box
        for slab in cut(region.box, region.slab, touching):
            yield (
                [(a.start - b.start) // n for a, b, n in zip(slab, region.box, region.slab, strict=True)],
                number,
                slab,
            )

    for _, turn in itertools.groupby(heapq.merge(*itertools.starmap(places, enumerate(regions))), lambda p: p[0]):
        yield [(number, slab) for _, number, slab in turn]


def _collect(decomposition: Decomposition, mine: np.ndarray, slab: Box, aggregator: int) -> np.ndarray | None:
    world, box = decomposition.world, decomposition.box
    with world.clock.during(Phase.SCATTER_GATHER):
        if world.rank != aggregator:
            if all(extent(piece := overlap(box, slab))):
                wait(world.send(np.ascontiguousarray(cells_in(mine, piece, box)), aggregator, SLAB_TAG))
            return None
        collected, transfers, staged = np.empty((*mine.shape[: -len(slab)], *extent(slab)), mine.dtype), [], []
        for rank, piece in decomposition.pieces(slab):
            place = cells_in(collected, piece, slab)
            if rank == aggregator:
                place[...] = cells_in(mine, piece, box)
                continue
            if not place.flags.c_contiguous:
                staged.append((place, place := np.empty(place.shape, mine.dtype)))
            transfers.append(world.receive(place, rank, SLAB_TAG))
        wait(*transfers)
        for place, received in staged:
            place[...] = received
        return collected


def _distribute(decomposition: Decomposition, values: np.ndarray, mine: np.ndarray, slab: Box) -> None:
    world, transfers = decomposition.world, []
    with world.clock.during(Phase.SCATTER_GATHER):
        for rank, piece in decomposition.pieces(slab):
            part = cells_in(values, piece, slab)
            if rank == world.rank:
                cells_in(mine, piece, decomposition.box)[...] = part
            else:
                transfers.append(world.send(np.ascontiguousarray(part, mine.dtype), rank, SLAB_TAG))
        wait(*transfers)


def _accept(decomposition: Decomposition, mine: np.ndarray, slab: Box, aggregator: int) -> None:
    with decomposition.world.clock.during(Phase.SCATTER_GATHER):
        place = cells_in(mine, overlap(decomposition.box, slab), decomposition.box)
        received = np.empty(place.shape, mine.dtype)
        wait(decomposition.world.receive(received, aggregator, SLAB_TAG))
        place[...] = received


def gather(
    decomposition: Decomposition,
    mine: np.ndarray,
    regions: Sequence[Region],
    write: Callable[[int, Box, np.ndarray], None],
) -> None:
    """Each aggregator calls `write` with its region's number, a slab, and that slab of the arrays (..., *block)."""
    world, refusal = decomposition.world, None
    with world.clock.during(Phase.IO):
        for turn in _turns(decomposition, regions):
            # A slab of every region is collected before any is written, so that the aggregators write together.
            for number, slab, values in [
                (n, s, _collect(decomposition, mine, s, regions[n].aggregator)) for n, s in turn
            ]:
                try:
                    if values is not None and not refusal:  # after a failure slabs are still taken, so that none waits
                        write(number, slab, values)
                except HpcgcnnError as error:
                    refusal = error
        world.raise_first(refusal)


def scatter(
    decomposition: Decomposition, read: Callable[[Box], np.ndarray], mine: np.ndarray, regions: Sequence[Region] = ()
) -> None:
    """Fill the arrays (..., *block) from `read`, which each aggregator (by default rank 0) calls for its slabs."""
    world, shape, refusal = decomposition.world, decomposition.shape, None
    leading = mine.shape[: -len(shape)]
    regions = regions or [Region(whole(shape), slab_shape(shape, SLAB_VALUES // math.prod(leading)), 0)]
    with world.clock.during(Phase.IO):
        for turn in _turns(decomposition, regions):
            own: dict[int, np.ndarray | None] = {}
            for number, slab in (each for each in turn if regions[each[0]].aggregator == world.rank):
                try:
                    own[number] = None if refusal else read(slab)
                except HpcgcnnError as error:
                    own[number], refusal = None, error
            for number, slab in turn:
                if number not in own:
                    _accept(decomposition, mine, slab, regions[number].aggregator)
                    continue
                values = own[number]  # after a failure the others still expect their pieces
                _distribute(decomposition, np.zeros(leading + extent(slab)) if values is None else values, mine, slab)
        world.raise_first(refusal)


def assemble(decomposition: Decomposition, mine: np.ndarray) -> np.ndarray:
    """The whole of the arrays (..., *block), on every rank."""
    if decomposition.world.size == 1:
        return mine
    shape = decomposition.shape
    leading = mine.shape[: -len(shape)]
    assembled = np.empty(leading + shape, mine.dtype)
    for slab in slabs(whole(shape), SLAB_VALUES // max(math.prod(leading), 1)):
        cells_in(assembled, slab)[...] = decomposition.world.broadcast(
            _collect(decomposition, mine, slab, 0), np.ndarray
        )
    return assembled
