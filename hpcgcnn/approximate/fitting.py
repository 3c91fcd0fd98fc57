"""Examples and the user's own starting weights in, a model out."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from hpcgcnn.approximate import paper, search
from hpcgcnn.approximate.columns import TableColumns
from hpcgcnn.approximate.examples import Examples
from hpcgcnn.approximate.model import NetworkEnsemble, TableModel
from hpcgcnn.errors import InputError
from hpcgcnn.io.results import open_result
from hpcgcnn.io.tables import read_table
from hpcgcnn.model.network import Activation
from hpcgcnn.optimize.descent.candidates import recorded_epochs, require_whole_networks
from hpcgcnn.optimize.descent.trajectories import weight_count
from hpcgcnn.optimize.refinement import flatten
from hpcgcnn.optimize.scaling import require_scalable
from hpcgcnn.parallel.clock import Phase
from hpcgcnn.running.driver import Driver
from hpcgcnn.settings.deck import as_tuple, no_effect_notes
from hpcgcnn.settings.sections import Data, Deck, Fit

KEY = "fit.initial_weights"

MAX_INPUTS = 4096
MAX_WEIGHTS = 10**8  # in all the trajectories together
DATA_COPIES, WEIGHT_COPIES, CURVE_COPIES = 8, 10, 5  # that a rank holds at its peak
REFIT_BYTES = 100e6


def _of_model(model: TableModel, inputs: int, columns: TableColumns, fit: Fit) -> np.ndarray:
    network = model.network
    if (network.n_inputs, network.n_outputs) != (inputs, 1) or (network.activations != Activation.TANH).any():
        raise InputError(f"{KEY}: {fit.initial_weights} is not a tanh network of {inputs} inputs and one output")
    earlier, names = model.columns.feature_names, columns.feature_names
    if any(name != was and name in earlier for name, was in zip(names, earlier, strict=False)):
        raise InputError(f"{KEY}: {fit.initial_weights} has the inputs {earlier}. Give them in that order")
    if model.columns.categories != columns.categories:
        raise InputError(f"{KEY}: {fit.initial_weights} was fitted to other categories")
    if not model.ensembles:
        return flatten(network)[None]
    candidates = model.ensembles[0].candidates
    if fit.start_from == "starts" and candidates.starts is not None:
        return candidates.starts
    return candidates.weights[candidates.labels != "diverged"]


def checked_starts(table: np.ndarray, inputs: int, fit: Fit) -> np.ndarray:
    """A row of flat weights for each start; those of smaller networks end in NaN."""
    starts = np.array(table.T if table.ndim == 2 and table.shape[1] == 1 else table, float, ndmin=2)
    if starts.ndim == 2:
        starts = starts[~np.isnan(starts).all(1)]  # of trajectories that diverged
    if starts.ndim != 2 or not starts.size or np.isnan(starts[:, 0]).any():
        raise InputError(f"{KEY} must have a row of weights for each trajectory")
    require_whole_networks(starts, inputs, KEY)
    if not fit.direct_links:
        starts[:, 1 : 1 + inputs] = 0
    return starts


def read_starts(inputs: int, columns: TableColumns, fit: Fit) -> np.ndarray | None:
    if fit.initial_weights is None:
        return None
    if Path(fit.initial_weights).is_file() and h5py.is_hdf5(fit.initial_weights):
        with open_result(Path(fit.initial_weights)) as file:
            return checked_starts(_of_model(TableModel.stored_in(file), inputs, columns, fit), inputs, fit)
    table = read_table(fit.initial_weights, Data())
    return checked_starts(table.take(range(len(table.names))), inputs, fit)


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


def unused_settings(deck: Deck, starts: np.ndarray | None) -> list[str]:
    is_auto = deck.fit.method == "auto"
    if starts is None:
        return no_effect_notes(
            deck, ["start_from", *["start_range"] * is_auto], f"the starts that {deck.fit.method} draws"
        )
    names = ["trajectories", "hidden", "start_range", *["learning_rate", "momentum"] * is_auto]
    return no_effect_notes(deck, names, "given starts")


def approximate(
    training: Examples,
    test: Examples | None,
    columns: TableColumns,
    starts: np.ndarray | None,
    deck: Deck,
    driver: Driver,
    early: Callable[[TableModel | None], object] | None = None,
) -> TableModel | None:
    """Each column gets trajectories of its own. `early` is handed the best so far, once every column has a model.

    Every rank calls this, and `early`; only rank 0 gets a model.
    """
    default = partial(search.search, combinations=columns.combinations(training.x.shape[1]))
    train = paper.train if deck.fit.method == "paper" else default
    world, ensembles = driver.world, list[NetworkEnsemble]()

    def model_with(*last: NetworkEnsemble) -> TableModel:
        model = TableModel.of([*ensembles, *last], training, columns)
        return model if test is None else model.chosen_on(test)

    def report(ensemble: NetworkEnsemble | None) -> None:
        model = world.on_root(
            lambda: model_with(ensemble) if ensemble and not ensemble.has_diverged else None, Phase.SERIAL
        )
        if early and world.broadcast(model is not None, bool):
            early(model)

    for column in range(training.y.shape[1]):
        is_last = column == training.y.shape[1] - 1
        ensemble = train(training.output(column), deck, driver, starts, report if early and is_last else None)
        ensembles.extend([ensemble] if ensemble else [])
        world.on_root(lambda: ensembles[-1].require_a_model(), Phase.SERIAL)
    return world.on_root(model_with, Phase.SERIAL)
