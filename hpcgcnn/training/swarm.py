"""The search for one unit: several swarms, whose particles the PPU deals out to the ranks."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hpcgcnn import kernels
from hpcgcnn.network import Activation
from hpcgcnn.parallel.world import World, share
from hpcgcnn.settings.sections import Fit
from hpcgcnn.streams import stream_keys

if TYPE_CHECKING:
    from hpcgcnn.kernels._swarm import Objective

SWARM, COST, LARGEST_MOVE, LEADER = range(4)  # the columns of `leaders`
# Work is counted in multiply-adds. These two only shape the schedule, never the result.
STEP_WORK = 2e10
EXCHANGE_WORK = 1e6


@dataclass
class Flock:
    """Particles, a row each."""

    positions: np.ndarray
    velocities: np.ndarray
    best_positions: np.ndarray
    best_costs: np.ndarray
    keys: np.ndarray  # of their random streams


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
        particle_work, ranks = len(x) * (x.shape[1] + 2), self.world.size

        # Whole swarms need no messages. Ranks share swarms where they would otherwise stand idle.
        whole, even = math.ceil(fit.restarts / ranks) * fit.particles, math.ceil(fit.restarts * fit.particles / ranks)
        self._shared = ranks > fit.restarts or (whole - even) * particle_work > EXCHANGE_WORK
        grain = 1 if self._shared else fit.particles
        parts = [share(fit.restarts * fit.particles // grain, rank, ranks) for rank in range(ranks)]
        self._parts = [slice(part.start * grain, part.stop * grain) for part in parts]
        self._iterations_a_step = max(int(STEP_WORK / (whole * particle_work)), 1)
        self._reports = np.full((whole // fit.particles + 1, LEADER + self._dimensions), -1.0)
        self.done = True

    def start(self, residual: np.ndarray, generator: np.random.Generator) -> None:
        """Rank 0 draws the starting weights and the seeds, and scatters them."""
        fit, flock = self.fit, None
        if self.world.is_root:
            count = fit.restarts * fit.particles
            starts = generator.uniform(-fit.start_range, fit.start_range, (count, self._dimensions))
            flock = Flock(starts, np.zeros_like(starts), starts, np.full(count, np.inf), stream_keys(generator, count))
        leaders = np.full((fit.restarts, LEADER + self._dimensions), np.inf)
        leaders[:, SWARM] = np.arange(fit.restarts)
        self._scatter(residual, flock, leaders, 0)

    def _scatter(self, residual: np.ndarray, flock: Flock | None, leaders: np.ndarray, iteration: int) -> None:
        self._objective.aim_at(residual)
        parts = None
        if flock is not None and self.world.is_root:
            parts = [Flock(*(array[part] for array in vars(flock).values())) for part in self._parts]
        self._flock = self.world.scatter(parts, Flock)
        self._leaders, self._iteration, self.done = leaders, iteration, False

    def advance(self) -> None:
        fit, flock, first = self.fit, vars(self._flock).values(), self._parts[self.world.rank].start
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
            moving = self._kernel.elect(self.world.stack(self._reports), self._leaders, fit.swarm_tolerance)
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

    def snapshot(self) -> SwarmState:
        parts = [vars(flock).values() for flock in self.world.allgather(self._flock, Flock)]
        return SwarmState(Flock(*map(np.concatenate, zip(*parts, strict=True))), self._leaders, self._iteration)

    def restore(self, residual: np.ndarray, state: SwarmState) -> None:
        self._scatter(residual, state.flock, state.leaders, state.iteration)
