"""Classic NetCDF. NetCDF-4 is HDF5."""

import math
from collections.abc import Iterator
from functools import partial
from io import SEEK_CUR
from pathlib import Path
from typing import IO

import netCDF4
import numpy as np

from hpcgcnn.boxes import Box
from hpcgcnn.io.arrays import NETCDF_FILL, NUMERIC_KINDS, StoredArray, cf_attributes
from hpcgcnn.io.formats.access import TRUNCATED

WORD = 4  # everything in the file is padded to this many bytes
TYPE_BYTES = {0: 0, 1: 1, 2: 1, 3: 2, 4: 4, 5: 4, 6: 8, 7: 1, 8: 2, 9: 4, 10: 8, 11: 8}
MOST_ENTRIES = 2**16
WRONG_SIZE = f"{TRUNCATED}, or declares a wrong size"


def arrays_in(path: Path) -> dict[str, StoredArray]:
    with path.open("rb") as header:
        _require_whole(header, path.stat().st_size)
    found = {}
    with netCDF4.Dataset(path.absolute()) as file:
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


def _require_whole(file: IO[bytes], size: int) -> None:
    """Walks the header. The library would believe any count in it, and read what the file lacks as zeros."""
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
