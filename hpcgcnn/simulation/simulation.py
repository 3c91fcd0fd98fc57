"""A simulation as a job: it steps, stores frames and measures, and its state goes to disk for checkpoints."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import h5py
import numpy as np

from hpcgcnn.boxes import SLAB_VALUES, Box, cells_in, extent
from hpcgcnn.errors import DivergenceError, HpcgcnnError, InputError
from hpcgcnn.io.failures import writing
from hpcgcnn.io.frames import FrameStore, StoredFrames
from hpcgcnn.io.shards import ShardFiles, Sharding
from hpcgcnn.io.state_files import STATE, StateFiles
from hpcgcnn.io.workspace import Workspace
from hpcgcnn.parallel.decomposition import Decomposition
from hpcgcnn.parallel.packing import pack, unpack
from hpcgcnn.parallel.slabs import Region, scatter
from hpcgcnn.parallel.world import World
from hpcgcnn.running.job import Job, Progress
from hpcgcnn.settings.deck import per_axis, region_of
from hpcgcnn.settings.sections import Deck, Output
from hpcgcnn.simulation.blocking import SWEEP_COST
from hpcgcnn.simulation.diagnostics import DiagnosticsRecorder, Table
from hpcgcnn.simulation.lyapunov import INTERVAL, Growth, Twin
from hpcgcnn.simulation.rates.integrator import stepper_of
from hpcgcnn.simulation.start import Start

BATCH_VALUES = 2**19  # small frames are stored and measured this many values at a time
ADVANCE_COST = SWEEP_COST / 8  # so that a signal is heard within a moment, unless one sweep takes longer
MOST_SWEEPS = 2000  # in one step of the job, however small the lattice


@dataclass
class RestartPoint:
    """All of a simulation's state but its lattices."""

    step: int
    stored: StoredFrames
    table: Table
    growth: Growth | None


def _selection(output: Output, shape: tuple[int, ...]) -> Box:
    region = region_of("output.region", output.region, shape)
    strides = per_axis("output.stride", output.stride, len(shape))
    return tuple(slice(along.start, along.stop, stride) for along, stride in zip(region, strides, strict=True))


