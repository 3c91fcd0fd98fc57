"""Orthogonal projection pursuit (Wei & Billings, eqs. 12-16): units are found one by one, each for what is left."""

from dataclasses import dataclass

import numpy as np

from hpcgcnn.model.network import Activation
from hpcgcnn.optimize.swarm import Swarms, SwarmState
from hpcgcnn.parallel.packing import pack, unpack
from hpcgcnn.running.job import Job, Progress
from hpcgcnn.streams import stream


@dataclass
class PursuitState:
    residual: np.ndarray
    units: list[np.ndarray]  # each one's threshold and weights
    esr: list[float]  # the error-to-signal ratio before any unit, and after each


class Pursuit(Job):
    """Grows units for the target `y`. `output` keys its random streams."""

    def __init__(
        self, x: np.ndarray, y: np.ndarray, activation: Activation, swarms: Swarms, seed: int, output: int = 0
    ):
        self.x, self.activation, self.swarms, self.seed, self.output = x, activation, swarms, seed, output
        self.signal = float(y @ y)
        self.state = PursuitState(y, [], [1.0 if self.signal else 0.0])
        self._searching = False

    @property
    def done(self) -> bool:
        fit, esr = self.swarms.fit, self.state.esr[-1]
        return esr == 0 or esr < fit.target_esr or len(self.state.units) >= fit.max_units

    def advance(self) -> None:
        if not self._searching:
            self.swarms.start(self.state.residual, stream(self.seed, "swarm", self.output, len(self.state.units)))
        self.swarms.advance()
        self._searching = not self.swarms.done
        if self.swarms.done:
            self._add(self.swarms.best()[:-1])

    def values_of(self, unit: int) -> np.ndarray:
        return self.activation(self.x @ self.state.units[unit][1:] + self.state.units[unit][0])

    def _add(self, unit: np.ndarray) -> None:
        state = self.state
        state.units.append(unit)
        g = self.values_of(-1)
        if energy := g @ g:
            state.residual = state.residual - (state.residual @ g) / energy * g
        state.esr.append(float(state.residual @ state.residual) / self.signal)

    def progress(self) -> Progress:
        return Progress("pursuit", len(self.state.units), self.swarms.fit.max_units, f"ESR {self.state.esr[-1]:.3g}")

    def snapshot(self) -> bytes:
        return pack((self.state, self.swarms.snapshot() if self._searching else None))

    def restore(self, snapshot: bytes) -> None:
        self.state, search = unpack(snapshot, tuple[PursuitState, SwarmState | None])
        self._searching = search is not None
        if self._searching:
            self.swarms.restore(self.state.residual, search)
