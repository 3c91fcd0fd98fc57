"""The user's own starting weights."""

from pathlib import Path

import h5py
import numpy as np

from hpcgcnn.approximate.model import Columns, TableModel
from hpcgcnn.errors import InputError
from hpcgcnn.io.results import open_result
from hpcgcnn.io.tables import read_table
from hpcgcnn.model.network import Activation
from hpcgcnn.optimize.descent.candidates import require_whole_networks
from hpcgcnn.optimize.refinement import flatten
from hpcgcnn.settings.sections import Data, Fit

KEY = "fit.initial_weights"


def _of_model(model: TableModel, inputs: int, columns: Columns, fit: Fit) -> np.ndarray:
    network = model.network
    if (network.n_inputs, network.n_outputs) != (inputs, 1) or (network.activations != Activation.TANH).any():
        raise InputError(f"{KEY}: {fit.initial_weights} is not a tanh network of {inputs} inputs and one output")
    earlier, names = model.columns.feature_names, columns.feature_names
    if any(name != was and name in earlier for name, was in zip(names, earlier, strict=False)):
        raise InputError(f"{KEY}: {fit.initial_weights} has the inputs {earlier}. Give them in that order")
    if not model.choices:
        return flatten(network)[None]
    candidates = model.choices[0].candidates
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


def read_starts(inputs: int, columns: Columns, fit: Fit) -> np.ndarray | None:
    if fit.initial_weights is None:
        return None
    if Path(fit.initial_weights).is_file() and h5py.is_hdf5(fit.initial_weights):
        with open_result(Path(fit.initial_weights)) as file:
            return checked_starts(_of_model(TableModel.stored_in(file), inputs, columns, fit), inputs, fit)
    table = read_table(fit.initial_weights, Data())
    return checked_starts(table.take(range(len(table.names))), inputs, fit)
