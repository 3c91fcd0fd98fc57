"""What can be read off a series before any candidate is fitted: its season, its bend, its telling lags."""

import numpy as np

from hpcgcnn.series.record import Record, evenly_thinned

BENDS = (0.0, 0.5, 1.0, 2.0, 4.0, 8.0)
BEND_EVIDENCE = 3.0  # the gain in log-likelihood that a bend must bring
BEND_LAGS = 26
FEWEST_SEASONS = 4
SEASON_CORRELATION = 0.2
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
    return max(1.0, 2 * correlation[: np.argmax(np.append(correlation, 0) < 0.05)].sum() - 1)


def season(record: Record, longest: int) -> int:
    """The period at which the series' changes repeat, or 0."""
    values = record.bridged_target()
    longest = min(longest, len(values) // FEWEST_SEASONS)
    # Changes show a season beside a trend; changes over several steps show a long one beneath noise.
    for span in (1, 4, 16):
        if longest < 2 * span:
            break
        correlation = autocorrelation(values[span:] - values[:-span])[: longest + 2]
        lags = np.arange(2, longest + 1)
        peaks = (correlation[lags] > correlation[lags - 1]) & (correlation[lags] >= correlation[lags + 1])
        lags = lags[peaks & (np.minimum.accumulate(correlation)[lags] < 0)]
        if len(lags) and correlation[lags].max() > max(SEASON_CORRELATION, 3.5 * np.sqrt(span / len(values))):
            # A multiple of the period can stand higher by chance.
            best = lags[np.argmax(correlation[lags])]
            divides = (best % lags == 0) & (correlation[lags] > 0.8 * correlation[best])
            return int(lags[np.argmax(divides)])
    return 0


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
        return -len(y) / 2 * np.log(residual.var() + 1e-20) - np.log1p(bend * truth).sum() - BEND_EVIDENCE * bool(bend)

    return max(BENDS, key=log_likelihood)
