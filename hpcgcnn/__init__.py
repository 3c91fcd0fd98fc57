"""Learn the local law behind a film of a changing field, and run it on lattices of any size."""

import importlib
from typing import TYPE_CHECKING, Any

from hpcgcnn.errors import DivergenceError, HpcgcnnError, InputError, RangeWarning

if TYPE_CHECKING:
    from hpcgcnn.estimators.forecaster import Forecaster
    from hpcgcnn.estimators.gcnn import GCNN
    from hpcgcnn.estimators.gcnn_regressor import GCNNRegressor
    from hpcgcnn.estimators.loading import load
    from hpcgcnn.estimators.mlp_regressor import MLPRegressor
    from hpcgcnn.estimators.simulation import simulate
    from hpcgcnn.io.films.labelled import read_film
    from hpcgcnn.tasks.plotting import plot

__version__ = "0.3.0"
__all__ = [
    "GCNN",
    "DivergenceError",
    "Forecaster",
    "GCNNRegressor",
    "HpcgcnnError",
    "InputError",
    "MLPRegressor",
    "RangeWarning",
    "load",
    "plot",
    "read_film",
    "simulate",
]

# Imported on first use: the commands, on a thousand ranks, never need scikit-learn.
_MODULES = {
    "GCNN": "estimators.gcnn",
    "GCNNRegressor": "estimators.gcnn_regressor",
    "MLPRegressor": "estimators.mlp_regressor",
    "Forecaster": "estimators.forecaster",
    "load": "estimators.loading",
    "plot": "tasks.plotting",
    "read_film": "io.films.labelled",
    "simulate": "estimators.simulation",
}


def _imported(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


if not TYPE_CHECKING:  # or a type checker would accept any misspelt name
    __getattr__ = _imported


def __dir__() -> list[str]:
    return __all__
