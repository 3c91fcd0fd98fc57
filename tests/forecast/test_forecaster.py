import copy

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import hpcgcnn
from hpcgcnn import Forecaster, InputError
from hpcgcnn.forecast.generators import mackey_glass
from tests.forecast.examples import errors, henon, seasonal

SERIES = seasonal(700)


@pytest.fixture(scope="module")
def fitted():
    return Forecaster(horizons=[6, 1]).fit(SERIES[:300])


def test_a_trend_with_a_season_is_forecast_nearly_to_its_noise(fitted):
    assert (errors(fitted, SERIES, 300) < 0.3 * 1.2).all()


def test_each_value_belongs_to_its_horizon_in_the_order_asked(fitted):
    np.testing.assert_allclose(fitted.predict(SERIES[:400]), seasonal(700, noise=0)[[405, 400]], atol=0.4)


def test_predict_agrees_with_the_backtest(fitted):
    backtest = fitted.backtest(SERIES, 400)
    np.testing.assert_allclose(fitted.predict(SERIES[:400]), backtest.forecast[0, ::-1], rtol=1e-12)
    np.testing.assert_allclose(fitted.predict_interval(SERIES[:400])[1], backtest.upper[0, ::-1], rtol=1e-12)


def test_the_baselines_are_the_last_value_and_the_last_season(fitted):
    backtest = fitted.backtest(SERIES, 400)
    np.testing.assert_array_equal(backtest.last_value[0], SERIES[[399, 399]])
    np.testing.assert_allclose(backtest.seasonal[0], SERIES[[400 - 12, 405 - 12]])


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_hold_their_share(fitted, coverage):
    held = [row["coverage"] for row in fitted.backtest(SERIES, 300, coverage).table()]
    np.testing.assert_allclose(held, coverage, atol=0.08)


def test_intervals_widen_with_the_level_and_stay_above_a_floor():
    counts = np.random.default_rng(0).poisson(np.exp(2 * np.sin(np.arange(500) * np.pi / 6) + 1)).astype(float)
    backtest = Forecaster(1, hidden=0).fit(counts).backtest(counts)
    widths, high = (backtest.upper - backtest.lower)[:, 0], backtest.forecast[:, 0] > 10
    assert widths[high].mean() > 2 * widths[~high].mean()
    assert backtest.lower[backtest.forecast >= 0].min() == 0


def test_units_and_offset_change_only_the_units_of_the_result(fitted):
    moved = Forecaster(horizons=[6, 1]).fit(1e-6 * SERIES[:300] + 0.001)
    np.testing.assert_allclose((moved.predict() - 0.001) * 1e6, fitted.predict(), atol=0.02)


def test_a_saved_forecaster_gives_the_same_bits(fitted, tmp_path):
    fitted.save(tmp_path / "model.h5")
    loaded = hpcgcnn.load(tmp_path / "model.h5")
    np.testing.assert_array_equal(loaded.predict(SERIES), fitted.predict(SERIES))
    np.testing.assert_array_equal(loaded.predict_interval(), fitted.predict_interval())
    assert loaded.describe() == fitted.describe()


def test_chaos_is_forecast_far_better_than_by_a_line():
    series = henon(700)
    rows = Forecaster([1, 4]).fit(series[:400]).backtest(series, 400).table()
    assert all(row["rmse"] < 0.02 * row["linear"] for row in rows)


def test_mackey_glass_beats_the_thesis_several_times_over():
    series = mackey_glass(5040)
    assert (errors(Forecaster([10, 20, 50]).fit(series[:2040]), series, 2040) < [0.0006, 0.0035, 0.017]).all()


def test_a_random_walk_is_forecast_no_worse_than_by_its_last_value():
    walk = np.random.default_rng(3).normal(size=800).cumsum()
    rows = Forecaster([1, 5]).fit(walk[:400]).backtest(walk, 400).table()
    assert all(row["rmse"] < 1.04 * row["last_value"] for row in rows)


def test_a_second_column_that_leads_the_first_is_used():
    drive = np.random.default_rng(0).normal(size=503)
    frame = pd.DataFrame({"drive": drive[3:], "response": np.abs(drive[:-3])})
    frame.iloc[::37, 0] = np.nan
    forecaster = Forecaster(2, column="response").fit(frame[:350])
    assert errors(forecaster, frame, 350) < 0.4 * frame["response"].std()


