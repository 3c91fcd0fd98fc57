from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest

import hpcgcnn
from hpcgcnn import kernels
from hpcgcnn.export.code import module_of
from hpcgcnn.export.subject import StoredLaw
from hpcgcnn.model.law import Function, network_equations
from hpcgcnn.simulation.rollout import orbit
from tests.export.results import AWKWARD_NAMES, STORED, imported_by, module, simulated
from tests.simulation.laws import random_case, random_network

fused = pytest.mark.skipif(kernels.variant() == "baseline", reason="this kernel may lack the fused multiply-add")
WRITTEN = (
    "law.terms=[{coefficient=1.0}, {coefficient=-1.4, cells=[[0],[0]]}, {coefficient=0.05, cells=[[-1],[2]]},"
    "{coefficient=0.1, cells=[{offset=[0], lag=2}]}]"
)


def exported(law):
    names = {}
    channels = "uv"[: law.stencil.channels] + "d" * law.stencil.drive_channels
    exec(module_of(StoredLaw(law, tuple(channels), "zyx"[-law.stencil.dimensions :], None, None)), names)
    return names


def plain(film):
    return film if film is None or film.shape[1] > 1 else film[:, 0]


@pytest.mark.parametrize("seed", range(40))
def test_any_law_steps_as_in_the_kernel(seed):
    law, past, drive = random_case(seed, longest=(40, 9, 5), steps=3)
    if seed % 5 == 0:
        law = replace(law, levels=(-0.5, 0.75))
    expected, names = plain(orbit(law, past, 3, drive=drive)[1:]), exported(law)
    for names["EXACT"] in (True, False):
        np.testing.assert_allclose(names["predict"](plain(past), 3, plain(drive)), expected, rtol=0, atol=1e-13)


@fused
@pytest.mark.parametrize("seed", range(40, 70))
def test_large_weights_that_cancel_give_the_same_bits(seed):
    law, past, drive = random_case(seed, longest=(40, 9, 5), steps=1, functions=(Function.TANH, Function.FOLD))
    if seed % 2:
        network = random_network(np.random.default_rng(seed), law.stencil)
        twin = replace(network, weights=network.weights * (1 + 1e-9)).then(-np.eye(network.n_outputs))
        cancelling = network_equations((network + twin).then(1e9 * np.eye(network.n_outputs)), law.stencil.taps)
        law = replace(law, equations=cancelling)
    expected = plain(orbit(law, past, 1, drive=drive))[1]
    np.testing.assert_array_equal(exported(law)["step"](plain(past), plain(drive)), expected)


@fused
@pytest.mark.parametrize(
    "settings",
    [
        ("wei-billings", "lattice.shape=[9,7]", "lattice.boundary=['reflect','fixed']", "lattice.fixed_value=0.3"),
        *((law, f"lattice.shape={shape}") for law in ("kaneko", "miller-huse") for shape in ([9], [5, 6], [3, 4, 5])),
        ("chua-yang", "lattice.shape=[6,7]", "law.parameters.threshold=-2.4"),
        ("fitzhugh-nagumo", "lattice.shape=[6,7]", "lattice.boundary=edge", "law.parameters.k=0.1"),
        (STORED / "identify.h5", "lattice.shape=[6,7]", "lattice.boundary=edge"),
        (STORED / "identify-paper.h5", "lattice.shape=[6,7]"),
    ],
)
def test_a_simulation_exports_the_law_that_repeats_it(tmp_path, settings):
    result = simulated(tmp_path, *settings, "run.steps=60")
    with h5py.File(result) as file:
        frames = file["frames"][...]
    np.testing.assert_array_equal(module(result, tmp_path)["predict"](frames[0], 60), frames[1:])


