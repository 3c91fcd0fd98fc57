import runpy

import msgspec
import numpy as np
import pytest
from scipy import stats

import hpcgcnn
from hpcgcnn import Forecaster, InputError
from hpcgcnn.export.code import module_of
from hpcgcnn.forecast import search
from hpcgcnn.forecast.fitting import StoredForecaster, fit_series
from hpcgcnn.forecast.record import Record
from hpcgcnn.forecast.smoothing import Components, Smoother, _autocovariance, _levinson
from hpcgcnn.running.driver import Driver
from hpcgcnn.settings.deck import deck_of
from tests.forecast.examples import errors, henon, seasonal

RANDOM = np.random.default_rng


def smoother(period=0, **parts):
    components = np.array([parts.get(name, 0.0) for name in Components._fields])
    return Smoother(components, period, 0.0, reach=1, memory=200, evidence=0.0)


def test_a_smoother_forecasts_as_the_kalman_filter_of_its_structural_model():
    structural = pytest.importorskip("statsmodels.tsa.statespace.structural")
    series = RANDOM(0).normal(size=30).cumsum() + RANDOM(1).normal(size=30)
    ours = smoother(level=0.3, noise=1.0, drift=1e7)
    for rows in (6, 30):
        model = structural.UnobservedComponents(
            series[:rows], "local linear deterministic trend", use_exact_diffuse=True
        )
        theirs = model.filter([1.0, 0.3]).get_forecast(5)
        forecasts = ours.forecast(Record.of(series), np.array([rows - 1, 20]), range(1, 6))
        np.testing.assert_allclose(forecasts[0], theirs.predicted_mean, atol=1e-5)
        np.testing.assert_allclose(ours.error_growth(rows, range(1, 6)), theirs.se_mean / theirs.se_mean[0], rtol=1e-5)


def test_the_likelihood_is_that_of_the_normal_distribution():
    from scipy.linalg import toeplitz

    parts = smoother(4, level=0.2, slope=0.1, damping=0.8, noise=1, season=2, season_correlation=0.99).components
    covariance, changes = _autocovariance(parts[None], 4, 21), RANDOM(0).normal(size=20)
    expected = stats.multivariate_normal(cov=toeplitz(covariance[0, :20])).logpdf(changes)
    assert -(_levinson(covariance.T, changes).sum() + 20 * np.log(2 * np.pi)) / 2 == pytest.approx(expected)


@pytest.mark.parametrize("points", [3, 4, 5, 7, 10, 16])
@pytest.mark.parametrize("period", [None, 4, 12])
def test_a_handful_of_points_is_forecast_with_an_interval_that_does_not_narrow(points, period):
    series = 50 + RANDOM(points).normal(size=points).cumsum()
    forecaster = Forecaster([1, 6, 18], period=period).fit(series)
    (lower, upper), values = forecaster.predict_interval(), forecaster.predict()
    assert (lower < values).all() and (values < upper).all()
    assert abs(values[0] - series[-1]) < 1.5 * np.ptp(series)
    assert upper[-1] - lower[-1] > 0.95 * (upper[0] - lower[0])


def test_an_outlier_moves_a_robust_smoother_less():
    series = RANDOM(0).normal(size=40)
    plain, spoiled = smoother(level=0.2, noise=1.0), series + 20 * (np.arange(40) == 38)
    moves = [
        np.subtract(*(each.forecast(Record.of(y), np.array([39]), [1]).item() for y in (spoiled, series)))
        for each in (plain, msgspec.structs.replace(plain, is_robust=True))
    ]
    assert 0 < moves[1] < 0.7 * moves[0]


@pytest.mark.parametrize("series", [3 + 2.0 * np.arange(7), [1.0, 5, 1], [0.0, 0, 1, 0, 0, 0, 2, 0, 0, 0]])
def test_nothing_grows_exponentially_far_ahead(series):
    assert np.abs(Forecaster(300).fit(series).predict_interval()).max() < 1000 * max(series)


def test_two_points_are_refused():
    with pytest.raises(InputError, match="has 2 points to fit, and horizon 1 needs at least 3"):
        Forecaster().fit([1.0, 2.0])


