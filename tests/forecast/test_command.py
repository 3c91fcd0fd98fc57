import json

import h5py
import numpy as np
import pandas as pd
import pytest

import hpcgcnn
from hpcgcnn.io.trees import read_groups
from tests.forecast.examples import henon, seasonal

QUICK = {
    "auto": ["fit.horizons=[1,3]"],
    "paper": ["fit.horizons=[1,3]", "fit.method=paper", "fit.epochs=60", "fit.base_step=[1,2]", "fit.trajectories=9"],
}


def arrays(path):
    def flat(tree, prefix=""):
        for name, value in tree.items():
            yield from flat(value, f"{prefix}{name}/") if isinstance(value, dict) else [(prefix + name, value)]

    with h5py.File(path) as file:
        return dict(flat(read_groups(file, ["timing"])))


@pytest.fixture
def monthly(tmp_path):
    frame = pd.DataFrame({"month": pd.date_range("2001-01", periods=150, freq="MS"), "sales": seasonal(150)})
    frame = frame.assign(other=1.0).drop([40, 41])
    frame[:-30].to_csv(tmp_path / "early.csv", index=False, sep=";", decimal=",")
    frame.to_csv(tmp_path / "all.csv", index=False, sep=";", decimal=",")


def test_fit_show_predict_score_and_update(cli, monthly, tmp_path):
    cli("forecast", "early.csv", "data.column=sales", "fit.horizons=[1,12]", "-o", "model.h5")
    shown = json.loads(cli("show", "model.h5", "--json").stdout)
    assert (shown["missing"], shown["season"], shown["trend"]["reversed"]) == (2, 12, False)
    assert [row["time"] for row in shown["forecast"]] == ["2011-01", "2011-12"]
    assert all(row["rmse"] < min(row["last_value"], row["seasonal"]) for row in shown["backtest"])
    truth = seasonal(170, noise=0)
    np.testing.assert_allclose([row["value"] for row in shown["forecast"]], truth[[120, 131]], atol=0.5)

    cli("predict", "model.h5", "all.csv", "-o", "ahead.h5")
    ahead = arrays(tmp_path / "ahead.h5")
    np.testing.assert_allclose(ahead["forecast/value"], truth[[150, 161]], atol=0.5)
    loaded = hpcgcnn.load(tmp_path / "model.h5")
    np.testing.assert_array_equal(loaded.predict(ahead["series/values"]), ahead["forecast/value"])

    scored = json.loads(cli("score", "model.h5", "all.csv", "--json").stdout)
    assert [row["origins"] for row in scored["backtest"]] == [30, 19]

    cli("forecast", "all.csv", "fit.initial_weights=model.h5", "-o", "updated.h5")
    updated = arrays(tmp_path / "updated.h5")
    assert updated["model/points"] == 150
    np.testing.assert_allclose(updated["forecast/value"], truth[[150, 161]], atol=0.5)


@pytest.mark.parametrize("method", QUICK)
def test_values_after_an_origin_change_no_forecast_made_at_it(cli, tmp_path, method):
    series = seasonal(120)
    series[[50, 88, 95]] = np.nan
    results = []
    for changed_from in (120, 90, 100):  # the backtest's first origin is row 89
        np.save(tmp_path / "s.npy", np.where(np.arange(120) < changed_from, series, -50 * series + 7))
        cli("forecast", "s.npy", *QUICK[method], "-o", "out.h5", "--overwrite")
        result = arrays(tmp_path / "out.h5")
        results.append((result, result["backtest/origins"] < changed_from))
    for result, before in results[1:]:
        assert before.any()
        for name in ("forecast", "lower", "upper", "last_value", "seasonal", "linear"):
            ours, original = result[f"backtest/{name}"], results[0][0][f"backtest/{name}"]
            np.testing.assert_array_equal(ours[before], original[before])
            assert not np.array_equal(ours[~before], original[~before])


@pytest.mark.parametrize("method", QUICK)
def test_the_same_bits_on_any_ranks_and_across_a_restart(cli, python, tmp_path, method):
    np.save(tmp_path / "s.npy", henon(130))
    command = ["forecast", "s.npy", "data.train=110", *QUICK[method]]
    cli(*command, "-o", "1.h5")
    for ranks in (2, 3, 5):
        cli(*command, "-o", f"{ranks}.h5", ranks=ranks)
    cli(*command, "run.walltime=0.001", "-o", "resumed.h5", code=75)
    cli(*command, "-o", "resumed.h5", "--resume", ranks=2)
    for name in (2, 3, 5, "resumed"):
        np.testing.assert_equal(arrays(tmp_path / f"{name}.h5"), arrays(tmp_path / "1.h5"))


def test_the_reversal_deck_reports_the_reversal_and_prints_its_network(cli, decks):
    cli("run", decks / "trend_reversal.toml", "-o", "out.h5")
    shown = json.loads(cli("show", "out.h5", "--json").stdout)
    assert shown["trend"]["reversed"]
    assert "x[t+3] =" in shown["model"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (["data.column=sales", "fit.horizons=100", "fit.hidden=3"], "needs at least 210"),
        (["data.column=sales", "data.train=500"], "data.train = 500"),
        ([], "data.column"),
    ],
)
def test_a_bad_request_exits_2_with_its_cause(cli, monthly, tmp_path, settings, cause):
    assert cause in cli("forecast", "all.csv", *settings, "-o", "out.h5", code=2).stderr
    assert not (tmp_path / "out.h5").exists()
