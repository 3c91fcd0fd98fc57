"""The PPU's side of Boiko's Fig. 13: rank 0 holds the trajectories, deals them out, and gathers what comes back."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hpcgcnn.parallel.packing import pack, unpack
from hpcgcnn.parallel.world import World
from hpcgcnn.running.driver import Job, Progress
from hpcgcnn.settings.sections import Fit
from hpcgcnn.training.descent.trajectories import Trajectories

UPDATES_PER_ROUND = 1e9  # of weights, on each rank: a few tenths of a second
PATTERN_COST = 20  # of drawing a pattern and waiting on the last, in updates
LONGEST_REPORT_GAP = 128  # rounds


@dataclass(frozen=True, eq=False)
class Team:
    """Trajectories of one size and one input scale, with their curves."""

    trajectories: Trajectories
    scale: float
    curves: np.ndarray


class Race(Job):
    """Traces every trajectory to its end, in rounds of a few epochs. Only rank 0's `teams` count.

    Those still running are dealt out anew in each round. `report` is called ever less often while some are.
    """

    def __init__(
        self,
        world: World,
        teams: list[Team],
        x: np.ndarray,
        y: np.ndarray,
        fit: Fit,
        marks: np.ndarray,
        report: Callable[["Race"], None],
    ) -> None:
        self.world, self.teams, self.x, self.y, self.fit = world, teams, x, y, fit
        self.marks, self.report = marks, report
        self.epoch = self._rounds = 0
        self._take_stock()

    def _running(self, team: Team) -> np.ndarray:
        errors = team.trajectories.errors
        return np.flatnonzero(~(errors <= self.fit.target_rmse) & (errors != np.inf))

    def _take_stock(self) -> None:
        self._rows = [self._running(team) for team in self.teams]
        self._costs = [team.trajectories.weights.shape[1] + PATTERN_COST for team in self.teams]
        counts = [len(rows) for rows in self._rows]
        best = min((np.fmin.reduce(team.trajectories.errors) for team in self.teams), default=np.nan)
        stock = sum(counts), int(np.dot(counts, self._costs)), float(best)
        self._count, self._cost, self._best = self.world.broadcast(stock, tuple[int, int, float])

    @property
    def done(self) -> bool:
        return not self._count or self.epoch == self.marks[-1]

    def _deal(self) -> list[list[tuple[int, np.ndarray]]]:
        """For each rank, rows of teams: neighbours stay together, to fill vectors, and every rank has a like cost."""
        if self.world.size == 1:
            return [[(number, rows) for number, rows in enumerate(self._rows) if len(rows)]]
        hands: list[list[tuple[int, np.ndarray]]] = [[] for _ in range(self.world.size)]
        dealt = 0
        for number, (rows, cost) in enumerate(zip(self._rows, self._costs, strict=True)):
            ranks = (dealt + cost * np.arange(len(rows)) + cost // 2) * self.world.size // self._cost
            for rank in np.unique(ranks):
                hands[rank].append((number, rows[ranks == rank]))
            dealt += cost * len(rows)
        return hands

    def advance(self) -> None:
        epochs = UPDATES_PER_ROUND * min(self.world.size, self._count) / (self._cost * len(self.y))
        until = min(self.epoch + max(int(epochs), 1), int(self.marks[-1]))
        first, end = np.searchsorted(self.marks, [self.epoch, until], "right")
        hands = self._deal() if self.world.is_root else []
        sent = [[(self.teams[k].trajectories[rows], self.teams[k].scale) for k, rows in hand] for hand in hands]
        traced = [
            (mine, mine.trace(self.x * scale, self.y, self.fit, until, self.marks[first:end]))
            for mine, scale in self.world.scatter(sent, list[tuple[Trajectories, float]])
        ]
        for team in self.teams:
            team.curves[:, first:end] = team.trajectories.errors[:, None]
        for hand, returned in zip(hands, self.world.gather(traced, list[tuple[Trajectories, np.ndarray]]), strict=True):
            for (k, rows), (trajectories, curves) in zip(hand, returned, strict=True):
                self.teams[k].trajectories[rows], self.teams[k].curves[rows, first:end] = trajectories, curves
        self.epoch, self._rounds = until, self._rounds + 1
        self._take_stock()
        if not self.done and (self._rounds.bit_count() == 1 or self._rounds % LONGEST_REPORT_GAP == 0):
            self.report(self)

    def progress(self) -> Progress:
        return Progress("epochs", self.epoch, int(self.marks[-1]), f"{self._count} running, best RMSE {self._best:.3g}")

    def snapshot(self) -> bytes:
        return pack((self.epoch, self.teams))

    def restore(self, snapshot: bytes) -> None:
        self.epoch, teams = unpack(snapshot, tuple[int, list[Team]])
        self.teams = teams if self.world.is_root else []
        self._take_stock()

    def snapshot_bytes(self) -> int:
        return sum(team.curves.nbytes + 2 * team.trajectories.weights.nbytes for team in self.teams)
