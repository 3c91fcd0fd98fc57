import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor

from hpcgcnn import GCNNRegressor
from tests.identify.films import rmse


def test_a_polynomial_with_two_outputs_is_exact():
    def law(x):
        return np.column_stack([3 + x[:, 0] * x[:, 1], x[:, 2] ** 3 - x[:, 0]])

    seen, unseen = np.random.default_rng(0).normal(5, 2, (2, 200, 4))
    np.testing.assert_allclose(GCNNRegressor().fit(seen, law(seen)).predict(unseen), law(unseen), atol=1e-9)


def test_a_smooth_noisy_function_is_fitted_better_than_by_boosted_trees():
    (x, y), (fresh, truth) = make_friedman1(700, noise=0.5, random_state=0), make_friedman1(500, random_state=1)
    ours, trees = (rmse(m.fit(x, y).predict(fresh), truth) for m in (GCNNRegressor(), HistGradientBoostingRegressor()))
    assert ours < 0.5 * trees


@pytest.mark.parametrize("rows", [1, 2, 10, 100])
def test_a_constant_target_is_predicted_from_any_number_of_rows(rows):
    x = np.random.default_rng(0).normal(size=(rows, 3))
    np.testing.assert_array_equal(GCNNRegressor().fit(x, np.full(rows, 2.5)).predict(x + 1), 2.5)
