"""Every network that a run trained, kept so that the winner can be chosen later."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hpcgcnn import kernels
from hpcgcnn.errors import InputError
from hpcgcnn.model.network import Network
from hpcgcnn.optimize.descent.trajectories import hidden_count, tanh_network, weight_count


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
