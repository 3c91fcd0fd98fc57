"""The algebra under the search, each piece against a plain computation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpcgcnn.identify.correction import without_noise_bias
from hpcgcnn.identify.draft import Draft
from hpcgcnn.identify.film import Film
from hpcgcnn.identify.forms import cell_forms, difference_forms
from hpcgcnn.identify.samples import gather
from hpcgcnn.identify.selection import Regression
from hpcgcnn.identify.stencils import Reach, group_of, possible_symmetries
from hpcgcnn.identify.terms import library
from hpcgcnn.identify.units import SharedUnit, lattice_families
from hpcgcnn.identify.unrolling import train_through_rollouts
from hpcgcnn.identify.wild_values import without_wild_values
from hpcgcnn.identify.windows import Windows
from hpcgcnn.model.boundary import Boundary
from hpcgcnn.model.network import Activation
from hpcgcnn.simulation.footage import Footage
from tests.auto.films import iterate, laplacian, logistic, smooth


def random_draft(seed, dimensions, symmetric, differences):
    """Two outputs, a random part of a cubic library, and a tanh unit of each family."""
    rng = np.random.default_rng(seed)
    taps = Reach(1, 1).taps(2, (5,) * dimensions)
    group = group_of(list(possible_symmetries(dimensions)) * symmetric, taps)
    terms = library(difference_forms(taps) if differences else cell_forms(taps, group), group, 3, 120)
    families = lattice_families(taps, group, 1)
    units = tuple(SharedUnit(f, Activation.TANH, rng.normal(0, 0.3, 1 + f.views.shape[1])) for f in families)
    blank = Draft.blank(terms, units, 2)
    shape = blank.coefficients.shape
    return (
        blank.with_coefficients(rng.normal(size=shape) * (rng.random(shape) < 0.4)),
        group,
        rng.normal(size=(len(taps), 9)),
    )


drafts = st.builds(random_draft, st.integers(0, 999), st.integers(1, 2), st.booleans(), st.booleans())


@given(drafts)
def test_a_draft_and_its_networks_are_one_function(drawn):
    draft, _, inputs = drawn
    for network in (draft.network, draft.cubes):
        np.testing.assert_allclose(network(inputs.T).T, draft.predict(inputs), rtol=1e-9, atol=1e-9)
    assert Activation.SQUARE not in draft.cubes.activations


@given(drafts)
def test_a_draft_has_the_symmetries_of_its_group(drawn):
    draft, group, inputs = drawn
    for order in group:
        np.testing.assert_allclose(draft.predict(inputs[order]), draft.predict(inputs), rtol=1e-9, atol=1e-9)


@given(drafts)
def test_sensitivities_match_finite_differences(drawn):
    draft, _, inputs = drawn
    step = 1e-6 * np.random.default_rng(0).normal(size=draft.size)
    change = (draft.moved(step).predict(inputs) - draft.moved(-step).predict(inputs)) / 2
    np.testing.assert_allclose(draft.sensitivities(inputs) @ step, change, atol=1e-11)


@pytest.mark.parametrize(("dimensions", "order"), [(1, 2), (2, 8), (3, 48)])
def test_all_symmetries_make_the_group_of_the_cube(dimensions, order):
    assert len(group_of(list(possible_symmetries(dimensions)), Reach(1, 1).taps(1, (5,) * dimensions))) == order


def test_differences_are_the_usual_stencils():
    forms = difference_forms(Reach(2, 1).taps(1, (9,)))
    by_order = forms.weights[np.argsort(forms.costs)][1:]
    usual = [[0, 0, 1, 0, 0], [0, -0.5, 0, 0.5, 0], [0, 1, -2, 1, 0], [-0.5, 1, 0, -1, 0.5], [1, -4, 6, -4, 1]]
    np.testing.assert_array_equal(by_order, usual)


@pytest.mark.parametrize("seed", range(4))
def test_selection_undoes_a_misleading_first_choice(seed):
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(40, 500))
    columns[9] = columns[3] + columns[17] + 0.3 * columns[9]  # the best single column, and not in the law
    target = columns[3] + columns[17] + 0.01 * rng.normal(size=500)
    regression = Regression(lambda x: x.copy(), columns, target[None], rng)
    chosen = regression.select(np.arange(40), 0.0, 20)
    assert sorted(chosen[0]) == [3, 17]
    reference = np.linalg.lstsq(columns[[3, 17]].T, target)[0]
    np.testing.assert_allclose(regression.solve(chosen, 0.0)[0][0, [3, 17]], reference, rtol=1e-9)


def test_jitter_on_linear_columns_is_ridge_regression():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(3, 3000))
    target = np.array([1.0, -2.0, 0.5]) @ inputs
    found, _ = Regression(lambda x: x.copy(), inputs, target[None], rng).solve([np.arange(3)], 0.5)
    ridge = np.linalg.solve(inputs @ inputs.T + 3000 * 0.25 * np.eye(3), inputs @ target)
    np.testing.assert_allclose(found[0], ridge, atol=0.02)


def test_the_noise_correction_removes_the_bias_of_least_squares():
    rng, taps = np.random.default_rng(0), Reach(0, 1).taps(1, (1,))
    clean = rng.normal(size=(1, 200_000))
    inputs, targets = (values + rng.normal(0, 0.2, clean.shape) for values in (clean, 1 - 0.5 * clean**2))
    terms = library(cell_forms(taps, group_of([], taps)), group_of([], taps), 2, 9)
    plain = np.polynomial.polynomial.polyfit(inputs[0], targets[0], 2)
    corrected = without_noise_bias(Draft(terms, (), plain[None]), inputs, targets, np.array([0.2]), taps)
    assert abs(plain[2] + 0.5) > 0.03
    np.testing.assert_allclose(corrected.coefficients[0], [1, -0.5], atol=0.008)


def test_training_through_rollouts_recovers_a_spoilt_law():
    frames = iterate(lambda u: u + 0.2 * laplacian(u), smooth(0, 50, 3), 10)[:, None]
    film, taps = Film.of(Footage.of(frames), 0.0, 1), Reach(1, 1).taps(1, (50,))
    terms = library(cell_forms(taps, group_of([], taps)), group_of([], taps), 1, 0).keep(np.arange(1, 4))
    windows = Windows.of(film, film.clips, taps, Boundary.periodic(1))
    trained = train_through_rollouts(Draft(terms, (), np.array([[0.5, 0.3, 0.1]])), windows)
    np.testing.assert_allclose(trained.network.direct[0], [0.2, 0.6, 0.2], atol=1e-5)


def test_samples_never_reach_before_a_recording_or_past_an_open_end():
    frames = logistic(cells=6, frames=4)[:, None]
    film, taps = Film.of(Footage.of(frames), 0.0, 1), Reach(1, 2).taps(1, (6,))
    places = np.array([[0, 1, 3], [0, 2, 0], [0, 2, 3]])
    values = gather(film, places, taps, Boundary(("edge",)), rounded=False)
    assert np.isfinite(values).all(axis=0).tolist() == [False, False, True]
    expected = [*frames[1, 0, 2:5], *frames[0, 0, 2:5], frames[2, 0, 3]]
    np.testing.assert_allclose(values[:, 2] * film.scaling.spread + film.scaling.centre, expected)


def test_only_isolated_extremes_are_wild():
    pulse = iterate(lambda u: u + 0.2 * laplacian(u), np.eye(1, 400, 200)[0], 20)[:, None]
    assert without_wild_values([pulse])[1] == 0
    pulse[5, 0, 7] = 1e4
    [cleaned], count = without_wild_values([pulse])
    assert count == 1 and np.argwhere(np.isnan(cleaned)).tolist() == [[5, 0, 7]]
