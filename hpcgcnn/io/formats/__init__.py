"""The arrays in a user's file. Each format has a module, which is loaded with its library only when it is used."""

import gzip
import importlib
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py

from hpcgcnn.errors import InputError
from hpcgcnn.io.arrays import StoredArray
from hpcgcnn.io.failures import reading
from hpcgcnn.io.formats.access import KEPT_BYTES, Kept
from hpcgcnn.settings.sections import Data

ARRAY_SUFFIXES = (".npy", ".npz", ".h5", ".hdf5", ".hdf", ".nc", ".nc4", ".cdf", ".mat")
GRID_SUFFIXES = (".zarr", ".grib", ".grib2", ".grb", ".grb2")
PICTURE_SUFFIXES = (".tif", ".tiff", ".btf", ".png", ".jpg", ".jpeg", ".gif", ".bmp", ".webp", ".pgm", ".ppm", ".jp2")
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".wmv", ".ogv", ".y4m")
TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
SUFFIXES = (*ARRAY_SUFFIXES, *GRID_SUFFIXES, *PICTURE_SUFFIXES, *VIDEO_SUFFIXES, *TEXT_SUFFIXES)
GZIP = b"\x1f\x8b"
# How the files of each reader begin.
SIGNATURES = {
    "npy.arrays_in": (b"\x93NUMPY",),
    "npy.arrays_in_npz": (b"PK\3\4", b"PK\5\6"),
    "netcdf.arrays_in": (b"CDF\x01", b"CDF\x02", b"CDF\x05"),
    "netcdf.arrays_in_grib": (b"GRIB",),
    "tiff.arrays_in": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "pictures.arrays_in": (b"\x89PNG", b"GIF8", b"\xff\xd8\xff"),
}
Arrays = dict[str, StoredArray]


def suffix_of(path: Path) -> str:
    """Its own, or that of what it is the gzip of."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_zarr(path: Path) -> bool:
    return path.is_dir() and any((path / name).exists() for name in (".zgroup", ".zarray", "zarr.json"))


def _reader_of(path: Path, start: bytes) -> str:
    for reader, signatures in SIGNATURES.items():
        if start.startswith(signatures):
            return reader
    if h5py.is_hdf5(path):
        return "hdf5.arrays_in"
    if start.startswith(b"MATLAB"):
        return "matlab.arrays_in"
    for module, suffixes in {"video": VIDEO_SUFFIXES, "pictures": PICTURE_SUFFIXES}.items():
        if suffix_of(path) in suffixes:
            return f"{module}.arrays_in"
    raise InputError(f"{path} is not a .npy, .npz, .mat, HDF5, NetCDF, Zarr, GRIB, TIFF, image, video or text file")


def _arrays_in(path: Path, data: Data) -> Arrays:
    if is_zarr(path):
        reader = "netcdf.arrays_in_zarr"
    else:
        with path.open("rb") as file:
            start = file.read(8)
        if not start:
            raise InputError(f"{path} is empty")
        if start.startswith(GZIP):
            return _reopened(lambda stack: _unzipped(path, data, stack))
        if suffix_of(path) in TEXT_SUFFIXES and not start.startswith(sum(SIGNATURES.values(), (b"\x89HDF",))):
            from hpcgcnn.io.formats import text

            return _reopened(lambda _: text.arrays_in(path, data))
        reader = _reader_of(path, start)
    module, _, function = reader.partition(".")
    return getattr(importlib.import_module(f"{__name__}.{module}"), function)(path)


def _unzipped(path: Path, data: Data, stack: ExitStack) -> Arrays:
    copy = Path(stack.enter_context(TemporaryDirectory()), path.stem if path.suffix.lower() == ".gz" else path.name)
    with gzip.open(path) as source, copy.open("wb") as target:
        shutil.copyfileobj(source, target)
    arrays = _arrays_in(copy, data)
    return {name: replace(array, name=array.name.replace(str(copy), str(path))) for name, array in arrays.items()}


def _reopened(open_it: Callable[[ExitStack], Arrays]) -> Arrays:
    """Arrays that hold memory or disk while their file is open. Few such files stay so, and the rest open again."""
    arrays = Kept(open_it, KEPT_BYTES)
    return {name: replace(array, fetch=_fetch(arrays, name)) for name, array in arrays().items()}


def _fetch(arrays: Callable[[], Arrays], name: str) -> Callable[[tuple[slice, ...]], object]:
    return lambda box: arrays()[name].fetch(box)


def arrays_in(path: Path, data: Data | None = None) -> Arrays:
    """Every array of numbers in a file, by name. A format's only array has no name. `data` says how to read text."""
    with reading(path):
        arrays = _arrays_in(path, data or Data())
    return {name: replace(array, fetch=reading(path)(array.fetch)) for name, array in arrays.items()}
