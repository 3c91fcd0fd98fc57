"""HDF5, and with it NetCDF-4, MATLAB 7.3 and our own simulations."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from hpcgcnn.boxes import Box
from hpcgcnn.io.arrays import NETCDF_FILL, NUMERIC_KINDS, StoredArray, cf_attributes, text_of
from hpcgcnn.io.formats.access import require_decodable
from hpcgcnn.io.frames import FRAMES, RESTART_STATE, require_shards
from hpcgcnn.io.results import is_result
from hpcgcnn.io.scales import BARE_AXIS
from hpcgcnn.io.virtual import ShardedFile, shard_names

PLAUSIBLE_BYTES, BEST_COMPRESSION = 2**30, 10**5  # beyond both, a dataset is mostly cells that were never written
MATLAB_COMPLEX = ("real", "imag")
MATLAB_INTERNAL = ("#refs#", "#subsystem#")
OF_A_SIMULATION = (FRAMES, RESTART_STATE, "time", "z_position", "y_position", "x_position")
OTHER_FILES = "its values are in other files ({}), which are read only if you name them"


def arrays_in(path: Path) -> dict[str, StoredArray]:
    with h5py.File(path) as file:
        links: dict[bytes, int] = {}
        file.id.links.visit(lambda name, link: links.update({name: link.type}), info=True)
        own: list[str] = []
        if is_result(file):
            links = {name: kind for name, kind in links.items() if text_of(name) in OF_A_SIMULATION}
            require_shards(file)
            own = [name.replace("%", "%%") for name in shard_names(file)]
        found, first_seen = {}, dict[h5py.Dataset, h5py.Dataset]()
        for link, kind in links.items():
            name = text_of(link)
            if kind == h5py.h5l.TYPE_EXTERNAL:
                other = text_of(file.id.links.get_val(link)[0])
                found[name] = StoredArray.unreadable(f"{name} in {path}", OTHER_FILES.format(other))
            elif kind == h5py.h5l.TYPE_HARD and not name.startswith(MATLAB_INTERNAL):
                member = file[link]
                if isinstance(member, h5py.Dataset) and (
                    array := _array(first_seen.setdefault(member, member), path, own)
                ):
                    found[name] = array
    return found


def _array(dataset: h5py.Dataset, path: Path, own_files: list[str]) -> StoredArray | None:
    dtype, shape, keys = dataset.dtype, dataset.shape, list(dataset.attrs)
    if shape is None or (dtype.kind not in NUMERIC_KINDS and dtype.names != MATLAB_COMPLEX):
        return None
    if "NAME" in keys and BARE_AXIS in str(dataset.attrs["NAME"]):
        return None
    name = f"{text_of(dataset.name)[1:]} in {path}"
    dtype = np.result_type(dtype[0], np.complex64) if dtype.names else dtype
    array = StoredArray(name, shape, dtype, _reader(dataset, path), flaw=_flaw(dataset, own_files))
    if "MATLAB_class" in keys:
        is_numeric = text_of(dataset.attrs["MATLAB_class"]) != "char" and "MATLAB_empty" not in keys
        return _as_matlab_shows(array) if is_numeric else None
    attributes = cf_attributes(dataset.attrs)
    if "_FillValue" not in keys and dtype.kind == "f" and not array.flaw:
        with suppress(RuntimeError):  # it has no fill value at all
            attributes |= {"_FillValue": np.array([NETCDF_FILL])} if float(dataset.fillvalue) == NETCDF_FILL else {}
    is_labelled = "DIMENSION_LIST" in keys or "DIMENSION_LABELS" in keys
    labels = [
        axis.label or (axis[0].name.rpartition("/")[2] if len(axis) else "") for axis in dataset.dims if is_labelled
    ]
    return replace(array, labels=tuple(labels), attributes=attributes)


def _flaw(dataset: h5py.Dataset, own_files: list[str]) -> str:
    if dataset.is_virtual:
        others = sorted({source.file_name for source in dataset.virtual_sources()} - set(own_files))
        return OTHER_FILES.format(", ".join(others[:3])) if others else ""
    if dataset.external:
        return OTHER_FILES.format(", ".join(name for name, *_ in dataset.external[:3]))
    declared = math.prod(dataset.shape) * dataset.dtype.itemsize
    stored = min(dataset.id.get_storage_size(), dataset.file.id.get_filesize())
    if (declared and not stored) or declared > max(PLAUSIBLE_BYTES, BEST_COMPRESSION * stored):
        return f"it declares the shape {dataset.shape}, but holds {stored} bytes"
    try:
        require_decodable(dataset.chunks or (), dataset.dtype, "chunks")
    except ValueError as error:
        return str(error)
    return ""


def _reader(dataset: h5py.Dataset, path: Path) -> partial[np.ndarray]:
    creation = dataset.id.get_create_plist()
    if all(h5py.h5z.filter_avail(creation.get_filter(index)[0]) for index in range(creation.get_nfilters())):
        return partial(_fetch, path, dataset.name)
    from hpcgcnn.io.formats.netcdf import fetch  # its library brings Zstandard, Blosc and bzip2

    return partial(fetch, path, dataset.name)


def _fetch(path: Path, name: str, box: Box) -> np.ndarray:
    with ShardedFile(path) as file:
        values = np.asarray(file[name][box])
    return values["real"] + 1j * values["imag"] if values.dtype.names else values


def _as_matlab_shows(stored: StoredArray) -> StoredArray:
    """MATLAB stores an array with its axes reversed, and gives a vector two."""
    array = replace(stored, shape=stored.shape[::-1], fetch=lambda box: stored.fetch(box[::-1]).T)
    for axis in reversed(range(len(array.shape))):
        array = array.without(axis) if array.shape[axis] == 1 else array
    return array
