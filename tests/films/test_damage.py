"""Damaged and absurd files are refused with one message, and never read as something else."""

import json
import struct
import types
import zipfile
import zlib
from io import BytesIO

import av
import h5py
import numpy as np
import pytest
import tifffile

from hpcgcnn import InputError
from hpcgcnn.io.failures import reading
from tests.films import saving
from tests.films.saving import frames
from tests.films.test_formats import FILM, FORMATS

CUT = ["a.npy", "a.npz", "compressed.npz", "a.h5", "4.nc", "3.nc", "offset.nc", "5.nc", "5.mat", "7.mat", "73.mat"]
CUT += ["a.tif", "plain.TIF", "lzw.tif", "pillow.tiff", "TYX.tif", "a.ome.tif", "z.ome.tif", "a.gif", "a.png", "a.webp"]
CUT += ["a.mkv", "a.avi", "rgb.mov"]
HUGE = 10**6
# Runs the command on each file in one process, whose memory is capped.
REFUSE = """
import contextlib, io, json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (3 * 2**30,) * 2)
from hpcgcnn.errors import describe
from hpcgcnn.parallel.world import World
from hpcgcnn.settings.deck import deck_of
from hpcgcnn.tasks.identify import check
for name in sys.argv[1:]:
    try:
        check(deck_of("identify", path=name), World())
    except Exception as error:
        print(json.dumps(describe(error)))
"""


