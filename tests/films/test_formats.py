"""One film, in every lossless format, type and byte order."""

import sys
from functools import partial

import h5py
import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

import hpcgcnn
from hpcgcnn import InputError
from hpcgcnn.identify.identification import FitInput, identify
from hpcgcnn.io.films import recording
from hpcgcnn.io.formats import access, npy, video
from hpcgcnn.io.trees import read_tree
from hpcgcnn.parallel.world import World
from hpcgcnn.running.driver import Driver
from hpcgcnn.settings.deck import deck_of
from tests.films import saving
from tests.films.saving import coloured, folder, frames, opened

FIELD = hpcgcnn.simulate("wei-billings", np.random.default_rng(0).random((14, 18)), 11)
FILM = np.round(120 * (FIELD - FIELD.min()) / np.ptp(FIELD)).astype(np.uint8)
EVERY = ("u1", "i1", "<u2", ">u2", ">i2", "<i4", ">u4", "<i8", "<f4", ">f4", "<f8", ">f8")
CLASSIC, IMAGEJ, BYTE = ("i1", "i2", "i4", "f4", "f8"), ("u1", "<u2", ">u2", ">f4"), ("u1",)
FORMATS = {
    "a.npy": (np.save, (*EVERY, "f2", "c16")),
    "fortran.npy": (lambda path, film: np.save(path, np.asfortranarray(film)), ("u1", ">f8")),
    "a.npz": (np.savez, EVERY),
    "compressed.npz": (np.savez_compressed, EVERY),
    "a.h5": (saving.hdf5, EVERY),
    "gzip.HDF5": (partial(saving.hdf5, chunks=(2, 5, 7), compression="gzip", shuffle=True), EVERY),
    "4.nc": (partial(saving.netcdf, zlib=True), EVERY),
    "zstd.nc": (partial(saving.netcdf, compression="zstd"), ("f4",)),
    "3.nc": (partial(saving.netcdf, kind="NETCDF3_CLASSIC"), CLASSIC),
    "offset.nc": (partial(saving.netcdf, kind="NETCDF3_64BIT_OFFSET"), CLASSIC),
    "5.nc": (partial(saving.netcdf, kind="NETCDF3_64BIT_DATA"), (*CLASSIC, "u2")),
    "5.mat": (saving.matlab, (*EVERY, "c16")),
    "7.mat": (partial(saving.matlab, do_compression=True), ("u1", "f8")),
    "struct.mat": (lambda path, film: savemat(path, {"run": {"u": film, "t": np.arange(12), "by": "me"}}), ("f8",)),
    "73.mat": (saving.matlab_73, (*EVERY, "c16")),
    "a.tif": (saving.tiff, EVERY),
    "plain.TIF": (partial(saving.tiff, metadata=None), ("u1", ">u2")),
    "big.tif": (partial(saving.tiff, bigtiff=True), ("u1", ">f8")),
    "lzw.tif": (partial(saving.tiff, compression="lzw"), EVERY),
    "tiled.tif": (partial(saving.tiff, compression="zlib", predictor=True, tile=(16, 16)), (">u2", "f4")),
    "thin.tif": (lambda path, film: saving.tiff(path, film[:, None, None], metadata={"axes": "TZCYX"}), BYTE),
    "appended.tif": (saving.appended_tiff, ("u2",)),
    "pillow.tiff": (saving.animation, ("u1", "u2", "f4")),
    "rgb.tif": (lambda path, film: saving.tiff(path, coloured(film), photometric="rgb"), ("u1", ">u2")),
    "rgba.tif": (lambda path, film: saving.tiff(path, coloured(film, 4), photometric="rgb", compression="zlib"), BYTE),
    **{f"{a}.tif": (partial(saving.tiff, imagej=True, metadata={"axes": a}), IMAGEJ) for a in ("TYX", "ZYX", "CYX")},
    "a.ome.tif": (partial(saving.tiff, metadata={"axes": "TYX"}), IMAGEJ),
    "z.ome.tif": (partial(saving.tiff, metadata={"axes": "ZYX"}, compression="zlib"), IMAGEJ),
    "a.gif": (saving.animation, BYTE),
    "a.png": (saving.animation, BYTE),
    "a.webp": (partial(saving.animation, lossless=True), BYTE),
    "a.mkv": (saving.video, BYTE),
    "deep.mkv": (partial(saving.video, pixels="gray16le"), ("u2",)),
    "a.avi": (partial(saving.video, codec="rawvideo"), BYTE),
    "rgb.mov": (lambda path, film: saving.video(path, coloured(film), "png", "rgb24"), BYTE),
    "png": (folder(".PNG", saving.picture), ("u1", "u2")),
    "rgba": (folder(".png", lambda path, frame: saving.picture(path, coloured(frame, 4))), BYTE),
    "deep": (folder(".png", lambda path, frame: imagecodecs.imwrite(path, coloured(frame))), ("u2",)),
    "bmp": (folder(".bmp", saving.picture), BYTE),
    "pgm": (folder(".pgm", saving.picture), ("u1", "u2")),
    "tif": (folder(".tif", saving.tiff), ("u1", ">f4")),
    "nc": (folder(".nc", saving.netcdf), ("i2",)),
    "steps": (folder(".nc", lambda path, frame: saving.netcdf(path, frame[None], "NETCDF3_CLASSIC")), ("f4",)),
}


