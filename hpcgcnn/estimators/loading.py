"""A stored model, as the estimator that fits its kind."""

import os
from pathlib import Path
from typing import Any

import hpcgcnn
from hpcgcnn.io.results import model_group, open_result

# By the kind of /model and the task that fitted it.
ESTIMATORS = {
    ("table", "identify"): "GCNNRegressor",
    ("table", "approximate"): "MLPRegressor",
    ("forecaster", "forecast"): "Forecaster",
    ("forecasters", "forecast"): "Forecaster",
}


def load(path: str | os.PathLike[str]) -> Any:
    """The fitted estimator in a result file, or in a file that `save` wrote."""
    with open_result(Path(path)) as file:
        kind = model_group(file).attrs["kind"]
        name = "GCNN" if kind == "lattice" else ESTIMATORS[kind, file.attrs["task"]]
        return getattr(hpcgcnn, name)._loaded(file)