def test_the_intervals_of_short_walks_hold_their_share():
    held = []
    for seed in range(60):
        walk = RANDOM(seed).normal(size=12 + seed // 2).cumsum()
        lower, upper = Forecaster(range(1, 7)).fit(walk[:-6]).predict_interval()
        held += list((lower <= walk[-6:]) & (walk[-6:] <= upper))
    assert 0.84 < np.mean(held) < 0.97


@pytest.mark.parametrize("period", [4, 7, 12])
def test_the_season_of_a_short_series_is_found(period):
    series = seasonal(4 * period, period=period)
    forecaster = Forecaster(range(1, period + 1)).fit(series[:-period])
    assert forecaster.model_.period == period
    np.testing.assert_allclose(forecaster.predict(), series[-period:], atol=1.3)


def test_a_short_series_that_follows_a_law_is_searched_all_the_same():
    series = henon(300)
    assert errors(Forecaster(1).fit(series[:120]), series, 120) < 0.03


def test_a_series_at_its_noise_floor_is_not_searched():
    series = np.sin(np.arange(1500) * np.pi / 12) + RANDOM(0).normal(0, 0.1, 1500)
    forecaster = Forecaster([1, 12]).fit(series[:1000])
    assert forecaster.summary_["candidates"] == 1
    assert (errors(forecaster, series, 1000) < 0.11).all()


def test_one_search_serves_the_backtest_and_the_forecast(monkeypatch):
    searches, begin = [], search.ForecastSearch.__init__
    monkeypatch.setattr(search.ForecastSearch, "__init__", lambda *given: searches.append(begin(*given)))
    series = henon(400) + RANDOM(0).normal(0, 0.01, 400)
    fits = fit_series(Record.of(series[:200]), (1,), deck_of("forecast"), Driver())
    origins = np.arange(200, 399)
    early, final = (each.model.forecast(Record.of(series), origins)[:, 0] for each in (fits.scored, fits.final))
    assert len(searches) == 1
    assert not np.array_equal(early, final)
    assert np.std(final - series[201:]) < 0.04


def test_a_series_that_is_never_negative_is_never_forecast_so():
    falling = np.linspace(30, 2, 20) + RANDOM(0).normal(0, 0.3, 20)
    forecaster = Forecaster([1, 10]).fit(falling)
    assert forecaster.predict()[1] == forecaster.predict_interval()[0][1] == 0
    assert forecaster.predict(falling - 10)[1] < -10


@pytest.mark.parametrize("mean", [0.4, 3])
@pytest.mark.parametrize("seed", range(3))
def test_the_intervals_of_counts_are_near_their_quantiles(mean, seed):
    lower, upper = Forecaster([1, 6]).fit(RANDOM(seed).poisson(mean, 150)).predict_interval()
    expected = stats.poisson.ppf([0.05, 0.95], mean)
    assert np.abs(np.array([lower, upper]).T - expected).max() <= 1
    assert (upper == np.round(upper)).all()


def test_the_interval_of_showers_is_not_stretched_by_the_dry_days():
    rain = RANDOM(0).exponential(1, 300) * (RANDOM(1).random(300) < 0.3)
    lower, upper = Forecaster(1).fit(rain).predict_interval()
    assert lower == 0
    assert 0.6 < upper / np.quantile(rain, 0.95) < 1.4


@pytest.mark.parametrize(
    "series", [seasonal(40), RANDOM(0).poisson(2.0, 40), np.linspace(40, 1, 40) ** 1.1 + RANDOM(0).random(40)]
)
def test_exported_and_loaded_smoothers_match(series, tmp_path):
    forecaster = Forecaster([1, 5, 14]).fit(series[:30])
    forecaster.save(tmp_path / "a.h5")
    (tmp_path / "model.py").write_text(module_of(StoredForecaster.at(tmp_path / "a.h5")))
    names, loaded = runpy.run_path(str(tmp_path / "model.py")), hpcgcnn.load(tmp_path / "a.h5")
    for later in (series, series[:20], np.where(np.arange(40) % 13 == 0, np.nan, series)):
        expected = forecaster.predict(later), *forecaster.predict_interval(later)
        np.testing.assert_array_equal([loaded.predict(later), *loaded.predict_interval(later)], expected)
        values = names["predict"](later)
        np.testing.assert_allclose([values, *names["interval"](values)], expected, atol=1e-8)
