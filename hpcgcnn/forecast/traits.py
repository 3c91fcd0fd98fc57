"""What can be read off a series before any candidate is fitted: its trend and its bend."""

import numpy as np

from hpcgcnn.forecast.record import Record, evenly_thinned

BENDS = (0.0, 0.5, 1.0, 2.0, 4.0, 8.0)
BEND_EVIDENCE = 3.0  # the gain in log-likelihood that a bend must bring
BEND_LAGS = 26
ROUNDING = 1e-9
SMOOTH = 0.5
NEW_LEVELS = 0.1
ROWS = 3000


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
