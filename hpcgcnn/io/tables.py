"""Users' tables and series: delimited text and .npy."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.delimited import read_cells
from hpcgcnn.io.hdf5 import reading
from hpcgcnn.io.numerals import decimal_marks, read_numbers
from hpcgcnn.io.quantities import Quantity
from hpcgcnn.io.results import Summary
from hpcgcnn.io.stamps import numbered_times, written_times
from hpcgcnn.settings.deck import suggestion
from hpcgcnn.settings.sections import Data

MAX_TEXT_BYTES, MAX_ARRAY_BYTES = 2**30, 2**33
SAMPLE_CELLS = 4096  # that the file's decimal mark is judged by
LISTED_COLUMNS = 30
SHOWN_CHARACTERS = 40
ROW_NUMBERS = re.compile(r"Unnamed: 0(\.\d+)?")
Columns = int | str | Sequence[int | str]


@dataclass(frozen=True, eq=False)
class Table:
    source: str
    names: list[str]  # empty where the file gives none
    values: np.ndarray  # (rows, columns), with NaN where a value is missing or is text
    faults: list[str]  # for each column, why it cannot be used; empty if it can
    notes: list[str]  # what the user should know of how the file was read
    times: np.ndarray | None = None  # datetime64 or float, in the order of the file
    time_columns: tuple[int, ...] = ()
    units: dict[int, str] = field(default_factory=dict)  # of the columns that have them apart from their names
    facts: Summary = field(default_factory=dict)  # the file, the sheet, how it was parsed, and the type of its values

    def label(self, column: int) -> str:
        return self.names[column] or f"column {column}"

    def quantity(self, column: int, unnamed: str = "") -> Quantity:
        return Quantity.of(self.names[column] or unnamed or self.label(column), self.units.get(column, ""))

    def understood(self, targets: Sequence[int], reason: str, inputs: Sequence[int]) -> Summary:
        """The part `data` of a summary. `reason` says why these are the targets."""
        chosen = {"column": ", ".join(map(self.label, targets)), "chosen": reason} if targets else {}
        missing = int(np.isnan(self.values[:, [*targets, *inputs]]).sum())
        used = {"inputs": list(map(self.label, inputs))} if inputs else {}
        return {**self.facts, "rows": len(self.values), **chosen, **used, "missing_cells": missing}

    def listing(self, columns: Sequence[int]) -> str:
        shown = [f"{k} ({self.names[k]})" if self.names[k] else str(k) for k in columns[:LISTED_COLUMNS]]
        return ", ".join(shown + ["..."] * (len(columns) > LISTED_COLUMNS))

    def index(self, column: int | str, key: str) -> int:
        """The number of a column given by number, or by name in any letter case. `key` is the setting that gave it."""
        everything = range(len(self.names))
        found = [k for k in everything if column in (k, self.names[k])]
        found = found or [k for k in everything if str(column).strip().lower() in (str(k), self.names[k].lower())]
        if len(found) > 1:
            raise InputError(f"{key}: {self.source} has several columns named {column!r}. Give one of {found}")
        if not found:
            close = suggestion(str(column), self.names)
            raise InputError(f"{key}: {self.source} has no column {column!r}, only {self.listing(everything)}{close}")
        return found[0]

    def indices(self, columns: Columns, key: str) -> list[int]:
        return [self.index(column, key) for column in ([columns] if isinstance(columns, int | str) else columns)]

    def take(self, columns: Sequence[int]) -> np.ndarray:
        """These columns, which must hold only numbers and missing values."""
        for column in columns:
            if self.faults[column]:
                raise InputError(f"{self.source}, {self.faults[column]}")
        return np.ascontiguousarray(self.values[:, columns])

    def numeric_columns(self) -> list[int]:
        """Those that hold measurements: not text, not times, and not the row numbers that pandas and R write."""
        filled = np.isfinite(self.values).mean(0)
        return [
            k
            for k, fault in enumerate(self.faults)
            if (filled[k] > (0.5 if fault else 0) or "data.decimal" in fault)
            and k not in self.time_columns
            and not self._numbers_rows(k)
        ]

    def _numbers_rows(self, column: int) -> bool:
        """Row numbers keep no order once rows are shuffled, and pandas names them if it reads them back."""
        name, values = self.names[column], self.values[:, column]
        if not (ROW_NUMBERS.fullmatch(name) or (column == 0 and not name and any(self.names))):
            return False
        return bool((np.diff(values) > 0).all() or (values == np.round(values)).all())

    def only_series(self) -> int:
        """The column to forecast where the user names none."""
        columns = self.numeric_columns()
        if len(columns) != 1:
            choices = f"Set data.column to one of {self.listing(columns)}" if columns else "It holds no series"
            raise InputError(f"{self.source} has {len(columns)} columns of measurements. {choices}")
        return columns[0]


def array_table(array: np.ndarray, source: str) -> Table:
    """A series, a table, or an array with named fields."""
    names = list(array.dtype.names or ())
    if array.ndim not in ((1,) if names else (1, 2)) or not array.size:
        raise InputError(f"{source} holds an array of shape {array.shape}, where a series or a table is needed")
    columns = [array[name] for name in names] or list(array.reshape(-1, 1).T if len(array) == 1 else np.c_[array].T)
    usable = [column.dtype.kind in "biuf" and column.ndim == 1 for column in columns]
    if not any(usable):
        raise InputError(f"{source} holds {array.dtype}, where real numbers are needed")
    values = [column if ok else np.full(len(column), np.nan) for column, ok in zip(columns, usable, strict=True)]
    faults = ["" if ok else f"column {k} does not hold real numbers" for k, ok in enumerate(usable)]
    return Table(source, names or [""] * len(columns), np.column_stack(values).astype(float), faults, [])


def _text_table(path: Path, data: Data, timed: bool) -> Table:
    text = read_cells(path, data.decimal)
    marks = decimal_marks(text.cells[:: max(text.cells.size // SAMPLE_CELLS, 1)].ravel().tolist())
    decimal = data.decimal or (marks.pop() if len(marks) == 1 else None)
    values, faults = np.empty(text.cells.shape), []
    for k, cells in enumerate(text.cells.T):
        values[:, k], row, cause = read_numbers(cells, decimal)
        place = "" if row is None else f"line {text.lines[row]}, column {text.names[k] or k}"
        faults.append("" if row is None else f"{place}: {cells[row][:SHOWN_CHARACTERS]!r} {cause}")
    times, columns = written_times(text.cells, text.lines, data.day_first, str(path)) if timed else (None, [])
    return Table(str(path), text.names, values, faults, text.notes, times, tuple(columns))


def read_table(path: str | Sequence[str], data: Data, timed: bool = False) -> Table:
    """The table in a file, read as `data` says. Its time stamps are looked for only if it is `timed`."""
    if not isinstance(path, str) and len(path) != 1:
        raise InputError(f"data.path names {len(path)} files, where one table is needed")
    file = Path(path if isinstance(path, str) else path[0])
    is_array = file.suffix.lower() == ".npy"
    with reading(file):
        if file.exists() and not file.is_file():
            raise InputError(f"{file} is not a file")
        if file.stat().st_size > (limit := MAX_ARRAY_BYTES if is_array else MAX_TEXT_BYTES):
            raise InputError(f"{file} is over {limit >> 30} GiB: too large for a table")
        mapped = np.lib.format.open_memmap(file, "r") if is_array else None
        table = _text_table(file, data, timed) if mapped is None else array_table(mapped, str(file))
    table = replace(table, facts={"file": file.name})
    missing = np.atleast_1d(np.array(data.missing, float))
    with np.errstate(over="ignore"):
        as_stored = np.r_[missing, missing.astype(np.float32)]
    table.values[np.isin(table.values, as_stored) | np.isinf(table.values)] = np.nan
    if timed and table.times is None:
        times, columns = numbered_times(table.names, table.values)
        return replace(table, times=times, time_columns=tuple(columns))
    return table