def test_a_written_law_is_exported_with_numpy_alone(cli, tmp_path):
    (tmp_path / "deck.toml").write_text('task = "simulate"')
    cli("run", "deck.toml", WRITTEN, "lattice.shape=12", "run.steps=4")
    with h5py.File(tmp_path / "deck.h5") as file:
        frames = file["frames"][...]
    names = module(tmp_path / "deck.h5", tmp_path)
    np.testing.assert_allclose(names["step"](frames[:3]), frames[3], rtol=0, atol=1e-14)
    assert imported_by(tmp_path / "model.py") == {"numpy"}
    with pytest.raises(FloatingPointError, match="at step"):
        names["predict"](frames[:2] * 100, 50)
    with pytest.raises(ValueError, match="the last 2 frames"):
        names["step"](frames[0])
    with pytest.raises(ValueError, match=r"\(\[time\], x\)"):
        names["step"](frames[None])


@fused
def test_a_law_fitted_in_kelvin_matches(tmp_path):
    film = 290 + 0.5 * np.load(STORED / "film.npy")
    model = hpcgcnn.GCNN(boundary="periodic", radius=1, lags=1, max_units=12).fit(film)
    model.save(tmp_path / "law.h5")
    np.testing.assert_array_equal(module(tmp_path / "law.h5", tmp_path)["predict"](film, 5), model.predict(film, 5))


@pytest.mark.parametrize("name", ["approximate", "approximate-paper", "saved-gcnn-regressor", "saved-mlp-regressor"])
def test_a_table_model_matches(tmp_path, name):
    x, model = np.random.default_rng(0).uniform(-2, 2, (50, 2)), hpcgcnn.load(STORED / f"{name}.h5")
    given = pd.DataFrame(x, columns=model.feature_names_in_) if hasattr(model, "feature_names_in_") else x
    np.testing.assert_allclose(module(STORED / f"{name}.h5", tmp_path)["predict"](x), model.predict(given), 0, 1e-12)


def test_names_stay_text_in_a_module(tmp_path):
    x = pd.DataFrame(np.random.default_rng(0).random((30, len(AWKWARD_NAMES))), columns=AWKWARD_NAMES)
    model = hpcgcnn.MLPRegressor(method="paper", trajectories=1, hidden=2, epochs=5).fit(x, x.sum(axis=1))
    model.save(tmp_path / "a.h5")
    names = module(tmp_path / "a.h5", tmp_path)
    assert names["INPUTS"] == AWKWARD_NAMES
    np.testing.assert_allclose(names["predict"](x[AWKWARD_NAMES[::-1]]), model.predict(x), 0, 1e-12)
    assert imported_by(tmp_path / "model.py") == {"numpy"}


@pytest.mark.parametrize("name", ["forecast", "forecast-paper"])
def test_a_forecaster_repeats_its_stored_forecast(tmp_path, name):
    names = module(STORED / f"{name}.h5", tmp_path)
    with h5py.File(STORED / f"{name}.h5") as file:
        values = names["predict"](file["series/values"][:, 0])
        stored = [file["forecast"][part][...] for part in ("value", "lower", "upper")]
    np.testing.assert_allclose([values, *names["interval"](values)], stored, 0, 1e-12)


def test_a_forecaster_with_a_log_transform_other_columns_and_holes_matches(tmp_path):
    rng = np.random.default_rng(0)
    driver = rng.standard_normal(160)
    series = np.column_stack([np.exp(np.sin(np.arange(160) / 2) + 0.4 * np.roll(driver, 2)), driver])
    model = hpcgcnn.Forecaster(horizons=[1, 4], lags=3).fit(series)
    model.save(tmp_path / "a.h5")
    names = module(tmp_path / "a.h5", tmp_path)
    assert any(each["log_strength"] for each in names["PREDICTORS"]) and any(
        any(p["columns"]) for p in names["PREDICTORS"]
    )
    series[rng.random(series.shape) < 0.2] = np.nan
    for end in range(100, 160, 3):
        np.testing.assert_allclose(names["predict"](series[:end]), model.predict(series[:end]), 0, 1e-12)
