"""Names, units, coordinates and dates, from a film to results and back to Python."""

import json
import pickle
import re

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.base import clone

import hpcgcnn
from hpcgcnn.data import excerpt
from hpcgcnn.report import identification
from tests.conftest import ROOT
from tests.films import saving
from tests.films.saving import frames, opened

QUICK = {"method": "paper", "max_units": 2, "restarts": 1, "particles": 8, "iterations": 5}
FIELD = hpcgcnn.simulate("wei-billings", np.random.default_rng(0).random((16, 24)), 29)
FILM = xr.DataArray(
    FIELD,
    {
        "time": pd.date_range("2020-01-01", periods=30, freq="6h"),
        "lat": ("lat", 50 - np.arange(16) / 2, {"units": "degrees_north"}),
        "lon": ("lon", np.arange(24) / 4, {"units": "degrees_east", "long_name": "longitude"}),
    },
    name="sst",
    attrs={"units": "K", "long_name": "<b>sea</b> temperature"},
)


@pytest.fixture(scope="module")
def model():
    return hpcgcnn.GCNN(**QUICK).fit(FILM)


def test_labels_reach_every_result_and_summary(cli, tmp_path):
    FILM.to_netcdf(tmp_path / "sea.nc")
    reduced = "data.crop=[[2,14],[4,24]]", "data.bin=2"
    binned = FILM[:, 2:14, 4:].coarsen(lat=2, lon=2).mean()
    quick = [f"fit.{key}={value}" for key, value in QUICK.items()]
    runs = [
        cli("identify", "sea.nc", *reduced, *quick, "-o", "law.h5"),
        cli(
            "predict",
            "law.h5",
            "sea.nc",
            *reduced,
            "run.steps=4",
            "output.every=2",
            "output.stride=2",
            "-o",
            "p.h5",
            ranks=2,
        ),
        cli("score", "law.h5", "sea.nc", *reduced, "run.steps=2"),
    ]
    for run in runs:
        assert run.stdout.startswith("data:\n") and "time: 2020-01-01 to 2020-01-08 06:00:00" in run.stdout
        assert "dx: 1 degrees_north x 0.5 degrees_east" in run.stdout and "dt: 6 hours" in run.stdout
    with xr.open_dataset(tmp_path / "law.h5", group="example") as shown:
        true = shown["true"][:, 0]
        assert true.horizon.values.tolist() == [1, 5, 6] and true.attrs["units"] == "K"
        np.testing.assert_allclose(
            true, binned.sel(time=true.time, lat=true.y_position, lon=true.x_position), atol=1e-15
        )
    with xr.open_dataset(tmp_path / "p.h5") as predicted:
        np.testing.assert_array_equal(predicted.time, pd.date_range("2020-01-08 06:00", periods=3, freq="12h"))
        np.testing.assert_array_equal(predicted.y_position, binned.lat[::2])
        assert predicted.x.values.tolist() == [0, 2, 4, 6, 8] and predicted.x_position.long_name == "longitude"
        assert predicted.frames.long_name == FILM.long_name
    cli("simulate", "law.h5", "lattice.shape=[3,4]", "run.steps=2", "-o", "s.h5")
    with h5py.File(tmp_path / "s.h5") as file:
        assert next(iter(json.loads(file.attrs["summary"]))) == "data" and file["frames"].attrs["units"] == "K"
        assert (file["time"][:].tolist(), file["time"].attrs["units"]) == ([0, 6, 12], "hours")
        assert file["x_position"][:].tolist() == [0, 0.5, 1, 1.5]


def test_the_example_is_the_laws_prediction_of_the_held_out_frames():
    model = hpcgcnn.GCNN(**QUICK).fit(FIELD)
    shown = model.report_["example"]
    np.testing.assert_array_equal(shown["true"][:, 0], FIELD[23 + shown["horizon"]])
    np.testing.assert_array_equal(shown["predicted"][:, 0], model.predict(FIELD[:24], 6)[shown["horizon"] - 1])
    assert hpcgcnn.GCNN(**QUICK).fit(FIELD[:, 0]).report_["example"]["horizon"].tolist() == [1, 2, 3, 4, 5, 6]