class Simulation(Job):
    """Creating one allocates no lattice: check `memory` first, and then `allocate`."""

    def __init__(self, start: Start, deck: Deck, world: World, workspace: Workspace) -> None:
        self.start, self.deck, self.world, self.workspace = start, deck, world, workspace
        output, diagnostics, precision = deck.output, deck.diagnostics, deck.run.precision
        self.decomposition, channels = Decomposition.of(start.shape, world), start.law.stencil.channels
        self.selection = _selection(output, start.shape)
        stored_cut, self.stored_cells = self.decomposition.selected(self.selection)
        sharding = Sharding(stored_cut.shape, channels, precision, output.writers, output.compression)
        self.store = FrameStore(workspace, sharding, stored_cut, deck.run.steps // output.every + 1)
        self.state_sharding = Sharding(start.shape, channels, precision, output.writers)

        self.measure_every = diagnostics.every or output.every
        self._intervals = [self.measure_every, *[output.every] * output.frames]
        self._grain = math.gcd(*self._intervals)
        batch = BATCH_VALUES // (channels * math.prod(self.decomposition.largest))
        self._batch = batch if batch * self._grain > 2 * min(self._intervals) and not diagnostics.correlation else 0
        stride = self._batch * self._grain or min(self._intervals)
        stride = min(stride, INTERVAL[precision]) if diagnostics.lyapunov else stride
        stride = 1 if start.initial.drive_moves else min(stride, max(deck.run.steps, 1))
        warm_up = start.initial.warm_up(start.law)
        self.steppers = [
            stepper_of(
                start.law, self.decomposition, precision, stride, deck.run.depth, diagnostics.correlation, warm_up
            )
            for _ in range(1 + diagnostics.lyapunov)
        ]
        self.stepper = self.steppers[0]
        self.twin = Twin(self.stepper, self.steppers[1], diagnostics.transient) if diagnostics.lyapunov else None
        self.recorder = DiagnosticsRecorder(diagnostics, self.stepper, needs_extremes=start.chosen.model is not None)
        self.step_cost = len(self.steppers) * math.prod(self.decomposition.largest) * self.stepper.program.cost
        self._most_steps = self.stepper.depth * min(
            max(int(ADVANCE_COST / self.step_cost / self.stepper.depth), 1), MOST_SWEEPS
        )

        self.cut_short: HpcgcnnError | None = None
        self.resumed_from = 0
        self._begun = False
        self._state = StateFiles()

    @property
    def memory(self) -> int:
        """This rank's lattices, and the table of diagnostics with the copies that a checkpoint makes of it."""
        rows = self.deck.run.steps // self.measure_every + 1
        return sum(stepper.bytes for stepper in self.steppers) + 4 * rows * self.recorder.row_bytes

    def allocate(self) -> None:
        for stepper in self.steppers:
            stepper.allocate()
        frame = self.start.law.stencil.channels, *extent(self.decomposition.box)
        self._record = np.empty((self._batch, *frame), self.stepper.precision)

    @property
    def done(self) -> bool:
        return self._begun and (self.cut_short is not None or self.stepper.step >= self.deck.run.steps)

    @property
    def diverged_at(self) -> int | None:
        return self.stepper.step + 1 if isinstance(self.cut_short, DivergenceError) else None

    def progress(self) -> Progress:
        return Progress("steps", self.stepper.step, self.deck.run.steps)

    def advance(self) -> None:
        if not self._begun:
            self._begin()
            return
        first, grain, batched = self.stepper.step, self._grain, bool(self._batch)
        ends = [(first // grain + self._batch) * grain] if batched else [(first // n + 1) * n for n in self._intervals]
        steps = min(*ends, first + self._most_steps, self.deck.run.steps) - first
        record, exponents = self._record if batched else None, list[float]()
        try:
            if self.twin:
                self.twin.advance(steps, record, grain, exponents)
            else:
                self.stepper.advance(steps, record, grain)
        except (DivergenceError, InputError) as error:  # or the drive has a hole: the steps so far are good
            self.cut_short = error
        passed = np.arange(first // grain + 1, self.stepper.step // grain + 1) * grain
        if batched:
            self._observe(passed, self._record[: len(passed)], exponents)
        elif self.stepper.step in passed[-1:]:
            self._observe(passed[-1:], self.stepper.field()[None], exponents[-1:])

    def _begin(self) -> None:
        self.start.fill(self.stepper)
        self.start.initial.begin(self.stepper)
        self._observe(np.zeros(1, int), self.stepper.field()[None], [math.nan])
        self.start.initial.complete(self.stepper)
        if self.twin:
            self.twin.start(self.deck.seed)
            self.start.initial.begin(self.twin.follower)
        self._begun = True

    def _observe(self, steps: np.ndarray, frames: np.ndarray, exponents: list[float]) -> None:
        def due(interval: int) -> slice | None:
            hits = np.flatnonzero(steps % interval == 0)
            return slice(hits[0], None, interval // self._grain) if len(hits) else None

        if self.deck.output.frames and (stored := due(self.deck.output.every)):
            self.store.append(cells_in(frames[stored], self.stored_cells))
        if measured := due(self.measure_every):
            more = {"lyapunov": np.array(exponents)[measured]} if self.twin else {}
            self.recorder.measure(steps[measured], frames[measured], more)

    def levels(self) -> list[np.ndarray]:
        """The lattices from which the run goes on, as a film: the twin's lags, and then the lattice's own."""
        return [s.field(lag) for s in reversed(self.steppers) for lag in range(s.program.lags, 0, -1)]

    def write_levels(self, sharding: Sharding, dataset: Callable[[int], h5py.Dataset]) -> None:
        for index, level in enumerate(self.levels()):
            sharding.write(self.decomposition, level[None], index, dataset, self.workspace.result)

    def resume(
        self, point: RestartPoint, read_level: Callable[[int, Box], np.ndarray], readers: Sequence[Region] = ()
    ) -> None:
        """Go on from a restart point, whose lattices the `readers`, or else rank 0, read through `read_level`."""
        if point.step > self.deck.run.steps:
            raise InputError(
                f"cannot resume: run.steps is {self.deck.run.steps}, but step {point.step} is already done"
            )
        for index, level in enumerate(self.levels()):
            scatter(self.decomposition, partial(read_level, index), level, readers)
        for stepper in self.steppers:
            self.start.initial.begin(stepper, point.step)
        self.store.resume(point.stored)
        self.recorder.table = point.table
        if self.twin and point.growth:
            self.twin.growth = point.growth
        self._begun, self.resumed_from = True, point.step

    def _discard_unneeded(self) -> None:
        """Remove all but the checkpoint on disk, its state, and the closed segments."""
        needed = {self.workspace.checkpoint, *self._state.paths(self.workspace), *self.store.segment_paths()}
        self.world.on_root(lambda: self.workspace.clear(keep=needed))

    def snapshot(self) -> bytes:
        segments = self.store.close_segment()
        self._discard_unneeded()
        self._state = StateFiles.new(self.workspace, self.state_sharding, self.snapshot_bytes(), self.world)
        sharding = replace(self.state_sharding, writers=self._state.count)
        files = ShardFiles(sharding, STATE, len(self.levels()), self._state.paths(self.workspace))
        try:
            self.write_levels(sharding, files.dataset)
            self.world.together(writing(self.workspace.checkpoint)(files.finish))
        finally:
            files.discard()
        growth = self.twin.growth if self.twin else None
        step, table = self.stepper.step, self.recorder.table
        return pack((RestartPoint(step, segments, table, growth), self._state, self.start.consumed(step, self.world)))

    def restore(self, snapshot: bytes) -> None:
        point, self._state, consumed = unpack(snapshot, tuple[RestartPoint, StateFiles, str])
        self.start.require_consumed(consumed, point.step, self.world, self.workspace.result)
        sharding = replace(self.state_sharding, writers=self._state.count)
        is_shared = self._state.in_reach(self.workspace, sharding, self.world)
        readers = sharding.regions(self.world.size if is_shared else 1, SLAB_VALUES)
        self.resume(point, partial(sharding.read, self._state.paths(self.workspace), STATE), readers)
        self._discard_unneeded()

    def snapshot_bytes(self) -> int:
        return len(self.steppers) * self.stepper.program.lags * self.state_sharding.frame_bytes
