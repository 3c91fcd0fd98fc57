import textwrap
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hpcgcnn
from benchmarks.accuracy.eq27 import orbit
from hpcgcnn.data.dataset import Dataset
from hpcgcnn.model.boundary import Boundary
from hpcgcnn.model.network import Activation, Network
from hpcgcnn.report.equation import equation
from hpcgcnn.report.text import symbol
from hpcgcnn.simulation.rollout import rollout
from tests import reference
from tests.report.laws import eq27_law, in_other_units, model_of, periodic
from tests.report.reading import random_network, step_by_text
from tests.simulation.laws import random_case

FILM = orbit(np.random.default_rng(0).random((16, 20)), 30)


@given(
    radii=st.sampled_from([(2,), (1, 1), (0, 1, 1)]),
    lags=st.integers(1, 2),
    channels=st.integers(1, 2),
    drives=st.integers(0, 1),
    activations=st.lists(st.sampled_from(Activation), max_size=4),
    units=st.sampled_from([(1, 0), (1e-7, 0), (3, 273.15), (1, 1e4)]),
)
def test_the_printed_law_steps_as_the_stored_one(radii, lags, channels, drives, activations, units):
    rng, (scale, offset) = np.random.default_rng(0), units
    inputs = np.prod(2 * np.array(radii) + 1) * lags * (channels + drives)
    network = in_other_units(random_network(rng, inputs, channels, activations), scale, offset)
    law = periodic(network, radii, lags, drives)
    film = offset + scale * rng.uniform(-1, 1, (4, channels + drives, *(5, 6, 7)[: len(radii)]))
    frames, drive = film[:, :channels], film[:, channels:] if drives else None
    model = model_of(law, Dataset.of_arrays(film, channels=channels))
    printed = step_by_text(equation(model), film, model.channel_names)
    np.testing.assert_allclose(printed, rollout(law, frames, 1, drive)[0], rtol=0, atol=1e-8 * scale)


@pytest.mark.parametrize("seed", range(25))
def test_any_law_is_printed_as_it_steps(seed):
    law = random_case(seed)[0]
    law, stencil = law.under(Boundary.periodic(law.stencil.dimensions)), law.stencil
    width = stencil.channels + stencil.drive_channels
    film = np.random.default_rng(0).uniform(-1, 1, (4, width, *(5, 6, 7)[: stencil.dimensions]))
    model = model_of(law, Dataset.of_arrays(film, channels=stencil.channels))
    frames, drive = np.split(film, [stencil.channels], axis=1)
    expected = rollout(law, frames, 1, drive if drive.size else None)[0]
    np.testing.assert_allclose(step_by_text(equation(model), film, model.channel_names), expected, rtol=0, atol=1e-8)


def test_eq27_reads_as_in_the_paper():
    assert " ".join(equation(model_of(eq27_law(), Dataset.of_arrays(FILM))).split()) == (
        "s1 = u[t,y-1,x-1] + u[t,y-1,x+1] + u[t,y+1,x-1] + u[t,y+1,x+1] "
        "u[t+1,y,x] = (1 - 0.96*u[t,y,x]**2 "
        "- 0.112*(u[t,y-1,x]**2 + u[t,y,x-1]**2 + u[t,y,x+1]**2 + u[t,y+1,x]**2) - 0.012*s1**2) "
        "# Boundary: y periodic, x periodic"
    )


def test_what_rounding_left_of_a_zero_is_not_printed():
    def step(u):
        return 3.9 * u - 3.9 * u**2

    film = reference.iterate(step, np.random.default_rng(0).random(50), 20)
    assert hpcgcnn.GCNN().fit(film).equation().startswith("u[t+1,x] = 3.9*(u[t,x] - u[t,x]**2)\n")


def test_an_automaton_is_printed_with_its_rounding():
    majority = periodic(Network.linear(0, [1 / 3] * 3), (1,), levels=(0, 255))
    film = 255.0 * np.random.default_rng(0).integers(0, 2, (3, 1, 40))
    printed = step_by_text(equation(model_of(majority, Dataset.of_arrays(film))), film, "u")
    np.testing.assert_array_equal(printed, rollout(majority, film, 1)[0])


def test_channel_names_and_a_fixed_boundary_are_stated():
    law = replace(periodic(Network.linear(0, [0.5, 0, 0]), (1,)), boundary=Boundary(("fixed",), 2.5))
    text = equation(model_of(law, Dataset.of_arrays(FILM[:, :, 0]), names=("sea level",)))
    assert text == "`sea level`[t+1,x] = 0.5*`sea level`[t,x-1]\n# Boundary: x fixed at 2.5"


@pytest.mark.filterwarnings("ignore:.*outside the range")
@pytest.mark.parametrize("activation", ["saturating", "square"])
def test_printed_saved_shown_and_simulated_laws_agree(activation, tmp_path, cli):
    settings = {"activation": activation, "max_units": 4, "iterations": 20, "restarts": 1, "dx": 1.0, "dt": 1.0}
    model = hpcgcnn.GCNN(method="paper", boundary="periodic", **settings).fit(FILM[:, 0])
    model.save(tmp_path / "law.h5")
    text = model.equation()
    assert hpcgcnn.load(tmp_path / "law.h5").equation() == text
    assert textwrap.indent(text, "  ") in cli("show", "law.h5").stdout
    assert "+/-" in text
    np.testing.assert_allclose(step_by_text(text, FILM, "u"), model.predict(FILM[:, 0]), rtol=0, atol=1e-8)


def test_a_name_cannot_leave_its_line_or_its_comment():
    name = "a`\nraise SystemExit"
    assert symbol(name) == r"`a\u0060\u000araise SystemExit`"
