"""A table of numbers, and how its columns are found."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.quantities import Quantity
from hpcgcnn.io.results import Summary
from hpcgcnn.io.variables import listed
from hpcgcnn.settings.deck import suggestion

ROW_NUMBERS = re.compile(r"Unnamed: 0(\.\d+)?")
Columns = int | str | Sequence[int | str]


def _loosely(name: str) -> str:
    return unicodedata.normalize("NFKC", " ".join(name.split())).casefold()


@dataclass(frozen=True, eq=False)
class Table:
    source: str
    names: list[str]  # empty where the file gives none
    values: np.ndarray  # (rows, columns), with NaN where a value is missing or is text
    faults: list[str]  # for each column, why it cannot be used; empty if it can
    notes: list[str] = field(default_factory=list)  # what the user should know of how the file was read
    times: np.ndarray | None = None  # datetime64 or float, in the order of the file
    time_columns: tuple[int, ...] = ()
    units: dict[int, str] = field(default_factory=dict)  # of the columns that have them apart from their names
    facts: Summary = field(default_factory=dict)  # the file, the sheet, how it was parsed, and the type of its values
    texts: dict[int, np.ndarray] = field(default_factory=dict)  # the cells as written, of columns that may hold text
    offsets: np.ndarray | None = None  # of the times, which are local, from a clock that never changes
    lines: np.ndarray | None = None  # where each row is in the file, from 1

    @classmethod
    def of_frame(cls, source: str, frame: Any) -> Self:
        """From a pandas DataFrame, whose columns keep their places."""
        import pandas as pd

        values, faults, texts = np.full(frame.shape, np.nan), [], {}
        for k, (name, column) in enumerate(frame.items()):
            if column.dtype.kind in "biufO" and not isinstance(column.dtype, pd.PeriodDtype):
                values[:, k] = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
            unread = column[np.isnan(values[:, k]) & column.notna().to_numpy()]
            faults.append(f"column {name}: {unread.iloc[0]!r} is not a real number" if len(unread) else "")
            if column.dtype.kind in "OM":
                texts[k] = column.astype(str).fillna("").str.strip().to_numpy(object)
        return cls(source, [name if isinstance(name, str) else "" for name in frame], values, faults, texts=texts)

    def part(self, rows: np.ndarray | slice) -> "Table":
        """These rows alone: one series of a long table, say."""
        by_row = {name: vars(self)[name] for name in ("values", "times", "offsets", "lines")}
        taken = {name: array[rows] for name, array in by_row.items() if array is not None}
        return replace(self, texts={k: cells[rows] for k, cells in self.texts.items()}, **taken)

    def place(self, row: int) -> str:
        is_text = self.lines is not None and "sheet" not in self.facts
        return f"{'line' if is_text else 'row'} {row if self.lines is None else self.lines[row]}"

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
        return listed([f"{k} ({self.names[k]})" if self.names[k] else str(k) for k in columns])

    def index(self, column: int | str, key: str) -> int:
        """The number of a column given by number, or by name in any letter case, with or without its units.

        `key` is the setting that gave it.
        """
        everything = range(len(self.names))
        found = [k for k in everything if column in (k, self.names[k])]
        found = found or [k for k in everything if _loosely(str(column)) in (str(k), _loosely(self.names[k]))]
        found = found or [k for k in everything if _loosely(str(column)) == _loosely(self.quantity(k).long_name)]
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

    def text(self, column: int) -> np.ndarray:
        """A column's cells as text, for categories. A missing value is empty."""
        written = self.texts[column].tolist() if column in self.texts else [""] * len(self.values)
        cells = zip(written, self.values[:, column].tolist(), strict=True)
        return np.array([text or (f"{value:.15g}" if value == value else "") for text, value in cells], object)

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
            choices += "".join(f": {fault}" for fault in self.faults[-1:] if fault and not columns)
            raise InputError(f"{self.source} has {len(columns)} columns of measurements. {choices}")
        return columns[0]
