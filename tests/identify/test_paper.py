import numpy as np
import pytest
from fastcan import FastCan

import hpcgcnn
from hpcgcnn import kernels
from hpcgcnn.identify.paper import Pursuit
from hpcgcnn.model.network import Activation
from hpcgcnn.optimize.regression import ForwardRegression
from hpcgcnn.optimize.swarm import Swarms
from hpcgcnn.parallel.world import World
from hpcgcnn.running.driver import Driver
from hpcgcnn.settings.deck import deck_of
from tests import reference

QUICK = {"method": "paper", "max_units": 12, "iterations": 40, "restarts": 2}
TINY = "fit.max_units=4", "fit.iterations=12", "fit.particles=11", "fit.samples=301", "lattice.shape=[17,19]"


def regression(candidates, y, **settings):
    job = ForwardRegression(candidates.__getitem__, len(candidates), y, deck_of("identify", **settings).fit, World())
    Driver().complete(job)
    return job


def dictionary(samples=333, count=17):
    rng = np.random.default_rng(0)
    candidates = np.tanh(rng.normal(size=(count, 5)) @ rng.normal(size=(5, samples)))
    return candidates, candidates[[2, 7, 11]].T @ [1.0, -0.6, 0.3] + rng.normal(0, 0.05, samples)


def test_table_2_is_the_default():
    fit = deck_of("identify", method="paper").fit
    assert (fit.max_units, fit.target_esr, fit.particles, fit.iterations) == (200, 1e-5, 100, 500)
    assert (fit.swarm_tolerance, fit.apress_penalty, fit.restarts, fit.samples) == (1e-5, 10, 10, 2000)


def test_the_pursuit_follows_eqs_12_to_16():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (257, 3))
    y, fit = x[:, 0] * x[:, 1] + x[:, 2], deck_of("identify", **QUICK, target_esr=0.05).fit
    job = Pursuit(x, y, Activation.SATURATING, Swarms(x, Activation.SATURATING, fit), 0)
    Driver().complete(job)
    residual, explained = y, [0.0]
    for unit in job.state.units:
        g = reference.ACTIVATIONS[0](unit[0] + x @ unit[1:])
        explained.append((residual @ g) ** 2 / (g @ g))
        residual = residual - (residual @ g) / (g @ g) * g
    np.testing.assert_allclose(job.state.residual, residual, atol=1e-13)
    np.testing.assert_allclose(job.state.esr, 1 - np.cumsum(explained) / (y @ y), atol=1e-13)
    assert job.state.esr[-1] < 0.05 <= job.state.esr[-2]


def test_the_regression_follows_the_printed_algorithm():
    candidates, y = dictionary()
    job, (order, err, apress) = regression(candidates, y), reference.forward_regression(candidates, y)
    assert job.order == order
    np.testing.assert_allclose([job.err, job.apress], [err, apress], rtol=1e-7)
    chosen, coefficients = job.solution()
    assert chosen == order[: np.argmin(apress) + 1]
    np.testing.assert_allclose(coefficients, np.linalg.lstsq(candidates[chosen].T, y)[0], atol=1e-11)


@pytest.mark.parametrize("selection", ["err", "information"])
def test_err_agrees_with_fastcan(selection):
    candidates, y = dictionary()
    candidates, y = candidates - candidates.mean(1, keepdims=True), y - y.mean()  # as fastcan does
    job = regression(candidates, y, selection=selection)
    # Given an order, fastcan computes ERR along it; given none, it chooses by ERR itself.
    peer = FastCan(10, indices_include=job.order[:10] if selection == "information" else None, verbose=0)
    peer.fit(candidates.T, y)
    assert job.order[:10] == peer.indices_.tolist()
    np.testing.assert_allclose(job.err[:10], peer.scores_, atol=1e-12)


def test_duplicate_and_empty_candidates_are_skipped():
    candidates, y = dictionary(count=12)
    job = regression(np.concatenate([candidates, 2 * candidates, np.zeros((1, len(y)))]), y)
    assert len(job.order) == 12 and np.isfinite([job.err, job.apress]).all()


