"""Users' tables and series: text, workbooks and arrays."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.arrays import markers
from hpcgcnn.io.failures import reading
from hpcgcnn.io.formats import ARRAY_SUFFIXES
from hpcgcnn.io.tables import arrays, workbooks
from hpcgcnn.io.tables.bulk import bulk_cells
from hpcgcnn.io.tables.calendars import DATE_NAME, completed, numbered_times
from hpcgcnn.io.tables.delimited import text_cells
from hpcgcnn.io.tables.spellings import TIME_NAME
from hpcgcnn.io.tables.table import Table
from hpcgcnn.settings.sections import Data

__all__ = ["SUFFIXES", "TEXT_SUFFIXES", "Table", "read_table"]

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
SUFFIXES = (*TEXT_SUFFIXES, *workbooks.SUFFIXES, *ARRAY_SUFFIXES)
MAX_TEXT_BYTES = 2**30
BULK_BYTES = 2**18  # a smaller file is read in less time than pandas takes to load


def _text_table(file: Path, data: Data, timed: bool) -> Table:
    size = file.stat().st_size
    if size > MAX_TEXT_BYTES:
        raise InputError(f"{file} is over {MAX_TEXT_BYTES >> 30} GiB: too large for a table")
    if data.variable is not None:
        raise InputError(f"data.variable has no effect on {file}, which is text. Name a column with data.column")
    cells = bulk_cells(file, data) if size > BULK_BYTES else None
    return (cells or text_cells(file, data)).table(data, timed)


def _table_in(file: Path, data: Data, timed: bool) -> Table:
    if workbooks.is_workbook(file):
        return workbooks.workbook_table(file, data, timed)
    return (arrays.array_table if file.suffix.lower() in ARRAY_SUFFIXES else _text_table)(file, data, timed)


def read_table(path: str | Sequence[str], data: Data, timed: bool = False) -> Table:
    """The table in a file, read as `data` says. Its time stamps are looked for only if it is `timed`."""
    if not isinstance(path, str) and len(path) != 1:
        raise InputError(f"data.path names {len(path)} files, where one table is needed")
    file = Path(path if isinstance(path, str) else path[0])
    with reading(file):
        if file.exists() and not file.is_file():
            raise InputError(f"{file} is not a file")
        table = _table_in(file, data, timed)
    with np.errstate(over="ignore", invalid="ignore"):
        for code in markers(data.missing):
            np.copyto(table.values, np.nan, where=table.values == code)
        if not np.isfinite((cells := table.values.ravel("K")) @ cells):  # quicker than asking each cell
            table.values[np.isinf(table.values)] = np.nan
    return _with_times(table) if timed else table


def _with_times(table: Table) -> Table:
    """With what its columns of numbers add to its dates, or say in their place."""
    times, columns = (
        (table.times, list(table.time_columns)) if table.time_columns else numbered_times(table.names, table.values)
    )
    if times is None:
        texts = [name for name, fault in zip(table.names, table.faults, strict=True) if fault]
        unread = [name for name in texts if TIME_NAME.fullmatch(name) or DATE_NAME.fullmatch(name)]
        notes = [
            f"The column {name} was not understood as times, so the rows are taken as evenly spaced." for name in unread
        ]
        return replace(table, notes=table.notes + notes)
    times, more = completed(times, table.names, table.values)
    return replace(table, times=times, time_columns=(*columns, *more))
