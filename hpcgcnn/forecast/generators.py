"""The series of Boiko (2010), chapter 5."""

from collections.abc import Callable, Sequence

import numpy as np

TREND_SCALES = (2.0, 20.0, 30.0, 300.0)
TREND_LENGTH = 515
FIRST_REVERSED = 211
MACKEY_GLASS_LENGTH = 12_000
GAIN, DECAY, DELAY, STEP, START = 0.2, 0.1, 30.0, 0.1, 1.2  # A, B and h of eq. 5.1; the step and x(0) are not printed


def trend_terms(length: int, scales: Sequence[float] = TREND_SCALES) -> np.ndarray:
    """int[1000 sin^2(t / scale)] / 1000 for t = 1, 2, ...: (scales, length). The last one is the trend."""
    return np.floor(1000 * np.sin(np.arange(1, length + 1) / np.array(scales)[:, None]) ** 2) / 1000


def trend(length: int = TREND_LENGTH) -> np.ndarray:
    """Fig. 27, divided by 1,000 as it is for training."""
    return trend_terms(length).sum(0)


def trend_reversal(length: int = TREND_LENGTH) -> np.ndarray:
    """Fig. 28: the trend changes its sign from t = 211 on."""
    terms = trend_terms(length)
    terms[-1, FIRST_REVERSED - 1 :] *= -1
    return terms.sum(0)


def mackey_glass(length: int = MACKEY_GLASS_LENGTH) -> np.ndarray:
    """Eq. 5.1 from a history of zeros, one point a Runge-Kutta step. The delayed value is held within a step."""
    delay = round(DELAY / STEP)
    x = [0.0] * delay + [START]
    for now in range(length - 1):
        drive, value = GAIN * x[now] / (1 + x[now] ** 10), x[-1]
        k1 = drive - DECAY * value
        k2 = drive - DECAY * (value + STEP / 2 * k1)
        k3 = drive - DECAY * (value + STEP / 2 * k2)
        k4 = drive - DECAY * (value + STEP * k3)
        x.append(value + STEP / 6 * (k1 + 2 * k2 + 2 * k3 + k4))
    return np.array(x[delay:])


GENERATORS: dict[str, Callable[..., np.ndarray]] = {
    "trend": trend,
    "trend-reversal": trend_reversal,
    "mackey-glass": mackey_glass,
}
