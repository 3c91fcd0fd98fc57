"""HDF5: with dimension scales, as ODIM's radar images, as MATLAB 7.3, and as our own simulations."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hpcgcnn.boxes import Box
from hpcgcnn.io.arrays import NUMERIC_KINDS, StoredArray, text_of
from hpcgcnn.io.axes import letter_of
from hpcgcnn.io.dates import dated
from hpcgcnn.io.formats.access import require_decodable
from hpcgcnn.io.formats.conventions import UNWRITTEN, decoded
from hpcgcnn.io.frames import FRAMES, RESTART_STATE, require_shards
from hpcgcnn.io.labels import Coordinate
from hpcgcnn.io.results import is_result
from hpcgcnn.io.scales import BARE_AXIS
from hpcgcnn.io.virtual import ShardedFile, shard_names

PLAUSIBLE_BYTES, BEST_COMPRESSION = 2**30, 10**5  # beyond both, a dataset is mostly cells that were never written
MOST_SIBLINGS = 16  # among which a group may describe a dataset
MATLAB_COMPLEX = ("real", "imag")
MATLAB_INTERNAL = ("#refs#", "#subsystem#")
MATLAB_OBJECT = "it is a MATLAB object, such as a table, which only MATLAB decodes. Save its numbers with table2array"
OF_A_SIMULATION = (FRAMES, RESTART_STATE, "time", "z_position", "y_position", "x_position")
OTHER_FILES = "its values are in other files ({}), which are read only if you name them"
ODIM_DATA = re.compile(r"dataset\d+/data\d+/data")
ODIM_UNITS = {"RATE": "mm/h", "ACRR": "mm", **dict.fromkeys(("DBZH", "DBZV", "TH", "TV"), "dBZ")}
NO_ECHO = {"mm/h": 0.0, "mm": 0.0, "dBZ": -32.0}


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
                if isinstance(member, h5py.Dataset):
                    found |= _arrays(name, first_seen.setdefault(member, member), path, own)
        is_odim = text_of(file.attrs.get("Conventions", "")).startswith("ODIM")
        is_netcdf = "_NCProperties" in file.attrs or any("_Netcdf4Dimid" in each.attrs for each in first_seen)
        if is_odim and (images := [name for name in found if ODIM_DATA.fullmatch(name)]):
            return {name: _radar(file, name, found[name]) for name in images}
    if not is_netcdf or h5py.h5l.TYPE_EXTERNAL in links.values():
        return found
    from hpcgcnn.io.formats import netcdf

    arrays = netcdf.arrays_in(path)
    return {name: replace(array, flaw=found.get(name, array).flaw) for name, array in arrays.items()}


def _arrays(key: str, dataset: h5py.Dataset, path: Path, own_files: list[str]) -> Iterator[tuple[str, StoredArray]]:
    dtype, declared = dataset.dtype, _attributes(dataset)
    name, matlab_class = f"{text_of(dataset.name)[1:]} in {path}", text_of(declared.get("MATLAB_class", ""))
    if "MATLAB_object_decode" in declared:
        yield key, StoredArray.unreadable(name, MATLAB_OBJECT)
    elif dataset.shape is None or "MATLAB_empty" in declared or BARE_AXIS in text_of(declared.get("NAME", "")):
        return
    elif matlab_class == "cell" and h5py.check_ref_dtype(dtype) and not _flaw(dataset, own_files):
        for number, cell in enumerate((dataset.file[each] for each in dataset[()].ravel() if each), 1):
            if isinstance(cell, h5py.Dataset) and not h5py.check_ref_dtype(cell.dtype):
                yield from _arrays(f"{key}/{number}", cell, path, own_files)
    elif (dtype.kind in NUMERIC_KINDS or dtype.names == MATLAB_COMPLEX) and matlab_class != "char":
        dtype = np.result_type(dtype[0], np.complex64) if dtype.names else dtype
        fetch, flaw = partial(_fetch, path, dataset.name), _flaw(dataset, own_files)
        array, axes = StoredArray(name, dataset.shape, dtype, fetch, flaw=flaw), range(dataset.ndim)
        # MATLAB stores an array with its axes reversed, and gives a vector two.
        yield key, array.arranged(axes, axes[::-1]).squeezed() if matlab_class else _described(array, dataset, declared)


def _attributes(member: Any) -> dict[str, Any]:
    """Those that are numbers or text."""
    kinds = {key: member.attrs.get_id(key).dtype for key in member.attrs}
    return {
        key: member.attrs[key] for key, kind in kinds.items() if kind.kind in "iuf" or h5py.check_string_dtype(kind)
    }


def _described(array: StoredArray, dataset: h5py.Dataset, declared: dict[str, Any]) -> StoredArray:
    labels, scales, group = [], {}, dataset.parent
    for axis in dataset.dims if {"DIMENSION_LIST", "DIMENSION_LABELS"} & set(dataset.attrs) else ():
        attached = sorted((scale.name[1:] for scale in axis.values()), key=lambda name: not letter_of(name))
        labels.append(axis.label or "".join(attached[:1]).rpartition("/")[2])
        scales[labels[-1]] = "".join(attached[:1])
    if dataset.id.get_create_plist().fill_value_defined() == h5py.h5d.FILL_VALUE_USER_DEFINED and dataset.fillvalue:
        declared = {UNWRITTEN: dataset.fillvalue} | declared
    nearby = _attributes(group)
    times = [np.ravel(value) for key, value in (nearby | declared).items() if letter_of(key) == "t"]
    times = [time.astype(float) for time in times if time.dtype.kind in "iuf" and time.size]
    stamps = {"t": Coordinate.of(times[-1])} if times else {}
    for name in group if len(group) <= MOST_SIBLINGS else ():
        if isinstance(group.get(name, getlink=True), h5py.HardLink) and isinstance(group[name], h5py.Group):
            nearby |= _attributes(group[name])
    array = replace(array, labels=tuple(labels), scales=scales, coordinates=stamps)
    return decoded(array, declared, _attributes(dataset.file) | nearby)


def _radar(file: h5py.File, name: str, stored: StoredArray) -> StoredArray:
    """In ODIM, the `what` and `where` of each group hold for all that is below it."""
    facts: dict[str, Any] = {}
    for group in reversed(Path("/", name).parents):
        for kind in ("what", "where"):
            facts |= _attributes(file[str(group / kind)]) if str(group / kind) in file else {}
    quantity = text_of(facts.get("quantity", ""))
    number = {key: float(np.ravel(facts[key])[0]) for key in facts.keys() & {"gain", "offset", "nodata", "undetect"}}
    gain, offset, units = number.get("gain", 1.0), number.get("offset", 0.0), ODIM_UNITS.get(quantity, "")
    undetect, no_echo = number.get("undetect", np.nan), NO_ECHO.get(units, np.nan)
    no_echo = gain * undetect + offset if units == "dBZ" and stored.dtype.kind in "iu" else no_echo
    note = f"Cells with no echo (undetect) are {no_echo:g} {units}." if units else "Cells with no echo are missing."
    raw = replace(stored, fetch=partial(_fetch, Path(file.filename), name), labels=("y", "x"))
    declared = {"scale_factor": gain, "add_offset": offset, "missing_value": number.get("nodata", np.nan)}
    array = decoded(raw, declared | {"units": units, "long_name": quantity, "note": note})
    places = {
        letter: Coordinate(np.zeros(1), sign * float(np.ravel(facts[f"{letter}scale"])[0]), "m")
        for letter, sign in {"x": 1, "y": -1}.items()
        if f"{letter}scale" in facts
    }
    stamps = dated([text_of(facts.get("date", "")) + text_of(facts.get("time", ""))])
    return replace(
        array,
        fetch=lambda box: np.where(raw.fetch(box) == undetect, no_echo, array.fetch(box)),
        coordinates=places | ({"t": stamps} if stamps else {}),
    )


def _flaw(dataset: h5py.Dataset, own_files: list[str]) -> str:
    if dataset.is_virtual:
        others = sorted({source.file_name for source in dataset.virtual_sources()} - set(own_files))
        return OTHER_FILES.format(", ".join(others[:3])) if others else ""
    if dataset.external:
        return OTHER_FILES.format(", ".join(name for name, *_ in dataset.external[:3]))
    stored = min(dataset.id.get_storage_size(), dataset.file.id.get_filesize())
    if (dataset.nbytes and not stored) or dataset.nbytes > max(PLAUSIBLE_BYTES, BEST_COMPRESSION * stored):
        return f"it declares the shape {dataset.shape}, but holds {stored} bytes"
    try:
        require_decodable(dataset.chunks or (), dataset.dtype, "chunks")
    except ValueError as error:
        return str(error)
    return ""


def _fetch(path: Path, name: str, box: Box) -> np.ndarray:
    with ShardedFile(path) as file:
        values = np.asarray(file[name][box])
    return values["real"] + 1j * values["imag"] if values.dtype.names else values
