"""NetCDF, Zarr and GRIB, through xarray."""

import math
from collections.abc import Iterator
from dataclasses import replace
from io import SEEK_CUR
from pathlib import Path
from typing import IO, Any

import netCDF4
import numpy as np
import xarray

from hpcgcnn.io.arrays import NUMERIC_KINDS, StoredArray
from hpcgcnn.io.formats.access import TRUNCATED, extra
from hpcgcnn.io.formats.conventions import UNWRITTEN, arrays_of, decoded

WORD = 4  # everything in a classic file is padded to this many bytes
TYPE_BYTES = {0: 0, 1: 1, 2: 1, 3: 2, 4: 4, 5: 4, 6: 8, 7: 1, 8: 2, 9: 4, 10: 8, 11: 8}
MOST_ENTRIES = 2**16
WRONG_SIZE = f"{TRUNCATED}, or declares a wrong size"
# Valid ranges apply to packed values, and times keep the file's units: so both are decoded later.
AS_STORED: dict[str, Any] = dict.fromkeys(("mask_and_scale", "decode_times", "decode_coords", "cache"), False)


def _listed(groups: dict[str, xarray.Dataset], path: Path) -> dict[str, StoredArray]:
    """The file is open only while it is read, so that its owner may write to it meanwhile."""

    def closing(array: StoredArray, dataset: xarray.Dataset) -> StoredArray:
        def fetch(box: Any) -> np.ndarray:
            with dataset:
                return array.fetch(box)

        return replace(array, fetch=fetch)

    found = {}
    for group, dataset in groups.items():
        with dataset:
            for name, array in arrays_of(dataset, str(path), is_file=True).items():
                found[f"{group}/{name}".lstrip("/")] = closing(array, dataset)
    return found


def arrays_in(path: Path) -> dict[str, StoredArray]:
    with path.open("rb") as header:
        if header.peek(WORD).startswith(b"CDF"):
            _require_whole(header, path.stat().st_size)
    groups = xarray.open_groups(path.absolute(), engine="netcdf4", **AS_STORED)
    for variable in (variable for dataset in groups.values() for variable in dataset.variables.values()):
        kind = variable.dtype.str[1:]
        if kind in netCDF4.default_fillvals and variable.dtype.itemsize > 1 and "_FillValue" not in variable.attrs:
            variable.attrs[UNWRITTEN] = netCDF4.default_fillvals[kind]
    return _listed(groups, path)


def arrays_in_zarr(path: Path) -> dict[str, StoredArray]:
    zarr = extra("zarr", "zarr", path)
    root = zarr.open(path.absolute(), mode="r")
    members = [("", root)] if isinstance(root, zarr.Array) else root.members(max_depth=None)
    arrays = {name: each for name, each in members if isinstance(each, zarr.Array)}
    if any("pickle" in str(each.metadata).lower() for each in arrays.values()):
        raise ValueError("it holds Python objects, which are never unpickled")
    if "" not in arrays and all(
        "_ARRAY_DIMENSIONS" in each.attrs or getattr(each.metadata, "dimension_names", None) or not each.shape
        for each in arrays.values()
    ):
        return _listed(xarray.open_groups(path.absolute(), engine="zarr", consolidated=False, **AS_STORED), path)
    # xarray opens only arrays with named dimensions. OME names them in the group.
    images = root.attrs.get("ome", root.attrs).get("multiscales", [{}])
    labels = tuple(axis["name"] if isinstance(axis, dict) else axis for axis in images[0].get("axes", ()))
    finest = [level["path"] for level in images[0].get("datasets", ())[:1]]
    return {
        name: decoded(StoredArray(str(path / name), each.shape, each.dtype, each.__getitem__, labels), each.attrs)
        for name, each in arrays.items()
        if each.dtype.kind in NUMERIC_KINDS and (name in finest or not finest)
    }


def arrays_in_grib(path: Path) -> dict[str, StoredArray]:
    options = {"indexpath": "", "errors": "raise"}  # an index would be a pickle beside the file
    kinds = extra("cfgrib", "grib", path).open_datasets(path, backend_kwargs=options, decode_times=False, cache=False)
    return _listed({f"kind{number}" * (len(kinds) > 1): kind for number, kind in enumerate(kinds)}, path)


def _require_whole(file: IO[bytes], size: int) -> None:
    """Walks a classic header. The library would believe any count in it, and read what the file lacks as zeros."""
    version = file.read(WORD)[-1]
    wide = 8 if version == 5 else WORD

    def number(width: int = wide, most: float = size) -> int:
        value = int.from_bytes(read := file.read(width))
        if len(read) < width or value > most:
            raise ValueError(WRONG_SIZE)
        return value

    def skip(each: int = 1) -> None:
        file.seek(math.ceil(number() * each / WORD) * WORD, SEEK_CUR)

    def named_entries() -> Iterator[None]:
        number(WORD, math.inf)
        for _ in range(number(most=MOST_ENTRIES)):
            skip()
            yield

    def skip_attributes() -> None:
        for _ in named_entries():
            skip(TYPE_BYTES[number(WORD, max(TYPE_BYTES))])

    records, lengths = number(), [number(most=math.inf) for _ in named_entries()]  # the records' axis has length 0
    skip_attributes()
    variables = []
    for _ in named_entries():
        shape = [lengths[number(most=len(lengths) - 1)] for _ in range(number(most=MOST_ENTRIES))]
        skip_attributes()
        own = TYPE_BYTES[number(WORD, max(TYPE_BYTES))] * math.prod(filter(None, shape))
        number(most=math.inf)
        variables.append((number(WORD if version == 1 else 8, math.inf), own, 0 in shape))
    in_records = [own for _, own, is_record in variables if is_record]
    record = sum(own + -own % WORD * (len(in_records) > 1) for own in in_records)
    if any(start + own + is_record * (records - 1) * record > size for start, own, is_record in variables):
        raise ValueError(WRONG_SIZE)
