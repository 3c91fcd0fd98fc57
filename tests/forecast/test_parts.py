import numpy as np
import pytest
from scipy.signal import lfilter

from hpcgcnn.forecast.generators import mackey_glass
from hpcgcnn.forecast.lags import picked_lags, season
from hpcgcnn.forecast.library import ArimaOrders, likeliest_log_strength
from hpcgcnn.forecast.record import Record, correlation_time
from hpcgcnn.forecast.solvers import arima
from hpcgcnn.forecast.validation import greedy_shares
from tests.forecast.examples import seasonal

RANDOM = np.random.default_rng


def test_the_filter_of_a_noisy_walk_is_exponential_smoothing():
    walk = lfilter([1, -0.6], [1, -1], RANDOM(0).normal(size=5000))
    weights = arima([walk], ArimaOrders(0, 1), 40, constant=False).direct[0]
    np.testing.assert_allclose(weights, 0.4 * 0.6 ** np.arange(40), atol=0.02)


def test_the_seasonal_filter_agrees_with_statsmodels():
    from statsmodels.tsa.arima.model import ARIMA

    moving = np.convolve([1, -0.4], [1, 0, 0, 0, -0.6])
    series = lfilter(moving, np.convolve([1, -1], [1, 0, 0, 0, -1]), RANDOM(1).normal(size=400))
    theirs = ARIMA(series, order=(0, 1, 1), seasonal_order=(0, 1, 1, 4)).fit().forecast()
    ours = arima([series], ArimaOrders(0, 1, 4), 64, constant=False)(series[None, :-65:-1])
    assert ours.item() == pytest.approx(theirs.item(), abs=0.05)


@pytest.mark.parametrize(("period", "noise"), [(7, 0.3), (12, 1.0), (24, 0.3), (52, 0.3)])
def test_the_season_is_found(period, noise):
    assert season(Record.of(seasonal(600, period=period, noise=noise)), 200) == period


@pytest.mark.parametrize("seed", range(5))
def test_a_random_walk_has_no_season(seed):
    assert season(Record.of(RANDOM(seed).normal(size=500).cumsum()), 120) == 0


def test_only_a_variance_that_grows_with_the_level_gets_a_log_transform():
    level = lfilter([1], [1, -0.9], RANDOM(0).normal(0, 0.3, 800))
    plain, growing = (likeliest_log_strength(Record.of((x - x.min()) / np.ptp(x))) for x in (level, np.exp(level)))
    assert (plain, growing) == (0, 8)


def test_the_correlation_time_of_a_moving_sum_is_its_length():
    assert correlation_time(np.convolve(RANDOM(0).normal(size=50_000), np.ones(10))) == pytest.approx(10, rel=0.1)


def test_picking_finds_a_long_delay():
    delay = sorted({lag for lag, _ in picked_lags(Record.of(mackey_glass(2000)), 1, 450)[-1]})
    assert delay[1] <= 300 <= delay[-1] < 310


def test_shares_favour_the_good_and_split_between_equals():
    errors = RANDOM(0).normal(size=(3, 2000)) * [[1], [1], [10]]
    shares = greedy_shares(errors, np.zeros(3), RANDOM(1))
    np.testing.assert_allclose(shares, [0.5, 0.5, 0], atol=0.06)
