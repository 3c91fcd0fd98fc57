"""The largest Lyapunov exponent, by Benettin's method: a twin lattice is kept a small distance from the first."""

import math
from dataclasses import dataclass

import numpy as np

from hpcgcnn.errors import DivergenceError
from hpcgcnn.simulation.drawing import draw
from hpcgcnn.simulation.stepper import Stepper

# By precision: the twin's distance, as a share of the largest value; and the steps between its corrections.
DISTANCE = {"float64": 1e-8, "float32": 1e-3}
INTERVAL = {"float64": 4, "float32": 1}


@dataclass
class Growth:
    distance: float = 0.0  # at the last correction
    logarithm: float = 0.0  # of the growth since the transient
    steps: int = 0

    @property
    def exponent(self) -> float:
        return self.logarithm / self.steps if self.steps else math.nan


class Twin:
    """Distances are in the maximum norm, which is exact on any number of ranks. The exponent is that of any norm."""

    def __init__(self, leader: Stepper, follower: Stepper, transient: int) -> None:
        self.leader, self.follower, self.transient = leader, follower, transient
        self.growth = Growth()
        self._interval, self._lags = INTERVAL[leader.precision], range(1, leader.program.lags + 1)

    def start(self, seed: int) -> None:
        """Put the twin at a small, random distance from the leader."""
        decomposition = self.leader.decomposition
        for lag in self._lags:
            draw(self.follower.field(lag), decomposition.box, decomposition.shape, seed, f"twin {lag}")
            self.follower.field(lag)[...] -= 0.5
        self._place(self._sizes())

    def _sizes(self) -> tuple[float, float]:
        """The largest magnitude in the follower's planes, which hold the difference, and in the leader's."""
        sizes = [
            [
                max(np.fmax.reduce(f, None, initial=0), -np.fmin.reduce(f, None, initial=0))
                for f in map(s.field, self._lags)
            ]
            for s in (self.follower, self.leader)
        ]
        difference, state = self.leader.world.maximum(np.max(sizes, 1).astype(float)).tolist()
        return difference, state

    def _place(self, sizes: tuple[float, float]) -> None:
        """Turn the difference in the follower's planes back into a state, at the standard distance."""
        difference, state = sizes
        self.growth.distance = DISTANCE[self.leader.precision] * (state or 1.0)
        for lag in self._lags:
            field = self.follower.field(lag)
            field *= self.growth.distance / difference if 0 < difference < math.inf else 0.0
            field += self.leader.field(lag)

    def _follow(self, steps: int) -> None:
        growth = self.growth
        try:
            self.follower.advance(steps)
        except DivergenceError:
            growth.logarithm, growth.steps = math.nan, max(growth.steps, 1)
            return
        if self.leader.step % self._interval:
            return
        with np.errstate(over="ignore", invalid="ignore"):
            for lag in self._lags:
                self.follower.field(lag)[...] -= self.leader.field(lag)
            sizes = self._sizes()
            if not sizes[0]:  # the orbits have merged, and stay so
                growth.logarithm, growth.steps = -math.inf, max(growth.steps, 1)
            elif self.leader.step - self._interval >= self.transient:
                growth.logarithm += math.log(sizes[0]) - math.log(growth.distance)
                growth.steps += self._interval
            self._place(sizes)

    def advance(self, steps: int, record: np.ndarray | None, every: int, exponents: list[float]) -> None:
        """As `Stepper.advance`, and appends the exponent so far for each step that `every` divides."""
        start, end = self.leader.step, self.leader.step + steps
        while (now := self.leader.step) < end:
            taken = min(self._interval - now % self._interval, end - now)
            try:
                self.leader.advance(taken, None if record is None else record[now // every - start // every :], every)
            finally:
                exponents += [self.growth.exponent] * (self.leader.step // every - now // every)
            if math.isfinite(self.growth.logarithm):
                self._follow(taken)
            if self.leader.step % every == 0:
                exponents[-1] = self.growth.exponent
