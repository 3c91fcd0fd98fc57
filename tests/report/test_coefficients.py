import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from sklearn.preprocessing import PolynomialFeatures

from benchmarks.accuracy.coverage import TRUTH
from benchmarks.accuracy.eq27 import orbit
from hpcgcnn.data.dataset import Dataset
from hpcgcnn.data.samples import Samples
from hpcgcnn.model.network import Activation, Network
from hpcgcnn.report.coefficients import standard_errors
from hpcgcnn.report.identification import readable_law
from tests.report.laws import eq27_law, periodic, report_on
from tests.report.reading import random_network

POWERS = [Activation.SQUARE, Activation.CUBE]
RNG = np.random.default_rng(0)
FILM = orbit(RNG.random((24, 24)), 30) + RNG.normal(0, 0.005, (30, 1, 24, 24))


def expanded(network):
    """The monomials of a network on the channels of one cell."""
    film = np.random.default_rng(0).uniform(-1, 1, (3, network.n_inputs, 9))
    law = periodic(network, (0,), drive_channels=network.n_inputs - network.n_outputs)
    dataset, names = Dataset.of_arrays(film, channels=network.n_outputs), [f"x{k}" for k in range(network.n_inputs)]
    found = report_on(law, dataset, names=names)[0]["monomials"]
    return dict(zip((name.replace("[t,x]", "") for name in found["names"]), found["coefficients"].T, strict=True))


@given(st.integers(2, 4), st.integers(1, 2), st.lists(st.sampled_from(POWERS), max_size=4))
def test_the_coefficients_are_those_that_interpolate_the_network(inputs, outputs, activations):
    rng = np.random.default_rng(inputs)
    network, x = random_network(rng, inputs, outputs, activations), rng.uniform(-1, 1, (200, inputs))
    library = PolynomialFeatures(3).fit(x)
    names = [name.replace("^", "**").replace(" ", "*") for name in library.get_feature_names_out()]
    expected = dict(zip(names, np.linalg.lstsq(library.transform(x), network(x))[0], strict=True))
    found = expanded(network)
    assert found.keys() == {name for name, values in expected.items() if np.abs(values).max() > 1e-9}
    for name, values in found.items():
        np.testing.assert_allclose(values, expected[name], atol=1e-9)


def test_terms_that_cancel_vanish():
    matrix = np.array([[0, 0.3, 0], [0.3, 0, 0.7], [0, 0.7, 0]])
    values, vectors = np.linalg.eigh(matrix)
    found = expanded(Network.of_units(Activation.SQUARE, 0, vectors.T, values))
    assert {name: value.item() for name, value in found.items()} == pytest.approx({"x0*x1": 0.6, "x1*x2": 1.4})


@pytest.mark.parametrize("scale", [1, 2.0**-300, 1e6])
def test_eq27_has_its_sixteen_monomials(scale):
    monomials = report_on(eq27_law(scale, 0), FILM * scale)[0]["monomials"]
    expected = {name: value * scale if name == "1" else value / scale for name, value in TRUTH.items()}
    found = dict(zip(monomials["names"], monomials["coefficients"][0], strict=True))
    assert found == pytest.approx(expected, rel=1e-12, abs=0)
    shares = monomials["standard_errors"] / np.abs(monomials["coefficients"])
    assert 1e-5 < shares.min() < shares.max() < 0.2


def test_a_field_far_from_zero_is_expanded_about_a_round_value():
    contents, _ = report_on(eq27_law(1, 1000), FILM + 1000)
    assert "u is measured from 1000." in readable_law(contents)
    np.testing.assert_allclose(contents["monomials"]["coefficients"][0, [0, 1]], [1, -0.012])


@pytest.mark.parametrize(("radius", "words"), [(2, "smaller monomials"), (2, "no error bars"), (6, "not multiplied")])
def test_huge_expansions_are_bounded(radius, words):
    weights = np.random.default_rng(0).normal(0, 0.01, (1, (2 * radius + 1) ** 2))
    law = periodic(Network.of_units(Activation.CUBE, 0.1, weights, [1]), (radius, radius))
    expansion = readable_law(report_on(law, FILM)[0]).partition("\n\n")[2]
    assert words in expansion
    assert len(expansion.splitlines()) < 25


def every_place(frames, cells):
    times, columns = np.divmod(np.arange(frames * cells), cells)
    return Samples(Dataset.of_arrays(np.zeros((frames, 1, cells))), np.c_[0 * times, times, columns])


@pytest.mark.parametrize("correlation", [0, 2])
def test_error_bars_match_the_scatter_between_films(correlation):
    """Where cells are correlated, the textbook formula is several times too small."""
    rng, blocks = np.random.default_rng(1), every_place(128, 128).blocks()
    slopes, bars, textbook = [], [], []
    for _ in range(80):
        x, noise = (gaussian_filter(rng.normal(size=(128, 128)), correlation, mode="wrap").ravel() for _ in "xy")
        slopes.append(x @ noise / (x @ x))
        bars.append(standard_errors(x[:, None], noise, blocks, np.eye(1), rng)[0])
        textbook.append(noise.std() / np.sqrt(x @ x))
    assert np.mean(bars) == pytest.approx(np.std(slopes), rel=0.25)
    assert (np.mean(textbook) < np.std(slopes) / 3) == (correlation > 0)


def test_coefficients_that_the_cells_do_not_determine_have_infinite_bars():
    a, b, y = np.random.default_rng(0).normal(size=(3, 400))
    errors = standard_errors(
        np.c_[a, 2 * a, b, 0 * a], y, every_place(20, 20).blocks(), np.eye(4), np.random.default_rng(0)
    )
    assert np.isinf(errors).tolist() == [True, True, False, True]


@pytest.mark.parametrize(("frames", "cells"), [(1, 500), (500, 1), (2, 500), (100, 100)])
def test_a_film_of_any_shape_is_cut_into_enough_blocks(frames, cells):
    assert len(np.unique(every_place(frames, cells).blocks())) == 64
