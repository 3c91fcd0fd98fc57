"""The PPU's side of Boiko's Fig. 13: rank 0 holds the trajectories, deals them out, and gathers what comes back."""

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
class Team:
    """Trajectories of one size and one input scale, with their curves."""

    trajectories: Trajectories
    scale: float
    curves: np.ndarray


@dataclass(frozen=True)
class Squad:
    """What every rank knows of a team's running trajectories."""

    count: int
    cost: int  # of each
    scale: float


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
        squads = [
            Squad(len(rows), team.trajectories.weights.shape[1] + PATTERN_COST, team.scale)
            for team, rows in zip(self.teams, self._rows, strict=True)
        ]
        best = min((np.fmin.reduce(team.trajectories.errors) for team in self.teams), default=np.nan)
        self._squads, self._best = self.world.broadcast((squads, float(best)), tuple[list[Squad], float])
        self._count = sum(squad.count for squad in self._squads)
        self._cost = sum(squad.count * squad.cost for squad in self._squads)

    @property
    def done(self) -> bool:
        return not self._count or self.epoch == self.marks[-1]

    def _deal(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each running team, and how many of it each rank gets.

        Neighbours stay together, to fill vectors, and every rank has a like cost.
        """
        dealt = 0
        for number, squad in enumerate(self._squads):
            middles = dealt + squad.cost * np.arange(squad.count) + squad.cost // 2
            dealt += squad.cost * squad.count
            if squad.count:
                yield number, np.bincount(middles * self.world.size // self._cost, minlength=self.world.size)

    def _scatter(self, number: int, counts: np.ndarray) -> Trajectories:
        sent = self.teams[number].trajectories[self._rows[number]].arrays() if self.world.is_root else None
        return Trajectories(self.x.shape[1], **self.world.scatter(sent, counts))

    def _gather(self, number: int, counts: np.ndarray, mine: Trajectories, curves: np.ndarray, marks: slice) -> None:
        returned = self.world.gather_rows(mine.arrays() | {"curves": curves}, counts)
        if self.world.is_root:
            team, rows = self.teams[number], self._rows[number]
            team.curves[rows, marks] = returned.pop("curves")
            team.trajectories[rows] = Trajectories(mine.inputs, **returned)

    def advance(self) -> None:
        epochs = UPDATES_PER_ROUND * min(self.world.size, self._count) / (self._cost * len(self.y))
        until = min(self.epoch + max(int(epochs), 1), int(self.marks[-1]))
        passed = slice(*np.searchsorted(self.marks, [self.epoch, until], "right"))
        hands = [(number, counts, self._scatter(number, counts)) for number, counts in self._deal()]
        curves = [
            mine.trace(self.x * self._squads[number].scale, self.y, self.fit, until, self.marks[passed])
            for number, _, mine in hands
        ]
        for team in self.teams:
            team.curves[:, passed] = team.trajectories.errors[:, None]
        for hand, own in zip(hands, curves, strict=True):
            self._gather(*hand, own, passed)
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