def network_of(path):
    deck = deck_of("identify", path=path, method="paper", max_units=2, restarts=1, particles=8, iterations=5)
    model = identify(FitInput.of(opened(path), deck), deck, Driver(World(), [])).model
    return [law.equations for law in (model.law, model.linear)]


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    path = tmp_path_factory.mktemp("reference") / "film.npy"
    np.save(path, FILM.astype(float))
    return network_of(path)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_frames_and_the_same_model(tmp_path, name, reference):
    save, types = FORMATS[name]
    for index, dtype in enumerate(types):
        path = tmp_path / f"{index}-{name}"
        save(path, FILM.astype(dtype))
        np.testing.assert_array_equal(frames(path), FILM[:, None].astype(float), strict=True)
    assert network_of(path) == reference
    expected = FILM[:, 1:13, 3:18].reshape(12, 1, 6, 2, 5, 3).mean((3, 5))
    (reduced,) = opened(path, crop=[[1, 14], [3, 18]], bin=[2, 3]).recordings
    for times in (range(7, 12), range(2, 3), range(9)):  # backwards too
        part = reduced.read(times, (slice(2, 6), slice(1, 4)))
        np.testing.assert_array_equal(part, expected[times.start : times.stop, :, 2:6, 1:4])


def test_the_command_gives_the_default_methods_model_from_any_format(cli, tmp_path):
    models = []
    for name, dtype in {"a.npy": "f8", "lzw.tif": ">u2", "png": "u1"}.items():
        FORMATS[name][0](tmp_path / name, FILM.astype(dtype))
        cli("identify", name, "fit.max_units=2", "fit.radius=1", "fit.lags=1", "-o", "law.h5", "--overwrite")
        with h5py.File(tmp_path / "law.h5") as file:
            models.append(read_tree(file["model"]))
    np.testing.assert_equal(models[1:], models[:1] * 2)


@given(st.data(), st.sampled_from("CF"), st.sampled_from([8, 24, 100, 10**4]))
def test_windows_of_any_size_gather_any_box(data, order, window_bytes):
    shape = data.draw(st.lists(st.integers(1, 6), min_size=1, max_size=4))
    starts = [data.draw(st.integers(0, size - 1)) for size in shape]
    box = tuple(slice(start, data.draw(st.integers(start + 1, n))) for start, n in zip(starts, shape, strict=True))
    array, asked = np.arange(np.prod(shape), dtype=">f8").reshape(shape), []

    def window(start, size):
        asked.append((start, size))
        return array.tobytes(order)[start : start + size]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(access, "WINDOW_BYTES", window_bytes)
        gathered = access.Layout(array.shape, array.dtype, order == "F").gather(window, box)
    np.testing.assert_array_equal(gathered, array[box])
    assert asked == sorted(asked) and max(size for _, size in asked) <= window_bytes


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_large_npz_is_read_in_parts_and_binned_in_slabs(tmp_path, monkeypatch, save):
    monkeypatch.setattr(npy, "WHOLE_BYTES", 200)
    monkeypatch.setattr(access, "WINDOW_BYTES", 64)
    monkeypatch.setattr(recording, "UNBINNED_VALUES", 100)
    save(tmp_path / "a.npz", t=np.arange(12), u=FILM.transpose(1, 2, 0), v=(FILM + 1).transpose(1, 2, 0))
    expected = np.stack([FILM, FILM + 1], 1).reshape(12, 2, 7, 2, 9, 2).mean((3, 5))
    np.testing.assert_array_equal(frames(tmp_path / "a.npz", variable=["u", "v"], bin=2), expected)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "libx264"), ("a.avi", "mpeg4"), ("a.webm", "libvpx"), ("a.mpg", "mpeg2video")]
)
def test_a_lossy_video_is_grey_and_seeks_to_the_frames_that_it_plays(tmp_path, monkeypatch, name, codec):
    monkeypatch.setattr(video, "NEAR_FRAMES", 3)
    film = np.kron(np.concatenate([FILM, FILM[::-1], FILM]) + 60, np.ones((4, 4), np.uint8))
    saving.video(tmp_path / name, film, codec, "yuv420p", options={"g": "8", "bf": "2"})
    played, found = frames(tmp_path / name), opened(tmp_path / name)
    assert played.shape == (36, 1, 56, 72) and np.abs(played[:, 0] - film).mean() < 8
    assert found.dt == pytest.approx(1 / 30) and found.recordings[0].units.time_units == "s"
    for time in (30, 9, 35, 0, 17, 16):
        np.testing.assert_array_equal(found.recordings[0].read(range(time, time + 1))[0], played[time])


