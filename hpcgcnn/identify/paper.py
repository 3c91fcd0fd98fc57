"""The method of Wei & Billings as published: pursuit with swarms, then forward regression."""

from dataclasses import dataclass

import numpy as np

from hpcgcnn.data.dataset import Dataset
from hpcgcnn.data.samples import Samples
from hpcgcnn.errors import InputError
from hpcgcnn.io.results import Summary
from hpcgcnn.io.trees import Tree
from hpcgcnn.model.boundary import Boundary
from hpcgcnn.model.law import Law
from hpcgcnn.model.network import Activation, Network, stack_outputs
from hpcgcnn.optimize.regression import ForwardRegression
from hpcgcnn.optimize.scaling import Scaling, unscaled
from hpcgcnn.optimize.swarm import Swarms, SwarmState
from hpcgcnn.parallel.packing import pack, unpack
from hpcgcnn.running.driver import Driver
from hpcgcnn.running.job import Job, Progress
from hpcgcnn.settings.sections import Deck
from hpcgcnn.streams import stream


@dataclass
class PursuitState:
    residual: np.ndarray
    units: list[np.ndarray]  # each one's threshold and weights
    esr: list[float]  # the error-to-signal ratio before any unit, and after each


class Pursuit(Job):
    """Orthogonal projection pursuit (eqs. 12-16): units are found one by one, each for what is left of `y`.

    `output` keys its random streams.
    """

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


@dataclass(frozen=True)
class PursuitCurves:
    """Of one output, in scaled units. ESR starts before the first unit; ERR and APRESS have a value for each term."""

    esr: list[float]
    err: list[float]
    apress: list[float]


def least_samples(inputs: int, deck: Deck) -> int:
    """One unit's parameters must be determined, and APRESS must allow one term."""
    return max(inputs + 2, int(deck.fit.apress_penalty) + 1)


def fit_table(x: np.ndarray, y: np.ndarray, deck: Deck, driver: Driver) -> tuple[Network, Tree]:
    """A network from x, (sample, input), to y, (sample, output), each output with units of its own; and its curves."""
    if len(x) < (least := least_samples(x.shape[1], deck)):
        raise InputError(
            f"a fit with {x.shape[1]} inputs needs at least {least} samples, but there are {len(x)} samples"
        )
    inputs, outputs = Scaling.to_unit_range(x), Scaling.to_unit_range(y)  # g saturates at 1
    scaled, activation = np.ascontiguousarray(inputs(x)), Activation.named(deck.fit.activation or "saturating")
    swarms = Swarms(scaled, activation, deck.fit, driver.world, deck.run.precision)
    networks, curves = [], []
    for output, target in enumerate(np.ascontiguousarray(outputs(y).T)):
        pursuit = Pursuit(scaled, target, activation, swarms, deck.seed, output)
        driver.complete(pursuit)
        regression = ForwardRegression(pursuit.values_of, len(pursuit.state.units), target, deck.fit, driver.world)
        driver.complete(regression)
        chosen, coefficients = regression.solution()
        units = np.reshape(pursuit.state.units, (-1, 1 + x.shape[1]))[chosen]
        varying = x.min(0) < x.max(0)  # nothing was learnt about the weight of a constant input
        networks.append(Network.of_units(activation, units[:, 0], units[:, 1:] * varying, coefficients))
        curves.append(PursuitCurves(pursuit.state.esr, regression.err, regression.apress))
    return unscaled(stack_outputs(networks), inputs, outputs), _padded(curves)


def _padded(curves: list[PursuitCurves]) -> Tree:
    """Each curve as (output, point), with NaN after an output's last point."""
    rows = {name: [getattr(own, name) for own in curves] for name in vars(curves[0])}
    return {
        name: np.array([row + [np.nan] * (max(map(len, table)) - len(row)) for row in table])
        for name, table in rows.items()
    }


def fit_law(training: Dataset, deck: Deck, driver: Driver) -> tuple[Law, Summary, Tree]:
    fit = deck.fit
    assert fit.radius is not None and fit.lags is not None and fit.samples is not None
    stencil = training.stencil(fit.radius, fit.lags)
    boundary = Boundary.periodic(training.dimensions).overridden(deck.lattice)
    known = boundary if deck.lattice.boundary else Boundary.open(training.dimensions)  # an assumed one gives no samples
    samples = Samples.draw(training, stencil, known, fit.samples, stream(deck.seed, "samples"))
    if len(samples) < (least := least_samples(len(stencil), deck)):
        cause = f"fit.samples is {fit.samples}" if fit.samples < least else f"the film gives only {len(samples)}"
        dropped = f", after {samples.dropped} that touch missing values" if samples.dropped else ""
        raise InputError(
            f"a law of radius {fit.radius} and {fit.lags} lags needs at least {least} samples, but {cause}{dropped}"
        )
    x, y = (np.ascontiguousarray(values.T) for values in samples.pairs(stencil, known))
    network, curves = fit_table(x, y, deck, driver)
    summary = {
        "samples": len(samples),
        "samples_dropped_for_missing_values": samples.dropped,
        "units_found_by_pursuit": int(np.isfinite(curves["esr"][:, 1:]).sum()),
        "ESR_after_pursuit": np.nanmin(curves["esr"], 1).tolist(),
    }
    return Law.of_network(stencil, network, boundary), summary, {"curves": curves}
