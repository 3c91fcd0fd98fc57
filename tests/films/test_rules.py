"""What a file declares is honoured, what it leaves open is refused, and a setting then settles it."""

import gzip
import struct
import sys

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import tifffile
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from scipy.io import savemat

import hpcgcnn
from hpcgcnn import InputError, read_film
from tests.films import saving
from tests.films.saving import folder

FILM = hpcgcnn.simulate("wei-billings", np.random.default_rng(0).random((10, 12)), 8)
LEVELS = np.random.default_rng(0).integers(1, 255, FILM.shape, np.uint8)
RUNS = np.stack([FILM, FILM**2, -FILM])
T, Y, X = np.arange(9) / 2, np.arange(10) * 4.0, np.arange(12) / 4
QUICK = {"method": "paper", "max_units": 2, "restarts": 1, "particles": 8, "iterations": 5}


def only(path, **settings):
    (recording,) = read_film(path, **settings)
    return recording.squeeze()


def same(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-12)


def hdf5(path, arrays, attributes=()):
    with h5py.File(path, "w") as file:
        file.update(arrays)
        for name, own in dict(attributes).items():
            (file[name] if name in file else file.create_group(name)).attrs.update(own)
    return path


def test_read_film_is_lazy_and_gives_the_fit_of_the_file(tmp_path):
    times = xr.date_range("2001-02-25", periods=12, calendar="360_day", use_cftime=True).delete([4, 5, 6])
    coordinates = {"time": times, "lat": ("lat", -Y, {"units": "degrees_north"}), "lon": X}
    film = xr.DataArray(FILM, coordinates, attrs={"units": "K"})
    xr.Dataset({"a": film, "b": (film**2).assign_attrs(units="m").T}).to_netcdf(tmp_path / "a.nc")
    first, second = recordings = read_film(tmp_path / "a.nc", variable=["b", "a"], bin=2)
    assert not first.variable._in_memory and first.dims == ("time", "channel", "x", "y")
    same(second.sel(channel="a").transpose("time", "y", "x"), film[4:].coarsen(lat=2, lon=2).mean())
    assert list(second.time) == list(film.time[4:]) and second.y.units == "degrees_north"
    model = hpcgcnn.GCNN(**QUICK).fit(recordings).model_
    assert (model.channel_names, model.units.channel_units, model.dx) == (("b", "a"), ("m", "K"), (0.5, 8))


@given(st.data())
def test_any_index_of_a_lazy_film_is_numpys(tmp_path_factory, data):
    np.save(path := tmp_path_factory.getbasetemp() / "lazy.npy", FILM)
    key = tuple(
        data.draw(st.integers(-n, n - 1) | st.slices(n).filter(lambda s, n=n: range(n)[s])) for n in (9, 1, 10, 12)
    )
    same(read_film(path)[0][key], FILM[:, None][key])


@pytest.mark.parametrize(("quantity", "no_echo"), [("DBZH", -32), ("RATE", 0), ("VRADH", np.nan)])
def test_odim(tmp_path, quantity, no_echo):
    raw = LEVELS.copy()
    raw[:, 0], raw[:, 1] = 255, 0
    for k, frame in enumerate(raw):
        what = {"quantity": quantity, "gain": 0.5, "offset": -32, "nodata": 255, "undetect": 0}
        attributes = {"/": {"Conventions": "ODIM_H5/V2_3"}, "what": {"date": "20210704", "time": f"15{5 * k:02}00"}}
        attributes |= {"where": {"xscale": 500, "yscale": 500}, "dataset1/what": what}
        hdf5(
            tmp_path / f"{9 - k}.h5", {"dataset1/data1/data": frame, "dataset1/data1/quality1/data": frame}, attributes
        )
    film = only(tmp_path)
    same(film, np.select([raw == 255, raw == 0], [np.nan, no_echo], raw / 2 - 32))
    assert list(film.time) == list(pd.date_range("2021-07-04 15:00", periods=9, freq="5min")) and film.y[1] == -500