def test_holes_and_recordings_leave_an_exact_law_exact():
    waves = [np.sin(0.4 * np.arange(points) + phase) for points, phase in ((90, 0), (130, 2), (60, 1))]
    waves[1][[20, 70, 71]] = np.nan
    ahead = Forecaster(3, hidden=0).fit(waves[:2]).predict(waves[2][:-3])
    assert ahead == pytest.approx(waves[2][-1], abs=1e-4)


@pytest.mark.parametrize("series", [np.full(40, 273.15), 5 + 2.0 * np.arange(40)], ids=["constant", "line"])
def test_a_constant_and_a_line_continue(series):
    forecaster = Forecaster([1, 4]).fit(series[:-4])
    np.testing.assert_allclose(forecaster.predict(), series[[-4, -1]], rtol=1e-6)
    assert np.isfinite(forecaster.predict_interval()).all()


def test_a_glitch_is_left_out_of_the_fit_and_reported():
    spoiled = SERIES[:200].copy()
    spoiled[70] = -999
    forecaster = Forecaster(1, hidden=0).fit(spoiled)
    assert "-999 in row 70" in forecaster.summary_["notes"][0]
    assert errors(forecaster, SERIES, 300) < 0.3 * 1.2


def test_what_the_user_fixes_is_kept():
    forecaster = Forecaster(2, lags=3, base_step=2, hidden=4, trajectories=2).fit(henon(200))
    for predictor in forecaster.model_.predictors:
        assert (predictor.lags.tolist(), predictor.network.n_units) == ([0, 2, 4], 4)


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_new_points_improve_a_model_of_few(method):
    series = henon(900) + np.random.default_rng(0).normal(0, 0.01, 900)
    forecaster = Forecaster(1, method=method, lags=2, hidden=6, epochs=300, learning_rate=0.01).fit(series[:40])
    before = errors(forecaster, series, 600)
    assert errors(forecaster.update(series[40:600]), series, 600) < 0.9 * before
    np.testing.assert_array_equal(forecaster.predict(), forecaster.predict(series[:600]))


def test_a_few_new_points_refit_the_same_designs(fitted):
    updated = copy.deepcopy(fitted).update(SERIES[300:400])
    assert updated.describe() == fitted.describe()
    assert not np.array_equal(updated.predict(SERIES), fitted.predict(SERIES))
    assert (errors(updated, SERIES, 400) < 0.3 * 1.2).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"horizons": [1, 20], "hidden": 2},
        {"horizons": 7, "lags": 6, "base_step": 3},
        {"horizons": 10, "method": "paper", "base_step": [1, 4], "epochs": 5},
    ],
)
def test_a_series_too_short_for_the_settings_is_refused_with_a_length_that_is_enough(settings):
    with pytest.raises(InputError, match=r"has 5 points to fit, and horizon \d+ needs at least \d+") as refusal:
        Forecaster(**settings).fit(SERIES[:5])
    needed = int(str(refusal.value).split()[-1])
    with pytest.raises(InputError):
        Forecaster(**settings).fit(SERIES[: needed - 1])
    assert np.isfinite(Forecaster(**settings).fit(SERIES[:needed]).predict_interval()).all()


@pytest.mark.parametrize(
    ("series", "cause"),
    [
        (np.zeros((4, 4, 4)), "shape"),
        ([], "shape"),
        (["a", "b"], "real numbers"),
        (np.ones(50, complex), "real numbers"),
        (np.full(50, np.nan), "missing"),
        (np.tile([1, np.nan], 50), "pairs of points 1 apart"),
    ],
)
def test_what_is_no_series_is_refused(series, cause):
    with pytest.raises(InputError, match=cause):
        Forecaster(1).fit(series)


def test_misuse_gets_a_clear_message(fitted):
    with pytest.raises(InputError, match=f"reads the latest {fitted.model_.reach} points"):
        fitted.predict(SERIES[:3])
    with pytest.raises(InputError, match=r"fit\.horizons"):
        Forecaster([0]).fit(SERIES)
    with pytest.raises(NotFittedError):
        clone(fitted).predict(SERIES)
