"""Examples in, a model out."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hpcgcnn.approximate import paper, search
from hpcgcnn.approximate.choice import Choice
from hpcgcnn.approximate.examples import Examples
from hpcgcnn.approximate.model import Columns, TableModel
from hpcgcnn.errors import InputError
from hpcgcnn.optimize.descent.curves import recorded_epochs
from hpcgcnn.optimize.descent.idle import idle_notes
from hpcgcnn.optimize.descent.trajectories import weight_count
from hpcgcnn.optimize.scaling import require_scalable
from hpcgcnn.parallel.clock import Phase
from hpcgcnn.running.driver import Driver
from hpcgcnn.settings.deck import as_tuple
from hpcgcnn.settings.sections import Deck

MAX_INPUTS = 4096
MAX_WEIGHTS = 10**8  # in all the trajectories together
DATA_COPIES, WEIGHT_COPIES, CURVE_COPIES = 8, 10, 5  # that a rank holds at its peak
REFIT_BYTES = 100e6


def bytes_needed(training: Examples, deck: Deck, starts: np.ndarray | None, share: float = 1.0) -> float:
    """Roughly, on a rank that holds this share of the trajectories. Refuses what cannot be fitted."""
    fit, inputs = deck.fit, training.x.shape[1]
    if inputs > MAX_INPUTS:
        raise InputError(f"there are {inputs} inputs, where the limit is {MAX_INPUTS}. Is the table on its side?")
    for values in training.x, training.y:
        require_scalable(values, "the data")
    if fit.method == "auto":
        search.require_searchable(training, deck)
        fit = replace(fit, trajectories=fit.trajectories or search.TRAJECTORIES, hidden=fit.hidden or search.SIZES)
    count = paper.trajectory_count(replace(deck, fit=fit), starts)
    weights = count * (weight_count(inputs, max(as_tuple(fit.hidden))) if starts is None else starts.shape[1])
    if weights > MAX_WEIGHTS:
        raise InputError(
            f"fit.trajectories and fit.hidden make {weights:.3g} weights, over the limit of {MAX_WEIGHTS:.0e}"
        )
    kept = WEIGHT_COPIES * weights + CURVE_COPIES * count * len(recorded_epochs(fit.epochs or 2000, count))
    return 8 * (DATA_COPIES * training.x.size + share * training.y.shape[1] * kept) + REFIT_BYTES * (
        fit.method == "auto"
    )


def idle_settings(deck: Deck, starts: np.ndarray | None) -> list[str]:
    is_auto = deck.fit.method == "auto"
    if starts is None:
        return idle_notes(deck, ["start_from", *["start_range"] * is_auto], f"the starts that {deck.fit.method} draws")
    names = ["trajectories", "hidden", "start_range", *["learning_rate", "momentum"] * is_auto]
    return idle_notes(deck, names, "given starts")


def approximate(
    training: Examples,
    test: Examples | None,
    columns: Columns,
    starts: np.ndarray | None,
    deck: Deck,
    driver: Driver,
    early: Callable[[TableModel | None], object] | None = None,
) -> TableModel | None:
    """Each column gets trajectories of its own. `early` is handed the best so far, once every column has a model.

    Every rank calls this, and `early`; only rank 0 gets a model.
    """
    train = paper.race if deck.fit.method == "paper" else search.search
    world, choices = driver.world, list[Choice]()

    def model_with(*last: Choice) -> TableModel:
        model = TableModel.of([*choices, *last], training, columns)
        return model if test is None else model.chosen_on(test)

    def report(standing: Choice | None) -> None:
        model = world.on_root(
            lambda: model_with(standing) if standing and not standing.has_diverged else None, Phase.SERIAL
        )
        if early and world.broadcast(model is not None, bool):
            early(model)

    for column in range(training.y.shape[1]):
        is_last = column == training.y.shape[1] - 1
        choice = train(training.output(column), deck, driver, starts, report if early and is_last else None)
        choices.extend([choice] if choice else [])
        world.on_root(lambda: choices[-1].require_a_model(), Phase.SERIAL)
    return world.on_root(model_with, Phase.SERIAL)
