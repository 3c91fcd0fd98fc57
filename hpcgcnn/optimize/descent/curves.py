"""Training curves: which epochs are kept, and what a curve says of its trajectory."""

import numpy as np

MOST_VALUES = 2**22  # in all the curves of a run
FEWEST_POINTS, MOST_POINTS = 64, 2**16  # in one curve
ROUND_STRIDES = np.outer(10 ** np.arange(10), (1, 2, 5)).ravel()
# A curve still falls if its last quarter is below this share of its second; among the best, a little is enough.
FALLING, FALLING_AMONG_THE_BEST = 0.8, 0.98
AS_GOOD = 1.25  # times the best error
BLOWN_UP = 100.0  # times the starting error


def recorded_epochs(epochs: int, trajectories: int) -> np.ndarray:
    """Every epoch from 1; or, in a long run, the early ones and then those at a round stride."""
    points = min(max(MOST_VALUES // trajectories, FEWEST_POINTS), MOST_POINTS)
    if epochs <= points:
        return np.arange(1, epochs + 1)
    early = points // 2
    stride = ROUND_STRIDES[np.searchsorted(ROUND_STRIDES, epochs / (early - 1))]
    return np.r_[1:early, -(-early // stride) * stride : epochs : stride, epochs]


def labels(curves: np.ndarray, at: np.ndarray, starting_errors: np.ndarray, target: float, spread: float) -> np.ndarray:
    """converged, slow, trapped or diverged, for curves recorded `at` these epochs.

    Noise puts any target out of reach. So where none reaches it, those that level off with the best have converged.
    """
    errors = curves[:, -1]
    quarter, half, three_quarters = np.searchsorted(at, at[-1] * np.array([0.25, 0.5, 0.75]))
    earlier, lately = (_middle(part) for part in (curves[:, quarter : half + 1], curves[:, three_quarters:]))
    is_with_the_best = (errors.min() > target) & (errors <= min(AS_GOOD * errors.min(), spread))
    found = np.where(is_with_the_best, "converged", "trapped")  # each later line overrules those before it
    found[lately < np.where(is_with_the_best, FALLING_AMONG_THE_BEST, FALLING) * earlier] = "slow"
    found[~np.isfinite(errors) | (errors > BLOWN_UP * np.maximum(starting_errors, spread))] = "diverged"
    found[errors <= target] = "converged"
    return found


def _middle(rows: np.ndarray) -> np.ndarray:
    return np.partition(rows, rows.shape[1] // 2, 1)[:, rows.shape[1] // 2]
