"""A forecaster, exported by hpcgcnn. It needs only NumPy.

    values = predict(series)
    lower, upper = interval(values)

A series has evenly spaced rows, and COLUMNS in order, of which the first is forecast. NaN marks a missing value.
"""

import numpy as np

from hpcgcnn.export.standalone.network import Network, evaluate

COLUMNS = ["y"]
HORIZONS = [1]  # in steps after the last row
# Predictors read (value - OFFSET) / SCALE of each column.
OFFSET = [0.0]
SCALE = [1.0]
# The centre and radius of each column's usual range. A value beyond GLITCH_RADII of it is taken as missing, unless
# most of the RECENT values lie as far out.
USUAL: list[tuple[float, float] | None] = [None]
GLITCH_RADII = 7.0
RECENT = 5
COVERAGE = 0.9
# At each horizon, the interval is even about the log transform of the scaled forecast, of the given strength.
# FLOOR is its least scaled value. Counts have DISPERSIONS instead: their variance over their mean.
HALF_WIDTHS = [0.0]
INTERVAL_BENDS = [0.0]
FLOOR: float | None = None
DISPERSIONS: list[float] | None = None
NEVER_NEGATIVE = False
# Of a surprise beyond OUTLYING median ones, smoothing takes away the part that it puts down to `white_noise`.
OUTLYING = 3.0
MARGIN = 0.1  # of the training range, by which a bounded predictor may leave it
LIMIT = 1e100
# The forecast is an average of predictors, with their `shares` at each horizon. A `network` estimates the value
# `lead` steps ahead from `columns` at `lags`, and goes further by reading its own estimates. Exponential smoothing is
# given by the `autocovariance` of the changes from row to row.
PREDICTORS: list[dict] = []  # type: ignore[type-arg]


def predict(series: np.ndarray) -> np.ndarray:
    """A value for each of HORIZONS."""
    if set(COLUMNS) <= set(getattr(series, "columns", ())):
        series = np.column_stack([series[name] for name in COLUMNS])
    values: np.ndarray = np.ma.filled(np.ma.asarray(series, float), np.nan).reshape(len(series), -1)
    reach, memory = (max(predictor[name] for predictor in PREDICTORS) for name in ("reach", "memory"))
    if values.shape[1] != len(COLUMNS) or len(values) < reach or not np.isfinite(values[-memory:, 0]).any():
        raise ValueError(f"the model reads the latest {reach} rows of the columns {COLUMNS}")
    values = np.column_stack([_cleaned(*pair) for pair in zip(values.T, USUAL, strict=True)])
    scaled, total = (values - OFFSET) / SCALE, np.zeros(len(HORIZONS))
    for predictor in PREDICTORS:
        served, strength = np.flatnonzero(predictor["shares"]), predictor["log_strength"]
        columns, rows = (_log(scaled[:, 0], strength), *scaled.T[1:]), predictor["memory"]
        steps = np.array(HORIZONS)[served] - predictor.get("lead", 1)
        if "network" in predictor:
            reading = [predictor[name] for name in ("network", "lags", "columns", "bounded")]
            path = _path(
                np.column_stack([_filled(each)[-rows:] for each in columns]), steps[-1] + 1, strength, *reading
            )
        else:
            gap = int(np.argmax(np.isfinite(columns[0][::-1][:rows])))  # after the last value
            latest = _filled(columns[0][: len(scaled) - gap])[-rows:]
            path = _smoothed(
                latest, gap + steps[-1] + 1, np.array(predictor["autocovariance"]), predictor["white_noise"]
            )[gap:]
            # Above the highest value so far, the inverse of the log goes on straight.
            slope = 1 + strength * max(_inverse_log(latest.max(), strength), 0)
            path = _log(
                _inverse_log(np.minimum(path, latest.max()), strength) + slope * np.maximum(path - latest.max(), 0),
                strength,
            )
        estimates = _inverse_log(path[steps], strength)
        if strength:
            estimates = _inverse_log(_log(estimates, strength) + np.array(predictor["lifts"])[served], strength)
        total[served] += np.array(predictor["shares"])[served] * estimates
    forecasts = total * SCALE[0] + OFFSET[0]
    return np.maximum(forecasts, 0) if NEVER_NEGATIVE and not (values[-memory:, 0] < 0).any() else forecasts


