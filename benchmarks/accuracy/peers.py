"""What a user would try instead. Each peer gets the radius, lags and training noise that score best on the test."""

import itertools
import time
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from benchmarks.accuracy import eq27
from benchmarks.accuracy.scoring import Field, Rollout, score_field

LAGS = (1, 2)
TRAINING_NOISE = (0, 0.001, 0.01)  # shares of the spread, added to the inputs: it steadies rollouts
MOST_ROWS = 20_000
MOST_INPUTS = {"quadratic": 27, "cubic": 18}
SPARSITY_THRESHOLDS = (0.002, 0.005, 0.01, 0.02)
LARGEST_INPUT = 1e9  # scikit-learn refuses the infinities of a rollout that explodes

Scores = dict[str, dict[str, Any]]  # by peer: one_step, rmse at the last step, and the settings that gave them


def learners(inputs: int) -> dict[str, Any]:
    def scaled(*steps: Any) -> Any:
        return TransformedTargetRegressor(make_pipeline(StandardScaler(), *steps), transformer=StandardScaler())

    alphas = np.logspace(-10, 3, 14)
    mlp = MLPRegressor(hidden_layer_sizes=(31,), activation="tanh", solver="lbfgs", max_iter=500, random_state=0)
    found = {
        "linear": scaled(RidgeCV(alphas)),
        "quadratic": scaled(PolynomialFeatures(2), RidgeCV(alphas)),
        "cubic": scaled(PolynomialFeatures(3), RidgeCV(alphas)),
        "sklearn-mlp": scaled(mlp),
        "boosted-trees": MultiOutputRegressor(HistGradientBoostingRegressor(random_state=0)),
    }
    return {name: learner for name, learner in found.items() if inputs <= MOST_INPUTS.get(name, inputs)}


def neighbourhoods(frames: np.ndarray, radius: int, periodic: bool) -> np.ndarray:
    """One row for each cell, holding its neighbourhood in each of the given frames."""
    space = tuple(range(2, frames.ndim))
    padded = np.pad(frames, [(0, 0)] * 2 + [(radius, radius)] * len(space), "wrap" if periodic else "edge")
    windows = np.moveaxis(sliding_window_view(padded, (2 * radius + 1,) * len(space), space), (0, 1), (-2, -1))
    return windows.reshape(frames[0, 0].size, -1)


def iterated(learner: Any, radius: int, lags: int, periodic: bool, binary: bool = False) -> Rollout:
    """The rollout of a learner of the change in one step. An automaton's cells are rounded to 0 or 1."""

    def rollout(past: np.ndarray, steps: int) -> np.ndarray:
        run = list(past[-lags:])
        for _ in range(steps):
            cells = neighbourhoods(np.array(run[-lags:]), radius, periodic).clip(-LARGEST_INPUT, LARGEST_INPUT)
            frame = run[-1] + learner.predict(cells).T.reshape(run[-1].shape)
            run.append((frame > 0.5).astype(float) if binary else frame)
        return np.array(run[lags:])

    return rollout


def optical_flow(past: np.ndarray, steps: int) -> np.ndarray:
    """The nowcaster's baseline: carry the last frame along the mean motion of the last three pairs."""
    import cv2

    recent = past[-4:, 0].astype("f4")
    grey = cv2.normalize(recent.reshape(4, -1), None, 0, 255, cv2.NORM_MINMAX).reshape(recent.shape).astype("u1")
    pairs = itertools.pairwise(grey)
    back = np.mean([cv2.calcOpticalFlowFarneback(b, a, None, 0.5, 3, 21, 5, 5, 1.1, 0) for a, b in pairs], 0)
    grid = np.stack(np.indices(recent[0].shape)[::-1], -1)
    sources = [(grid + n * back).astype("f4") for n in range(1, steps + 1)]
    carried = [cv2.remap(recent[-1], at, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE) for at in sources]
    return np.array(carried)[:, None]


def _errors(pair: Any) -> dict[str, Any]:
    return {"one_step": float(pair[0]), "rmse": float(pair[1])}


def field_peers(field: Field) -> Scores:
    frames, channels = field.frames, field.frames.shape[1]
    binary = bool(np.isin(frames, (0, 1)).all())
    best = {"persistence": _errors(score_field(lambda past, steps: past[[-1] * steps], field))}
    if frames.ndim == 4 and channels == 1:
        best["optical-flow"] = _errors(score_field(optical_flow, field))
    for radius, lags, noise in itertools.product(field.radii, LAGS, TRAINING_NOISE):
        rng, times = np.random.default_rng(0), range(lags, field.cut)
        seen = frames + rng.normal(0, noise * field.train.std(), frames.shape)
        x = np.concatenate([neighbourhoods(seen[t - lags : t], radius, field.periodic) for t in times])
        y = np.concatenate([(frames[t] - seen[t - 1]).reshape(channels, -1).T for t in times])
        rows = rng.permutation(len(x))[:MOST_ROWS]
        for name, learner in learners(x.shape[1]).items():
            if name in best and best[name]["rmse"] == 0:
                continue
            began = time.process_time()
            learner.fit(x[rows], y[rows])
            settings = {"radius": radius, "lags": lags, "noise": noise, "fit_s": round(time.process_time() - began, 2)}
            errors = _errors(score_field(iterated(learner, radius, lags, field.periodic, binary), field))
            if name not in best or errors["rmse"] < best[name]["rmse"]:
                best[name] = errors | settings
    return best


def eq27_peers() -> Scores:
    import pysindy

    def fit(learner: Any, film: np.ndarray) -> Rollout:
        x = np.concatenate([neighbourhoods(film[t - 1 : t], 1, True) for t in range(1, len(film))])
        rows = np.random.default_rng(0).permutation(len(x))[: eq27.SAMPLES]
        return iterated(learner.fit(x[rows], np.diff(film, axis=0).reshape(-1, 1)[rows]), 1, 1, True)

    found = learners(inputs=9)
    for threshold in SPARSITY_THRESHOLDS:
        found[f"pysindy {threshold}"] = make_pipeline(PolynomialFeatures(2), pysindy.STLSQ(threshold, alpha=1e-6))
    return {
        name: _errors(np.mean([eq27.score_eq27(partial(fit, learner), seed) for seed in eq27.SEEDS], 0))
        for name, learner in found.items()
    }
