"""hpcgcnn with its defaults: it is told only the axes and the boundary."""

import time
from typing import Any

import numpy as np

import hpcgcnn
from benchmarks.accuracy import eq27
from benchmarks.accuracy.scoring import Field, Rollout, long_run, score_field
from hpcgcnn.errors import DivergenceError


def _fit(frames: np.ndarray, periodic: bool, **settings: int) -> tuple[Rollout, dict[str, Any]]:
    axes = "tc" + "zyx"[-(frames.ndim - 2) :]
    model = hpcgcnn.GCNN(axes=axes, boundary="periodic" if periodic else "edge", **settings)
    began = time.process_time()
    model.fit(frames)
    facts = {"fit_s": time.process_time() - began, "units": model.n_units_}

    def rollout(past: np.ndarray, steps: int) -> np.ndarray:
        try:
            return model.predict(past, steps=steps)
        except DivergenceError:
            return np.full((steps, *past.shape[1:]), np.inf)

    return rollout, facts


def _stability(rollout: Rollout, field: Field) -> dict[str, Any]:
    shares = long_run(rollout, field)
    return {"finite": not np.isnan(shares).all(), "spreads": shares.tolist()}


def on_field(field: Field) -> dict[str, Any]:
    rollout, facts = _fit(field.train, field.periodic)
    one_step, rmse = score_field(rollout, field)
    return {"one_step": one_step, "rmse": rmse, **facts, **_stability(rollout, field)}


def on_eq27() -> dict[str, Any]:
    """The mean errors over the seeds, and the longest fit, the most units and the least stable run among them."""
    runs = []

    def fit(film: np.ndarray) -> Rollout:
        rollout, facts = _fit(film, periodic=True, samples=eq27.SAMPLES)
        runs.append(facts | _stability(rollout, Field(film, periodic=True, steps=1)))
        return rollout

    one_step, rmse = np.mean([eq27.score_eq27(fit, seed) for seed in eq27.SEEDS], 0).tolist()
    least_stable = min(runs, key=lambda run: run["finite"])
    worst = {key: max(run[key] for run in runs) for key in ("fit_s", "units")}
    return {"one_step": one_step, "rmse": rmse, **least_stable, **worst}
