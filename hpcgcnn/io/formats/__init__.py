"""The arrays in a user's file. Each format has a module, which is loaded with its library only when it is used."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import h5py

from hpcgcnn.errors import HpcgcnnError, InputError
from hpcgcnn.io.arrays import StoredArray
from hpcgcnn.io.failures import cause_of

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


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Turns whatever a library raises on a damaged file, which may be anything, into one message that names it."""
    try:
        yield
    except HpcgcnnError:
        raise
    except MemoryError:
        raise InputError(f"cannot read {path}: it is damaged, or needs more memory than there is") from None
    except Exception as error:
        is_worded = isinstance(error, OSError | ValueError | RuntimeError | EOFError) and str(error)
        cause = cause_of(error) if is_worded else f"it is truncated or damaged ({error})"
        raise InputError(f"cannot read {path}: {cause}") from error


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
    with decoding(path):
        arrays = importlib.import_module(f"{__name__}.{_format_of(path)}").arrays_in(path)
    return {name: replace(array, fetch=decoding(path)(array.fetch)) for name, array in arrays.items()}
