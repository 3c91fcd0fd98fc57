"""The default method, through `MLPRegressor`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.utils.estimator_checks import check_estimator

import hpcgcnn
from hpcgcnn import MLPRegressor
from hpcgcnn.approximate import search, strategies
from hpcgcnn.approximate.examples import surface
from hpcgcnn.errors import InputError
from hpcgcnn.settings.sections import Data

X = np.random.default_rng(0).uniform(-1, 1, (120, 2))
Y = np.sin(2 * X[:, 0]) * X[:, 1] + np.random.default_rng(1).normal(0, 0.02, 120)


def error(model, x, y):
    return np.sqrt(np.mean((model.predict(x) - y) ** 2))


def quick(**settings):
    return MLPRegressor(**{"hidden": 4, "trajectories": 2, "epochs": 40} | settings)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_s_conventions():
    check_estimator(quick(hidden=2, epochs=12))


@pytest.mark.parametrize(("name", "bound"), [("saddle", 0.14), ("cubic-saddle", 0.19)])
def test_saddles(name, bound):
    training, _, overall = surface(Data(source=name), 0)
    assert error(MLPRegressor().fit(training.x, training.y), overall.x, overall.y) <= bound


def test_beats_boosting_despite_idle_inputs_and_outliers():
    x, y = make_friedman1(1300, 7, random_state=0)
    random = np.random.default_rng(0)
    noisy = y[:300] + random.normal(size=300) * np.where(random.random(300) < 0.05, 15, 0.5)
    ours, boosted = (model.fit(x[:300], noisy) for model in (MLPRegressor(), HistGradientBoostingRegressor()))
    assert error(ours, x[300:], y[300:]) < error(boosted, x[300:], y[300:])


def test_descent_alone_fits_what_is_too_large_to_refit(monkeypatch):
    monkeypatch.setattr(strategies, "REFIT_OPERATIONS", 0)
    monkeypatch.setattr(strategies, "REFIT_OPERATIONS_PER_ROW", 0)
    assert error(quick(hidden=8, epochs=None).fit(X, Y), X, Y) < 0.1 * Y.std()


def test_linear_and_constant_data_need_no_units():
    x = np.c_[X, X[:, 0], np.full(len(X), 7)]
    for y in 3 + X @ [2, -1], np.full(len(X), 0.1):
        model = MLPRegressor().fit(x, y)
        assert model.n_units_ == 0 and error(model, x, y) < 1e-6
        assert error(quick().fit(x, y), x, y) < 1e-6


def test_units_and_offsets_change_only_the_units():
    plain, moved = quick().fit(X, Y), quick().fit(X * [1e-100, 1e3] + [0, 273], Y * 1e150)
    np.testing.assert_allclose(moved.predict(X * [1e-100, 1e3] + [0, 273]) / 1e150, plain.predict(X), atol=2e-3)


def test_given_sizes_keep_their_trajectories_and_the_model_is_the_mean_of_the_winners():
    model = quick(hidden=[1, 5], trajectories=3).fit(X, Y)
    assert [row["hidden"] for row in model.summary_["trajectories"]] == [1, 1, 1, 5, 5, 5]
    assert len(model.curves_) == 6 and set(model.winners_) <= {3, 4, 5}
    assert model.n_units_ == 5 * len(model.winners_)
    np.testing.assert_allclose(model.curves_[:, -1], model.trajectory_errors(X, Y))


def test_given_starts_are_refitted():
    rough = MLPRegressor(method="paper", epochs=50, trajectories=2).fit(X, Y)
    assert error(MLPRegressor(initial_weights=rough.weights_).fit(X, Y), X, Y) < 0.5 * error(rough, X, Y)


def test_without_direct_links_there_are_none():
    model = quick(direct_links=False, hidden=6).fit(X, Y + X[:, 0])
    assert not model.network_.direct.any() and error(model, X, Y + X[:, 0]) < 0.05


def test_several_outputs_and_names_survive_saving(tmp_path):
    table, y = pd.DataFrame(X, columns=["flow rate", "b"]), np.c_[Y, X[:, 0] ** 2]
    model = quick().fit(table, y)
    assert error(model, table, y) < 0.05
    model.save(tmp_path / "model.h5")
    loaded = hpcgcnn.load(tmp_path / "model.h5")
    np.testing.assert_array_equal(loaded.predict(table), model.predict(table))
    assert loaded.equation() == model.equation() and "`flow rate`" in loaded.equation()


def test_refusals():
    with pytest.raises(InputError, match="needs 5"):
        quick().fit(X[:3], Y[:3])
    with pytest.raises(InputError, match=r"fit\.repeats"):
        quick(repeats=2).fit(X, Y)
    with pytest.raises(InputError, match="limit"):
        quick(method="paper", trajectories=10**5, hidden=10**4).fit(X, Y)
    with pytest.raises(InputError, match="pair"):
        quick().fit(X, Y, test=X)


def test_no_network_is_trained_on_more_than_its_share_of_a_long_table(monkeypatch):
    seen, refine = [], strategies.refine_by_evidence

    def spy(network, x, *rest, **options):
        seen.append(x[:, 0])
        return refine(network, x, *rest, **options)

    monkeypatch.setattr(search, "MOST_ROWS", 60)
    monkeypatch.setattr(strategies, "refine_by_evidence", spy)
    assert error(quick(trajectories=4).fit(X, Y), X, Y) < 0.1
    assert max(map(len, seen)) == 60 and len(np.unique(seen[-4:])) == len(X)


def test_a_setting_that_has_no_effect_is_named():
    assert not quick().fit(X, Y).summary_["notes"]
    assert "fit.start_range" in quick(start_range=0.1).fit(X, Y).summary_["notes"][0]
    assert (
        "fit.hidden" in MLPRegressor(method="paper", initial_weights=[0, 1, 1], hidden=3).fit(X, Y).summary_["notes"][0]
    )


def test_names_come_from_pandas_and_starts_keep_to_theirs(tmp_path):
    table = pd.DataFrame(X, columns=["a", "b"])
    model = quick().fit(table, pd.Series(Y, name="lift"))
    assert "lift = " in model.equation()
    model.save(tmp_path / "model.h5")
    with pytest.raises(InputError, match="in that order"):
        MLPRegressor(initial_weights=tmp_path / "model.h5").fit(table[["b", "a"]], Y)


def test_plain_arrays_are_taken_as_any_others():
    model = MLPRegressor(method="paper", epochs=5)
    checked = model.fit(pd.DataFrame(X, columns=["a", "b"]), Y).curves_
    np.testing.assert_array_equal(model.fit(np.asfortranarray(X), Y).curves_, checked)
    assert model.n_features_in_ == 2 and not hasattr(model, "feature_names_in_")


def test_ends_go_on_from_where_they_were_at_any_input_scale():
    first = MLPRegressor(method="paper", epochs=50, trajectories=2, input_scales=[0.5, 1e4]).fit(X, Y)
    assert first.labels_.tolist()[2:] == ["diverged"] * 2
    still = {"method": "paper", "epochs": 1, "learning_rate": 0, "input_scales": 0.5, "start_from": "ends"}
    second = MLPRegressor(initial_weights=first.weights_, **still).fit(X, Y)
    np.testing.assert_allclose(second.training_rmse_, first.training_rmse_[:2])


def test_what_would_be_misread_is_refused():
    targets = pd.DataFrame({"p": Y, "q": -Y})
    with pytest.raises(InputError, match="y has the columns"):
        quick().fit(X, targets, test=(X, targets[["q", "p"]]))
    with pytest.raises(InputError, match="masked"):
        quick().fit(np.ma.masked_greater(X, 0.9), Y)
    with pytest.raises(InputError, match="beyond"):
        quick().fit(X, Y * 1e307)
    with pytest.raises(InputError, match="table of numbers"):
        quick(initial_weights=[[0, 1, 1], [0]]).fit(X, Y)
