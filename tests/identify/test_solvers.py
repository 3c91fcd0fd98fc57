"""The algebra under the search, each piece against a plain computation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpcgcnn.data.dataset import Dataset
from hpcgcnn.data.windows import Windows
from hpcgcnn.identify.ansatz import Ansatz
from hpcgcnn.identify.library import Forms, Products
from hpcgcnn.identify.neighbourhoods import Reach, ball, group_of, possible_symmetries
from hpcgcnn.identify.noise import without_noise_bias
from hpcgcnn.identify.rollouts import fit_to_windows
from hpcgcnn.identify.units import SharedUnit, lattice_families
from hpcgcnn.model.boundary import Boundary
from hpcgcnn.model.network import Activation
from hpcgcnn.optimize.scaling import Scaling
from hpcgcnn.optimize.sparse import SparseRegression
from tests import reference
from tests.identify.films import iterate, laplacian, smooth


def random_ansatz(seed, dimensions, symmetric, differences):
    """Two outputs, a random part of a cubic library, and a tanh unit of each family."""
    rng = np.random.default_rng(seed)
    stencil = ball(Reach(1, 1), (5,) * dimensions, 2)
    taps = stencil.array
    group = group_of(list(possible_symmetries(dimensions)) * symmetric, taps)
    terms = Products.of(Forms.differences(taps) if differences else Forms.cells(taps, group), group, 3, 120)
    families = lattice_families(taps, group, 1)
    units = tuple(SharedUnit(f, Activation.TANH, rng.normal(0, 0.3, 1 + f.views.shape[1])) for f in families)
    blank = Ansatz.blank((terms, *units), 2)
    shape = blank.coefficients.shape
    return (
        blank.with_coefficients(rng.normal(size=shape) * (rng.random(shape) < 0.4)),
        group,
        rng.normal(size=(len(taps), 9)),
        stencil,
    )


ansatzes = st.builds(random_ansatz, st.integers(0, 999), st.integers(1, 2), st.booleans(), st.booleans())


@given(ansatzes, st.sampled_from([(1, 0), (3.7, 273.15), (1e-40, 0)]))
def test_an_ansatz_and_its_equations_are_one_function(drawn, units):
    (ansatz, _, inputs, stencil), (scale, offset) = drawn, units
    scaling = Scaling(np.array([offset, -offset]), scale * np.array([1.0, 5.0]))
    of_taps = scaling[stencil.array[:, 1]]
    cells = dict(zip(stencil.taps, (inputs.T * of_taps.spread + of_taps.centre).T, strict=True))
    found = np.array([reference.total(terms, cells) for terms in ansatz.equations(stencil.taps, of_taps, scaling)])
    np.testing.assert_allclose(scaling(found.T).T, ansatz.predict(inputs), rtol=1e-9, atol=1e-9)


@given(ansatzes)
def test_slopes_match_finite_differences(drawn):
    ansatz, _, inputs, _ = drawn
    step = 1e-6 * np.random.default_rng(0).normal(size=inputs.shape)
    change = (ansatz.predict(inputs + step) - ansatz.predict(inputs - step)) / 2
    np.testing.assert_allclose((ansatz.slopes(inputs) * step).sum(axis=1), change, atol=1e-11)


@given(ansatzes)
def test_an_ansatz_has_the_symmetries_of_its_group(drawn):
    ansatz, group, inputs, _ = drawn
    for order in group:
        np.testing.assert_allclose(ansatz.predict(inputs[order]), ansatz.predict(inputs), rtol=1e-9, atol=1e-9)


@given(ansatzes)
def test_sensitivities_match_finite_differences(drawn):
    ansatz, _, inputs, _ = drawn
    step = 1e-6 * np.random.default_rng(0).normal(size=ansatz.size)
    change = (ansatz.moved(step).predict(inputs) - ansatz.moved(-step).predict(inputs)) / 2
    np.testing.assert_allclose(ansatz.sensitivities(inputs) @ step, change, atol=1e-11)


@pytest.mark.parametrize(("dimensions", "order"), [(1, 2), (2, 8), (3, 48)])
def test_all_symmetries_make_the_group_of_the_cube(dimensions, order):
    assert len(group_of(list(possible_symmetries(dimensions)), ball(Reach(1, 1), (5,) * dimensions, 1).array)) == order


def test_differences_are_the_usual_stencils():
    forms = Forms.differences(ball(Reach(2, 1), (9,), 1).array)
    by_order = forms.weights[np.argsort(forms.orders)][1:]
    usual = [[0, 0, 1, 0, 0], [0, -0.5, 0, 0.5, 0], [0, 1, -2, 1, 0], [-0.5, 1, 0, -1, 0.5], [1, -4, 6, -4, 1]]
    np.testing.assert_array_equal(by_order, usual)


@pytest.mark.parametrize("seed", range(4))
def test_selection_undoes_a_misleading_first_choice(seed):
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(40, 500))
    columns[9] = columns[3] + columns[17] + 0.3 * columns[9]  # the best single column, and not in the law
    target = columns[3] + columns[17] + 0.01 * rng.normal(size=500)
    regression = SparseRegression(np.copy, columns, target[None], rng, 14)
    chosen = regression.select(np.arange(40), 0.0, 20)
    assert sorted(chosen[0]) == [3, 17]
    reference = np.linalg.lstsq(columns[[3, 17]].T, target)[0]
    np.testing.assert_allclose(regression.solve(chosen, 0.0)[0][0, [3, 17]], reference, rtol=1e-9)


def test_regularisation_on_linear_columns_is_ridge_regression():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(3, 3000))
    target = np.array([1.0, -2.0, 0.5]) @ inputs
    found, _ = SparseRegression(np.copy, inputs, target[None], rng, 14).solve([np.arange(3)], 0.5)
    ridge = np.linalg.solve(inputs @ inputs.T + 3000 * 0.25 * np.eye(3), inputs @ target)
    np.testing.assert_allclose(found[0], ridge, atol=0.02)


def test_the_noise_correction_removes_the_bias_of_least_squares():
    rng, taps = np.random.default_rng(0), ball(Reach(0, 1), (1,), 1).array
    clean = rng.normal(size=(1, 200_000))
    inputs, targets = (values + rng.normal(0, 0.2, clean.shape) for values in (clean, 1 - 0.5 * clean**2))
    terms = Products.of(Forms.cells(taps, group_of([], taps)), group_of([], taps), 2, 9)
    plain = np.polynomial.polynomial.polyfit(inputs[0], targets[0], 2)
    corrected = without_noise_bias(Ansatz((terms,), plain[None]), inputs, targets, np.array([0.2]), taps)
    assert abs(plain[2] + 0.5) > 0.03
    np.testing.assert_allclose(corrected.coefficients[0], [1, -0.5], atol=0.008)


def test_training_through_rollouts_recovers_a_spoilt_law():
    frames = iterate(lambda u: u + 0.2 * laplacian(u), smooth(0, 50, 3), 10)[:, None]
    stencil = ball(Reach(1, 1), (50,), 1)
    taps = stencil.array
    terms = Products.of(Forms.cells(taps, group_of([], taps)), group_of([], taps), 1, 0).keep(np.arange(1, 4))
    windows = Windows.of(Dataset.of_arrays(frames).clips, stencil, Boundary.periodic(1))
    trained = fit_to_windows(Ansatz((terms,), np.array([[0.5, 0.3, 0.1]])), windows)
    np.testing.assert_allclose(trained.predict(np.eye(3))[0], [0.2, 0.6, 0.2], atol=1e-5)


def test_a_close_fit_keeps_the_digits_that_a_gram_matrix_loses():
    x = np.linspace(-1, 1, 5000)[None]
    truth = np.random.default_rng(0).normal(size=12)
    powers = np.arange(12)[:, None]
    regression = SparseRegression(lambda x: x**powers, x, (truth @ x**powers)[None], np.random.default_rng(0), 14)
    found, residual = regression.solve([np.arange(12)], 0.0)
    assert residual < 1e-14
    np.testing.assert_allclose(found[0], truth, atol=1e-10)