def test_private_codes_are_refused_until_settings_say_what_they_mean(tmp_path):
    path = hdf5(tmp_path / "a.h5", {"rain": LEVELS}, {"rain": {"Slope": 0.1, "NoDataValue": LEVELS[0, 0, 0]}})
    for settings in ({}, {"scale": 0.1}):
        with pytest.raises(InputError, match=r"data\.missing"):
            read_film(path, **settings)
    found = only(path, scale=0.1, offset=2, missing=int(LEVELS[0, 0, 0]))
    same(found, np.where(LEVELS[0, 0, 0] == LEVELS, np.nan, 0.1 * LEVELS + 2))
    with pytest.raises(InputError, match="its own scale"):
        read_film(hdf5(path, {"rain": LEVELS}, {"rain": {"scale_factor": 0.1}}), scale=0.1)


def test_unwritten_cells_are_missing(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        dimensions = [file.createDimension(name, size) for name, size in {"time": None, "y": 10, "x": 12}.items()]
        file.createVariable("time", "f8", "time")[:] = T
        file.createVariable("u", "i2", dimensions)[:7] = LEVELS[:7]
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("u", FILM.shape, "f4", chunks=True, fillvalue=-9999)[:7] = LEVELS[:7]
    for name in ("a.nc", "a.h5"):
        same(only(tmp_path / name), np.where(T[:, None, None] < 3.5, LEVELS, np.nan))


def test_hdf5_scales_and_times_in_attributes(tmp_path):
    path = hdf5(tmp_path / "a.h5", {"u": FILM, "s/wall": T**2, "s/sim_time": T, "s/a": Y, "s/b": X})
    with h5py.File(path, "r+") as file:
        for axis, label, name in [(0, "t", "wall"), (0, "t", "sim_time"), (1, "x", "a"), (2, "z", "b")]:
            file[f"s/{name}"].make_scale()
            file["u"].dims[axis].attach_scale(file[f"s/{name}"])
            file["u"].dims[axis].label = label
    xr.testing.assert_equal(only(path), xr.DataArray(FILM, {"time": T, "x": Y, "z": X}))
    hdf5(path, {f"u{k}": frame for k, frame in enumerate(FILM)}, {f"u{k}": {"time": t} for k, t in enumerate(T)})
    same(only(path, axes="yx").time, T)


@pytest.mark.parametrize("name", ["a.nc", "a.zarr", "a.nc.gz"])
def test_members_are_recordings_and_other_dimensions_are_chosen(tmp_path, name):
    values = np.stack([RUNS, RUNS + 1], 2)
    dataset = xr.Dataset({"u": (("member", "time", "case", "y", "x"), values)}, {"case": ["dry", "wet"]})
    path = tmp_path / name
    if name == "a.zarr":
        pytest.importorskip("zarr")
        dataset.to_zarr(path, consolidated=False, zarr_format=2)
    else:
        dataset.to_netcdf(path)
        path.write_bytes(gzip.compress(path.read_bytes()) if name.endswith("gz") else path.read_bytes())
    with pytest.raises(InputError, match=r"along case with data\.select"):
        read_film(path)
    with pytest.raises(InputError, match="only dry, wet"):
        read_film(path, select={"case": "damp"})
    same(np.squeeze(read_film(path, select={"case": "wet"})), RUNS + 1)
    assert only(path, select={"member": 1}, axes="tcyx").channel.values.tolist() == ["dry", "wet"]


def test_zarr_holds_no_pickle_and_names_its_extra(tmp_path, monkeypatch):
    zarr, numcodecs = pytest.importorskip("zarr"), pytest.importorskip("numcodecs")
    zarr.create_array(tmp_path / "a.zarr", data=FILM)
    same(only(tmp_path / "a.zarr"), FILM)
    zarr.create_array(tmp_path / "b.zarr", shape=FILM.shape, dtype="f8", zarr_format=2, filters=[numcodecs.Pickle()])
    with pytest.raises(InputError, match="pickle"):
        read_film(tmp_path / "b.zarr")
    monkeypatch.setitem(sys.modules, "zarr", None)
    with pytest.raises(InputError, match=r"hpcgcnn\[zarr\]"):
        read_film(tmp_path / "a.zarr")


def test_grib(tmp_path):
    eccodes = pytest.importorskip("eccodes")
    with (tmp_path / "a.grib").open("wb") as file:
        for k, frame in enumerate(LEVELS):
            message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
            grid = {"Ni": 12, "Nj": 10, "latitudeOfLastGridPointInDegrees": 42, "longitudeOfLastGridPointInDegrees": 22}
            eccodes.codes_set_key_vals(message, grid | {"dataDate": 20240101, "dataTime": 0, "step": 3 * k})
            eccodes.codes_set_values(message, frame.ravel().astype(float))
            eccodes.codes_write(message, file)
    film = only(tmp_path / "a.grib")
    same(film, LEVELS)
    assert film.time[-1] == np.datetime64("2024-01-02") and list(tmp_path.iterdir()) == [tmp_path / "a.grib"]


def test_a_single_level_is_no_axis_and_comes_back_in_a_prediction():
    film = xr.DataArray(FILM[:, None], {"time": T, "level": [500], "lat": Y, "lon": X})
    model = hpcgcnn.GCNN(**QUICK).fit(film)
    later = model.predict(film, 2)
    assert (model.model_.dx, later.dims, later.level.item()) == ((4, 0.25), film.dims, 500)
    same(later[:, 0], model.predict(FILM, 2))


@pytest.mark.parametrize(
    ("arrays", "axes", "expected"),
    [
        ({"u": RUNS[:, :, 0], "t-coordinate": np.arange(10) / 2, "x": X}, "rtx", RUNS[:, :, 0, None]),
        ({"u": RUNS[:2, :, 0].swapaxes(0, 1), "t": T}, "tcx", RUNS[None, :2, :, 0].swapaxes(1, 2)),
        ({"u": np.moveaxis(RUNS, 0, -1), "t": T}, "tyxc", RUNS[None].swapaxes(1, 2)),
    ],
)
def test_an_axis_that_may_be_runs_or_channels_is_not_taken_for_space(tmp_path, arrays, axes, expected):
    with pytest.raises(InputError, match=r"data\.axes"):
        read_film(path := hdf5(tmp_path / "a.h5", arrays))
    same(np.ravel(found := read_film(path, axes=axes)), expected.ravel())
    same(found[-1].time, T)


@pytest.mark.parametrize("as_mesh", [False, True])
def test_vectors_name_the_axes_that_they_fit(tmp_path, as_mesh):
    x, y = np.meshgrid(Y, X, indexing="ij") if as_mesh else (Y, X)
    np.savez(tmp_path / "a.npz", u=np.moveaxis(FILM, 0, -1), x=x, y=y, t=T)
    xr.testing.assert_equal(only(tmp_path / "a.npz"), xr.DataArray(FILM, {"time": T, "x": Y, "y": X}))


def test_uneven_grids_and_recordings_of_other_steps_are_refused(tmp_path):
    np.savez(tmp_path / "a.npz", u=FILM, y=Y, x=1.05 ** np.arange(12))
    with pytest.raises(InputError, match=r"unevenly spaced along x.*data\.dx"):
        read_film(tmp_path / "a.npz")
    same(only(tmp_path / "a.npz", dx=1), FILM)
    with pytest.raises(InputError, match=r"its dt is 1, not 0\.5"):
        hpcgcnn.GCNN().fit([xr.DataArray(FILM, {"time": T * k, "y": Y, "x": X}) for k in (1, 2)])


@pytest.mark.filterwarnings("ignore::hpcgcnn.RangeWarning")
def test_a_repeated_end_is_left_out_of_a_fit_and_put_back_in_a_prediction(tmp_path):
    closed = np.pad(FILM, [(0, 0), (0, 1), (0, 1)], "wrap")
    expected = hpcgcnn.GCNN(**QUICK).fit(FILM).predict(FILM, 2)
    model = hpcgcnn.GCNN(**QUICK).fit(closed)
    same(model.predict(FILM, 2), expected)
    same(model.predict(closed, 2), np.pad(expected, [(0, 0), (0, 1), (0, 1)], "wrap"))
    held, mirrored = np.pad(FILM, [(0, 0), (0, 0), (1, 1)]), np.concatenate([FILM, FILM[..., ::-1]], 2)
    for film, settings in [(held, {}), (mirrored, {}), (closed, {"crop": [[0, 11], [0, 13]]})]:
        np.save(tmp_path / "a.npy", film)
        same(only(tmp_path / "a.npy", **settings), film)


@pytest.mark.filterwarnings("ignore::hpcgcnn.RangeWarning")
def test_a_complex_field_is_two_channels(tmp_path):
    field = FILM + 1j * (FILM - FILM[0])  # it starts real
    parts = np.stack([field.real, field.imag], 1)
    folder(".npy", np.save)(tmp_path / "shots", field)
    same(only(tmp_path / "shots", axes="yx"), parts)
    real, imaginary = hpcgcnn.GCNN(axes="tcyx", **QUICK).fit(parts).predict(parts, 2).swapaxes(0, 1)
    model = hpcgcnn.GCNN(**QUICK).fit(field)
    same(model.predict(field, 2), real + 1j * imaginary)
    same(model.predict(xr.DataArray(field, dims=("time", "y", "x")), 2), real + 1j * imaginary)


@pytest.mark.parametrize(
    ("form", "step", "settings"),
    [
        ("%Y%m%d%H%M", "20min", {}),
        ("s2_%Y-%m-%dT%H-%M-%S_v1", "30min", {}),
        ("sst_%b_%Y", "MS", {}),
        ("MOD.A%Y%j", "D", {}),
        ("run20230101_%d.%m.%Y", "5D", {}),
        ("%y%j", "D", {"time_format": "%y%j"}),
    ],
)
def test_dates_in_names_are_the_times(tmp_path, form, step, settings):
    dates = pd.date_range("2023-12-29 23:00", periods=9, freq=step, normalize="%H" not in form)
    for date, frame in zip(dates, LEVELS, strict=True):
        saving.picture(tmp_path / f"{date:{form}}.png", frame)
    film = only(tmp_path, **settings)
    same(film, LEVELS)
    assert list(film.time) == list(dates)


def test_names_that_are_no_dates_or_may_be_two(tmp_path):
    for k, frame in enumerate(LEVELS):
        for name in (f"cam_20240131_{k:04}", f"clock_{1440 + 5 * k + 40 * (k > 3)}", f"day_0{k + 1}-03-2024"):
            saving.picture(tmp_path / f"{name}.png", frame)
    assert "time" not in only(tmp_path / "cam*").coords and len(only(tmp_path / "clock*")) == 9
    with pytest.raises(InputError, match=r"data\.time_format"):
        read_film(tmp_path / "day*")


def test_dates_as_numerals_and_beside_a_counter(tmp_path):
    dates = pd.date_range("2020-09-01", periods=9, freq="MS")
    film = xr.DataArray(FILM, dims=("date", "y", "x"), name="u")
    for coordinates in ({"date": dates.strftime("%Y%m%d").astype(int)}, {"date": T, "middle": ("date", dates)}):
        film.assign_coords(coordinates).to_netcdf(tmp_path / "a.nc")
        assert list(only(tmp_path / "a.nc").time) == list(dates)


@pytest.mark.parametrize("code", range(1, 9))
def test_pictures_are_turned_upright(tmp_path, code):
    exif = Image.Exif()
    exif[274] = code
    Image.fromarray(LEVELS[0]).save(tmp_path / "a.png", exif=exif)
    saving.tiff(tmp_path / "a.tif", LEVELS[0], extratags=[(274, "H", 1, code)])
    with Image.open(tmp_path / "a.png") as picture:
        for name in ("a.png", "a.tif"):
            same(only(tmp_path / name), np.asarray(ImageOps.exif_transpose(picture)))


def test_a_phones_video_is_turned_and_a_deep_one_keeps_its_levels(tmp_path):
    saving.video(path := tmp_path / "a.mov", LEVELS, "png")
    data = bytearray(path.read_bytes())
    struct.pack_into(">9i", data, data.rindex(b"tkhd") + 44, 0, 65536, 0, -65536, 0, 0, 0, 0, 2**30)
    path.write_bytes(data)
    same(only(path), np.rot90(LEVELS, -1, (1, 2)))
    saving.video(tmp_path / "a.mkv", LEVELS.astype("u2") * 257, pixels="gray12le")
    np.testing.assert_allclose(only(tmp_path / "a.mkv"), LEVELS / 255 * 4095, atol=2)


def test_netpbm_keeps_its_levels_and_a_shared_palette_gives_its_own(tmp_path):
    deep, palette = LEVELS.astype(">u2") * 16, np.random.default_rng(0).integers(0, 256, (256, 3), np.uint8)
    for k, frame in enumerate(deep.astype(">u2")):
        (tmp_path / f"raw{k}.pgm.gz").write_bytes(gzip.compress(b"P5\n# mine\n12 10\n4095\n" + frame.tobytes()))
        np.savetxt(tmp_path / f"text{k}.pgm", frame, "%d", header="P2 12 10 4095", comments="")
        for name, colours in {"shared": palette, "own": np.roll(palette, k, 0)}.items():
            picture = Image.fromarray(LEVELS[k])
            picture.putpalette(colours.tobytes())
            picture.save(tmp_path / f"{name}{k}.png")
    same([only(tmp_path / "raw*"), only(tmp_path / "text*"), only(tmp_path / "shared*")], [deep, deep, LEVELS])
    same(only(tmp_path / "shared*", axes="yxc"), np.moveaxis(palette[LEVELS], -1, 1))
    assert only(tmp_path / "own*").sizes["channel"] == 3


def test_geotiff_and_imagej_declare_codes_scales_and_steps(tmp_path):
    items = '<Item name="SCALE" sample="0" role="scale">0.5</Item><Item name="OFFSET" sample="0" role="offset">3</Item>'
    tags = [(42113, "s", 0, "7"), (42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>"), (33550, "d", 3, (2, 4, 0))]
    tags += [(33922, "d", 6, (0, 0, 0, 100, 50, 0))]
    folder(".tif", lambda path, frame: saving.tiff(path, frame, metadata=None, extratags=tags))(
        tmp_path / "geo", LEVELS
    )
    film = only(tmp_path / "geo")
    same(film, np.where(LEVELS == 7, np.nan, LEVELS / 2 + 3))
    assert (film.x[:2].values.tolist(), film.y[:2].values.tolist()) == ([101, 103], [48, 44])
    metadata = {"axes": "TZYX", "unit": "um", "zunit": "nm", "cf": 0, "c0": -9, "c1": 2}
    tifffile.imwrite(tmp_path / "a.tif", LEVELS.reshape(3, 3, 10, 12), imagej=True, metadata=metadata)
    film = only(tmp_path / "a.tif")
    assert (film.max(), film.z[1], film.z.units) == (2.0 * LEVELS.max() - 9, 1, "nm")


def test_an_ome_set_is_one_image_with_its_planes_times(tmp_path):
    uuid = "urn:uuid:0000000{}-0000-0000-0000-000000000000".format
    parts = [
        f'<TiffData FirstT="{3 * k}" PlaneCount="3"><UUID FileName="{k}.ome.tif">{uuid(k)}</UUID></TiffData>'
        for k in range(3)
    ]
    parts += [f'<Plane TheT="{t}" TheC="0" TheZ="0" DeltaT="{2 * t + 20 * (t > 4)}"/>' for t in range(9)]
    sizes = 'DimensionOrder="XYCZT" Type="uint8" SizeX="12" SizeY="10" SizeZ="1" SizeC="1" SizeT="9"'
    for k in range(3):
        image = f'<Image ID="Image:0"><Pixels ID="Pixels:0" {sizes}>{"".join(parts)}</Pixels></Image>'
        xml = f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="{uuid(k)}">{image}</OME>'
        saving.tiff(tmp_path / f"{k}.ome.tif", LEVELS[3 * k : 3 * k + 3], description=xml, metadata=None, ome=False)
    first, second = read_film(tmp_path)
    same(np.concatenate([first, second])[:, 0], LEVELS)
    assert second.time.values.tolist() == [30, 32, 34, 36]
    (tmp_path / "1.ome.tif").unlink()
    with pytest.raises(InputError, match=r"1\.ome\.tif is not beside it"):
        read_film(tmp_path)


@pytest.mark.parametrize("version", [7, 7.3])
def test_a_cell_array_holds_channels_or_recordings(tmp_path, version):
    lines, path = [run[:, 0].T for run in RUNS], tmp_path / "a.mat"
    if version == 7:
        cells = np.empty(3, object)
        cells[:] = lines
        savemat(path, {"U": cells, "t": T, "x": X}, do_compression=True)
    else:
        arrays = {f"#refs#/{k}": line.T for k, line in enumerate(lines)} | {"t": T[None], "x": X[None]}
        hdf5(path, arrays, {name: {"MATLAB_class": "double"} for name in arrays})
        with h5py.File(path, "r+") as file:
            cells = file.create_dataset("U", data=[[file[f"#refs#/{k}"].ref for k in range(3)]], dtype=h5py.ref_dtype)
            cells.attrs["MATLAB_class"] = "cell"
    with pytest.raises(InputError, match=r"several arrays \(U\)"):
        read_film(path)
    same(only(path, variable="U"), RUNS[:, :, 0].swapaxes(0, 1))
    same(np.squeeze(read_film(path, axes="rxt")), RUNS[:, :, 0])


def test_a_matlab_table_is_not_read_as_its_six_numbers(tmp_path):
    table = {"T": {"MATLAB_class": "table", "MATLAB_object_decode": 3}}
    path = hdf5(tmp_path / "a.mat", {"T": np.ones((1, 6), "u4")}, table)
    with pytest.raises(InputError, match="table2array"):
        read_film(path)


@pytest.mark.parametrize("dates", [False, True])
def test_a_long_table_in_any_order_of_rows(tmp_path, dates):
    times = pd.date_range("2024-01-30", periods=9) if dates else T
    film = xr.DataArray(FILM, {"time": times, "y": Y, "x": X})
    table = xr.Dataset({"u": film, "v": -film}).to_dataframe().reset_index().sample(frac=1, random_state=0)
    table.rename(columns={"x": "x [mm]"}).to_csv(tmp_path / "a.csv.gz", index=False)
    found = only(tmp_path / "a.csv.gz")
    xr.testing.assert_allclose(found.sel(channel="v", drop=True), -film)
    assert found.x.units == "mm"
    pd.concat([table, table[:1]]).to_csv(tmp_path / "b.csv", index=False)
    with pytest.raises(InputError, match="once each"):
        read_film(tmp_path / "b.csv")


def test_text_keeps_masked_cells_and_asks_what_its_codes_mean(tmp_path):
    line, path = FILM[:, 0].copy(), tmp_path / "a.txt"
    line[:, [0, 5, -1]] = np.nan
    line[0, 1:5] = 0
    np.savetxt(path, line)
    same(only(path), line)
    np.savetxt(path, np.nan_to_num(line, nan=-99), header="ncols 12\nnrows 9\nNODATA_value -99", comments="")
    with pytest.raises(InputError, match=r"NODATA_value = -99.*data\.missing"):
        read_film(path)
    same(only(path, missing=-99), line)


def test_frames_that_are_stored_latest_first_are_reversed(tmp_path):
    np.savez(tmp_path / "a.npz", u=FILM[::-1], t=T[::-1])
    same([only(tmp_path / "a.npz"), only(tmp_path / "a.npz", dt=3)], [FILM, FILM])


def test_matrices_and_tables_without_names(tmp_path):
    line, path = FILM[:, 0], tmp_path / "a.txt"
    np.savetxt(path, line)
    same(only(path), line)
    pd.DataFrame(line, pd.Index(T, name="t"), X).to_csv(path)
    xr.testing.assert_allclose(only(path), xr.DataArray(line, {"time": T, "x": X}))
    long = np.column_stack([*map(np.ravel, np.meshgrid(T, X, indexing="ij")), line.ravel()])
    for table, axes in [(np.c_[T, line], "tx"), (np.c_[X, line.T], "xt"), (long, "tx")]:
        np.savetxt(path, table)
        with pytest.raises(InputError, match=r"data\.axes"):
            read_film(path)
        same(only(path, axes=axes), line)
    folder(".csv", lambda path, frame: np.savetxt(path, frame, delimiter=","))(tmp_path / "shots", FILM)
    same(only(tmp_path / "shots", axes="yx"), FILM)


@pytest.mark.parametrize(
    ("name", "settings", "shape"), [("KS", {}, (301, 256)), ("NLS", {"variable": "U_exact"}, (251, 2, 256))]
)
def test_public_cell_arrays(public_data, name, settings, shape):
    assert only(public_data / "equations" / f"{name}.mat", **settings).shape == shape
