"""A seasonal ARIMA filter as a linear term. With its two or three parameters, it suits a series too short for more."""

import numpy as np

from hpcgcnn.network import Network
from hpcgcnn.training.forecasting.designs import Orders

LARGEST_ROOT = 0.98
FIRST_MOVING_ROOT, FIRST_OTHER_ROOT = 0.3, 0.6
MOST_EVALUATIONS = 30
RESPONSE_TAIL = 400  # steps after which the slowest root has died out
TINY = 1e-300


def arima(values: np.ndarray, orders: Orders, lags: int, constant: bool) -> Network:
    """The filter of least conditional squares, as the best linear estimate of the next value from `lags` values."""
    from scipy.linalg import solve_toeplitz
    from scipy.optimize import least_squares
    from scipy.signal import lfilter

    differencing = np.ones(1)
    for span in [1] * orders.differences + [orders.period] * bool(orders.period):
        differencing = np.convolve(differencing, _factor(1.0, span))
    changes = np.convolve(values, differencing, "valid")
    mean = changes.mean() if constant else 0.0

    def polynomials(roots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        moving = np.convolve(_factor(roots[0]), _factor(roots[-1], orders.period) if orders.period else [1.0])
        return _factor(roots[1] if orders.ar else 0.0), moving

    def shocks(roots: np.ndarray) -> np.ndarray:
        return lfilter(*polynomials(roots), changes - mean) / (changes.std() + TINY)

    start = np.array([FIRST_MOVING_ROOT] + [FIRST_OTHER_ROOT] * (orders.ar + bool(orders.period)))
    roots = least_squares(shocks, start, bounds=(-LARGEST_ROOT, LARGEST_ROOT), max_nfev=MOST_EVALUATIONS).x
    count = lags - len(differencing) + 1
    response = lfilter(*polynomials(roots)[::-1], np.eye(1, count + orders.period + RESPONSE_TAIL)[0])
    covariance = np.correlate(response, response, "full")[len(response) - 1 :]
    weights = solve_toeplitz(covariance[:count], covariance[1 : count + 1])
    whitening = np.convolve(np.append(1, -weights), differencing)
    return Network.linear(mean * (1 - weights.sum()), -whitening[1:])


def _factor(root: float, span: int = 1) -> np.ndarray:
    """1 - root B^span, for the backshift B."""
    return np.concatenate([[1], np.zeros(span - 1), [-root]])
