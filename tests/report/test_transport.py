import numpy as np
import pytest
from scipy.io import loadmat
from scipy.linalg import expm

import hpcgcnn
from hpcgcnn.data.dataset import Dataset
from hpcgcnn.model.network import Activation, Network
from hpcgcnn.report.identification import readable_law
from hpcgcnn.validation.baselines import linear_baseline
from tests.report.laws import periodic, report_on


def random_film(channels, *shape):
    return np.random.default_rng(0).uniform(-1, 1, (6, channels, *shape))


def test_a_film_solved_by_fourier_transform_gives_back_its_rates():
    reaction, velocity, diffusion = -0.3, np.array([0.8, -1.5]), np.array([[0.5, 0.1], [0.1, 0.2]])
    dx, dt = (0.5, 0.25), 0.05
    k = np.stack(np.meshgrid(*(2 * np.pi * np.fft.fftfreq(48, step) for step in dx), indexing="ij"), -1)
    rates = reaction - 1j * k @ velocity - np.einsum("...i,ij,...j", k, diffusion, k)
    start = np.fft.fft2(np.random.default_rng(0).normal(size=(48, 48))) * np.exp(-2 * ((k * dx) ** 2).sum(-1))
    film = np.array([np.fft.ifft2(start * np.exp(rates * dt * step)).real for step in range(12)])[:, None]
    law = linear_baseline(Dataset.of_arrays(film), periodic(Network.linear(0, np.zeros(25)), (2, 2)), 0)
    found = report_on(law, film, dx=dx, dt=dt)[0]["transport"]
    np.testing.assert_allclose(found["reaction"], [[reaction]], rtol=0.01)
    np.testing.assert_allclose(found["advection"], [[velocity]], rtol=0.01)
    np.testing.assert_allclose(found["diffusion"], [[diffusion]], rtol=0.01)


def test_a_pure_drift_has_no_diffusion():
    contents, _ = report_on(periodic(Network.linear(0, [1, 0, 0]), (1,)), random_film(1, 30), dx=(3.0,), dt=0.5)
    assert readable_law(contents).splitlines()[-1].split() == ["#", "u", "u", "0", "6", "0"]


def test_channels_react_with_each_other():
    reaction = np.array([[0.1, -200], [0.005, -0.4]])
    law = periodic(Network.linear(0, expm(0.2 * reaction)), (0,))
    film = random_film(2, 30) * [[100], [1]]
    found = report_on(law, film, dx=(1.0,), dt=0.2)[0]["transport"]
    np.testing.assert_allclose(found["reaction"], reaction)
    assert not found["advection"].any() and not found["diffusion"].any()


def test_a_two_step_scheme_for_a_first_order_equation_gives_its_rates():
    dt, rate = 0.01, -0.5 * np.array([0, 1, 0]) - 2 * np.array([-0.5, 0, 0.5]) + 0.7 * np.array([1, -2, 1])
    adams_bashforth = periodic(Network.linear(0, np.r_[[0, 1, 0] + 1.5 * dt * rate, -0.5 * dt * rate]), (1,), lags=2)
    found = report_on(adams_bashforth, random_film(1, 30), dx=(1.0,), dt=dt)[0]["transport"]
    rates = [found[key].item() for key in ("reaction", "advection", "diffusion")]
    np.testing.assert_allclose(rates, [-0.5, 2, 0.7], rtol=2e-3)


def test_a_field_that_is_never_near_zero_is_linearised_about_its_mean():
    film = 3 + 0.1 * random_film(1, 200)
    law = periodic(Network.of_units(Activation.SQUARE, 0, [[1]], [1 / 6]) + Network.linear(1.5, [0]), (0,))
    found = report_on(law, film, dx=(1.0,), dt=1.0)[0]["transport"]
    assert found["state"].item() == pytest.approx(3, abs=0.01)
    assert found["reaction"].item() == pytest.approx(np.log(found["state"].item() / 3))


@pytest.mark.parametrize(
    ("weights", "reason"), [([0.25, 1.5, 0.25, 0, -1, 0], "second or higher order"), ([0, -1, 0, 0, 0, 0], "too much")]
)
def test_laws_that_have_no_rates_say_why(weights, reason):
    contents, _ = report_on(periodic(Network.linear(0, weights), (1,), lags=2), random_film(1, 30), dx=(1.0,), dt=1.0)
    assert reason in readable_law(contents)


def test_there_are_no_rates_without_both_steps():
    contents, _ = report_on(periodic(Network.linear(0, [1, 0, 0]), (1,)), random_film(1, 30), dx=(3.0,))
    assert "transport" not in contents


def test_the_viscosity_of_burgers_equation(public_data):
    film = loadmat(public_data / "fields/burgers.mat")["usol"].real.T
    model = hpcgcnn.GCNN(boundary="periodic", dx=1 / 16, dt=0.1, radius=3, lags=1, activation="cube", samples=4000)
    found = model.fit(film).report_["transport"]
    rates = [found[key].item() for key in ("reaction", "advection", "diffusion")]
    np.testing.assert_allclose(rates, [0, 0, 0.1], atol=2e-3)
