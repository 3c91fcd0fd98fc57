"""What can be read off a series before any candidate is fitted: its season, its bend, its telling lags."""

import numpy as np

from hpcgcnn.series.record import Record, evenly_thinned

BENDS = (0.0, 0.5, 1.0, 2.0, 4.0, 8.0)
BEND_EVIDENCE = 3.0  # the gain in log-likelihood that a bend must bring
BEND_LAGS = 26
FEWEST_SEASONS = 3
SEASON_ROWS = 20_000
PADDING, NEIGHBOURS, HARMONICS = 8, 12, 12
HARMONIC_PRICE, SEASON_SCORE = 1.5, 1.3  # in log(1 + power / the power around); noise gives 0.6 for a harmonic
CALENDAR_PERIODS = (2, 4, 5, 6, 7, 12, 24, 26, 48, 52, 60, 96, 144, 168, 288, 365)  # likelier than their neighbours
CALENDAR_BONUS = 0.3
LENGTH_PRICE = 0.7
SKIRTS = 1e-3  # what the taper lets a peak leak, as a share of its power
ROUNDING = 1e-9
UNCORRELATED = 0.05
GLITCH_SHARE, GLITCH_RANGES = 0.01, 3.0
SMOOTH = 0.5
NEW_LEVELS = 0.1
ROWS = 3000
TINY = 1e-300


def autocorrelation(values: np.ndarray) -> np.ndarray:
    size = 2 ** int(np.ceil(np.log2(2 * len(values))))
    covariance = np.fft.irfft(np.abs(np.fft.rfft(values - values.mean(), size)) ** 2)[: len(values)]
    return covariance / (covariance[0] + TINY)


def correlation_time(residual: np.ndarray) -> float:
    """How many neighbouring rows count as one independent one."""
    correlation = autocorrelation(residual)[: len(residual) // 4 + 1]
    return max(1.0, 2 * correlation[: np.argmax(np.append(correlation, 0) < UNCORRELATED)].sum() - 1)


def season(record: Record, longest: int) -> int:
    """The period whose first harmonics stand highest above the spectrum around them, or 0 if none stands out."""
    changes = np.diff(record.bridged_target()[-SEASON_ROWS:])
    periods = np.arange(2, min(longest, len(record) // FEWEST_SEASONS) + 1)
    if not len(periods) or not np.ptp(changes) > ROUNDING:
        return 0
    tapered = (changes - changes.mean()) * np.hanning(len(changes))
    power = np.abs(np.fft.rfft(tapered, PADDING * len(changes))) ** 2
    bins = np.pad(power[PADDING::PADDING], NEIGHBOURS, "reflect")
    around = np.median(np.lib.stride_tricks.sliding_window_view(bins, 2 * NEIGHBOURS + 1), 1) / np.log(2)
    frequencies = np.arange(1, HARMONICS + 1) / periods[:, None]
    places = np.minimum(frequencies, 0.5) * len(changes)
    floor = np.interp(places - 1, np.arange(len(around)), around) + SKIRTS * power.max()
    heights = np.log1p(np.interp(places * PADDING, np.arange(len(power)), power) / floor)
    scores = np.cumsum(np.where(frequencies <= 0.5, heights - HARMONIC_PRICE, 0), 1).max(1)
    # A long period has close harmonics, some of which catch the skirts of a shorter one's peak.
    priors = CALENDAR_BONUS * np.isin(periods, CALENDAR_PERIODS) - LENGTH_PRICE * np.log(periods)
    best = np.argmax(np.where(scores > SEASON_SCORE, scores + priors, -np.inf))
    return int(periods[best]) if scores[best] > SEASON_SCORE else 0


def glitches(values: np.ndarray) -> np.ndarray:
    """The rows of the few values that lie far outside the range of all the others."""
    ordered = np.sort(values[~np.isnan(values)])
    few = max(int(GLITCH_SHARE * len(ordered)), 1)
    low, high = ordered[few], ordered[-1 - few]
    allowance = GLITCH_RANGES * (high - low) or np.inf
    return np.flatnonzero((values < low - allowance) | (values > high + allowance))


def is_smooth(record: Record) -> bool:
    values = record.bridged_target()
    return bool(np.diff(values, 3).std() < SMOOTH * values.std())


def leaves_its_range(record: Record) -> bool:
    """Whether the series keeps reaching new levels, as one with a trend does."""
    earlier, latest = np.split(record.bridged_target(), [len(record) * 3 // 4])
    return bool(np.mean((latest > earlier.max()) | (latest < earlier.min())) > NEW_LEVELS)


def likeliest_bend(record: Record) -> float:
    """The bend under which a linear autoregression is likeliest, as Box and Cox choose a power."""
    lags = np.arange(max(min(BEND_LAGS, len(record) // 6), 1))
    origins = evenly_thinned(record.origins(1, len(lags) - 1), ROWS)
    if len(origins) <= 2 * len(lags):
        return 0.0
    truth = record.truth(origins, 1)

    def log_likelihood(bend: float) -> float:
        x = np.column_stack([record.bent(bend).windows(origins, lags, np.zeros_like(lags)), np.ones(len(origins))])
        y = record.bent(bend).truth(origins, 1)
        residual = y - x @ np.linalg.lstsq(x, y)[0]
        return (
            -len(y) / 2 * np.log(residual.var() + ROUNDING**2)
            - np.log1p(bend * truth).sum()
            - BEND_EVIDENCE * bool(bend)
        )

    return max(BENDS, key=log_likelihood)
