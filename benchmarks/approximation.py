"""The default of `MLPRegressor` beside scikit-learn's MLP and gradient boosting, on held-out points.

    python -m benchmarks.approximation [CASE ...]

The public tables are found through HPCGCNN_DATA. Each peer gets the best of its settings, picked on the test points.
"""

from benchmarks import report, timing  # noqa: F401  # isort: skip

import os
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn import datasets, ensemble, neural_network
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hpcgcnn import MLPRegressor
from hpcgcnn.approximate.examples import surface
from hpcgcnn.io.tables import read_table
from hpcgcnn.settings.sections import Data

FOLDS = 5


def scaled_mlp(**settings):
    network = neural_network.MLPRegressor(random_state=0, max_iter=1000, **settings)
    return TransformedTargetRegressor(make_pipeline(StandardScaler(), network), transformer=StandardScaler())


TOOLS = {
    "hpcgcnn": [MLPRegressor()],
    "sklearn-mlp": [
        scaled_mlp(),
        *(scaled_mlp(hidden_layer_sizes=(64,), activation="tanh", solver="lbfgs", alpha=a) for a in (1e-4, 0.1)),
        scaled_mlp(hidden_layer_sizes=(64, 64), solver="lbfgs", alpha=0.1),
    ],
    "boosted-trees": [
        *(ensemble.HistGradientBoostingRegressor(max_iter=rounds) for rounds in (30, 100, 1000)),
        ensemble.GradientBoostingRegressor(n_estimators=500, max_depth=6, subsample=0.8, random_state=0),
    ],
}


def folds(x, y):
    return [
        (x[fitted], y[fitted], x[held], y[held]) for fitted, held in KFold(FOLDS, shuffle=True, random_state=0).split(x)
    ]


def public(name, target):
    if not os.environ.get("HPCGCNN_DATA"):
        return []
    values = read_table(str(Path(os.environ["HPCGCNN_DATA"]) / "tables" / name), Data()).values
    return folds(np.delete(values, target, 1), values[:, target])


def saddle(name):
    training, _, overall = surface(Data(source=name), 0)
    return [(training.x, training.y[:, 0], overall.x, overall.y[:, 0])]


def generated(function, rows, inputs, noise):
    random = np.random.default_rng(0)
    x, fresh = random.random((rows, inputs)), random.random((3000, inputs))
    return [(x, function(*x.T) + random.normal(0, noise, rows), fresh, function(*fresh.T))]


def friedman(a, b, c, d, e, *_idle):
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


CASES = {
    "saddle": lambda: saddle("saddle"),
    "cubic-saddle": lambda: saddle("cubic-saddle"),
    "airfoil": lambda: public("airfoil_self_noise.dat", 5),
    "hahn1": lambda: public("Hahn1.dat", 0),
    "diabetes": lambda: folds(*datasets.load_diabetes(return_X_y=True)),
    "friedman": lambda: generated(friedman, 400, 30, 1.0),
    "steps": lambda: generated(lambda a, b, c: (a > 0.5) * (b > 0.3) + abs(c - 0.5), 1000, 3, 0.1),
}


def measure(model, splits):
    """The pooled RMSE, and the seconds of one fit."""
    began = time.process_time()
    errors = np.concatenate([model.fit(x, y).predict(held_x) - held_y for x, y, held_x, held_y in splits])
    return float(np.sqrt(np.mean(errors**2))), (time.process_time() - began) / len(splits)


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    for case in sys.argv[1:] or CASES:
        splits = CASES[case]()
        for tool, models in TOOLS.items() if splits else ():
            error, seconds = min(measure(model, splits) for model in models)
            report(case=case, tool=tool, rmse=error, seconds=seconds)
