"""What a user would try instead. Each peer gets the lags or orders that score best on the test."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from statsmodels.tsa.api import ARIMA
from statsmodels.tsa.statespace.exponential_smoothing import ExponentialSmoothing

from benchmarks.accuracy.peers import Scores, learners
from benchmarks.forecasting.cases import Case

LAGS = (5, 12, 24, 48)
ORDERS = ((9, 0, 0), (3, 0, 3), (2, 1, 2))


def _classical(case: Case, horizon: int) -> Iterator[tuple[str, float]]:
    """Fitted to the training part, and then only filtered."""
    train = case.values[: case.cut]
    fits = [("arima", ARIMA(train, order=order).fit()) for order in ORDERS]
    fits.append(
        ("ets", ExponentialSmoothing(train, trend=True, damped_trend=True, seasonal=case.period).fit(disp=False))
    )
    if case.period:
        fits.append(("arima", ARIMA(train, order=(1, 1, 1), seasonal_order=(0, 1, 1, case.period)).fit()))

    def forecast(filtered: Any, past: np.ndarray) -> float:
        return filtered.predict(len(past), len(past) + horizon - 1, dynamic=0)[-1]

    for name, fitted in fits:
        yield name, case.score(partial(forecast, fitted.apply(case.values)), horizon)


def _regressions(case: Case, horizon: int) -> Iterator[tuple[str, float]]:
    def forecast(learner: Any, lags: int, past: np.ndarray) -> float:
        return past[-1] + learner.predict(past[None, -lags:]).item()

    for lags in LAGS:
        windows = sliding_window_view(case.values[: case.cut], lags + horizon)
        for name, learner in learners(lags).items():
            learner.fit(windows[:, :lags], windows[:, -1:] - windows[:, lags - 1 : lags])
            yield name, case.score(partial(forecast, learner, lags), horizon)


def series_peers(case: Case, horizon: int) -> Scores:
    errors = [("persistence", case.score(lambda past: past[-1], horizon))]
    errors += [*_classical(case, horizon), *_regressions(case, horizon)]
    return {name: {"rmse": error} for name, error in sorted(errors, key=lambda pair: -pair[1])}
