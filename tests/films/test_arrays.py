import h5py
import numpy as np
import pytest
import xarray
from scipy.io import savemat

from hpcgcnn import InputError
from hpcgcnn.io.films.opening import film_of_arrays
from hpcgcnn.settings.sections import Data
from tests.films.saving import frames, matlab_73, opened

FILM = np.arange(6 * 4 * 5, dtype=float).reshape(6, 4, 5)
GRID = np.indices(FILM.shape)


def write_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def write_packed_netcdf(path):
    dataset = xarray.Dataset({"rain": (("lat", "lon", "time"), FILM.transpose(1, 2, 0))})
    packing = {"dtype": "int16", "scale_factor": 0.5, "add_offset": 8.0, "_FillValue": -1}
    dataset.to_netcdf(path, engine="h5netcdf", encoding={"rain": packing})


def write_frames(path):
    path.mkdir()
    for time, frame in enumerate(FILM):
        np.save(path / f"frame{8 + time}.npy", frame)


@pytest.mark.parametrize(
    ("name", "write", "settings"),
    [
        ("a.npy", lambda p: np.save(p, FILM.astype(">u2")), {}),
        ("a.npy", lambda p: np.save(p, np.asfortranarray(FILM.transpose(1, 0, 2))), {"axes": "YTX"}),
        ("a.npz", lambda p: np.savez_compressed(p, u=FILM.transpose(1, 2, 0), t=np.arange(6), note="text"), {}),
        ("a.npz", lambda p: np.savez(p, u=FILM, v=-FILM), {"variable": "u"}),
        ("A.H5", lambda p: write_hdf5(p, **{"run/u": FILM.astype("f4"), "x": np.arange(5)}), {}),
        ("a.nc", write_packed_netcdf, {}),
        ("a.mat", lambda p: savemat(p, {"u": FILM.transpose(1, 2, 0) + 1e-9j, "t": np.arange(6)}), {}),
        ("frames", write_frames, {"axes": "yx"}),
        ("frames", write_frames, {"axes": "tyx"}),
        (
            "a.npz",
            lambda p: np.savez(p, u=FILM, notes={}, land_mask=FILM > 3, **dict(zip("TYX", GRID, strict=True))),
            {},
        ),
    ],
)
def test_a_film_reads_the_same_however_it_was_saved(tmp_path, name, write, settings):
    write(tmp_path / name)
    np.testing.assert_array_equal(frames(tmp_path / name, **settings)[:, 0], FILM)


def test_channels_crop_bin_and_missing_values(tmp_path):
    np.savez(
        tmp_path / "a.npz",
        u=FILM,
        v=np.where(FILM == 7, -99.99, -FILM).astype("f4"),
        x=np.arange(5) / 2,
        y=np.arange(4),
    )
    settings = {"variable": ["v", "u"], "crop": [[0, 4], [1, 5]], "bin": [2, 4], "missing": -99.99}
    expected = np.stack([np.where(FILM == 7, np.nan, -FILM), FILM], 1)[..., 1:].reshape(6, 2, 2, 2, 1, 4).mean((3, 5))
    np.testing.assert_array_equal(frames(tmp_path / "a.npz", **settings), expected)
    film = opened(tmp_path / "a.npz", **settings)
    assert (film.recordings[0].film_axes, film.channel_names, film.dx) == ("tcyx", ("v", "u"), (2.0, 2.0))


def test_gaps_in_time_split_a_recording_and_repeats_are_refused(tmp_path):
    np.savez(tmp_path / "gap.npz", u=FILM, time=[0, 31, 59, 151, 181, 212])
    first, second = opened(tmp_path / "gap.npz").recordings
    np.testing.assert_array_equal([part.read(range(3))[:, 0] for part in (first, second)], [FILM[:3], FILM[3:]])
    np.savez(tmp_path / "repeat.npz", u=FILM, time=[0, 1, 2, 2, 3, 4])
    with pytest.raises(InputError, match="frame 2 is at 2, and the next at 2"):
        opened(tmp_path / "repeat.npz")
    assert len(frames(tmp_path / "repeat.npz", dt=1)) == 6


