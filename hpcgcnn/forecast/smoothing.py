"""Exponential smoothing, as Harvey's (1989) structural model: a level, a damped slope, a drift, a season and noise.

Its changes from row to row are stationary, so their autocovariance is the whole model. The best linear forecast
follows from it exactly, however short the history, with no starting states to estimate. Without the slope it is the
Theta method: simple exponential smoothing and a drift that is shrunk towards 0 (Hyndman & Billah 2003).
"""

import functools
from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from hpcgcnn.forecast.record import TINY, Record, in_blocks, inverse_log

Trend = Literal["Theta", "damped trend"]
TRENDS: tuple[Trend, ...] = ("Theta", "damped trend")
LOG_STRENGTH = 4.0
SEASONS, FEWEST_ROWS, MOST_ROWS = 24, 200, 600  # that a fit and a forecast read
SHORTEST_HISTORY = 4
OUTLYING = 3.0  # times the median surprise
DRAWS, DIMENSIONS = 128, 8  # from the prior
LEADING_DRAWS = 10  # the mean of all would lie between the peaks of a posterior that has several
DRIFT = 3  # its dimension
TEMPER = 0.85  # the likelihood's power: real series are not Gaussian, so it is surer than it should be
LOG_TEMPER, LOG_DOUBT = 0.3, 0.3  # the same again for the choice of the transform, and the prior log odds against it
SUREST = 0.999  # every member keeps some share
LOG_DRIFT_DOUBT = 1.8  # a drift of the logarithm is exponential growth, which seldom lasts


class Components(NamedTuple):
    """Variances, of which only the ratios matter, and correlations from one row to the next."""

    level: np.ndarray  # of its steps
    slope: np.ndarray
    damping: np.ndarray
    drift: np.ndarray
    noise: np.ndarray
    noise_correlation: np.ndarray
    season: np.ndarray
    season_correlation: np.ndarray
    season_smoothness: np.ndarray  # harmonic j has a variance in proportion to j^-smoothness


class Smoother(msgspec.Struct, frozen=True, eq=False, tag=True):
    components: np.ndarray  # the fields of Components
    period: int  # or 0
    log_strength: float
    reach: int  # the rows of history that it needs
    memory: int  # and the most that it reads
    evidence: float  # its log marginal likelihood, tempered
    is_robust: bool = False  # whether it draws outlying values in before it reads them

    @property
    def white_noise(self) -> float:
        """The variance of the white part of the noise: the least of its spectrum."""
        parts = Components(*self.components)
        return float(parts.noise * (1 - parts.noise_correlation) / (1 + parts.noise_correlation))

    def autocovariance(self, lags: int) -> np.ndarray:
        """Of the changes."""
        return _autocovariance(self.components[None], self.period, lags)[0]

    def forecast(self, record: Record, origins: np.ndarray, horizons: Sequence[int]) -> np.ndarray:
        """(origins, horizons), for a scaled record. An origin in a hole is forecast from the last value before it."""
        starts, record = record.start_of(origins), record.logged(self.log_strength)
        observed = np.maximum.accumulate(np.where(np.isnan(record.target), -1, np.arange(len(record))))[origins]
        gaps = np.where((observed >= starts) & (origins - observed < self.memory), origins - observed, 0)
        lags = np.arange(min((origins - starts).max(initial=0) + 1, self.memory))
        whitening, parts = self._whitening(len(lags) - 1), []
        gains = {gap: self._gains(whitening, np.add(horizons, gap)) for gap in {0, *gaps.tolist()}}
        for rows in in_blocks(np.arange(len(origins)), len(lags) + len(horizons)):
            ends = origins[rows] - gaps[rows]
            windows = record.windows(ends, lags, np.zeros_like(lags))
            # Whitened from the origin backwards, a shorter history gives the first of the same terms.
            highest = windows.max(1, keepdims=True)
            known = np.minimum(ends - starts[rows], len(lags) - 1)[:, None]
            if self.is_robust:
                windows = windows - self.white_noise * _outlying_parts(windows, known, whitening)
            shocks = (-np.diff(windows) @ whitening.T) * (lags[:-1] < known)
            changes = shocks @ gains[0]
            for row in np.flatnonzero(gaps[rows]):
                changes[row] = shocks[row] @ gains[gaps[rows[row]]]
            parts.append(self._restored(windows[:, :1] + changes, highest))
        return np.concatenate(parts)

    def _restored(self, logs: np.ndarray, highest: np.ndarray) -> np.ndarray:
        """Above the highest value so far the inverse goes on straight, so that no trend grows exponentially."""
        slope = 1 + self.log_strength * np.maximum(inverse_log(highest, self.log_strength), 0)
        return inverse_log(np.minimum(logs, highest), self.log_strength) + slope * np.maximum(logs - highest, 0)

    def error_growth(self, rows: int, horizons: Sequence[int]) -> np.ndarray:
        """The standard deviation of the error at each horizon, over that at horizon 1."""
        steps, covariance = np.array([1, *horizons]), self.autocovariance(max(horizons))
        unexplained = np.cumsum(2 * np.cumsum(covariance) - covariance[0])[steps - 1]
        variances = unexplained - (self._gains(self._whitening(min(rows, self.memory) - 1), steps) ** 2).sum(0)
        return np.sqrt(variances[1:] / variances[0])

    def _whitening(self, count: int) -> np.ndarray:
        """From so many changes to independent shocks."""
        from scipy.linalg import lapack, toeplitz

        factor = np.linalg.cholesky(toeplitz(self.autocovariance(count + 1)))
        return lapack.dtrtri(factor, lower=True)[0][:count, :count]

    def _gains(self, whitening: np.ndarray, horizons: np.ndarray) -> np.ndarray:
        """What each shock adds, up to each horizon."""
        sums, lags = np.cumsum(self.autocovariance(len(whitening) + horizons.max())), np.arange(len(whitening))[:, None]
        return whitening @ (sums[lags + horizons] - sums[lags])


