"""A fitted model finds its own columns and time step in a later series."""

import json

import numpy as np
import pandas as pd
import pytest

import hpcgcnn
from hpcgcnn import Forecaster, InputError
from tests.forecast.examples import seasonal

A, B = seasonal(80), 500 + np.random.default_rng(1).normal(size=80)
MONTHS = pd.date_range("2001-01-01", periods=80, freq="MS")
FRAME = pd.DataFrame({"date": MONTHS, "a": A, "b": B})


def linear(**settings):
    return Forecaster(1, hidden=0, **settings)


@pytest.mark.parametrize("table", [np.c_[B, A], FRAME, FRAME.assign(date=np.arange(80)).rename(columns={"date": "t"})])
def test_a_column_is_numbered_as_in_its_table(table):
    fitted = linear(column=1).fit(table)
    assert abs(fitted.predict().item() - seasonal(81, noise=0)[-1]) < 1
    assert fitted.predict(table).item() == fitted.predict().item()
    assert fitted.trend(A) == fitted.trend(table)


def test_the_first_column_of_measurements_is_forecast_or_refused():
    assert linear().fit(pd.DataFrame({"year": 1900 + np.arange(80), "site": "x", "a": A})).predict().item() < 30
    with pytest.raises(InputError, match="column a: 'low'"):
        linear().fit(FRAME.assign(a=["low", *A[1:]]))


def test_another_width_or_step_is_refused():
    fitted = linear().fit(pd.Series(A, MONTHS))
    with pytest.raises(InputError, match="2 columns"):
        fitted.predict(np.c_[B, A])
    with pytest.raises(InputError, match="time step"):
        fitted.predict(pd.Series(A, pd.date_range("2001-01-01", periods=80)))


@pytest.mark.parametrize("frequency", ["ME", "B", "h"])
def test_an_update_follows_the_stamps(tmp_path, frequency):
    series = pd.Series(A, pd.date_range("2001-01-01", periods=80, freq=frequency))
    linear().fit(series[:70]).save(tmp_path / "model.h5")
    with pytest.raises(InputError, match="not a step after"):
        hpcgcnn.load(tmp_path / "model.h5").update(series[69:])
    updated = hpcgcnn.load(tmp_path / "model.h5").update(series[73:77]).update(A[77]).update(series[78:79])
    assert updated.predict().item() == updated.predict(series[:79].drop(series.index[70:73])).item()


def test_dates_as_text_or_objects_count_as_they_do_in_a_file():
    frame = FRAME[["date", "a"]].drop(40)
    expected = linear().fit(frame).predict()
    for dates in frame["date"].dt.strftime("%d.%m.%Y"), frame["date"].dt.date:
        for given in frame.assign(date=dates), frame.assign(date=dates).set_index("date")["a"]:
            pd.testing.assert_series_equal(linear().fit(given).predict(), expected)
    assert linear(timed=False).fit(frame.assign(date="01/02/2024")).predict().index == [80]


def test_a_model_is_saved_though_its_series_ends_in_a_hole(cli, tmp_path):
    fitted = linear(lags=3).fit(np.r_[A, [np.nan] * 5])
    fitted.save(tmp_path / "model.h5")
    assert hpcgcnn.load(tmp_path / "model.h5").predict(A) == fitted.predict(A)
    cli("show", "model.h5", "--json")
    cli("plot", "model.h5")


def test_a_test_series_is_scored_and_idle_settings_are_named():
    summary = linear(epochs=3, lags=12).fit(A[:60], test=A[40:]).summary_
    assert summary["test"][0]["rmse"] < 1 and "fit.epochs" in summary["notes"][0]


def test_files_are_matched_by_name_and_fitted_points_are_not_scored(cli, tmp_path):
    FRAME.to_csv(tmp_path / "all.csv", index=False)
    FRAME[["date", "b", "a"]].to_csv(tmp_path / "swapped.csv", index=False)
    FRAME[["date", "b"]].to_csv(tmp_path / "other.csv", index=False)
    settings = ["data.column=1", "data.test=swapped.csv", "data.skip=10", "data.train=60", "fit.hidden=0"]
    cli("forecast", "all.csv", *settings, "fit.horizons=1", "-o", "m.h5")
    assert hpcgcnn.load(tmp_path / "m.h5").summary_["test"][0]["rmse"] < 1
    assert json.loads(cli("score", "m.h5", "all.csv", "--json").stdout)["backtest"][0]["origins"] == 10
    assert "fitted to a, and is applied to b" in cli("predict", "m.h5", "other.csv").stdout


def test_an_update_keeps_to_the_method():
    with pytest.raises(InputError, match="method = auto"):
        linear().fit(A).set_params(method="paper").update(A[:5])
