"""Classic NetCDF. NetCDF-4 is HDF5."""

import math
from functools import partial
from pathlib import Path

import netCDF4
import numpy as np

from hpcgcnn.boxes import Box
from hpcgcnn.io.arrays import NETCDF_FILL, NUMERIC_KINDS, StoredArray, cf_attributes
from hpcgcnn.io.formats.access import TRUNCATED

WORD = 4  # everything in the file is padded to this many bytes


def arrays_in(path: Path) -> dict[str, StoredArray]:
    found = {}
    with netCDF4.Dataset(path.absolute()) as file:
        if _least_bytes(file) > path.stat().st_size:  # the library would read what is missing as zeros
            raise ValueError(f"{TRUNCATED}, or declares a wrong size")
        for name, variable in file.variables.items():
            if variable.dtype.kind in NUMERIC_KINDS:
                unwritten = {"_FillValue": NETCDF_FILL} if variable.dtype.kind == "f" else {}
                attributes = cf_attributes(unwritten | variable.__dict__)
                facts = variable.shape, variable.dtype, partial(fetch, path, name), variable.dimensions, attributes
                found[name] = StoredArray(f"{name} in {path}", *facts)
    return found


def fetch(path: Path, name: str, box: Box) -> np.ndarray:
    with netCDF4.Dataset(path.absolute()) as file:
        variable = file[name]
        variable.set_auto_maskandscale(False)
        return np.asarray(variable[box or ...])


def _least_bytes(file: netCDF4.Dataset) -> int:
    """The size of a whole file, as the format's specification gives it."""
    count = 8 if file.data_model == "NETCDF3_64BIT_DATA" else WORD
    offset = WORD if file.data_model == "NETCDF3_CLASSIC" else 8

    def field(value: object) -> int:
        size = len(value) if isinstance(value, str) else np.asarray(value).nbytes
        return count + math.ceil(size / WORD) * WORD

    def attributes(owner: object) -> int:
        return WORD + count + sum(field(key) + WORD + field(value) for key, value in owner.__dict__.items())

    size = WORD + count + 2 * (WORD + count) + sum(field(name) + count for name in file.dimensions) + attributes(file)
    for name, variable in file.variables.items():
        size += field(name) + count * (2 + variable.ndim) + attributes(variable) + WORD + offset
        size += math.prod(variable.shape) * variable.dtype.itemsize
    return size