def test_a_videos_dropped_frames_are_a_gap(tmp_path):
    saving.video(tmp_path / "a.mkv", FILM, times=[*range(5), *range(8, 15)])
    assert [len(each) for each in opened(tmp_path / "a.mkv").recordings] == [5, 7]


def test_without_the_extra_a_video_names_it(tmp_path, monkeypatch):
    saving.video(tmp_path / "a.mkv", FILM)
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(InputError, match=r"hpcgcnn\[video\]"):
        opened(tmp_path / "a.mkv")


def test_a_format_loads_only_its_own_library(tmp_path, python):
    np.save(tmp_path / "a.npy", FILM)
    code = """import sys; from hpcgcnn.io.films.opening import Data, open_film; open_film(Data(path="a.npy"))
print({"av", "PIL", "tifffile", "netCDF4", "scipy", "pandas", "cftime"} & set(sys.modules))"""
    assert python("-c", code).stdout.strip() == "set()"


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.mov"])
def test_true_colour_is_three_channels_even_after_a_blank_start(tmp_path, name):
    film = np.stack([FILM, 255 - FILM, FILM // 2, FILM], -1)
    film[0] = 0
    save = {"a.tif": partial(saving.tiff, photometric="rgb"), "a.png": saving.animation}.get(name)
    save(tmp_path / name, film) if save else saving.video(tmp_path / name, film[..., :3], "png", "rgb24")
    np.testing.assert_array_equal(frames(tmp_path / name), np.moveaxis(film[..., :3], -1, 1))
    with pytest.raises(InputError, match="has colour"):
        opened(tmp_path / name, axes="tzyx")


def test_colour_that_comes_late_is_not_dropped_silently(tmp_path):
    film = coloured(FILM)
    film[8, 2, 2, 1] += 1
    saving.animation(tmp_path / "a.png", film)
    with pytest.raises(InputError, match=r"put c in data\.axes"):
        frames(tmp_path / "a.png")
    assert frames(tmp_path / "a.png", axes="tyxc").shape == (12, 3, 14, 18)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.tif", {"imagej": True, "resolution": (4, 2), "metadata": {"unit": "um", "spacing": 2, "finterval": 30}}),
        (
            "a.ome.tif",
            {"metadata": {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2, "TimeIncrement": 30}},
        ),
    ],
)
def test_a_hyperstack_brings_its_axes_and_steps(tmp_path, name, options):
    stack = FILM.reshape(3, 2, 2, 14, 18)
    tifffile.imwrite(tmp_path / name, stack, **options | {"metadata": options["metadata"] | {"axes": "TZCYX"}})
    film = opened(tmp_path / name)
    assert (film.dx, film.dt, film.recordings[0].units.space_units[0][1:]) == ((2, 0.5, 0.25), 30, "m")
    np.testing.assert_array_equal(frames(tmp_path / name), stack.swapaxes(1, 2))


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_CLASSIC"])
@pytest.mark.parametrize(
    ("dtype", "attributes"),
    [
        ("i2", {"scale_factor": 0.5, "add_offset": 270.0, "missing_value": np.int16([7, 60])}),
        ("i2", {"scale_factor": 0.5, "valid_range": np.int16([10, 100])}),
        ("f4", {"valid_min": np.float32(20), "missing_value": np.float32(60)}),
        ("i1", {"_Unsigned": "true", "scale_factor": 0.25, "valid_max": np.int8(-56)}),
    ],
)
def test_netcdf_is_unpacked_as_its_library_does(tmp_path, kind, dtype, attributes):
    saving.netcdf(tmp_path / "a.nc", (FILM * 2).astype(dtype), kind, attributes=attributes)
    with saving.netCDF4.Dataset(tmp_path / "a.nc", "a") as file:
        if dtype == "f4":
            file["u"][12, :3] = 50  # the rest of this frame is never written
        expected = file["u"][:].astype(float).filled(np.nan)
    assert 0 < np.isnan(expected).mean() < 0.8
    np.testing.assert_array_equal(frames(tmp_path / "a.nc")[:, 0], expected)
