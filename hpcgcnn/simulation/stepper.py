"""Steps a law on a lattice that is cut among ranks."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hpcgcnn import kernels
from hpcgcnn.boxes import cells_in, slabs, whole
from hpcgcnn.errors import DivergenceError, InputError
from hpcgcnn.model.law import Law
from hpcgcnn.parallel.clock import Phase
from hpcgcnn.parallel.decomposition import Decomposition
from hpcgcnn.parallel.halo import Halo
from hpcgcnn.simulation.block import Block
from hpcgcnn.simulation.blocking import Blocking
from hpcgcnn.simulation.compiler import compiled, in_3d

if TYPE_CHECKING:
    from hpcgcnn.kernels._lattice import Sweeper

POLLS = 8  # how often MPI gets a turn while the tiles that need no halo are stepped
MOST_PLANS = 8  # each depth's plan holds halo buffers of its own
DriveReader = Callable[[int, np.ndarray], None]  # fills a rank's (channel, *block) with the drive at a step


class Plan(NamedTuple):
    halo: Halo
    inner: list[np.ndarray]
    outer: np.ndarray


class Stepper:
    """Every rank calls each method together. Creating one allocates nothing, so its `bytes` can be checked first.

    Call `allocate`, fill `field(lag)` for each lag, call `begin`, and then `advance`.
    No call of `advance` will ask for more than `stride` steps. `halo` keeps room for exchanges of that width.
    The law's starter takes the first `warm_up` steps.
    """

    def __init__(
        self,
        law: Law,
        decomposition: Decomposition,
        precision: str = "float64",
        stride: int = 1,
        depth: int | None = None,
        halo: int = 0,
        warm_up: int = 0,
    ) -> None:
        self.law, self.decomposition, self.precision = law, decomposition, precision
        self.world, self.step = decomposition.world, 0
        program, self._warm_up = compiled(law, precision), warm_up
        self._starter = compiled(law.starter, precision) if law.starter and warm_up else None
        if self._starter:  # both step the same planes, behind the same halo
            program = replace(program, reach=tuple(map(max, program.reach, self._starter.reach)))
            self._starter = replace(self._starter, reach=program.reach, lags=program.lags)
        self.program = program
        split = tuple(parts > 1 for parts in in_3d(decomposition.grid, 1))
        itemsize = np.dtype(precision).itemsize
        self._blocking = Blocking(program, in_3d(decomposition.largest, 1), split, itemsize)
        self.depth = max(min(depth, stride), 1) if depth else self._blocking.best_depth(stride)
        widths = [max(self.depth * reach, halo) for reach in program.reach]
        self.block = Block(program, law.boundary, decomposition, precision, widths, min(self.depth, program.lags))
        self._scratch_shape, self._rim = self._blocking.scratch(self.depth)
        self.bytes = self.block.bytes + math.prod(self._scratch_shape) * itemsize
        self._plans: dict[int, Plan] = {}
        self._moving_drive: DriveReader | None = None

    def allocate(self) -> None:
        self.block.allocate()
        self._scratch = kernels.aligned_zeros(self._scratch_shape, self.precision)

    def field(self, lag: int = 1) -> np.ndarray:
        """A view, (channel, *block), of the newest frame or of an older one. It is valid until the next step."""
        return self.block.squeezed(self.block.cells(self.block.field_planes(lag)))

    def spare(self) -> np.ndarray:
        """Room for a frame, which the next step overwrites."""
        return self.field(self.program.lags + 1)

    def _drive(self, lag: int) -> np.ndarray:
        return self.block.squeezed(self.block.cells(self.block.drive_planes(lag)))

    def begin(self, step: int = 0, drive: DriveReader | None = None, drive_moves: bool = False) -> None:
        """Start from the frames in `field`. A cell that is NaN in any channel of the newest one is masked."""
        self.step, self._moving_drive = step, drive if drive_moves else None
        masked, infinite = self.world.total(np.array(self._spread_mask()))
        if infinite:
            raise InputError(f"the starting state has {infinite} values that are infinite in {self.precision}")
        if masked == math.prod(self.decomposition.shape):
            raise InputError("every cell of the starting state is missing (NaN)")
        self.masked_cells = int(masked)
        kernel = kernels.load("lattice", self.precision)
        self._sweepers: list[Sweeper] = [
            kernel.Sweeper(program, self.block, self._scratch, self._rim, bool(masked))
            for program in filter(None, (self.program, self._starter))
        ]
        for lag in range(1, self.program.lags + 1) if drive else ():
            # A moving drive's newest level is read just before the step that needs it.
            self._read_drive(drive, step - lag + (not drive_moves), lag)

    def _spread_mask(self) -> tuple[int, int]:
        """Give every channel and lag the newest frame's mask. Returns the masked cells and the infinite values."""
        newest, masked, infinite = self.field(), 0, 0
        for slab in slabs(whole(newest.shape[1:])):
            levels = [cells_in(self.field(lag), slab) for lag in range(1, self.program.lags + 1)]
            if all(np.isfinite(level).all() for level in levels):
                continue
            mask = np.isnan(levels[0]).any(0)
            for level in levels:
                np.copyto(level, levels[0], where=np.isnan(level))
                level[:, mask] = np.nan
                infinite += int(np.isinf(level).sum())
            masked += int(mask.sum())
        return masked, infinite

    def _read_drive(self, drive: DriveReader | None, step: int, lag: int) -> None:
        assert drive is not None
        drive(step, self._drive(lag))
        holes = sum(
            int((~np.isfinite(cells_in(self._drive(lag), slab)) & np.isfinite(self.field()[0][slab])).sum())
            for slab in slabs(whole(self.field().shape[1:]))
        )
        if holes := int(self.world.total(np.array([holes]))[0]):
            raise InputError(f"data.drive lacks {holes} values, at step {max(step, 0)}, in cells that are not masked")
        if not self.masked_cells:
            return
        for slab in slabs(whole(self.field().shape[1:])):  # so that a masked neighbour's drive is not read either
            cells_in(self._drive(lag), slab)[:, np.isnan(self.field()[0][slab])] = np.nan

    def advance(self, steps: int, record: np.ndarray | None = None, every: int = 1) -> None:
        """Take `steps` steps. `record`, (frame, channel, *block), gets those whose number `every` divides.

        On a divergence the last finite step stays current, and the error names the next.
        """
        start, end, depth = self.step, self.step + steps, 1 if self._moving_drive else self.depth
        if record is not None:
            record = record.reshape(*record.shape[:2], *in_3d(record.shape[2:], 1))
        while self.step < end:
            if self._moving_drive:
                self.block.age_drive()
                self._read_drive(self._moving_drive, self.step, 1)
            taken = 1 if self.step < self._warm_up else min(depth, end - self.step)
            frames = None if record is None else record[self.step // every - start // every :]
            if self._sweep(taken, frames, every):
                self.block.promote(min(taken, self.program.lags))
                self.step += taken
            elif taken > 1:
                depth = taken // 2  # the sweep's input is intact: close in on the step
            else:
                error = DivergenceError(
                    f"the simulation diverged: a value stopped being finite at step {self.step + 1}"
                )
                error.step = self.step + 1
                raise error

    def _sweep(self, depth: int, record: np.ndarray | None, every: int) -> bool:
        """Write the levels that lie `depth` steps on. Returns whether they are finite, on all ranks."""
        halo, inner, outer = self._plans.get(depth) or self._plan(depth)
        sources = self.block.sources()
        arguments = (
            sources,
            self.block.targets(min(depth, self.program.lags)),
            depth,
            record,
            every - self.step % every,
            every,
        )
        sweeper = self._sweepers[-1 if self.step < self._warm_up else 0]
        halo.start(sources)
        not_finite = 0
        for tiles in inner:
            not_finite += sweeper.sweep(tiles, *arguments)
            halo.progress()
        halo.finish(sources)
        if len(outer):
            not_finite += sweeper.sweep(outer, *arguments)
        frames = 1 if record is None else 1 + (self.step + depth - 1) // every - self.step // every
        total = self.world.total(np.array([not_finite]), Phase.HALO)[0]
        return bool(total == frames * self.masked_cells * self.program.channels)

    def _plan(self, depth: int) -> Plan:
        if len(self._plans) > MOST_PLANS:
            self._plans.clear()
        box = tuple(slice(a, b) for a, b in zip(self.block.start, self.block.stop, strict=True))
        inner, outer = self._blocking.tiles(box, self._blocking.tile(1 if depth == 1 else self.depth), depth)
        halo = self.block.halo([depth * reach for reach in self.program.reach], self.program.lags * self.program.width)
        parts = np.array_split(inner, min(len(inner), POLLS)) if len(outer) and len(inner) else [inner]
        self._plans[depth] = Plan(halo, parts, outer)
        return self._plans[depth]
