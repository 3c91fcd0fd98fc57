"""Refits a network while the data sets its weight decays, by MacKay's (1992) evidence rule. Scale the data first.

The hidden weights of each input have a decay of their own, so an input that does not help fades out.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from hpcgcnn.model.network import Network
from hpcgcnn.optimize.least_squares import LevenbergMarquardt
from hpcgcnn.optimize.refinement import NetworkSquares, per_weight

BIAS, DIRECT, OUTPUT, THRESHOLD, FIRST_INPUT = range(5)  # groups of weights that share a decay
STEPS_PER_UPDATE = 4
BURN_IN = 0.3  # share of a first fit's steps that keep the starting decays: units that have yet to fit would be pruned
LARGEST_GROWTH = 4.0  # of a decay, in one update
LARGEST_PRECISION = 1e4
LEAST_FREEDOM = 0.1  # effective weights credited to any group, so that a faded one can return
LEAST_SPARE_SHARE = 0.2
NO_DECAY = 1e-10
LEAST_DECAY = 1e-100  # keeps the posterior variances finite where the fit is exact
TOLERANCE = 1e-3
HUBER_MEDIANS, HUBER_DEVIATIONS = 6.0, 1.5


@dataclass(frozen=True, eq=False)
class Refit:
    network: Network
    decays: np.ndarray  # flat; pass them to a later refit of this network
    curve: np.ndarray  # the RMSE after each STEPS_PER_UPDATE steps


def refine_by_evidence(
    network: Network,
    x: np.ndarray,
    y: np.ndarray,
    iterations: int,
    decays: np.ndarray | None = None,
    *,
    robust: bool = False,
    overlap: Callable[[np.ndarray], float] = lambda _residual: 1.0,
    free: np.ndarray | None = None,
    precision: DTypeLike = np.float64,
) -> Refit:
    """At most `iterations` Levenberg-Marquardt steps; `y` is (rows, outputs).

    `robust` gives outlying rows Huber's weights. `overlap` says, from the residual of the first output, how many
    neighbouring rows count as one. The last two arguments are those of `NetworkSquares`.
    """
    problem = NetworkSquares(network, x, y, free=free, precision=precision)
    of_inputs = FIRST_INPUT + np.arange(network.n_inputs)
    groups = per_weight(network, BIAS, direct=DIRECT, output_weights=OUTPUT, thresholds=THRESHOLD, weights=of_inputs)
    burn_in = BURN_IN * iterations if decays is None else 0
    if decays is None:
        decays = np.where(groups > DIRECT, problem.squares(problem.start) / y.size, NO_DECAY)
    solver = LevenbergMarquardt(problem, problem.start, decays[problem.free])
    groups, decays = groups[problem.free], decays.copy()
    earlier, curve = np.inf, []
    for done in range(STEPS_PER_UPDATE, iterations + 1, STEPS_PER_UPDATE):
        solver.run(STEPS_PER_UPDATE)
        residual = problem.residual(solver.parameters)
        curve.append(np.sqrt(np.mean(residual**2)))
        if not residual.any():
            break
        if robust:
            problem.row_weights = _huber_weights(np.linalg.norm(residual, axis=1))
        if done > burn_in:
            _update_decays(solver, groups, y.size, overlap(residual[:, 0]), np.finfo(precision).eps)
            if abs(earlier - solver.squares) < TOLERANCE * solver.squares:
                break
            earlier = solver.squares
    decays[problem.free] = solver.decay
    return Refit(problem.network(solver.parameters), decays, np.array(curve))


def _huber_weights(sizes: np.ndarray) -> np.ndarray:
    limit = max(HUBER_MEDIANS * np.median(sizes), HUBER_DEVIATIONS * np.sqrt(np.mean(sizes**2)))
    return limit / np.maximum(sizes, limit)


def _update_decays(solver: LevenbergMarquardt, groups: np.ndarray, count: int, overlap: float, rounding: float) -> None:
    """Sets each group's decay to noise variance * effective weights / squared weights."""
    from scipy.linalg import lapack

    prior = LEAST_DECAY + solver.decay + 10 * rounding * solver.gram.diagonal()
    factor, failed = lapack.dpotrf(solver.gram + np.diag(prior), lower=True)
    if failed:
        return
    determined = np.clip(1 - prior * (lapack.dtrtri(factor, lower=True)[0] ** 2).sum(0), 0, 1)
    noise = overlap * solver.squares / max(count - overlap * determined.sum(), LEAST_SPARE_SHARE * count)
    freedom, sizes = np.bincount(groups, determined) + LEAST_FREEDOM, np.bincount(groups, solver.parameters**2)
    decays = (noise * freedom / np.maximum(sizes, freedom / LARGEST_PRECISION))[groups]
    capped = np.where(groups > DIRECT, np.minimum(decays, LARGEST_GROWTH * solver.decay), decays)
    solver.decay = np.where(groups == BIAS, NO_DECAY, capped)
