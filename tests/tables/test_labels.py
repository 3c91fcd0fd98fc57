"""The estimators with pandas, xarray, scikit-learn's tools and a type checker."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import StackingRegressor
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import hpcgcnn
from hpcgcnn import Forecaster, GCNNRegressor, MLPRegressor
from tests.conftest import ROOT
from tests.forecast.examples import seasonal

X = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (40, 2)), [f"run {k}" for k in range(40)], ["a", "b"])
Y = pd.DataFrame({"lift": X["a"] * X["b"], "drag": X["a"] + 2})
SERIES = seasonal(60)
regressors = pytest.mark.parametrize("model", [GCNNRegressor(), MLPRegressor(hidden=2, trajectories=2, epochs=8)])


def linear(**settings):
    return Forecaster([3, 1], hidden=0, lags=4, period=0, **settings)


@pytest.mark.parametrize("model", [GCNNRegressor(), MLPRegressor()])
def test_scikit_learn_s_checks_at_the_defaults(model):
    assert len(check_estimator(model, on_skip=None)) > 50


@regressors
def test_pandas_comes_back_with_its_labels(model, tmp_path):
    plain = clone(model).fit(X.to_numpy(), Y.to_numpy()).predict(X.to_numpy())
    model = clone(model).fit(X, Y)
    model.save(tmp_path / "m.h5")
    for each in model, pickle.loads(pickle.dumps(model)), hpcgcnn.load(tmp_path / "m.h5"):
        pd.testing.assert_frame_equal(each.predict(X), pd.DataFrame(plain, X.index, Y.columns))
    predicted = model.fit(X, Y["lift"]).predict(X[::-2])
    assert predicted.name == "lift" and predicted.index.equals(X.index[::-2])


@regressors
def test_xarray_comes_back_with_its_labels(model):
    grid = xr.Dataset({"a": ("lat", np.arange(5.0)), "b": (("lon", "lat"), X["b"].values.reshape(8, 5))})
    grid = grid.assign_coords(lat=10 * np.arange(5))
    target = (grid["b"] + 3 * grid["a"]).rename("c").assign_attrs(units="K")
    model = clone(model).fit(grid, target.T)
    predicted = model.predict(grid)
    xr.testing.assert_allclose(predicted.transpose(*target.dims), target, atol=0.05)
    assert (predicted.name, predicted.units) == ("c", "K") and model.score(grid, target) > 0.99
    table = xr.DataArray(X, dims=["run", "input"])
    both = model.fit(table, xr.DataArray(Y, dims=["run", "force"])).predict(table)
    pd.testing.assert_frame_equal(both.to_pandas(), model.fit(X, Y).predict(X), check_names=False)


@regressors
def test_scikit_learn_s_wrappers_get_arrays(model):
    for wrapper in TransformedTargetRegressor(model), StackingRegressor([("net", model)], cv=2):
        assert wrapper.fit(X, Y["drag"]).score(X, Y["drag"]) > 0.99


def test_grid_search_in_two_processes():
    steps = make_pipeline(StandardScaler().set_output(transform="pandas"), GCNNRegressor())
    grid = {"gcnnregressor": [GCNNRegressor(), MLPRegressor(hidden=0)]}
    search = GridSearchCV(steps, grid, cv=2, n_jobs=2, error_score="raise").fit(X, Y["lift"])
    assert search.best_index_ == 0 and search.predict(X).index.equals(X.index)
    steps, grid = make_pipeline(FunctionTransformer(np.log), linear()), {"forecaster__lags": [1, 12]}
    series = pd.Series(SERIES, pd.date_range("2001-01-01", periods=60))
    search = GridSearchCV(steps, grid, cv=TimeSeriesSplit(2, test_size=6), n_jobs=2, error_score="raise").fit(series)
    assert search.best_index_ == 1 and search.predict(series).index[1] == pd.Timestamp("2001-03-02")


@pytest.mark.parametrize(
    "index",
    [
        *(
            pd.date_range("2021-01-15 09:00", periods=63, freq=step, name="when")
            for step in ("MS", "ME", "QE", "B", "W")
        ),
        pd.date_range("2021-01-15", periods=63, freq=pd.DateOffset(months=1)),
        pd.date_range("2021-03-25 14:00", periods=63, freq="h", tz="Europe/London"),
        pd.date_range("2021-01-27", periods=63, freq="D", tz="Europe/London"),
        pd.period_range("2001Q1", periods=63, freq="Q"),
        pd.timedelta_range(0, periods=63, freq="5min"),
        pd.Index(1900 + 2 * np.arange(63), name="year"),
        pd.Index(np.arange(63) / 4),
        pd.RangeIndex(63),
    ],
    ids=lambda index: f"{index.dtype} {getattr(index, 'freqstr', '')}",
)
def test_a_forecast_continues_the_index(index):
    series = pd.Series(SERIES, index[:60], name="flow")
    model = pickle.loads(pickle.dumps(linear().fit(series[:58]).update(series[58:59]).update(SERIES[59])))
    expected = pd.Series(model.predict(SERIES), index[[62, 60]], name="flow")
    for predicted in model.predict(), model.predict(series):
        pd.testing.assert_series_equal(predicted, expected, check_freq=False)
    lower, upper = model.predict_interval(series)
    assert ((lower < expected) & (expected < upper)).all()


def test_a_forecast_continues_a_column_of_times_or_a_coordinate():
    days = pd.date_range("2021-01-01", periods=63)
    for name, times in {"date": days, "t": pd.Index(10 * np.arange(63))}.items():
        predicted = linear().fit(pd.DataFrame({name: times[:60], "flow": SERIES})).predict()
        pd.testing.assert_index_equal(predicted.index, times[[62, 60]].rename(name))
    array = xr.DataArray(SERIES[None], {"site": ["Oslo"], "time": days[:60]}, name="flow", attrs={"units": "m3/s"})
    for series in array, array.to_dataset():
        ahead = linear().fit(series).predict()
        assert (ahead.name, ahead.units, ahead["horizon"].values.tolist()) == ("flow", "m3/s", [3, 1])
        assert ahead.indexes["time"].equals(days[[62, 60]]) and ahead.values.tolist() == predicted.tolist()


def test_a_user_s_type_checker_knows_the_estimators(python, tmp_path):
    pytest.importorskip("mypy")
    script = """import numpy as np, hpcgcnn
x = np.zeros((9, 2))
reveal_type(hpcgcnn.MLPRegressor(hidden=3).fit(x, x).predict(x))
reveal_type(hpcgcnn.Forecaster([1, 2]).fit(x).predict(x))
hpcgcnn.GCNNRegressor(seed="one")
hpcgcnn.Forcaster
"""
    (tmp_path / "user.py").write_text(script)
    options = (
        "--follow-imports=silent",
        f"--cache-dir={ROOT / '.mypy_cache'}",
        f"--config-file={ROOT / 'pyproject.toml'}",
    )
    lines = python("-m", "mypy", *options, "user.py", code=1, env={"MYPYPATH": str(ROOT)}).stdout.splitlines()
    assert ["ndarray" in line for line in lines[:2]] == [True, True]
    assert "[arg-type]" in lines[2] and "[attr-defined]" in lines[3]