def test_the_example_of_a_large_film_is_bounded_and_knows_its_cells(monkeypatch):
    monkeypatch.setattr(excerpt, "MOST_VALUES", 8 * 30 * 15 * 15)
    monkeypatch.setattr(identification, "EXAMPLE_VALUES", 40)
    large = xr.concat([FILM, FILM.assign_coords(lon=FILM.lon + 6) / 2], "lon")
    large = xr.concat([large, large.assign_coords(lat=FILM.lat - 8) / 3], "lat")
    shown = hpcgcnn.GCNN(**QUICK).fit(large).report_["example"]
    assert 10 < shown["true"].size <= 40
    np.testing.assert_array_equal(
        shown["true"][:, 0], large.values[np.ix_(23 + shown["horizon"], shown["y"], shown["x"])]
    )
    np.testing.assert_array_equal(shown["x_position"], large.lon[shown["x"]])


def test_groups_auxiliary_variables_and_odd_names_of_axes(tmp_path):
    with saving.netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        for name, size, attributes in [
            ("nj", 16, {"axis": "Y", "units": "km"}),
            ("ni", 24, {"standard_name": "projection_x_coordinate", "units": "km"}),
            ("k", 30, {"units": "days since 2001-02-20", "calendar": "360_day"}),
        ]:
            file.createVariable(name, "f8", [file.createDimension(name, size)]).setncatts(attributes)
            file[name][:] = np.arange(size)
        for name in ("ice", "ice_error", "quality"):
            file.createVariable(f"run/{name}", "f8", ("nj", "ni", "k"))[:] = FIELD.transpose(1, 2, 0) * len(name)
        file["run/ice"].ancillary_variables = "ice_error"
        file["run/quality"].flag_meanings = "good bad"
    np.testing.assert_array_equal(frames(tmp_path / "a.nc")[:, 0], 3 * FIELD)
    np.testing.assert_array_equal(frames(tmp_path / "a.nc", variable="quality")[:, 0], 7 * FIELD)
    film = opened(tmp_path / "a.nc")
    assert (film.origin["variable"], film.dx, film.recordings[0].stamps.calendar) == ("run/ice", (1, 1), "360_day")


@pytest.mark.filterwarnings("ignore::hpcgcnn.RangeWarning")
@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2020-01-01 00:00:00.25", periods=33, freq="100ms"),
        pd.date_range("2020-01-01", periods=33, freq="MS"),
        pd.date_range("2020-01-31", periods=33, freq="ME"),
        pd.date_range("1990-01-01", periods=33, freq="YS"),
        xr.date_range("2020-01-30", periods=33, calendar="noleap", use_cftime=True),
        pd.timedelta_range("1h", periods=33, freq="90s"),
        pd.Index(10 + 2 * np.arange(33)),
        pd.Index(np.arange(33) / 4),
    ],
    ids=lambda times: str(getattr(times, "freq", times.dtype)),
)
def test_an_xarray_comes_back_with_its_time_continued(times):
    film = FILM.assign_coords(time=times[:30].values).transpose("lon", "time", "lat")
    model = hpcgcnn.GCNN(**QUICK).fit(film)
    expected = film[:, :3].copy(data=model.predict(film.values, 3)).assign_coords(time=times[30:].values)
    xr.testing.assert_identical(model.predict(film, 3), expected)


@pytest.mark.filterwarnings("ignore::hpcgcnn.RangeWarning")
def test_simulate_labels_a_frames_future(model):
    expected = hpcgcnn.simulate(model, FIELD[-1], 4, every=2)
    for start in (FILM[-1], FILM[-1:], FILM, FILM[-1].T):
        later = hpcgcnn.simulate(model, start, 4, every=2).transpose(*FILM.dims)
        np.testing.assert_array_equal(later, expected)
        np.testing.assert_array_equal(later.time, pd.date_range("2020-01-08 06:00", periods=3, freq="12h"))
    built_in = hpcgcnn.simulate("wei-billings", FILM[0], 4, every=2)
    xr.testing.assert_identical(built_in, FILM[:5:2].rename(time="step").assign_coords(step=[0, 2, 4]))