def _outlying_parts(windows: np.ndarray, known: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    """Huber's rule, on how far each value lies from what all the others in its window, of `known` changes, imply.

    Times the variance of the noise, that is the noise's part of it. The rest is a move of the level, and stays.
    """
    if not len(whitening):
        return np.zeros_like(windows)
    lags, to_shocks = np.arange(windows.shape[1]), np.diff(np.pad(whitening, [(0, 0), (1, 1)]))
    precisions = np.sqrt(np.cumsum(to_shocks**2, 0)[np.maximum(known[:, 0] - 1, 0)] + TINY)
    surprises = ((-np.diff(windows) @ whitening.T) * (lags[:-1] < known)) @ to_shocks / precisions
    medians = np.take_along_axis(np.sort(np.where(lags <= known, np.abs(surprises), np.inf)), (known + 1) // 2, 1)
    return (surprises - np.clip(surprises, -OUTLYING * medians, OUTLYING * medians)) * precisions


def smoother(record: Record, trend: Trend, period: int, log_strength: float) -> Smoother:
    """The mean of the likeliest draws of the components, given the latest rows of a scaled record."""
    period = period if 1 < period <= MOST_ROWS // 2 else 0
    memory = int(np.clip(SEASONS * period, FEWEST_ROWS, MOST_ROWS))
    latest = record.since(max(len(record) - memory, 0))
    pieces = np.split(latest.logged(log_strength).bridged_target(), latest.starts[1:])
    stretch = np.log1p(log_strength * np.maximum(np.delete(latest.bridged_target(), latest.starts), 0))
    low, high = np.zeros(DIMENSIONS), np.ones(DIMENSIONS)
    for _ in range(1 + (len(latest) - 1) // FEWEST_ROWS):  # the more rows, the narrower the posterior: close in on it
        draws = low + (high - low) * _draws()
        covariances = _autocovariance(_components(draws, trend, period), period, len(latest)).T.copy()
        squares, log_determinants = np.sum([_levinson(covariances, np.diff(piece)) for piece in pieces], 0)
        scores = TEMPER * (-len(stretch) / 2 * np.log(squares + TINY) - log_determinants / 2 - stretch.sum())
        doubt = LOG_DRIFT_DOUBT * bool(log_strength)
        scores += np.log(high - low).sum() - doubt * draws[:, DRIFT] - np.log(np.exp(-doubt * _draws()[:, DRIFT]).sum())
        weights, leading = np.exp(scores - scores.max()), np.argsort(-scores)[:LEADING_DRAWS]
        margin = (high - low) / LEADING_DRAWS
        low, high = np.maximum(draws[leading].min(0) - margin, 0), np.minimum(draws[leading].max(0) + margin, 1)
    components = _components(np.average(draws[leading], 0, weights[leading])[None], trend, period)[0]
    reach = min(max(period + 1, SHORTEST_HISTORY), len(record))
    evidence = float(scores.max() + np.log(weights.sum()))
    # Above a floor, as with rain or counts, the rare large values are the point.
    return Smoother(components, period, log_strength, reach, memory, evidence, is_robust=record.floor == -np.inf)


def prior_shares(smoothers: Sequence[Smoother]) -> np.ndarray:
    """Equal for the trends, which a short series cannot tell apart. The evidence leans them to a transform."""
    logged, evidence = (np.array([getattr(each, name) for each in smoothers]) for name in ("log_strength", "evidence"))
    if not logged.any():
        return np.full(len(smoothers), 1 / len(smoothers))
    odds = LOG_TEMPER * (evidence[logged > 0].mean() - evidence[logged == 0].mean()) - LOG_DOUBT
    shares = 1 + min(max(np.tanh(odds / 2), -SUREST), SUREST) * np.where(logged, 1, -1)
    return shares / shares.sum()


@functools.cache
def _draws() -> np.ndarray:
    """Points that fill the unit cube evenly: the multiples of the powers of a generalised golden ratio."""
    ratio = np.roots([1, *[0] * (DIMENSIONS - 1), -1, -1]).real.max()
    return (0.5 + np.outer(np.arange(1, DRAWS + 1), ratio ** -np.arange(1.0, DIMENSIONS + 1))) % 1


def _components(draws: np.ndarray, trend: Trend, period: int) -> np.ndarray:
    """The prior, as a map from the unit cube. A trend is weighed by what it does in a season."""
    level, slope, damping, drift, correlation, season, change, smoothness = draws.T
    rows, smoothing = np.clip(period, 1, 12), np.minimum(1.1 * level**1.4, 1)
    return np.column_stack(
        Components(
            level=smoothing**2,
            slope=10 ** (3.5 * slope**1.3 - 2.8) / rows * (trend != "Theta"),
            damping=(0.5 + 0.49 * damping) ** rows**-0.5,
            drift=10 ** (4.2 * drift - 3.5) / rows,
            noise=1 - smoothing,
            noise_correlation=np.maximum(1.8 * correlation - 0.9, 0),
            season=10 ** (5.3 * season - 2.3) * bool(period),
            season_correlation=(1 - 10 ** (3.5 * change - 4)) ** (1 / max(period, 1)),
            season_smoothness=2 * smoothness,
        )
    )


def _autocovariance(components: np.ndarray, period: int, count: int) -> np.ndarray:
    """(models, lags), of the changes."""
    part, lags = Components(*components.T[:, :, None]), np.abs(np.arange(-1, count + 1))
    cycles = part.noise * part.noise_correlation**lags
    if period:
        harmonics = np.arange(1, period // 2 + 1)
        powers = harmonics**-part.season_smoothness * np.where(2 * harmonics == period, 0.5, 1)
        shape = powers @ np.cos(2 * np.pi / period * np.outer(harmonics, np.arange(period)))
        cycles = cycles + part.season * (shape / shape[:, :1])[:, lags % period] * part.season_correlation**lags
    lags = lags[1:-1]
    return part.level * (lags == 0) + part.slope * part.damping**lags + part.drift - np.diff(cycles, 2)


def _levinson(covariances: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """The sum of squared standardised innovations and the log determinant, under each column of (lags, models)."""
    weights, errors, variances = np.zeros((3, len(changes) + 1, covariances.shape[1]))
    variances[0], backwards = covariances[0], changes[::-1].copy()
    for t in range(len(changes)):
        errors[t] = changes[t] - backwards[len(changes) - t :] @ weights[:t]
        weights[t] = (covariances[t + 1] - np.einsum("tm,tm->m", weights[:t], covariances[t:0:-1])) / variances[t]
        weights[:t] -= weights[t] * weights[:t][::-1]
        variances[t + 1] = variances[t] * (1 - weights[t] ** 2)
    return np.array([(errors**2 / variances).sum(0), np.log(variances[:-1]).sum(0)])
