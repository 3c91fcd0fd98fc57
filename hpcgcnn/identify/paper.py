"""The method of Wei & Billings as published: pursuit with swarms, then forward regression."""

from dataclasses import dataclass

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.identify.fitted import Fitted
from hpcgcnn.identify.pursuit import Pursuit
from hpcgcnn.io.trees import Tree
from hpcgcnn.model.boundary import Boundary
from hpcgcnn.model.law import Law
from hpcgcnn.model.network import Activation, Network, stack_outputs
from hpcgcnn.optimize.regression import ForwardRegression
from hpcgcnn.optimize.scaling import Scaling, unscaled
from hpcgcnn.optimize.swarm import Swarms
from hpcgcnn.running.driver import Driver
from hpcgcnn.settings.sections import Deck
from hpcgcnn.simulation.footage import Footage
from hpcgcnn.simulation.sampling import choose_places, pairs_at
from hpcgcnn.streams import stream


@dataclass(frozen=True)
class Curves:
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
        curves.append(Curves(pursuit.state.esr, regression.err, regression.apress))
    return unscaled(stack_outputs(networks), inputs, outputs), _padded(curves)


def _padded(curves: list[Curves]) -> Tree:
    """Each curve as (output, point), with NaN after an output's last point."""
    rows = {name: [getattr(own, name) for own in curves] for name in vars(curves[0])}
    return {
        name: np.array([row + [np.nan] * (max(map(len, table)) - len(row)) for row in table])
        for name, table in rows.items()
    }


def fit_law(footage: Footage, deck: Deck, driver: Driver) -> Fitted:
    fit = deck.fit
    assert fit.radius is not None and fit.lags is not None and fit.samples is not None
    stencil = footage.stencil(fit.radius, fit.lags)
    boundary = Boundary.periodic(footage.dimensions).overridden(deck.lattice)
    known = boundary if deck.lattice.boundary else None  # a boundary that is only assumed supplies no samples
    training, _ = footage.split(fit.holdout)
    places = choose_places(training, stencil, known, fit.samples, stream(deck.seed, "samples"))
    if len(places) < (least := least_samples(len(stencil), deck)):
        cause = f"fit.samples is {fit.samples}" if fit.samples < least else f"the film gives only {len(places)}"
        dropped = f", after {places.dropped} that touch missing values" if places.dropped else ""
        raise InputError(
            f"a law of radius {fit.radius} and {fit.lags} lags needs at least {least} samples, but {cause}{dropped}"
        )
    network, curves = fit_table(*pairs_at(training, stencil, known, places), deck, driver)
    law = Law(stencil, network, boundary)
    summary = {
        "samples": len(places),
        "samples_dropped_for_missing_values": places.dropped,
        "units_found_by_pursuit": int(np.isfinite(curves["esr"][:, 1:]).sum()),
        "ESR_after_pursuit": np.nanmin(curves["esr"], 1).tolist(),
    }
    return Fitted(law, law, summary, {"curves": curves})
