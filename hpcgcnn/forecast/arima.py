"""A seasonal ARIMA filter as a linear term. With its two or three parameters, it suits a series too short for more."""

import numpy as np

from hpcgcnn.forecast.designs import Orders
from hpcgcnn.model.network import Network

LARGEST_ROOT = 0.98
FIRST_MOVING_ROOT, FIRST_OTHER_ROOT = 0.3, 0.6
MOST_EVALUATIONS = 30
RESPONSE_TAIL = 400  # steps after which the slowest root has died out
TINY = 1e-300


def arima(pieces: list[np.ndarray], orders: Orders, lags: int, constant: bool) -> Network | None:
    """The filter of least conditional squares, as the best linear estimate of the next value from `lags` values.

    None if no piece of the series is long enough to be differenced.
    """
    from scipy.linalg import solve_toeplitz
    from scipy.optimize import least_squares

    differencing = np.ones(1)
    for span in [1] * orders.differences + [orders.period] * bool(orders.period):
        differencing = np.convolve(differencing, _factor(1.0, span))
    long_enough = [piece for piece in pieces if len(piece) > len(differencing)]
    if not long_enough or lags <= len(differencing):
        return None
    changes = np.concatenate([np.convolve(piece, differencing, "valid") for piece in long_enough])
    mean = changes.mean() if constant else 0.0

    def polynomials(roots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        moving = np.convolve(_factor(roots[0]), _factor(roots[-1], orders.period) if orders.period else [1.0])
        return _factor(roots[1] if orders.ar else 0.0), moving

    def shocks(roots: np.ndarray) -> np.ndarray:
        return _filtered(*polynomials(roots), changes - mean) / (changes.std() + TINY)

    start = np.array([FIRST_MOVING_ROOT] + [FIRST_OTHER_ROOT] * (orders.ar + bool(orders.period)))
    roots = least_squares(shocks, start, bounds=(-LARGEST_ROOT, LARGEST_ROOT), max_nfev=MOST_EVALUATIONS).x
    count = lags - len(differencing) + 1
    autoregressive, moving = polynomials(roots)
    response = _filtered(moving, autoregressive, np.eye(1, count + orders.period + RESPONSE_TAIL)[0])
    covariance = np.correlate(response, response, "full")[len(response) - 1 :]
    weights = solve_toeplitz(covariance[:count], covariance[1 : count + 1])
    whitening = np.convolve(np.append(1, -weights), differencing)
    return Network.linear(mean * (1 - weights.sum()), -whitening[1:])


def _factor(root: float, span: int = 1) -> np.ndarray:
    """1 - root B^span, for the backshift B."""
    return np.concatenate([[1], np.zeros(span - 1), [-root]])


def _filtered(numerator: np.ndarray, denominator: np.ndarray, values: np.ndarray) -> np.ndarray:
    """As scipy.signal.lfilter, whose import takes longer than a short series' whole fit."""
    from scipy.linalg.lapack import dtbtrs

    band = np.tile(denominator, (len(values), 1)).T
    return dtbtrs(band, np.convolve(values, numerator)[: len(values)], uplo="L")[0]
