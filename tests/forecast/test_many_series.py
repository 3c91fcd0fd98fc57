import copy

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import hpcgcnn
from hpcgcnn import Forecaster, InputError
from hpcgcnn.figures.gallery import illustrations
from hpcgcnn.figures.style import styled
from hpcgcnn.io.results import stored_summary
from tests.forecast.examples import seasonal
from tests.forecast.test_command import arrays

MONTHS = pd.date_range("2015-01-31", periods=60, freq="ME")


def shops(count, points):
    parts = [
        {"shop": 100 - k, "month": MONTHS[:points], "sales": (k + 1) * seasonal(60, k)[:points]} for k in range(count)
    ]
    return pd.concat(map(pd.DataFrame, parts), ignore_index=True)


def logistic_maps(count, points):
    values = [np.random.default_rng(0).uniform(0.2, 0.8, count)]
    for _ in range(points - 1):
        values.append(3.7 * values[-1] * (1 - values[-1]))
    return pd.DataFrame(values).melt(var_name="id", value_name="y", ignore_index=False).reset_index(names="t")


@pytest.fixture(scope="module")
def fitted():
    return Forecaster([3, 1], series="shop").fit(shops(3, 48).sample(frac=1, random_state=0))


def test_a_long_frame_gives_each_series_the_forecast_that_it_gets_alone(fitted):
    table = fitted.predict().set_index("series")
    assert list(table) == ["horizon", "time", "value", "lower", "upper"]
    for shop, own in shops(3, 48).groupby("shop"):
        alone = Forecaster([3, 1]).fit(own.set_index("month")["sales"])
        assert table.loc[shop, "time"].tolist() == [MONTHS[50], MONTHS[48]]
        np.testing.assert_array_equal(table.loc[shop, "value"], alone.predict())
        np.testing.assert_array_equal(table.loc[shop, "upper"], alone.predict_interval()[1])


def test_a_wide_frame_names_its_series_by_their_columns(fitted):
    wide = shops(3, 48).pivot(index="month", columns="shop", values="sales").add_prefix("shop ")
    table = Forecaster([3, 1], column=["shop 98", "shop 100"]).fit(wide).predict().set_index("series")
    np.testing.assert_array_equal(table["value"], fitted.predict().set_index("series").loc[[98, 100], "value"])


def test_later_points_are_predicted_from_scored_and_learnt(fitted, tmp_path):
    whole = shops(3, 60)
    later = whole[whole["month"] > MONTHS[47]]
    backtests = fitted.backtest(whole, 48)
    assert fitted.score(later) == pytest.approx(-np.mean([r["rmse"] for b in backtests.values() for r in b.table()]))
    assert -fitted.score(later) < 1
    updated = copy.deepcopy(fitted).update(later)
    assert (updated.predict()["time"] > MONTHS[-1]).all()
    updated.save(tmp_path / "a.h5")
    loaded = hpcgcnn.load(tmp_path / "a.h5")
    pd.testing.assert_frame_equal(loaded.predict(whole), updated.predict(whole))
    np.testing.assert_array_equal(loaded.predict()["value"], updated.predict()["value"])
    lower, upper = loaded.predict_interval(coverage=0.5)
    assert (loaded.predict()["lower"] < lower["value"]).all() and (lower["value"] < upper["value"]).all()
    assert not any(verdict["reversed"] for verdict in loaded.trend().values())


def test_networks_across_the_series_learn_a_law_that_none_shows_alone():
    whole = logistic_maps(60, 11)
    early, truth = whole[whole["t"] < 10], whole[whole["t"] == 10]["y"].to_numpy()
    together, alone = (Forecaster(1, series="id", hidden=hidden).fit(early).predict() for hidden in (None, 0))
    assert np.abs(together["value"] - truth).mean() < 0.5 * np.abs(alone["value"] - truth).mean()


def test_a_bad_series_is_left_out_with_a_warning():
    frame = pd.concat([shops(2, 20), pd.DataFrame({"shop": [7], "month": MONTHS[:1], "sales": [1.0]})])
    with pytest.warns(UserWarning, match="1 series were left out. The first is 7: the series has 1 points"):
        forecaster = Forecaster(1, series="shop").fit(frame)
    assert (forecaster.predict()["series"].tolist(), list(forecaster.left_out_)) == ([100, 99], ["7"])
    with pytest.raises(InputError, match="none of the 1 series can be used"):
        Forecaster(1, series="shop").fit(frame[-1:])


def test_the_commands_on_a_table_with_bad_series(cli, tmp_path):
    bad = {"short": [1, 2], "empty": [np.nan] * 9, "worded": [1, 2, "closed", 4, 5, 6], "flat": [5] * 20}
    parts = [pd.DataFrame({"shop": name, "month": MONTHS[: len(sales)], "sales": sales}) for name, sales in bad.items()]
    parts.append(pd.DataFrame({"shop": "twice", "month": MONTHS[[0, 1, 1, 2, 3]], "sales": range(5)}))
    pd.concat([shops(9, 48), *parts]).to_csv(tmp_path / "early.csv", index=False)
    shops(10, 60).to_csv(tmp_path / "all.csv", index=False)
    command = "forecast", "early.csv", "data.series=shop", "fit.horizons=[1,2]"
    cli(*command, "-o", "1.h5")
    result = arrays(tmp_path / "1.h5")
    causes = dict(zip(result["left_out/series"], result["left_out/cause"], strict=True))
    assert set(causes) == {"short", "empty", "worded", "twice"}
    assert "'closed' is not a number" in causes["worded"]
    assert xr.open_datatree(tmp_path / "1.h5")["forecast/value"].sel(series="flat").values.tolist() == [5, 5]

    cli(*command, "run.walltime=0.001", "-o", "2.h5", code=75)
    cli(*command, "-o", "2.h5", "--resume", ranks=3)
    np.testing.assert_equal(arrays(tmp_path / "2.h5"), result)

    cli("export", "1.h5", "out.csv")
    table = pd.read_csv(tmp_path / "out.csv", dtype={"series": str}).set_index(["series", "horizon"])
    assert table.loc[("99", 2), "time"] == "2019-02"
    assert table.loc[("99", 2), "value"] == pytest.approx(2 * seasonal(60, noise=0)[49], abs=1.5)

    cli("predict", "1.h5", "all.csv", "-o", "ahead.h5")
    ahead = arrays(tmp_path / "ahead.h5")
    assert ahead["left_out/series"].tolist() == ["91"]
    with pytest.warns(UserWarning, match="91: the model was not fitted to it"):
        expected = hpcgcnn.load(tmp_path / "1.h5").predict(shops(10, 60))["value"]
    np.testing.assert_allclose(ahead["forecast/value"].ravel(), expected, rtol=1e-9)

    cli("forecast", "all.csv", "fit.initial_weights=1.h5", "-o", "updated.h5")
    with h5py.File(tmp_path / "updated.h5") as file:
        summary = stored_summary(file)
    assert (summary["series"], summary["backtest"][0]["origins"]) == (10, 9 * 12 + 15)
    assert summary["backtest"][0]["over_last_value"] < 0.5


def test_the_figures_draw_a_sample_and_the_spread_of_errors(cli, tmp_path):
    shops(14, 30).to_csv(tmp_path / "all.csv", index=False)
    cli("forecast", "all.csv", "data.series=shop", "fit.hidden=0", "-o", "a.h5")
    with h5py.File(tmp_path / "a.h5") as file, styled():
        sample, errors = illustrations(file)
        assert (len(sample.content.axes), errors.name) == (12, "errors")
        assert "12 of the 14 series" in sample.caption
