"""A rank's part of the lattice in memory: padded planes, and which of them holds which step."""

import math
from collections.abc import Sequence

import numpy as np

from hpcgcnn.kernels import aligned_zeros
from hpcgcnn.model.boundary import KINDS, PERIODIC, Boundary
from hpcgcnn.parallel.decomposition import Decomposition
from hpcgcnn.parallel.halo import Halo
from hpcgcnn.simulation.blocking import row_pitch, whole_lines
from hpcgcnn.simulation.compiler import Program, in_3d

OPEN = len(KINDS)  # the kernel's code for a periodic axis whose ends are joined by the halo exchange


class Block:
    """A level is one step's planes of the field, or of the drive. Steps write to spare levels, so nothing is moved.

    `halo` is how many cells, along each axis that is cut among ranks, an exchange may bring.
    """

    def __init__(
        self,
        program: Program,
        boundary: Boundary,
        decomposition: Decomposition,
        precision: str,
        halo: Sequence[int],
        spare_levels: int,
    ) -> None:
        self.decomposition, self._program = decomposition, program
        self._dimensions = len(decomposition.shape)
        self._periodic = [kind == PERIODIC for kind in boundary.kinds]
        self.shape, self.fixed_value = in_3d(decomposition.shape, 1), boundary.fixed_value
        self.start = in_3d([along.start for along in decomposition.box], 0)
        self.stop = in_3d([along.stop for along in decomposition.box], 1)
        split = [parts > 1 for parts in decomposition.grid]
        kinds = [
            OPEN if kind == PERIODIC and cut else KINDS.index(kind)
            for kind, cut in zip(boundary.kinds, split, strict=True)
        ]
        self.kinds = in_3d(kinds, OPEN)

        itemsize = np.dtype(precision).itemsize
        rim = [max(wide * cut, r) for wide, cut, r in zip(halo, in_3d(split, 0), program.reach, strict=True)]
        nz, ny, nx = (b - a for a, b in zip(self.start, self.stop, strict=True))
        self._first = rim[0], rim[1], whole_lines(rim[2], itemsize)
        self.corner = tuple(at - first for at, first in zip(self.start, self._first, strict=True))
        self._levels = list(range(program.lags + spare_levels))  # newest first, then the spare ones
        self._drive_levels = list(range(program.lags))
        self._first_drive_plane = len(self._levels) * program.channels
        count = self._first_drive_plane + program.lags * (program.width - program.channels)
        pitch = row_pitch(self._first[2] + whole_lines(nx, itemsize) + rim[2], itemsize)
        self._planes_shape, self.dtype = (count, nz + 2 * rim[0], ny + 2 * rim[1], pitch), np.dtype(precision)
        self.bytes = math.prod(self._planes_shape) * itemsize

    def allocate(self) -> None:
        self.planes = aligned_zeros(self._planes_shape, self.dtype)

    def cells(self, planes: slice, beyond: Sequence[int] = (0, 0, 0)) -> np.ndarray:
        """A view, (plane, z, y, x), of the rank's own cells and of `beyond` more at the far end of each axis."""
        spans = zip(self._first, self.start, self.stop, beyond, strict=True)
        return self.planes[(planes, *(slice(first, first + b - a + more) for first, a, b, more in spans))]

    def field_planes(self, lag: int = 1) -> slice:
        first = self._levels[lag - 1] * self._program.channels
        return slice(first, first + self._program.channels)

    def drive_planes(self, lag: int = 1) -> slice:
        channels = self._program.width - self._program.channels
        first = self._first_drive_plane + self._drive_levels[lag - 1] * channels
        return slice(first, first + channels)

    def squeezed(self, array: np.ndarray) -> np.ndarray:
        """A view of (..., z, y, x) with only the lattice's own axes."""
        return array.squeeze(tuple(range(-3, -self._dimensions)))

    def sources(self) -> np.ndarray:
        """The planes that the law reads, in the kernel's order."""
        levels = [(self.field_planes(lag), self.drive_planes(lag)) for lag in range(1, self._program.lags + 1)]
        return np.array([p for level in levels for planes in level for p in range(planes.start, planes.stop)], np.intp)

    def targets(self, count: int) -> np.ndarray:
        """The planes of the next `count` spare levels."""
        levels = [self.field_planes(self._program.lags + 1 + spare) for spare in range(count)]
        return np.array([p for planes in levels for p in range(planes.start, planes.stop)], np.intp)

    def promote(self, count: int) -> None:
        """The first `count` spare levels have been written, and become the newest."""
        lags, levels = self._program.lags, self._levels
        self._levels = levels[lags : lags + count] + levels[:lags] + levels[lags + count :]

    def age_drive(self) -> None:
        """The drive's oldest level becomes its newest, to be written."""
        self._drive_levels.insert(0, self._drive_levels.pop())

    def halo(self, widths: Sequence[int], count: int) -> Halo:
        """An exchange of `count` planes, `widths` deep along (z, y, x)."""
        own = slice(3 - self._dimensions, 3)
        return Halo(
            self.decomposition, self._periodic, widths[own], self.squeezed(self.planes), self.corner[own], count
        )