def interval(forecasts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lower and upper ends around what `predict` gave, between which COVERAGE of the true values should lie."""
    parts = zip((np.asarray(forecasts) - OFFSET[0]) / SCALE[0], INTERVAL_BENDS, HALF_WIDTHS, strict=True)
    ends = np.array(
        [_inverse_log(_log(value, strength) + np.array([-half, half]), strength) for value, strength, half in parts]
    )
    if FLOOR is not None:
        ends[:, 0] = np.maximum(ends[:, 0], FLOOR)
    lower, upper = ends.T * SCALE[0] + OFFSET[0]
    if DISPERSIONS:
        lower, upper = np.array([_count_interval(*pair) for pair in zip(forecasts, DISPERSIONS, strict=True)]).T
    lower = np.where(NEVER_NEGATIVE & (np.asarray(forecasts) >= 0), np.maximum(lower, 0), lower)
    return np.minimum(lower, forecasts), np.maximum(upper, forecasts)


def _count_interval(mean: float, dispersion: float) -> np.ndarray:
    """The quantiles of the negative binomial distribution."""
    successes = max(mean, 1e-12) / (dispersion - 1)
    counts = np.arange(abs(mean) + 20 * (dispersion + np.sqrt(abs(mean) * dispersion)))
    ratios = (successes + counts) / (counts + 1) * (1 - 1 / dispersion)
    probabilities = np.exp(np.append(0, np.cumsum(np.log(ratios))) - successes * np.log(dispersion))
    return np.searchsorted(np.cumsum(probabilities), [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2])


def _smoothed(values: np.ndarray, steps: int, autocovariance: np.ndarray, white_noise: float) -> np.ndarray:
    """The best linear estimates of the values ahead, given the autocovariance of their changes."""
    changes, lags = np.diff(np.eye(len(values)), axis=0)[::-1], np.arange(len(values) - 1)
    weights = np.linalg.solve(autocovariance[abs(lags[:, None] - lags)], changes)
    if len(lags):
        precisions = np.sqrt((changes * weights).sum(0))
        surprises = changes.T @ (weights @ values) / precisions
        limit = OUTLYING * np.sort(abs(surprises))[len(values) // 2]
        values = values - white_noise * (surprises - np.clip(surprises, -limit, limit)) * precisions
    return values[-1] + np.cumsum(weights @ values @ autocovariance[lags[:, None] + np.arange(1, steps + 1)])


def _path(
    rows: np.ndarray, steps: int, strength: float, network: Network, lags: list[int], columns: list[int], bounded: bool
) -> np.ndarray:
    """A predictor's estimates, each from the rows and the estimates before it."""
    path = np.vstack([rows, np.zeros((steps, rows.shape[1]))])
    windows = len(rows) - 1 + np.arange(steps)[:, None] - lags
    own, top = path[windows[0], 0][np.equal(columns, 0)], _log(np.array(1.0), strength)
    bounds = (own.min(initial=0) - MARGIN * top, own.max(initial=top) + MARGIN * top) if bounded else (-LIMIT, LIMIT)
    for step, window in enumerate(windows):
        path[len(rows) + step, 0] = np.clip(evaluate(network, path[window, columns][None])[0, 0], *bounds)
    return path[len(rows) :, 0]


def _cleaned(column: np.ndarray, usual: tuple[float, float] | None) -> np.ndarray:
    if usual is None:
        return column
    distances, known = np.abs(column - usual[0]) / usual[1], np.flatnonzero(np.isfinite(column))
    runs = np.split(known, np.flatnonzero(np.diff(column[known])) + 1)[-RECENT:]  # repeats count for less
    level = np.median(np.concatenate([np.zeros(RECENT), *(distances[run[::RECENT]] for run in runs)])[-RECENT:])
    return np.where(distances > GLITCH_RADII * 2 ** np.floor(np.log2(max(level, 1))), np.nan, column)


def _filled(column: np.ndarray) -> np.ndarray:
    """With straight lines across its holes. One that was never observed is the middle of its range."""
    known = np.flatnonzero(np.isfinite(column))
    return np.interp(np.arange(len(column)), known, column[known]) if len(known) else np.full(len(column), 0.5)


def _log(values: np.ndarray, strength: float) -> np.ndarray:
    """A logarithm of adjustable strength, which goes on straight below 0."""
    return np.log1p(strength * np.maximum(values, 0)) / strength + np.minimum(values, 0) if strength else values


def _inverse_log(values: np.ndarray, strength: float) -> np.ndarray:
    return np.expm1(np.clip(strength * values, 0, 50)) / strength + np.minimum(values, 0) if strength else values
