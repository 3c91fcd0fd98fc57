"""A law meets a film that is stored otherwise than its own, or is of something else."""

import h5py
import numpy as np
import pytest
import xarray as xr

import hpcgcnn
from hpcgcnn import InputError


def drifting(seed, name="u", units="K", dt=1.0, dx=1.0, length="km"):
    u, frames = np.random.default_rng(seed).normal(size=(12, 12)), []
    for _ in range(12):
        frames.append(u)
        u = 0.5 * u + 0.3 * np.roll(u, 1, 1) + 0.2 * np.roll(u, 1, 0)
    steps = {"time": (dt, "s"), "y": (-dx, length), "x": (dx, length)}
    coordinates = {axis: (axis, np.arange(12) * step, {"units": unit}) for axis, (step, unit) in steps.items()}
    return xr.DataArray(np.array(frames), coordinates, tuple(steps), name, {"units": units})


@pytest.fixture(scope="module")
def model():
    return hpcgcnn.GCNN(radius=1, lags=1, max_units=1, boundary="periodic").fit(drifting(0))


@pytest.mark.parametrize("axes", ["x", "y", "xy"])
def test_an_axis_that_runs_the_other_way_is_flipped(model, axes):
    film = drifting(1).isel(dict.fromkeys(axes, slice(None, None, -1)))
    xr.testing.assert_allclose(model.predict(film[:4], 2), film[4:6], atol=1e-9)
    xr.testing.assert_allclose(hpcgcnn.simulate(model, film[:4], 2), film[3:6], atol=1e-9)
    assert model.score(film) > -1e-9 and model.score([drifting(2), film]) > -1e-9


def test_a_result_that_records_no_directions_shows_them_in_its_example(model, cli, tmp_path):
    model.save(tmp_path / "law.h5")
    with h5py.File(tmp_path / "law.h5", "r+") as file:
        del file["model"].attrs["space_directions"]
    film = drifting(1)[:, ::-1, ::-1]
    assert hpcgcnn.load(tmp_path / "law.h5").score(film) > -1e-9
    film[:4].to_netcdf(tmp_path / "film.nc")
    cli("predict", "law.h5", "film.nc", "run.steps=1", "-o", "later.h5")
    with h5py.File(tmp_path / "later.h5") as file:
        truth = film[4].sel(x=file["x_position"][()], y=file["y_position"][()])
        np.testing.assert_allclose(file["frames"][-1].squeeze(), truth, atol=1e-9)


@pytest.mark.parametrize("change", [{"name": "v"}, {"units": "degC"}, {"length": "m"}, {"dx": 1.1}, {"dt": 2}], ids=str)
def test_another_quantity_unit_or_step_is_refused(model, change):
    film = drifting(1, **change)
    for use in (model.predict, model.score, lambda film: hpcgcnn.simulate(model, film, 1)):
        with pytest.raises(InputError, match=r"data\.allow_unlike"):
            use(film)
    assert model.score(film, allow_unlike=True) > -1e-9


def test_other_spellings_and_the_steps_that_a_fit_overruled_are_alike(model):
    assert model.score(drifting(1, units="kelvin", dx=1000, length="metres")) > -1e-9
    overruling = hpcgcnn.GCNN(radius=1, lags=1, max_units=1, boundary="periodic", dx=5, dt=60).fit(drifting(0))
    np.testing.assert_allclose(overruling.predict(drifting(1)[:4, ::-1]), drifting(1)[4:5, ::-1], atol=1e-9)


def test_steps_that_were_given_as_arguments_do_not_hide_a_films_own():
    model = hpcgcnn.GCNN(radius=1, lags=1, max_units=1, dx=1, dt=1).fit(drifting(0).values)
    with pytest.raises(InputError, match="its dt is 2 s, not 1; its dx along y is 4 km"):
        model.score(drifting(1, dx=4, dt=2))