@pytest.mark.parametrize("name", CUT)
def test_a_file_that_is_cut_anywhere_is_refused_by_name(tmp_path, name):
    save, types = FORMATS[name]
    save(tmp_path / name, FILM.astype(types[0]))
    data, refused = (tmp_path / name).read_bytes(), 0
    for length in [*range(0, len(data), len(data) // 23), len(data) - 1, len(data) - 9]:
        (tmp_path / name).write_bytes(data[:length])
        try:
            found = frames(tmp_path / name)
        except InputError as error:
            refused += 1
            assert name in str(error)
        else:  # what is lost is an index or padding
            np.testing.assert_array_equal(found[:, 0], FILM, err_msg=f"{length} of {len(data)} bytes")
    assert refused > 15


def npy_header(shape):
    header = BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": shape})
    return header.getvalue() + bytes(64)


def patched(path, old, new):
    data = path.read_bytes()
    assert old in data
    path.write_bytes(data.replace(old, new, 1))


def write_absurd_files(folder):
    """Each file's name, and what its refusal says."""
    (folder / "huge.npy").write_bytes(npy_header((HUGE,) * 3))
    (folder / "negative.npy").write_bytes(npy_header((-1, 2, 4)))
    with zipfile.ZipFile(folder / "huge.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("u.npy", npy_header((HUGE,) * 3))
    objects = np.array([FILM, None], object)
    np.save(folder / "objects.npy", objects)
    np.savez(folder / "objects.npz", u=objects, t=np.arange(2))
    with h5py.File(folder / "huge.h5", "w") as file:
        file.create_dataset("u", (HUGE,) * 3, "f8", chunks=(1, 8, 8))[0, 0, 0] = 1
    with h5py.File(folder / "unwritten.h5", "w") as file:
        file.create_dataset("u", FILM.shape, "f8")
    with saving.netCDF4.Dataset(folder / "huge4.nc", "w") as file:
        file.createVariable("u", "f4", [file.createDimension(name, HUGE) for name in "tyx"], chunksizes=(1, 9, 9))
    saving.netcdf(folder / "huge.nc", FILM.astype("f4"), "NETCDF3_CLASSIC")
    patched(folder / "huge.nc", b"CDF\1" + struct.pack(">i", 12), b"CDF\1" + struct.pack(">i", 2 * 10**9))
    saving.matlab(folder / "huge.mat", FILM)
    patched(folder / "huge.mat", struct.pack("<3i", 14, 18, 12), struct.pack("<3i", HUGE, HUGE, 12))
    saving.matlab(folder / "type.mat", FILM)
    patched(folder / "type.mat", struct.pack("<2I", 2, FILM.size), struct.pack("<2I", 255, FILM.size))
    for name, options in {"huge.tif": {}, "packed.tif": {"compression": "zlib"}}.items():
        saving.tiff(folder / name, FILM, metadata=None, **options)
        with tifffile.TiffFile(folder / name, mode="r+") as file:
            for page in file.pages:
                for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
                    page.tags[tag].overwrite(HUGE, dtype="I")
    saving.tiff(folder / "imagej.tif", FILM, imagej=True, metadata={"axes": "TYX", "spare": 10**15})
    patched(folder / "imagej.tif", b"spare=1000000000000000", b"frames=100000000000000")
    saving.tiff(folder / "huge.ome.tif", FILM, metadata={"axes": "TYX"})
    tifffile.tiffcomment(
        folder / "huge.ome.tif", tifffile.tiffcomment(folder / "huge.ome.tif").replace('"12"', '"2000000000"')
    )
    saving.animation(folder / "huge.gif", FILM)
    patched(folder / "huge.gif", struct.pack("<2H", 18, 14), struct.pack("<2H", 65000, 65000))
    saving.animation(folder / "huge.png", FILM)
    old = (folder / "huge.png").read_bytes()[12:33]
    new = b"IHDR" + struct.pack(">2I", HUGE, HUGE) + old[12:17]
    patched(folder / "huge.png", old, new + struct.pack(">I", zlib.crc32(new)))
    (folder / "huge.y4m").write_bytes(b"YUV4MPEG2 W1000000 H1000000 F30:1 Cmono\nFRAME\n" + bytes(99))
    (folder / "text.mp4").write_text("not a video")
    return {
        **dict.fromkeys(["huge.npy", "negative.npy", "huge.npz", "huge.h5", "unwritten.h5", "huge4.nc"], "shape"),
        **dict.fromkeys(["objects.npy", "objects.npz"], "Python objects"),
        **dict.fromkeys(["huge.nc", "huge.mat", "huge.gif", "huge.png"], "declares"),
        **dict.fromkeys(["huge.tif", "packed.tif", "huge.ome.tif"], "declares"),
        "type.mat": "damaged",
        **dict.fromkeys(["imagej.tif", "huge.y4m", "text.mp4"], "truncated"),
    }


def test_absurd_sizes_and_objects_are_refused_under_a_memory_cap(tmp_path, python, cli):
    causes = write_absurd_files(tmp_path)
    run = python("-c", REFUSE, *causes, timeout=60)
    for (name, cause), (code, message) in zip(causes.items(), map(json.loads, run.stdout.splitlines()), strict=True):
        assert (code, name in message, cause in message, "\n" in message) == (2, True, True, False), message
    assert not run.stderr
    assert len(cli("identify", "imagej.tif", code=2, ranks=2).stderr.strip().splitlines()) == 1


@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
def test_hdf5_reads_no_other_file(tmp_path, way):
    other = tmp_path / "other.h5"
    other.write_bytes(FILM.tobytes()) if way == "storage" else saving.hdf5(other, FILM)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["t"] = np.arange(12)
        if way == "link":
            file["u"] = h5py.ExternalLink(other, "run/u")
        elif way == "storage":
            file.create_dataset("u", FILM.shape, FILM.dtype, external=[(other, 0, FILM.size)])
        else:
            layout = h5py.VirtualLayout(FILM.shape, FILM.dtype)
            layout[:] = h5py.VirtualSource(other, "run/u", FILM.shape)
            file.create_virtual_dataset("u", layout)
    for settings in ({}, {"variable": "u"}):
        with pytest.raises(InputError, match=r"in other files \(.*other.h5\)"):
            frames(tmp_path / "a.h5", **settings)


def test_a_playlist_is_not_followed(tmp_path):
    saving.video(tmp_path / "real.mkv", FILM)
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile real.mkv\n")
    with pytest.raises(InputError, match="not a video"):
        frames(tmp_path / "list.mp4")


def test_a_damaged_frame_in_a_folder_is_named(tmp_path):
    FORMATS["png"][0](tmp_path / "shots", FILM)
    damaged = tmp_path / "shots" / "shot7.PNG"
    damaged.write_bytes(damaged.read_bytes()[:-60])
    with pytest.raises(InputError, match=r"shot7\.PNG"):
        frames(tmp_path / "shots")


@pytest.mark.parametrize(
    "mistake", [lambda *_: {}["key"], lambda *_: np.zeros(3).reshape(2), lambda path: av.open(path, unknown=1)]
)
def test_a_mistake_of_ours_is_not_blamed_on_the_file(mistake, tmp_path):
    ours = types.FunctionType(mistake.__code__, globals() | {"__name__": "hpcgcnn.reader"})
    with pytest.raises((KeyError, ValueError, TypeError)) as raised, reading(tmp_path):
        ours(tmp_path)
    assert not isinstance(raised.value, InputError)
