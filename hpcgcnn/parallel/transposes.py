"""A lattice's values, moved from one domain decomposition to another; and its Fourier transform, which needs that."""

import itertools
from collections.abc import Sequence

import numpy as np

from hpcgcnn.boxes import cells_in, extent
from hpcgcnn.parallel.clock import Phase
from hpcgcnn.parallel.decomposition import Decomposition
from hpcgcnn.parallel.world import World, share, wait

TRANSPOSE_TAG = 7


def cut_along(shape: Sequence[int], axis: int | None, world: World) -> Decomposition:
    """Slabs, in which every other axis is whole. With no axis, rank 0 has all of the lattice."""
    cuts: list[tuple[int, ...]] = [(0, size) for size in shape]
    if axis is not None:
        parts = min(shape[axis], world.size)
        cuts[axis] = tuple(share(shape[axis], part, parts).start for part in range(parts + 1))
    return Decomposition(world, tuple(cuts))


def transposed(values: np.ndarray, source: Decomposition, target: Decomposition) -> np.ndarray:
    """(plane, *block) under `target`, from that under `source`. Every rank calls this together."""
    if source.bounds == target.bounds:
        return values
    world, moved = source.world, np.empty((len(values), *extent(target.box)), values.dtype)
    with world.clock.during(Phase.HALO):
        incoming = list(source.pieces(target.box))
        buffers = {rank: np.empty((len(values), *extent(piece)), values.dtype) for rank, piece in incoming}
        outgoing = {
            rank: np.ascontiguousarray(cells_in(values, piece, source.box)) for rank, piece in target.pieces(source.box)
        }
        buffers |= {world.rank: outgoing.pop(world.rank)} if world.rank in outgoing else {}
        receiving = (world.receive(b, r, TRANSPOSE_TAG, Phase.HALO) for r, b in buffers.items() if r != world.rank)
        sending = (world.send(part, rank, TRANSPOSE_TAG, Phase.HALO) for rank, part in outgoing.items())
        wait(*itertools.chain(receiving, sending))
        for rank, piece in incoming:
            cells_in(moved, piece, target.box)[...] = buffers[rank]
    return moved


class FourierTransform:
    """Of real planes, over the last `dimensions` axes of a lattice of `shape`.

    Each line is transformed whole by one rank, in one order of the axes, so the bits do not depend on the ranks.
    """

    def __init__(self, shape: tuple[int, ...], dimensions: int, world: World) -> None:
        from scipy import fft  # which maps never need

        self._fft, self._length, self._others = fft, shape[-1], range(-2, -dimensions - 1, -1)
        halved, (first, last) = (*shape[:-1], shape[-1] // 2 + 1), (-dimensions, -1) if self._others else (None, None)
        self.cells, self.modes = cut_along(shape, first, world), cut_along(halved, last, world)
        self._halfway = cut_along(halved, first, world)

    def forward(self, values: np.ndarray) -> np.ndarray:
        modes = self._fft.rfft(values) if values.size else values.astype(complex)
        for axis in self._others:
            modes = transposed(modes, self._halfway, self.modes) if axis == self._others[-1] else modes
            modes = self._fft.fft(modes, axis=axis, overwrite_x=True) if modes.size else modes
        return modes

    def inverse(self, modes: np.ndarray) -> np.ndarray:
        for axis in reversed(self._others):
            modes = self._fft.ifft(modes, axis=axis) if modes.size else modes
            modes = transposed(modes, self.modes, self._halfway) if axis == self._others[-1] else modes
        return self._fft.irfft(modes, self._length) if modes.size else modes.real