@pytest.mark.filterwarnings("ignore::hpcgcnn.RangeWarning")
def test_a_datasets_variables_are_channels_in_any_order():
    both = xr.Dataset({"a": FILM, "b": (FILM**2).assign_attrs(units="m").T, "depth": FILM[0].drop_vars("time")})
    model = hpcgcnn.GCNN(**QUICK).fit(both)
    plain = model.predict(np.stack([FIELD, FIELD**2], 1), 2)
    later = model.predict(both[["b", "a"]], 2).transpose(*FILM.dims)
    np.testing.assert_array_equal(np.stack([later.a, later.b], 1), plain)
    assert (later.b.units, model.model_.channel_names, model.model_.units.channel_units) == (
        "m",
        ("a", "b"),
        ("K", "m"),
    )
    stacked = model.predict(both[["a", "b"]].to_dataarray("channel"), 2)
    np.testing.assert_array_equal(stacked.sel(channel="b"), plain[:, 1])


@pytest.mark.filterwarnings("ignore::hpcgcnn.RangeWarning")
@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2020-03-28", periods=32, freq="h", tz="Europe/Paris", name="when"),
        pd.period_range("2020-01", periods=32, freq="M"),
        pd.RangeIndex(32),
    ],
)
def test_a_dataframe_is_time_by_space(index):
    table = pd.DataFrame(FIELD[:, 0], index[:30], [f"probe {n}" for n in range(24)])
    model = hpcgcnn.GCNN(**QUICK).fit(table)
    later = model.predict(table, 2)
    np.testing.assert_array_equal(later, model.predict(FIELD[:, 0], 2))
    assert (list(later.index), later.index.name, list(later)) == (list(index[30:]), index.name, list(table))
    pd.testing.assert_frame_equal(hpcgcnn.GCNN(axes="xt", **QUICK).fit(table.T).predict(table.T, 2), later.T)


@pytest.mark.filterwarnings("ignore::hpcgcnn.RangeWarning")
def test_a_model_pickles_clones_and_saves_with_its_labels(model, tmp_path):
    model.save(tmp_path / "law.h5")
    for copy in (pickle.loads(pickle.dumps(model)), clone(model).fit(FILM), hpcgcnn.load(tmp_path / "law.h5")):
        xr.testing.assert_identical(copy.predict(FILM[-1], 2), model.predict(FILM, 2))
        assert copy.model_.units == model.model_.units and copy.summary_["data"] == model.summary_["data"]


def test_a_step_in_other_units_is_the_same_step(model, tmp_path, recwarn):
    FILM.to_netcdf(tmp_path / "hours.nc")
    with xr.open_dataset(tmp_path / "hours.nc", decode_times=False) as film:
        later = model.predict(film.sst, 2)
    assert later.time.values.tolist() == [180, 186] and not [each for each in recwarn if "dt =" in str(each.message)]


def test_the_manuals_example_continues_its_months(python):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/films.md").read_text(), re.DOTALL)
    assert re.findall(r"\d{4}-\d\d-\d\d", python("-c", code).stdout) == ["2022-01-01", "2022-02-01"]


def test_only_the_rank_that_reads_imports_xarray_or_pandas(python, tmp_path):
    FILM.to_netcdf(tmp_path / "sea.nc")
    code = """import atexit, pathlib, sys; from hpcgcnn.cli import main; from mpi4py import MPI
note = pathlib.Path(f"rank{MPI.COMM_WORLD.rank}")
atexit.register(lambda: note.write_text(" ".join(sorted({"pandas", "xarray"} & set(sys.modules)))))
main()"""
    python("-c", code, "identify", "sea.nc", *(f"fit.{key}={value}" for key, value in QUICK.items()), ranks=2)
    assert [(tmp_path / f"rank{rank}").read_text() for rank in (0, 1)] == ["pandas xarray", ""]
