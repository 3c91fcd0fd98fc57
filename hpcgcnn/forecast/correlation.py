"""How far neighbouring errors are from being independent."""

import numpy as np

UNCORRELATED = 0.05
TINY = 1e-300


def _autocorrelation(values: np.ndarray) -> np.ndarray:
    size = 2 ** int(np.ceil(np.log2(2 * len(values))))
    covariance = np.fft.irfft(np.abs(np.fft.rfft(values - values.mean(), size)) ** 2)[: len(values)]
    return covariance / (covariance[0] + TINY)


def correlation_time(residual: np.ndarray) -> float:
    """How many neighbouring rows count as one independent one."""
    correlation = _autocorrelation(residual)[: len(residual) // 4 + 1]
    return max(1.0, 2 * correlation[: np.argmax(np.append(correlation, 0) < UNCORRELATED)].sum() - 1)
