"""Users' tables and series: text, workbooks and arrays."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.arrays import markers
from hpcgcnn.io.failures import reading
from hpcgcnn.io.formats import ARRAY_SUFFIXES, TEXT_SUFFIXES
from hpcgcnn.io.tables import arrays, workbooks
from hpcgcnn.io.tables.delimited import text_table
from hpcgcnn.io.tables.table import Table
from hpcgcnn.io.tables.times import with_times
from hpcgcnn.settings.sections import Data

__all__ = ["SUFFIXES", "TEXT_SUFFIXES", "Table", "read_table"]

SUFFIXES = (*TEXT_SUFFIXES, *workbooks.SUFFIXES, *ARRAY_SUFFIXES)


def _table_in(file: Path, data: Data, timed: bool) -> Table:
    if workbooks.is_workbook(file):
        return workbooks.workbook_table(file, data)
    return arrays.array_table(file, data, timed) if file.suffix.lower() in ARRAY_SUFFIXES else text_table(file, data)


def read_table(path: str | Sequence[str], data: Data, timed: bool = False) -> Table:
    """The table in a file, read as `data` says. Its time stamps are looked for only if it is `timed`."""
    if not isinstance(path, str) and len(path) != 1:
        raise InputError(f"data.path names {len(path)} files, where one table is needed")
    file = Path(path if isinstance(path, str) else path[0])
    with reading(file):
        if file.exists() and not file.is_file():
            raise InputError(f"{file} is not a file")
        table = _table_in(file, data, timed)
    table.values[np.isinf(table.values)] = np.nan
    table = with_times(table, data) if timed and not table.time_columns else table
    table.values[np.isin(table.values, markers(data.missing))] = np.nan  # only now: a time of 0 is never missing
    return table
