"""Whether a series' trend has reversed."""

from dataclasses import dataclass, replace

import numpy as np

from hpcgcnn.forecast.record import Record
from hpcgcnn.optimize.scaling import Scaling

LATEST_ROWS = 20_000
FEWEST_ROWS = 30
MOST_LAGS = 40
ROWS_PER_LAG = 10
ROUNDS = 6
EARLIEST, LAST_ROWS = 0.15, 3  # a break needs a trend before it, and a few rows after it
# Each kind of break, as the pattern that it leaves in the series' changes: the start, and what follows for ever.
SHAPES = {"jump": ((1.0,), 0.0), "turn": ((), 1.0), "spike": ((1.0, -1.0), 0.0)}
LEAST_EVIDENCE = {"jump": 25.0, "turn": 18.0}
LEAST_PROMINENCE = 1.5  # of a jump, over the largest other shock
LEAST_TREND = 0.1  # the change that the trend brought before the break, in standard deviations of the series
ABSORBED = 2.0  # the autoregression takes up part of a turn, which by simulation must be this many times as large
RESOLUTION = 1e-6


@dataclass(frozen=True)
class Break:
    kind: str
    row: int  # the first one after it
    size: float  # of a jump or spike; for a turn, the change of slope
    slope: float  # of the trend before it, a step
    evidence: float  # twice the log of the likelihood ratio
    prominence: float


def reversal(record: Record) -> Break | None:
    """The break at which the series jumped against its trend, or the trend's slope changed sign; if there is one.

    The series' changes are fitted by an autoregression, which absorbs its cycles, with one break of each kind at its
    likeliest row (intervention analysis: Chen and Liu 1993). A lone spike is not a reversal.
    """
    changes, spread = _latest_changes(record)
    if not spread:
        return None
    found = max((_likeliest(kind, changes) for kind in SHAPES), key=lambda fit: fit.evidence)
    if found.evidence < LEAST_EVIDENCE.get(found.kind, np.inf) or abs(found.slope) * found.row < LEAST_TREND:
        return None
    if found.kind == "jump":
        against = found.size * found.slope < 0 and found.prominence > LEAST_PROMINENCE
    else:
        against = (found.slope + found.size) * found.slope < 0
    if not against:
        return None
    return replace(
        found, row=len(record) - 1 - len(changes) + found.row, size=found.size * spread, slope=found.slope * spread
    )


def smallest_turn(record: Record) -> float | None:
    """The change of slope, a step, that would be found about half the time at the middle row. None if none would be.

    One nearer to an end must be larger.
    """
    changes, spread = _latest_changes(record)
    if not spread:
        return None
    lags = _lags(changes)
    whitening, shocks = _autoregression(changes, lags)
    response = np.convolve(np.arange(len(changes)) >= (len(changes) + lags) // 2, whitening, "valid")
    variance = shocks @ shocks / (len(shocks) - lags)
    return ABSORBED * spread * float(np.sqrt(LEAST_EVIDENCE["turn"] * variance / (len(shocks) * response.var())))


def _latest_changes(record: Record) -> tuple[np.ndarray, float]:
    """Of the last recording, over its standard deviation; which is given as 0 if there is nothing to judge."""
    values = record.bridged_target()[max(int(record.starts[-1]), len(record) - LATEST_ROWS) :]
    spread = float(Scaling.to_unit_variance(values[:, None]).spread[0])
    return np.diff(values) / spread, spread if len(values) >= FEWEST_ROWS and np.ptp(values) else 0.0


def _lags(changes: np.ndarray) -> int:
    return min(MOST_LAGS, len(changes) // ROWS_PER_LAG)


def _likeliest(kind: str, changes: np.ndarray) -> Break:
    """Alternates between the autoregression, given the break, and the break, given the autoregression."""
    lags = _lags(changes)
    start, after = SHAPES[kind]
    shape = np.append(start, np.full(len(changes) - len(start), after))
    effect, squares = np.zeros(len(changes)), []
    for _ in range(ROUNDS):
        whitening, shocks = _autoregression(changes - effect, lags)
        squares.append(shocks @ shocks + len(shocks) * RESOLUTION**2)
        sizes, scores = _scan(np.convolve(changes, whitening, "valid"), np.convolve(shape, whitening)[: len(shocks)])
        earliest = max(int(EARLIEST * len(changes)) - lags, 1)
        best = earliest + int(np.argmax(scores[earliest:-LAST_ROWS]))
        at = best + lags
        effect = np.append(np.zeros(at), sizes[best] * shape[:-at])
    rivals = _scan(shocks, np.convolve(shape, whitening)[: len(shocks)])[1]
    evidence = (len(shocks) - lags) * np.log(squares[0] / squares[-1])
    prominence = scores[best] / (rivals.max() + RESOLUTION)
    return Break(kind, at + 1, float(sizes[best]), _slope(changes[:at]), float(evidence), float(prominence))


def _autoregression(changes: np.ndarray, lags: int) -> tuple[np.ndarray, np.ndarray]:
    """The filter that whitens the changes, and what it leaves of them."""
    windows = np.lib.stride_tricks.sliding_window_view(changes, lags + 1)[:, ::-1]
    windows = windows - windows.mean(0)
    gram = windows.T @ windows + len(windows) * RESOLUTION**2 * np.eye(lags + 1)
    whitening = np.append(1, -np.linalg.solve(gram[1:, 1:], gram[1:, 0]))
    return whitening, windows @ whitening


def _scan(shocks: np.ndarray, response: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The size and the score of the response starting at each row, fitted beside a constant."""
    count = len(shocks)
    spectrum = np.fft.rfft(shocks - shocks.mean(), 2 * count) * np.fft.rfft(response, 2 * count).conj()
    pulls = np.fft.irfft(spectrum)[:count]
    norms = (np.cumsum(response**2) - np.cumsum(response) ** 2 / count)[::-1] + RESOLUTION**2
    return pulls / norms, np.abs(pulls) / np.sqrt(np.abs(norms))


def _slope(changes: np.ndarray) -> float:
    """Their mean, weighted so that cycles cancel."""
    return float(np.average(changes, weights=np.hanning(len(changes) + 2)[1:-1]))
