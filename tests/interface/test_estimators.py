import copy
import pickle
import threading

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_info, threadpool_limits

import hpcgcnn
from tests import reference

ESTIMATORS = ["GCNN", "GCNNRegressor", "MLPRegressor", "Forecaster"]
QUICK = {"method": "paper", "max_units": 6, "iterations": 30, "restarts": 2}
FILM = reference.iterate(reference.eq27, np.random.default_rng(0).random((12, 13)), 10)
WITH_COMM = f"""
import numpy as np, hpcgcnn
from mpi4py import MPI
from sklearn.base import clone
film = hpcgcnn.simulate("wei-billings", np.random.default_rng(0).random((12, 13)), 10)
alone, together = (clone(hpcgcnn.GCNN(**{QUICK}, comm=comm)).fit(film) for comm in (None, MPI.COMM_WORLD.Split()))
np.testing.assert_array_equal(together.predict(film, 3), alone.predict(film, 3))
together.save("law.h5")
assert hpcgcnn.load("law.h5").equation() == alone.equation()
try:
    hpcgcnn.GCNN(comm=MPI.COMM_WORLD).fit(film[:1])
except hpcgcnn.InputError:
    print("refused", flush=True)
"""


def test_the_regressor_passes_scikit_learns_checks():
    # Its checks fit as few as 10 rows of 10 inputs, and want a good score from 200.
    results = check_estimator(hpcgcnn.GCNNRegressor(**QUICK, apress_penalty=1), on_fail=None, on_skip=None)
    failures = [result for result in results if result["status"] == "failed"]
    assert [result["check_name"] for result in failures if "needs at least" not in str(result["exception"])] == []


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("duplicate", [clone, copy.deepcopy])
def test_a_copy_shares_the_communicator(name, duplicate):
    model = getattr(hpcgcnn, name)(seed=3, comm=threading.Lock())  # as impossible to copy as a communicator
    copied = duplicate(model)
    assert copied is not model and copied.get_params() == model.get_params() and copied.comm is model.comm


def test_predictions_have_the_same_bits_on_any_number_of_threads():
    rng = np.random.default_rng(0)
    x = rng.random((200, 20))
    model = hpcgcnn.GCNNRegressor(method="paper", max_units=3, particles=4, iterations=2, restarts=1)
    model.fit(x, np.sin(x.sum(1)))
    for new in (rng.random((rows, 20)) for rows in range(30001, 30005)):
        with threadpool_limits(1):
            expected = model.predict(new)
        with threadpool_limits(2):
            np.testing.assert_array_equal(model.predict(new), expected)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator_predicts_on_one_thread_and_gives_the_others_back(name):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    model, seen = getattr(hpcgcnn, name)(), []
    model.__sklearn_is_fitted__ = lambda: seen.append(threads())
    with threadpool_limits(2):
        with pytest.raises(NotFittedError):
            model.predict(FILM)
        assert seen == [{1}] and threads() == {2}


def test_a_saved_regressor_predicts_the_same(tmp_path):
    x = np.random.default_rng(0).uniform(-1, 1, (80, 2))
    for y in (x.prod(1), x[:, ::-1] ** 2):
        model = hpcgcnn.GCNNRegressor(**QUICK).fit(x, y)
        model.save(tmp_path / "a.h5")
        loaded = hpcgcnn.load(tmp_path / "a.h5")
        assert model.predict(x).shape == y.shape and loaded.max_units == 6
        np.testing.assert_array_equal(loaded.predict(x), model.predict(x))


def test_predictions_have_the_films_axes_on_a_lattice_of_any_size():
    model = hpcgcnn.GCNN(**QUICK).fit(FILM)
    time_last = clone(model).set_params(axes="yxt").fit(FILM.transpose(1, 2, 0))
    with_channel = clone(model).set_params(axes="tcyx").fit([FILM[:, None]])
    start = np.tile(FILM[5], (2, 3))
    expected = model.predict(start[None], 4)
    assert expected.shape == (4, 24, 39)
    np.testing.assert_array_equal(time_last.predict(start[..., None], 4), expected.transpose(1, 2, 0))
    np.testing.assert_array_equal(with_channel.predict(start[None, None], 4), expected[:, None])
    np.testing.assert_array_equal(hpcgcnn.simulate(with_channel, start[None], 4)[1:], expected[:, None])
    np.testing.assert_array_equal(
        hpcgcnn.simulate(pickle.loads(pickle.dumps(model)), start, 5, every=2)[1:], expected[1::2]
    )
    assert -0.5 < model.score(FILM) < 0
    with pytest.warns(hpcgcnn.RangeWarning, match="at step 0"):
        model.predict(FILM + 3)
    with pytest.raises(NotFittedError):
        clone(model).predict(FILM)


def test_save_replaces_only_a_saved_model(tmp_path):
    model = hpcgcnn.GCNN(**QUICK).fit(FILM)
    (tmp_path / "data.h5").write_text("precious")
    with pytest.raises(hpcgcnn.InputError, match="overwrite=True"):
        model.save(tmp_path / "data.h5")
    model.save(tmp_path / "data.h5", overwrite=True)
    model.save(tmp_path / "data.h5")
    np.testing.assert_array_equal(hpcgcnn.simulate(tmp_path / "data.h5", FILM[3], 2)[1:], model.predict(FILM[3], 2))


def test_with_comm_every_rank_gets_the_result_or_the_error(python):
    assert python("-c", WITH_COMM, ranks=3).stdout.count("refused") == 3


def test_a_simulation_loads_no_heavy_library(python):
    script = """
import runpy, sys
sys.argv[1:] = ["simulate", "kaneko", "run.steps=1"]
try:
    runpy.run_module("hpcgcnn")
finally:
    assert not {"scipy", "sklearn", "pandas", "matplotlib"} & set(sys.modules)
"""
    assert "frames stored: 2" in python("-c", script).stdout
