"""Intervals that hold their share of held-out values."""

from collections.abc import Sequence

import numpy as np

from hpcgcnn.forecast.bending import bent
from hpcgcnn.forecast.correlation import correlation_time
from hpcgcnn.forecast.intervals import PROBABILITIES, Intervals
from hpcgcnn.forecast.record import Record
from hpcgcnn.forecast.traits import BEND_EVIDENCE

BENDS = (0.0, 1.0, 3.0, 10.0, 30.0)
FEWEST_INDEPENDENT = 3
FLOOR_VISITS, FLOOR_SHARE = 3, 0.01
LEAST_ERROR = 1e-12  # rounding, in scaled units


def calibrated(forecasts: Sequence[np.ndarray], truths: Sequence[np.ndarray], record: Record) -> Intervals:
    """From each horizon's scaled forecasts and true values, in order of time."""
    errors, bends, independent = zip(*map(_of_horizon, forecasts, truths), strict=True)
    return Intervals(np.array(errors), np.array(bends), np.array(independent), _floor(record.target))


def _floor(values: np.ndarray) -> float:
    at_least = values == np.nanmin(values)
    visits = np.count_nonzero(at_least[1:] & ~at_least[:-1])
    return float(np.nanmin(values)) if visits >= FLOOR_VISITS and at_least.mean() >= FLOOR_SHARE else -np.inf


def _of_horizon(forecast: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, float, float]:
    independent = max(len(truth) / correlation_time(forecast - truth), FEWEST_INDEPENDENT)

    def sizes(bend: float) -> np.ndarray:
        return np.abs(bent(forecast, bend) - bent(truth, bend)) + LEAST_ERROR

    def log_likelihood(bend: float) -> float:
        """Of Laplace errors, whose heavy tails keep one outlier from deciding."""
        each = -np.log(sizes(bend).mean()) - np.log1p(bend * np.maximum(truth, 0)).mean()
        return independent * each - BEND_EVIDENCE * bool(bend)

    bend = max(BENDS, key=log_likelihood)
    return np.quantile(sizes(bend), PROBABILITIES), bend, independent
