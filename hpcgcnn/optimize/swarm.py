"""The search for one unit: several swarms, whose particles the PPU deals out to the ranks."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hpcgcnn import kernels
from hpcgcnn.model.network import Activation
from hpcgcnn.parallel.packing import Rows
from hpcgcnn.parallel.world import World
from hpcgcnn.settings.sections import Fit
from hpcgcnn.streams import stream_keys

if TYPE_CHECKING:
    from hpcgcnn.kernels._swarm import Objective

SWARM, COST, LARGEST_MOVE, LEADER = range(4)  # the columns of `leaders`
# Work is counted in multiply-adds. These only shape the schedule, never the result.
STEP_WORK = 2e10
EXCHANGE_WORK = 5e5  # of an exchange of reports, and again for each doubling of the ranks
REPORT_WORK = 100  # of each value in them


def _schedule(fit: Fit, ranks: int, particle_work: int, report_values: int) -> tuple[int, bool]:
    """How many ranks fly the swarms fastest, and whether they share swarms. Whole swarms need no messages."""
    whole = math.ceil(fit.restarts / ranks) * fit.particles * particle_work
    sizes = np.arange(1, ranks + 1)
    shared = np.ceil(fit.restarts * fit.particles / sizes) * particle_work
    shared += EXCHANGE_WORK * (1 + np.log2(sizes)) + REPORT_WORK * report_values * sizes
    return (int(shared.argmin()) + 1, True) if shared.min() < whole else (min(ranks, fit.restarts), False)


@dataclass
class Flock:
    """Particles, a row each."""

    positions: np.ndarray
    velocities: np.ndarray
    best_positions: np.ndarray
    best_costs: np.ndarray
    keys: np.ndarray  # of their random streams

    @classmethod
    def at_rest(cls, positions: np.ndarray, keys: np.ndarray) -> "Flock":
        return cls(positions, np.zeros_like(positions), positions.copy(), np.full(len(keys), np.inf), keys)


@dataclass
class SwarmState:
    flock: Flock
    leaders: np.ndarray
    iteration: int


class Swarms:
    """Best of `fit.restarts` constriction swarms (eqs. 17-21) on the inputs `x`, for one residual after another.

    If `centred`, the output weight and a constant take their closed form, and only the unit itself is searched.
    """

    def __init__(
        self,
        x: np.ndarray,
        activation: Activation,
        fit: Fit,
        world: World | None = None,
        precision: str = "float64",
        centred: bool = False,
    ) -> None:
        self.fit, self.world = fit, world or World()
        self._kernel = kernels.load("swarm", precision)
        self._objective: Objective = self._kernel.Objective(x, activation, centred)
        self._dimensions = x.shape[1] + (1 if centred else 2)
        particle_work, width = len(x) * (x.shape[1] + 2), LEADER + self._dimensions
        ranks, self._shared = _schedule(fit, self.world.size, particle_work, 2 * width)
        self._team = self.world.first(ranks)
        grain = 1 if self._shared else fit.particles
        self._bounds = np.arange(ranks + 1) * (fit.restarts * fit.particles // grain) // ranks * grain
        self._iterations_a_step = max(int(STEP_WORK / (np.diff(self._bounds).max() * particle_work)), 1)
        self._reports = np.full((math.ceil(fit.restarts / ranks) + 1, width), -1.0)
        self.done = True

    def start(self, residual: np.ndarray, generator: np.random.Generator) -> None:
        """Rank 0 draws the starting weights and the seeds, and scatters them."""
        fit, drawn = self.fit, None
        if self.world.is_root:
            count = fit.restarts * fit.particles
            starts = generator.uniform(-fit.start_range, fit.start_range, (count, self._dimensions))
            drawn = {"positions": starts, "keys": stream_keys(generator, count)}
        leaders = np.full((fit.restarts, LEADER + self._dimensions), np.inf)
        leaders[:, SWARM] = np.arange(fit.restarts)
        self._scatter(residual, drawn, Flock.at_rest, leaders, 0)

    def _scatter(
        self, residual: np.ndarray, rows: Rows | None, flock: Callable[..., Flock], leaders: np.ndarray, iteration: int
    ) -> None:
        self._leaders, self._iteration, self.done = leaders, iteration, False
        if self._team is not None:
            self._objective.aim_at(residual)
            self._flock = flock(**self._team.scatter(rows, np.diff(self._bounds)))

    def advance(self) -> None:
        if self._team is not None:
            self._fly(self._team)
        if self._team is not self.world:
            news = self._leaders, self._iteration, self.done
            self._leaders, self._iteration, self.done = self.world.broadcast(news, tuple[np.ndarray, int, bool])

    def _fly(self, team: World) -> None:
        fit, flock, first = self.fit, vars(self._flock).values(), self._bounds[team.rank]
        last = min(self._iteration + self._iterations_a_step, fit.iterations + 1)
        while self._iteration < last and not self.done:
            end = self._iteration + 1 if self._shared else last
            self._kernel.fly(
                self._objective,
                *flock,
                first,
                fit.particles,
                self._leaders,
                self._reports,
                self._iteration,
                end,
                fit.swarm_tolerance,
            )
            moving = self._kernel.elect(team.stack(self._reports), self._leaders, fit.swarm_tolerance)
            self._iteration, self.done = end, not moving or end > fit.iterations

    def best(self) -> np.ndarray:
        """The threshold and then the weights of the best unit; unless centred, its output weight follows."""
        return self._leaders[self._leaders[:, COST].argmin(), LEADER:].copy()

    def search(self, residual: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        """One whole search, for callers whose searches are short."""
        self.start(residual, generator)
        while not self.done:
            self.advance()
        return self.best()

    def snapshot(self) -> SwarmState | None:
        """On rank 0."""
        if self._team is None:
            return None
        flock = Flock(**self._team.gather_rows(vars(self._flock), np.diff(self._bounds)))
        return SwarmState(flock, self._leaders, self._iteration)

    def restore(self, residual: np.ndarray, state: SwarmState) -> None:
        self._scatter(
            residual, vars(state.flock) if self.world.is_root else None, Flock, state.leaders, state.iteration
        )
