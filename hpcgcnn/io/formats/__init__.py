"""The arrays in a user's file. Each format has a module, which is loaded with its library only when it is used."""

import importlib
from dataclasses import replace
from pathlib import Path

import h5py

from hpcgcnn.errors import InputError
from hpcgcnn.io.arrays import StoredArray
from hpcgcnn.io.failures import reading

ARRAY_SUFFIXES = (".npy", ".npz", ".h5", ".hdf5", ".hdf", ".nc", ".nc4", ".cdf", ".mat")
PICTURE_SUFFIXES = (".tif", ".tiff", ".btf", ".png", ".jpg", ".jpeg", ".gif", ".bmp", ".webp", ".pgm", ".ppm", ".jp2")
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".wmv", ".ogv", ".y4m")
SUFFIXES = (*ARRAY_SUFFIXES, *PICTURE_SUFFIXES, *VIDEO_SUFFIXES)
# How the files of each module begin.
SIGNATURES = {
    "npy": (b"\x93NUMPY",),
    "npz": (b"PK",),
    "netcdf": (b"CDF\x01", b"CDF\x02", b"CDF\x05"),
    "tiff": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "pictures": (b"\x89PNG", b"GIF8", b"\xff\xd8\xff"),
    "hdf5": (b"\x89HDF",),
}


def _format_of(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(8)
    for name, signatures in SIGNATURES.items():
        if start.startswith(signatures):
            return name
    if not start:
        raise InputError(f"{path} is empty")
    if h5py.is_hdf5(path):  # behind a header of the user's, or of MATLAB's
        return "hdf5"
    if start.startswith(b"MATLAB"):
        return "matlab"
    for name, suffixes in {"video": VIDEO_SUFFIXES, "pictures": PICTURE_SUFFIXES}.items():
        if path.suffix.lower() in suffixes:
            return name
    raise InputError(f"{path} is not a .npy, .npz, .mat, HDF5, NetCDF, TIFF, image or video file")


def arrays_in(path: Path) -> dict[str, StoredArray]:
    """Every array of numbers in a file, by name, from the headers alone. A format's only array has no name."""
    with reading(path):
        arrays = importlib.import_module(f"{__name__}.{_format_of(path)}").arrays_in(path)
    return {name: replace(array, fetch=reading(path)(array.fetch)) for name, array in arrays.items()}
