"""How many steps a sweep takes, and in which tiles. Only speed and memory depend on these choices."""

import functools
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hpcgcnn.boxes import Box
from hpcgcnn.kernels import CACHE_LINE
from hpcgcnn.simulation.compiler import Program

CACHE_SIZE_FILE = Path("/sys/devices/system/cpu/cpu0/cache/index2/size")
USUAL_CACHE_BYTES = 2**19
CACHE_SHARE = 0.75
# The choice of depth weighs these, in the unit of Program.cost: the time of one multiply-add for one cell.
MEMORY_COST = 45.0  # of a value's trip to memory and back, at 8 bytes
COPY_COST = 8.0  # of its copy to scratch and back
SPILL_COST, SPILLED_BYTES = 12.0, 2**24  # of each step on a value, in scratch that exceeds the cache by this much
CALL_COST, EXCHANGE_COST = 2e5, 2e6  # of a sweep's Python, and of its messages
SWEEP_COST = 3e10  # about a second: a sweep is not interrupted
DEPTHS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 1024)
HALO_SHARE = 0.1  # of a large block's memory
SMALL_BLOCK = 2**20
ROW_BYTES = {1: 16384, 2: 1536, 3: 4096}  # of a tile, by the number of axes that the law reaches along
DIRECT_ROW_BYTES = 8192
OUTER_CACHE_BYTES = 6 * 2**20  # a useful 3-D tile does not fit the second level


@functools.cache
def cache_bytes() -> int:
    """The size of a core's second-level cache."""
    try:
        return int(CACHE_SIZE_FILE.read_text().strip().removesuffix("K")) * 1024
    except (OSError, ValueError):
        return USUAL_CACHE_BYTES