@pytest.mark.parametrize("shape", [(200,), (14, 15), (6, 7, 8)])
def test_a_driven_law_with_two_channels_and_lags_is_learnt(shape):
    rng = np.random.default_rng(0)
    drive, frames = rng.uniform(-1, 1, (30, *shape)), rng.uniform(-1, 1, (30, 2, *shape))
    for t in range(2, 30):
        frames[t] = 0.5 * np.roll(frames[t - 2, 1], 1, -1) + 0.4 * drive[t - 1], np.clip(2 * frames[t - 1, 0], -1, 1)
    settings = QUICK | {"iterations": 150, "max_units": 3 * len(shape), "samples": 500 * len(shape)}
    model = hpcgcnn.GCNN(**settings, lags=2, axes="tc" + "zyx"[-len(shape) :], boundary="periodic")
    ahead = model.fit(frames[:25], drive=drive[:25]).predict(frames[:25], 3, drive=drive)
    expected = reference.law_orbit(model.model_.law, frames[:25], 3, drive[:, None])[1:]
    np.testing.assert_allclose(ahead, expected, atol=1e-12)
    assert np.std(ahead[0] - frames[25]) < 0.5 * np.std(frames[25])


def test_the_papers_experiment_at_a_fraction_of_its_size(cli, decks, tmp_path):
    cli("run", decks / "wei_billings.toml", "fit.max_units=60", "fit.restarts=2", "fit.iterations=200", ranks=2)
    model = hpcgcnn.load(tmp_path / "wei_billings.h5")
    truth = reference.iterate(reference.eq27, np.random.default_rng(0).random((128, 128)), 20)
    assert np.sqrt(np.mean((model.predict(truth[:20])[0] - truth[20]) ** 2)) < 0.04
    curves = model.report_["curves"]
    assert (np.diff(curves["esr"]) <= 0).all() and model.n_units_ == curves["apress"].argmin() + 1


def test_a_real_film_beats_the_last_frame(cli, tmp_path, public_data):
    settings = "fit.method=paper", "lattice.boundary=edge", "fit.max_units=15", "fit.restarts=4"
    cli("identify", public_data / "fields/bz_video.npy", *settings, "-o", "bz.h5", ranks=2)
    errors = hpcgcnn.load(tmp_path / "bz.h5").report_["held_out"]
    assert (errors["model"][:3] < errors["last_frame"][:3]).all()


@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_one_seed_gives_one_model_on_any_ranks_and_variant(cli, decks, tmp_path, precision):
    def fitted(*more, **options):
        cli("run", decks / "wei_billings.toml", *TINY, f"run.precision={precision}", *more, "--overwrite", **options)
        model = hpcgcnn.load(tmp_path / "wei_billings.h5")
        return model.model_.law.equations, model.report_["curves"]

    expected = fitted()
    for ranks in (2, 3, 13) if precision == "float64" else (3,):
        np.testing.assert_equal(fitted(ranks=ranks), expected)
    for variant in set(kernels.runnable_variants()) - {"baseline", kernels.variant()}:
        np.testing.assert_equal(fitted(env={"HPCGCNN_VARIANT": variant}), expected)
    assert fitted("seed=1")[0] != expected[0]


def test_units_and_types_change_only_the_units_of_the_result():
    film = (100 * reference.iterate(reference.eq27, np.random.default_rng(0).random((12, 12)), 9) + 100).astype("u1")

    def ahead(frames):
        return hpcgcnn.GCNN(**QUICK).fit(frames).predict(frames[-1], 2)

    np.testing.assert_array_equal(ahead(film), ahead(film.astype(">f8")))
    np.testing.assert_array_equal(ahead(film), ahead(film * 2.0**-70) * 2.0**70)
    np.testing.assert_allclose(ahead(film), ahead(film + 4096.0) - 4096, atol=1e-8)


def test_a_constant_field_is_predicted_as_constant():
    film = np.full((5, 9, 9), 273.15)
    np.testing.assert_array_equal(hpcgcnn.GCNN(**QUICK).fit(film).predict(film, 3), film[:3])


def test_a_handful_of_samples_is_refused_with_the_minimum():
    with pytest.raises(hpcgcnn.InputError, match="at least 11 samples"):
        hpcgcnn.GCNN(method="paper").fit(np.random.default_rng(0).random((2, 4, 4)))
    with pytest.raises(hpcgcnn.InputError, match="at least 11 samples"):
        hpcgcnn.GCNNRegressor(method="paper").fit(np.eye(3), np.ones(3))
