"""The thesis's method, through `MLPRegressor`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hpcgcnn
from hpcgcnn import MLPRegressor
from hpcgcnn.approximate.examples import surface
from hpcgcnn.errors import DivergenceError, InputError
from hpcgcnn.optimize.descent import candidates, parallel
from hpcgcnn.optimize.descent.trajectories import tanh_network
from hpcgcnn.settings.sections import Data

TRAINING, TEST, OVERALL = ((found.x, found.y[:, 0]) for found in surface(Data(source="saddle"), 0))


def fitted(test=None, **settings):
    return MLPRegressor(method="paper", **{"epochs": 60} | settings).fit(*TRAINING, test=test)


def error(predict, x, y):
    return np.sqrt(np.mean((predict(x).ravel() - y) ** 2))


def test_the_grids_are_the_thesis_s():
    for (x, z), axis in (TRAINING, np.arange(-3.5, 4)), (TEST, np.arange(-4, 5)), (OVERALL, np.arange(-8, 9) / 2):
        assert x.tolist() == [[i, j] for i in axis for j in axis]
        np.testing.assert_array_equal(z, x[:, 0] ** 2 - x[:, 1] ** 2)
    cubic, _, overall = surface(Data(source="Cubic_Saddle"), 0)
    assert (cubic.x.max(), overall.x.max(), overall.y[-1, 0]) == (1.75, 2, 4 - 24)


def test_some_trajectories_dive_and_some_are_trapped():
    model = fitted(TEST, trajectories=64, epochs=5400)
    dived = model.labels_ == "converged"
    np.testing.assert_array_equal(dived, model.training_rmse_ <= 0.001)
    assert dived.sum() >= 8 and (model.epochs_[dived] <= 5400).all() and (model.epochs_[~dived] == 5400).all()
    assert (model.training_rmse_[model.labels_ == "trapped"] > 0.5).any()
    assert model.curves_.shape == (64, 5400)
    assert error(model.predict, *OVERALL) < 1.5 * 1.435
    further = fitted(initial_weights=model.starts_[dived][:8], target_rmse=1e-5, epochs=50_000)
    assert further.training_rmse_.min() <= 1e-5


def test_sizes_scales_and_repeats_each_get_their_trajectories():
    model = fitted(trajectories=2, hidden=[3, 9], input_scales=[1, 0.5], repeats=2)
    rows = model.summary_["trajectories"]
    assert sorted((row["hidden"], row["input_scale"]) for row in rows) == sorted(
        [(3, 1), (3, 0.5), (9, 1), (9, 0.5)] * 4
    )
    assert len(set(model.training_rmse_)) == 16 and len(model.summary_["stability"]) == 8
    for weights, reported in zip(model.weights_, model.training_rmse_, strict=True):
        assert error(tanh_network(weights[~np.isnan(weights)], 2), *TRAINING) == pytest.approx(reported)


def test_an_input_scale_is_the_same_as_scaled_inputs():
    scaled = MLPRegressor(method="paper", epochs=60).fit(TRAINING[0] / 2, TRAINING[1])
    np.testing.assert_array_equal(fitted(input_scales=0.5).curves_, scaled.curves_)


def test_more_trajectories_and_shorter_rounds_change_none(monkeypatch):
    few = fitted(trajectories=3, target_rmse=2)
    monkeypatch.setattr(parallel, "UPDATES_PER_ROUND", 5e5)
    np.testing.assert_array_equal(fitted(trajectories=21, target_rmse=2, repeats=2).curves_[:3], few.curves_)


def test_the_winner_is_chosen_by_training_error_or_on_the_test_set_and_again_later(tmp_path):
    model = fitted(trajectories=16)
    assert model.winners_ == [model.training_rmse_.argmin()]
    on_test = [error(tanh_network(weights, 2), *TEST) for weights in model.weights_]
    np.testing.assert_allclose(model.trajectory_errors(*TEST), on_test)
    assert fitted(TEST, trajectories=16).winners_ == [np.argmin(on_test)]
    model.save(tmp_path / "model.h5")
    loser = int(np.argmax(on_test))
    loaded = hpcgcnn.load(tmp_path / "model.h5")
    np.testing.assert_array_equal(loaded.predict(TEST[0]), model.predict(TEST[0]))
    assert loaded.choose(TEST[0], tanh_network(model.weights_[loser], 2)(TEST[0])).winners_ == [loser]
    assert error(loaded.predict, *TEST) == pytest.approx(max(on_test))


def test_interpolation_and_close_extrapolation_are_reported_apart():
    model = fitted(TEST)
    (row,) = (row for row in model.summary_["errors"] if row["set"] == "test")
    inside = (abs(TEST[0]) < 4).all(1)
    for key, rows in ("interpolation_rmse", inside), ("close_extrapolation_rmse", ~inside):
        assert row[key] == pytest.approx(error(model.predict, TEST[0][rows], TEST[1][rows]))


def test_starts_come_from_an_array_a_table_or_an_earlier_result(tmp_path):
    first = fitted(hidden=[2, 4], trajectories=2)
    first.save(tmp_path / "first.h5")
    np.savetxt(tmp_path / "starts.csv", first.starts_, delimiter=",")
    for starts in first.starts_, tmp_path / "first.h5", tmp_path / "starts.csv":
        np.testing.assert_array_equal(fitted(initial_weights=starts).curves_, first.curves_)
    reordered = fitted(initial_weights=tmp_path / "first.h5", seed=1)
    np.testing.assert_array_equal(reordered.starts_, first.starts_)
    assert not np.isin(reordered.training_rmse_, first.training_rmse_).any()
    np.testing.assert_array_equal(
        fitted(initial_weights=tmp_path / "first.h5", start_from="ends").starts_, first.weights_
    )
    with pytest.raises(InputError, match="has 8 weights, where 2 inputs need 3 and 4 for each"):
        fitted(initial_weights=np.zeros((2, 8)))


def test_a_diverged_trajectory_is_labelled_and_never_wins():
    starts = fitted().starts_.copy()
    starts[0] *= 1e200
    model = fitted(TEST, initial_weights=starts)
    assert model.labels_[0] == "diverged" and model.winners_ != [0]
    with pytest.raises(DivergenceError, match="learning_rate"):
        fitted(learning_rate=5)


def test_without_direct_links_there_are_none():
    assert not fitted(direct_links=False).network_.direct.any()


@given(st.integers(1, 10**9), st.integers(1, 10**5))
def test_curves_are_thinned_to_a_bound(epochs, trajectories):
    at = candidates.recorded_epochs(epochs, trajectories)
    assert (at[0], at[-1]) == (1, epochs) and (np.diff(at) > 0).all()
    assert len(at) <= max(candidates.MOST_VALUES // trajectories, candidates.FEWEST_POINTS)


def test_a_thinned_curve_holds_the_whole_one_s_values(monkeypatch):
    whole = fitted(epochs=333)
    monkeypatch.setattr(candidates, "MOST_POINTS", 64)
    thinned = fitted(epochs=333)
    assert thinned.curves_.shape[1] <= 64
    np.testing.assert_array_equal(thinned.curves_, whole.curves_[:, thinned.curve_epochs_ - 1])


def test_labels():
    at = np.arange(1, 101)
    shapes = np.array([np.exp(-at), 1 / at, 0.5 + 0 * at, np.inf * at, 0.001 + 0 * at])
    found = candidates.labels(shapes, at, np.ones(5), 1e-6, 1)
    assert found.tolist() == ["converged", "slow", "trapped", "diverged", "trapped"]
    assert candidates.labels(shapes[2:], at, np.ones(3), 1e-6, 1).tolist() == ["trapped", "diverged", "converged"]