def whole_lines(cells: int, itemsize: int) -> int:
    line = CACHE_LINE // itemsize
    return -(-cells // line) * line


def row_pitch(cells: int, itemsize: int) -> int:
    """An odd number of cache lines, so that neighbouring rows do not compete for the same cache sets."""
    line = CACHE_LINE // itemsize
    return (whole_lines(cells, itemsize) // line | 1) * line


@dataclass(frozen=True)
class Blocking:
    """For blocks of at most `extent` cells, in (z, y, x), of a lattice that is `split` among ranks along some axes."""

    program: Program
    extent: tuple[int, ...]
    split: tuple[bool, ...]
    itemsize: int

    @property
    def scratch_planes(self) -> int:
        return self.program.lags * self.program.width + self.program.channels

    def best_depth(self, most: int) -> int:
        """Ranks must agree on it, so it assumes the usual cache and not this core's."""
        cells = math.prod(self.extent)
        depths = [d for d in sorted({*DEPTHS, most}) if d <= min(most, DEPTHS[-1])]
        allowed = [d for d in depths[1:] if d * cells * self.program.cost <= SWEEP_COST and self._halo_fits(d)]
        return min([1, *allowed], key=self._step_cost)

    def _halo_fits(self, depth: int) -> bool:
        padded = math.prod(
            n + 2 * depth * r * cut for n, r, cut in zip(self.extent, self.program.reach, self.split, strict=True)
        )
        return padded <= max((1 + HALO_SHARE) * math.prod(self.extent), SMALL_BLOCK)

    def _step_cost(self, depth: int) -> float:
        cells, values = math.prod(self.extent), self.scratch_planes / 2
        overhead = (CALL_COST + EXCHANGE_COST * any(self.split)) * 8 / self.itemsize / cells
        in_cache = cells * self.scratch_planes * self.itemsize <= USUAL_CACHE_BYTES
        traffic = 0.0 if in_cache else MEMORY_COST * values
        if depth == 1:
            return max(self.program.cost, traffic) + min(self.program.cost, traffic) / 4 + overhead
        tile = self.tile(depth, USUAL_CACHE_BYTES)
        rims = [
            r * (cut or t < n) for t, n, r, cut in zip(tile, self.extent, self.program.reach, self.split, strict=True)
        ]
        stepped = math.prod(1 + (depth - 1) * rim / t for t, rim in zip(tile, rims, strict=True))
        copied = math.prod(1 + 2 * depth * rim / t for t, rim in zip(tile, rims, strict=True))
        # A tile grows with its rim, and one that has outgrown the cache pays for that at every step.
        cache = OUTER_CACHE_BYTES if self._reaching == 3 else USUAL_CACHE_BYTES
        excess = max(math.prod(tile) * copied * self.scratch_planes * self.itemsize - cache, 0)
        step = self.program.cost + SPILL_COST * values * min(excess / SPILLED_BYTES, 1)
        return step * stepped + ((traffic + COPY_COST * values) * copied + overhead) / depth

    @property
    def _reaching(self) -> int:
        """The number of axes that the law reaches along."""
        return 1 + sum(size > 1 and reach > 0 for size, reach in zip(self.extent[:2], self.program.reach, strict=False))

    def tile(self, depth: int, cache: int | None = None) -> tuple[int, ...]:
        """The largest tile's shape."""
        (nz, ny, nx), (rz, ry, _) = self.extent, self.program.reach
        room = int((cache or cache_bytes()) * CACHE_SHARE) // (self.scratch_planes * self.itemsize)
        if math.prod(self.extent) <= room:
            return self.extent
        if depth == 1:
            # Thin tiles are taken one z after another, so the few layers that the law reads stay in cache.
            x = self._part(nx, DIRECT_ROW_BYTES // self.itemsize if ny * nz > 1 else room, aligned=True)
            return 1, self._part(ny, room // (x * (2 * rz + 1))), x
        x = self._part(
            nx, max(ROW_BYTES[self._reaching] // self.itemsize, 8 * depth * self.program.reach[2]), aligned=True
        )
        if self._reaching == 3:
            room = OUTER_CACHE_BYTES // (self.scratch_planes * self.itemsize)
        rows = room // (x + 2 * depth * self.program.reach[2])
        z = self._part(nz, max(math.isqrt(rows) - 2 * depth * rz, depth * rz)) if rz else 1
        return z, self._part(ny, max(rows // (z + 2 * depth * rz * (nz > 1)) - 2 * depth * ry, depth * ry)), x

    def _part(self, size: int, most: int, aligned: bool = False) -> int:
        """The length of the nearly equal parts, of about `most` at most, into which `size` is cut."""
        parts = math.ceil(size / max(most, 1))
        length = math.ceil(size / parts)
        return whole_lines(length, self.itemsize) if aligned and parts > 1 else length

    def scratch(self, depth: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The shape of the scratch planes for sweeps up to `depth` deep, and the index of a tile's first cell."""
        if depth == 1:
            return (1, 1, 1, 1), (0, 0, 0)
        tile, reach = self.tile(depth), self.program.reach
        steps = [depth if cut or t < n else 1 for t, n, cut in zip(tile, self.extent, self.split, strict=True)]
        rim_x = whole_lines((steps[2] - 1) * reach[2], self.itemsize) + whole_lines(reach[2], self.itemsize)
        rim = steps[0] * reach[0], steps[1] * reach[1], rim_x
        pitch = row_pitch(whole_lines(tile[2], self.itemsize) + 2 * rim_x, self.itemsize)
        return (self.scratch_planes, tile[0] + 2 * rim[0], tile[1] + 2 * rim[1], pitch), rim

    def tiles(self, box: Box, shape: tuple[int, ...], depth: int) -> tuple[np.ndarray, np.ndarray]:
        """Tiles of `box`, as (tile, start or stop, axis): those that need no halo for `depth` steps, and the rest."""
        first, last = (np.array([getattr(along, end) for along in box]) for end in ("start", "stop"))
        z, y, x = (np.arange(a, b, size) for a, b, size in zip(first, last, shape, strict=True))
        grid = np.empty((len(y), len(x), len(z), 3), np.intp)
        grid[..., 0], grid[..., 1], grid[..., 2] = z, y[:, None, None], x[:, None]
        starts = grid.reshape(-1, 3)
        tiles = np.stack([starts, np.minimum(starts + shape, last)], 1)
        rim = depth * np.array(self.program.reach) * self.split
        inner = ((tiles[:, 0] - rim >= first) & (tiles[:, 1] + rim <= last)).all(1)
        return tiles[inner], tiles[~inner]