@pytest.mark.parametrize(
    ("name", "write", "settings", "message"),
    [
        ("a.npz", lambda p: np.savez(p, u=FILM, v=FILM), {}, r"several arrays \(u, v\).*data.variable"),
        ("a.npz", lambda p: np.savez(p, temperature=FILM), {"variable": "temprature"}, "did you mean temperature"),
        ("a.npy", lambda p: np.save(p, FILM), {"axes": "tx"}, "names 2 axes"),
        ("a.npy", lambda p: np.save(p, FILM), {"axes": "txx"}, "data.axes"),
        ("a.npy", lambda p: np.save(p, FILM), {"crop": [[0, 9]]}, "data.crop"),
        ("a.npy", lambda p: np.save(p, FILM.ravel()), {}, "a film has time"),
        ("a.npy", lambda p: np.save(p, np.array([[{}]])), {}, "a.npy"),
        ("a.npy", lambda p: p.write_text("1,2\n3,4"), {}, "not a .npy"),
        ("a.mat", lambda p: savemat(p, {"u": FILM}), {}, "set data.axes"),
    ],
)
def test_what_is_ambiguous_or_unusable_is_refused(tmp_path, name, write, settings, message):
    write(tmp_path / name)
    with pytest.raises(InputError, match=message):
        frames(tmp_path / name, **settings)


@pytest.mark.parametrize(
    ("name", "settings", "shape"),
    [
        ("burgers.mat", {}, (101, 1, 256)),
        ("kuramoto_sivishinky.mat", {"bin": 8}, (251, 1, 128)),
        ("reaction_diffusion_big.npz", {"variable": ["u", "v"]}, (201, 2, 32, 32)),
        ("ostia_monthly.nc", {}, (54, 1, 18, 432)),
        ("radar_bom", {"bin": 8}, (61, 1, 64, 64)),
        ("bz_video.npy", {}, (50, 1, 40, 40)),
        ("C1-MAX_mitosis.tif", {}, (51, 1, 196, 171)),
    ],
)
def test_public_films(public_data, name, settings, shape):
    found = frames(public_data / "fields" / name, **settings)
    assert found.shape == shape and np.nanmax(np.abs(found)) < 2**16


@pytest.mark.parametrize("settings", [{}, {"axes": "yxt"}])
def test_matlab_73_has_the_axes_that_matlab_shows(tmp_path, settings):
    matlab_73(tmp_path / "a.mat", FILM)
    np.testing.assert_array_equal(frames(tmp_path / "a.mat", **settings)[:, 0], FILM)


def test_labels_put_each_recordings_axes_in_the_first_ones_order(tmp_path):
    film = xarray.DataArray(FILM, dims=("epoch", "lat", "lon"), name="u")
    film.to_netcdf(tmp_path / "1.nc", engine="h5netcdf")
    film.transpose("lon", "lat", "epoch").to_netcdf(tmp_path / "2.nc", engine="h5netcdf")
    for recording in opened(tmp_path / "*.nc").recordings:
        np.testing.assert_array_equal(recording.read(range(6))[:, 0], FILM)
    film.rename(lon="ring").to_netcdf(tmp_path / "3.nc", engine="h5netcdf")
    with pytest.raises(InputError, match="say which is which"):
        opened(tmp_path / "3.nc")


def test_an_xarrays_dates_split_it_at_gaps():
    days = np.datetime64("2020-01-01") + np.array([0, 1, 2, 9, 10, 11])
    film = film_of_arrays(xarray.DataArray(FILM, {"time": days}, ("time", "y", "x")), None, Data())
    assert [len(recording) for recording in film.recordings] == [3, 3]


def test_a_drive_at_other_times_is_refused(tmp_path):
    np.savez(tmp_path / "film.npz", u=FILM, t=[0, 1, 2, 7, 8, 9])
    np.savez(tmp_path / "drive.npz", u=FILM, t=np.arange(6))
    with pytest.raises(InputError, match=r"frame 3 of .* is at time 3, but the film's is at 7"):
        opened(tmp_path / "film.npz", drive=tmp_path / "drive.npz")
