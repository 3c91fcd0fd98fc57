import h5py
import numpy as np
import pandas as pd
import pytest

import hpcgcnn
from hpcgcnn.io.trees import read_tree
from tests.figures.drawn import collisions, figure_of, illustrations_of, line


def tree(path, name):
    with h5py.File(path) as file:
        return read_tree(file[name])


def curves_in(axes):
    return [curve for lines in axes.collections if hasattr(lines, "get_segments") for curve in lines.get_segments()]


def test_each_trajectory_is_a_curve_on_a_log_scale(released):
    candidates = tree(path := released / "approximate-paper.h5", "candidates")
    axes = figure_of(path, "trajectories").axes[0]
    assert axes.get_yscale() == "log"
    drawn = sorted(curve[:, 1].tolist() for curve in curves_in(axes))
    np.testing.assert_allclose(drawn, sorted(candidates["curves"].tolist()))
    winner = candidates["winners"][0]
    np.testing.assert_allclose(line(axes, f"winner (no. {winner})").get_ydata(), candidates["curves"][winner])


def test_many_long_curves_are_thinned_and_end_where_they_stopped(made, decks):
    path = made("run", decks / "saddle.toml", "fit.trajectories=256", "fit.epochs=1000", "fit.target_rmse=0.01")
    figures, candidates = illustrations_of(path), tree(path, "candidates")
    axes = figures["trajectories"].content.axes[0]
    ends = sorted(zip(candidates["epochs"], candidates["training_rmse"], strict=True))
    assert sorted(tuple(curve[-1]) for curve in curves_in(axes)) == ends and ends[0][0] < 1000
    assert all(len(curve) <= 201 and (np.diff(curve[:, 0]) > 0).all() for curve in curves_in(axes))
    assert all(lines.get_rasterized() for lines in axes.collections)

    true, fitted, error = (axes.collections[0] for axes in figures["surfaces"].content.axes[:3])
    x, y = np.meshgrid(*[np.linspace(-4, 4, 17)] * 2)
    model = hpcgcnn.load(path).network_
    np.testing.assert_allclose(true.get_array(), x**2 - y**2)
    np.testing.assert_allclose(
        error.get_array().ravel(), model(np.c_[x.ravel(), y.ravel()])[:, 0] - (x**2 - y**2).ravel()
    )
    np.testing.assert_allclose(
        fitted.get_array().ravel(), model(np.reshape(np.asarray(fitted.get_coordinates()), (-1, 2)))[:, 0]
    )
    assert true.get_clim() == fitted.get_clim() == (-16, 16) and error.get_clim()[0] == -error.get_clim()[1]


def test_one_input_gives_the_curve_and_its_errors(made, tmp_path):
    x = np.linspace(0, 3, 40)
    pd.DataFrame({"depth [m]": x, "heat [K]": np.sin(x)}).to_csv(tmp_path / "well.csv", index=False)
    path = made("approximate", "well.csv", "fit.hidden=2", "fit.trajectories=2", "fit.epochs=20")
    top, bottom = figure_of(path, "fit").axes
    np.testing.assert_allclose(line(top, "model").get_ydata(), np.sin(line(top, "model").get_xdata()), atol=0.05)
    np.testing.assert_allclose(
        bottom.collections[0].get_offsets()[:, 1], hpcgcnn.load(path).network_(x[:, None])[:, 0] - np.sin(x), atol=1e-12
    )
    assert (bottom.get_xlabel(), top.get_ylabel(), bottom.get_ylabel()) == ("depth [m]", "heat [K]", "error [K]")


def test_of_many_inputs_the_influential_ones_are_drawn(made, tmp_path):
    x = np.random.default_rng(0).random((80, 9)) * np.logspace(0, 2, 9)
    np.save(tmp_path / "table.npy", np.c_[x, 10 * x[:, 2] + 0.2 * x[:, 7]])
    figures = illustrations_of(made("approximate", "table.npy", "fit.hidden=2", "fit.trajectories=2", "fit.epochs=20"))
    first, second, *others = figures["effects"].content.axes
    assert (first.get_xlabel(), second.get_xlabel(), len(others)) == ("x2", "x7", 4)
    assert np.polyfit(*first.lines[0].get_data(), 1)[0] == pytest.approx(10, rel=0.01)
    surface = figures["surfaces"].content.axes[0]
    assert (surface.get_xlabel(), surface.get_ylabel()) == ("x2", "x7")
    assert collisions(figures["effects"].content) == []


def test_a_forecast_follows_its_series_at_its_dates(released):
    figures, table = (
        illustrations_of(path := released / "forecast.h5"),
        pd.read_csv(released / "series.csv", parse_dates=[0]),
    )
    whole, close = figures["forecast"].content.axes
    np.testing.assert_array_equal(line(whole, "series").get_xdata(), table["month"])
    np.testing.assert_array_equal(line(whole, "series").get_ydata(), table["level"])
    forecast = tree(path, "forecast")
    np.testing.assert_array_equal(line(close, "forecast").get_xdata(), np.array(["2009-01", "2009-03"], "datetime64"))
    np.testing.assert_array_equal(line(close, "forecast").get_ydata(), forecast["value"])
    bars = np.array(close.collections[0].get_segments())
    np.testing.assert_array_equal(bars[..., 1].T, [forecast["lower"], forecast["upper"]])

    for axes in figures["backtest"].content.axes:  # each value stands at the time that it was forecast for
        dates, values = line(axes, "series").get_data()
        np.testing.assert_array_equal(values, table.set_index("month")["level"][dates])
    backtest = tree(path, "backtest")
    for label, name in {"forecast": "forecast", "last value": "last_value", "linear": "linear"}.items():
        errors = np.sqrt(np.nanmean((backtest[name] - backtest["truth"]) ** 2, axis=0))
        np.testing.assert_allclose(line(figures["errors"].content.axes[0], label).get_xydata().T, [[1, 3], errors])


def test_a_reversal_is_marked_and_has_its_curves(made, decks):
    figures = illustrations_of(path := made("run", decks / "trend_reversal.toml", "fit.epochs=100"))
    assert line(figures["forecast"].content.axes[0], "trend reverses").get_xdata()[0] == pytest.approx(210, abs=3)
    (axes,), curves = figures["reversal"].content.axes, tree(path, "curves")
    np.testing.assert_array_equal(line(axes, "test").get_data(), [curves["epochs"], np.median(curves["test"][0], 0)])
    assert len(curves_in(axes)) == 16 and axes.get_xscale() == axes.get_yscale() == "log"


def test_the_line_breaks_between_recordings(tmp_path):
    wave = np.sin(np.arange(60.0))
    hpcgcnn.Forecaster(horizons=1, lags=2, method="paper", epochs=2).fit([wave, wave]).save(tmp_path / "two.h5")
    values = line(figure_of(tmp_path / "two.h5", "forecast").axes[0], "series").get_ydata()
    np.testing.assert_array_equal(values, [*wave, np.nan, *wave])
