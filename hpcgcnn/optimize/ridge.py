"""Ridge regression, with the penalty that generalised cross-validation prefers."""

from collections.abc import Callable

import numpy as np

from hpcgcnn.model.network import Network

PENALTIES = np.logspace(-15, 3, 55)  # relative to the mean eigenvalue
ROUNDING = 1e-14


def ridge(
    x: np.ndarray,
    y: np.ndarray,
    overlap: Callable[[np.ndarray], float] | None = None,
    constant: bool = True,
    least_penalty: float = 0.0,
) -> Network:
    """`y` is (rows,). `overlap` says, from the residual, how many neighbouring rows count as one."""
    centre, level = x.mean(0) * constant, y.mean() * constant
    x, y = x - centre, y - level
    eigenvalues, directions = np.linalg.eigh(x.T @ x)
    if not eigenvalues.sum() > 0:
        return Network.linear(level, np.zeros((1, x.shape[1])))
    eigenvalues = np.maximum(eigenvalues, 0)
    damped = eigenvalues + np.maximum(PENALTIES, least_penalty)[:, None] * eigenvalues.mean()
    projections = y @ x @ directions
    coefficients = projections / damped
    explained = (coefficients * (2 * projections - eigenvalues * coefficients)).sum(1)
    squares, freedom = np.maximum(y @ y - explained, ROUNDING * y @ y), (eigenvalues / damped).sum(1) + 1

    def solution(rows_as_one: float) -> np.ndarray:
        spare = np.maximum(1 - rows_as_one * freedom / len(y), ROUNDING / freedom)
        return directions @ coefficients[np.argmin(squares / spare**2)]

    weights = solution(overlap(y - x @ solution(1)) if overlap else 1)
    return Network.linear(level - weights @ centre, weights)
