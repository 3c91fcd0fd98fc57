"""The PPU's side of Boiko's Fig. 13: rank 0 holds the trajectories, scatters them, and gathers what comes back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from hpcgcnn.optimize.descent.trajectories import Trajectories
from hpcgcnn.parallel.packing import pack, unpack
from hpcgcnn.parallel.world import World
from hpcgcnn.running.job import Job, Progress
from hpcgcnn.settings.sections import Fit

UPDATES_PER_ROUND = 1e9  # of weights, on each rank: a few tenths of a second
PATTERN_COST = 20  # of drawing a pattern and waiting on the last, in updates
LONGEST_REPORT_GAP = 128  # rounds


@dataclass(frozen=True, eq=False)
class TrajectoryBatch:
    """Trajectories of one size and one input scale, with their curves."""

    trajectories: Trajectories
    scale: float
    curves: np.ndarray


@dataclass(frozen=True)
class BatchLoad:
    """What every rank knows of a batch's running trajectories."""

    count: int
    cost: int  # of each
    scale: float


class ParallelDescent(Job):
    """Traces every trajectory to its end, in rounds of a few epochs. Only rank 0's `batches` count.

    Those still running are dealt out anew in each round. `report` is called ever less often while some are.
    """

    def __init__(
        self,
        world: World,
        batches: list[TrajectoryBatch],
        x: np.ndarray,
        y: np.ndarray,
        fit: Fit,
        curve_epochs: np.ndarray,
        report: Callable[["ParallelDescent"], None],
    ) -> None:
        self.world, self.batches, self.x, self.y, self.fit = world, batches, x, y, fit
        self.curve_epochs, self.report = curve_epochs, report
        self.epoch = self._rounds = 0
        self._count_running()

    def _running(self, batch: TrajectoryBatch) -> np.ndarray:
        errors = batch.trajectories.errors
        return np.flatnonzero(~(errors <= self.fit.target_rmse) & (errors != np.inf))

    def _count_running(self) -> None:
        self._rows = [self._running(batch) for batch in self.batches]
        loads = [
            BatchLoad(len(rows), batch.trajectories.weights.shape[1] + PATTERN_COST, batch.scale)
            for batch, rows in zip(self.batches, self._rows, strict=True)
        ]
        best = min((np.fmin.reduce(batch.trajectories.errors) for batch in self.batches), default=np.nan)
        self._loads, self._best = self.world.broadcast((loads, float(best)), tuple[list[BatchLoad], float])
        self._count = sum(load.count for load in self._loads)
        self._cost = sum(load.count * load.cost for load in self._loads)

    @property
    def done(self) -> bool:
        return not self._count or self.epoch == self.curve_epochs[-1]

    def _deal(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each running batch, and how many of it each rank gets.

        Neighbours stay together, to fill vectors, and every rank has a like cost.
        """
        dealt = 0
        for number, load in enumerate(self._loads):
            middles = dealt + load.cost * np.arange(load.count) + load.cost // 2
            dealt += load.cost * load.count
            if load.count:
                yield number, np.bincount(middles * self.world.size // self._cost, minlength=self.world.size)

    def _scatter(self, number: int, counts: np.ndarray) -> Trajectories:
        sent = self.batches[number].trajectories[self._rows[number]].arrays() if self.world.is_root else None
        return Trajectories(self.x.shape[1], **self.world.scatter(sent, counts))

    def _gather(self, number: int, counts: np.ndarray, mine: Trajectories, curves: np.ndarray, points: slice) -> None:
        returned = self.world.gather_rows(mine.arrays() | {"curves": curves}, counts)
        if self.world.is_root:
            batch, rows = self.batches[number], self._rows[number]
            batch.curves[rows, points] = returned.pop("curves")
            batch.trajectories[rows] = Trajectories(mine.inputs, **returned)

    def advance(self) -> None:
        epochs = UPDATES_PER_ROUND * min(self.world.size, self._count) / (self._cost * len(self.y))
        until = min(self.epoch + max(int(epochs), 1), int(self.curve_epochs[-1]))
        passed = slice(*np.searchsorted(self.curve_epochs, [self.epoch, until], "right"))
        shares = [(number, counts, self._scatter(number, counts)) for number, counts in self._deal()]
        curves = [
            mine.trace(self.x * self._loads[number].scale, self.y, self.fit, until, self.curve_epochs[passed])
            for number, _, mine in shares
        ]
        for batch in self.batches:
            batch.curves[:, passed] = batch.trajectories.errors[:, None]
        for share, own in zip(shares, curves, strict=True):
            self._gather(*share, own, passed)
        self.epoch, self._rounds = until, self._rounds + 1
        self._count_running()
        if not self.done and (self._rounds.bit_count() == 1 or self._rounds % LONGEST_REPORT_GAP == 0):
            self.report(self)

    def progress(self) -> Progress:
        return Progress(
            "epochs", self.epoch, int(self.curve_epochs[-1]), f"{self._count} running, best RMSE {self._best:.3g}"
        )

    def snapshot(self) -> bytes:
        return pack((self.epoch, self.batches))

    def restore(self, snapshot: bytes) -> None:
        self.epoch, batches = unpack(snapshot, tuple[int, list[TrajectoryBatch]])
        self.batches = batches if self.world.is_root else []
        self._count_running()

    def snapshot_bytes(self) -> int:
        return sum(batch.curves.nbytes + 2 * batch.trajectories.weights.nbytes for batch in self.batches)
