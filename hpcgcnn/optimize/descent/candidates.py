"""Every network that a run trained, with its training curve, kept so that the winner can be chosen later."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hpcgcnn import kernels
from hpcgcnn.errors import InputError
from hpcgcnn.model.network import Network
from hpcgcnn.optimize.descent.trajectories import hidden_count, tanh_network, weight_count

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


def padded(blocks: Sequence[np.ndarray]) -> np.ndarray:
    """Blocks of flat weights as one table, in which the rows of smaller networks end in NaN."""
    table = np.full((sum(map(len, blocks)), max(block.shape[1] for block in blocks)), np.nan)
    for end, block in zip(itertools.accumulate(map(len, blocks)), blocks, strict=True):
        table[end - len(block) : end, : block.shape[1]] = block
    return table


def by_size(table: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The row numbers and the weights of each size in a padded table. A diverged row, all NaN, is in none."""
    lengths = (~np.isnan(table)).sum(1)
    for length in sorted(set(lengths.tolist()) - {0}):
        rows = np.flatnonzero(lengths == length)
        yield rows, np.ascontiguousarray(table[rows, :length])


def require_whole_networks(table: np.ndarray, inputs: int, name: str) -> None:
    """The kernel trusts these shapes."""
    for rows, weights in by_size(table):
        length = weights.shape[1]
        if length <= inputs or length != weight_count(inputs, hidden_count(inputs, length)):
            raise InputError(
                f"{name}: row {rows[0]} has {length} weights, where {inputs} inputs need {1 + inputs} "
                f"and {2 + inputs} for each hidden unit"
            )
        if not np.isfinite(weights).all():
            raise InputError(f"{name}: some weights are missing or infinite")


def errors_of(table: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The RMSE of each row of a padded table; infinite for one that diverged."""
    patterns, errors = kernels.load("descent").Patterns(x, y), np.full(len(table), np.inf)
    for rows, weights in by_size(table):
        errors[rows] = patterns.errors(weights)
    return errors


@dataclass(frozen=True, eq=False)
class Candidates:
    """One row for each trajectory."""

    weights: np.ndarray  # padded, in the data's units
    hidden: np.ndarray
    input_scale: np.ndarray
    start: np.ndarray  # the number of the start that it was traced from
    epochs: np.ndarray
    starting_rmse: np.ndarray
    labels: np.ndarray
    curves: np.ndarray  # (trajectory, point): the training RMSE, which keeps its last value once a trajectory ends
    curve_epochs: np.ndarray  # (point,)
    starts: np.ndarray | None = None  # padded; the default method has none of its own

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def training_rmse(self) -> np.ndarray:
        return self.curves[:, -1]

    def network(self, row: int, inputs: int) -> Network:
        weights = self.weights[row]
        return tanh_network(weights[~np.isnan(weights)], inputs)
