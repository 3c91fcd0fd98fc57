"""The arrays in a user's file, read a part at a time where the format allows."""

import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.frames import FRAMES, RESTART_STATE, require_shards
from hpcgcnn.io.hdf5 import reading
from hpcgcnn.io.results import is_result
from hpcgcnn.io.scales import BARE_AXIS

Index = tuple[slice, ...]
NUMERIC_KINDS = "biufc"
IMAGINARY_SHARE = 1e-6  # up to this share of the largest value, an imaginary part is rounding error


@dataclass(frozen=True)
class StoredArray:
    name: str  # for messages
    shape: tuple[int, ...]
    fetch: Callable[[Index], Any]
    labels: tuple[str, ...] = ()  # the file's names for the axes
    attributes: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, array: Any, name: str) -> "StoredArray":
        try:
            values = np.asanyarray(array)
        except ValueError as error:
            raise InputError(f"{name} is not an array: {error}") from None
        if values.dtype.kind not in NUMERIC_KINDS:
            raise InputError(f"{name} holds {values.dtype}, not numbers")
        return cls(name, values.shape, values.__getitem__, tuple(map(str, getattr(array, "dims", ()))))

    def read(self, index: Index = ()) -> np.ndarray:
        """A part, in float64, unpacked as the CF conventions say and with NaN where values are missing."""
        stored = self.fetch(index)
        if np.iscomplexobj(stored):
            if np.abs(stored.imag).max(initial=0) > IMAGINARY_SHARE * np.abs(stored.real).max(initial=0):
                raise InputError(f"{self.name} is complex: store its real and imaginary parts as two channels")
            stored = stored.real
        values = np.ma.filled(stored.astype(float, copy=False), np.nan)
        for key in {"_FillValue", "missing_value"} & set(self.attributes):
            values = np.where(np.isin(stored, self.attributes[key]), np.nan, values)
        if {"scale_factor", "add_offset"} & set(self.attributes):
            values = values * self.attributes.get("scale_factor", 1.0) + self.attributes.get("add_offset", 0.0)
        return values


def arrays_in(path: Path) -> dict[str, StoredArray]:
    """Every numeric array in a .npy, .npz, .mat or HDF5 file, by name."""
    with reading(path):
        with path.open("rb") as file:
            start = file.read(8)
        if start.startswith(np.lib.format.MAGIC_PREFIX):
            return {"": _npy_array(path)}
        if start.startswith(b"PK"):
            return _npz_arrays(path)
        if h5py.is_hdf5(path):
            return _hdf5_arrays(path)
        if start.startswith(b"MATLAB"):
            return _matlab_arrays(path)
    raise InputError(f"{path} is {'not a .npy, .npz, .mat, HDF5 or NetCDF-4 file' if start else 'empty'}")


def _npy_array(path: Path) -> StoredArray:
    def fetch(index: Index) -> np.ndarray:
        with reading(path):  # mapped anew each time, so that pages already read do not stay in memory
            return np.array(np.load(path, mmap_mode="r")[index])

    try:
        mapped = np.load(path, mmap_mode="r")
    except ValueError as error:
        cause = "it is truncated" if "mmap length" in str(error) or "EOF" in str(error) else error
        raise InputError(f"cannot read {path}: {cause}") from None
    return StoredArray(str(path), StoredArray.of(mapped, str(path)).shape, fetch)


def _npz_arrays(path: Path) -> dict[str, StoredArray]:
    @cache
    def member(name: str) -> np.ndarray:
        with reading(path), np.load(path) as archive:
            return archive[name]

    def fetch(name: str, index: Index) -> np.ndarray:
        return member(name)[index]

    if not zipfile.is_zipfile(path):
        raise InputError(f"cannot read {path}: it is truncated")
    found = {}
    with zipfile.ZipFile(path) as archive:
        for name in (name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")):
            with archive.open(f"{name}.npy") as file:
                is_first_version = np.lib.format.read_magic(file) == (1, 0)
                read = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
                shape, _, dtype = read(file)
            if dtype.kind in NUMERIC_KINDS:
                found[name] = StoredArray(f"{name} in {path}", shape, partial(fetch, name))
    return found


def _hdf5_arrays(path: Path) -> dict[str, StoredArray]:
    def fetch(name: str, index: Index) -> np.ndarray:
        with reading(path), h5py.File(path) as file:
            return np.asarray(file[name][index])

    found = {}

    def visit(name: str, member: h5py.HLObject) -> None:
        if isinstance(member, h5py.Dataset) and member.dtype.kind in NUMERIC_KINDS and member.shape:
            if "MATLAB_class" in member.attrs:
                found[name] = _matlab_73_array(member.shape, f"{name} in {path}", partial(fetch, name))
                return
            if BARE_AXIS in str(member.attrs.get("NAME")):
                return
            labels = tuple(axis.label or (axis[0].name.rpartition("/")[2] if len(axis) else "") for axis in member.dims)
            wanted = {"_FillValue", "missing_value", "scale_factor", "add_offset"} & set(member.attrs)
            attributes = {key: np.ravel(member.attrs[key])[0] for key in wanted}
            found[name] = StoredArray(f"{name} in {path}", member.shape, partial(fetch, name), labels, attributes)

    with h5py.File(path) as file:
        file.visititems(visit)
        if is_result(file):
            require_shards(file)
            return {name: array for name, array in found.items() if name in (FRAMES, RESTART_STATE)}
    return found


def _matlab_73_array(stored_shape: tuple[int, ...], name: str, fetch: Callable[[Index], np.ndarray]) -> StoredArray:
    """MATLAB 7.3 is HDF5 with the axes reversed. This is the array as MATLAB shows it, less its axes of length 1."""
    shape = stored_shape[::-1]

    def fetch_as_shown(index: Index) -> np.ndarray:
        given = iter(index)
        full: list[Any] = [next(given, slice(None)) if size > 1 else 0 for size in shape]
        return fetch(tuple(full[::-1])).T

    return StoredArray(name, tuple(size for size in shape if size > 1), fetch_as_shown)


def _matlab_arrays(path: Path) -> dict[str, StoredArray]:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    try:
        contents = loadmat(path, squeeze_me=True)
    except (MatReadError, IndexError, TypeError, OSError):
        raise InputError(f"cannot read {path}: it is truncated or damaged") from None
    numeric = {name: a for name, a in contents.items() if isinstance(a, np.ndarray) and a.dtype.kind in NUMERIC_KINDS}
    return {name: StoredArray.of(array, f"{name} in {path}") for name, array in numeric.items()}
