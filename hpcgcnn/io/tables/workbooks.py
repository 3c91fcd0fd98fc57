"""Tables in the sheets of Excel's and LibreOffice's workbooks."""

import csv
import itertools
import marshal
import math
import os
import subprocess
import sys
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.tables.cells import Cells
from hpcgcnn.io.tables.layout import NoTable
from hpcgcnn.io.tables.lines import is_skipped
from hpcgcnn.io.tables.outline import Outline
from hpcgcnn.io.tables.table import Table
from hpcgcnn.io.variables import listed
from hpcgcnn.settings.deck import as_tuple, suggestion
from hpcgcnn.settings.sections import Data

if TYPE_CHECKING:
    from hpcgcnn.io.tables.sheet_loader import Column, Sheet

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SIGNATURES = (b"\xd0\xcf", b"PK")
MOST_UNPACKED_BYTES = 2**31
MOST_PACKING, ANY_PACKING_BYTES = 300, 2**25  # sheets shrink by a factor of 5 to 50
# What the loader may take: a share for any workbook, and one for each byte that it unpacks to.
BASE_MEMORY, MEMORY_PER_BYTE = 2**29, 32
BASE_SECONDS, SECONDS_PER_BYTE = 5, 3e-7
FEWEST_ROWS = 5  # a sheet with fewer holds notes, if another has more
Sheets = dict[str, "Sheet | None"]


def is_workbook(path: Path) -> bool:
    """Many instruments write plain text, and call it .xls so that Excel opens it."""
    if path.suffix.lower() != ".xls":
        return path.suffix.lower() in SUFFIXES
    with path.open("rb") as file:
        return file.read(2) in SIGNATURES


def _unpacked_bytes(path: Path) -> int:
    packed = size = path.stat().st_size
    if zipfile.is_zipfile(path):
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if not packed:
        raise InputError(f"{path} is empty")
    if size > min(MOST_UNPACKED_BYTES, max(ANY_PACKING_BYTES, MOST_PACKING * packed)):
        raise InputError(f"{path} unpacks from {packed:,} bytes to {size:,}: too large for a workbook")
    return size


def _load(path: Path, wanted: Sequence[str]) -> Sheets:
    import python_calamine

    size = _unpacked_bytes(path)
    limits = BASE_MEMORY + MEMORY_PER_BYTE * size, round(BASE_SECONDS + SECONDS_PER_BYTE * size)
    command = [sys.executable, "-PS", Path(__file__).with_name("sheet_loader.py"), path, *limits, *wanted]
    # Told where its one library is, the loader starts without `site`, in two thirds of the time.
    environment = os.environ | {"PYTHONPATH": str(Path(python_calamine.__file__).parents[1])}
    done = subprocess.run(list(map(str, command)), input=b"", env=environment, capture_output=True, check=False)
    if done.returncode > 0 and b"MemoryError" not in done.stderr:
        raise InputError(f"cannot read {path}: {done.stderr.decode(errors='replace').strip().splitlines()[-1]}")
    if done.returncode:
        raise InputError(f"cannot read {path}: a sheet is too large for memory, or has stray cells far from its table")
    sheets: Sheets | str = marshal.loads(done.stdout)
    if isinstance(sheets, str):
        raise InputError(f"cannot read {path}: {sheets}")
    return sheets


class Grid:
    """A sheet's numbers, and the text of its other cells. Dates and times are ISO text."""

    def __init__(self, columns: Sequence["Column"]) -> None:
        self.values = np.array([np.frombuffer(numbers) for numbers, _, _ in columns]).T
        self.texts = {}
        for k, (_, rows, texts) in enumerate(columns):
            if rows:
                self.texts[k] = np.full(len(self.values), "", object)
                self.texts[k][rows] = texts

    def line(self, row: int) -> str:
        """A row as a line of text. Only a cell that stands alone can begin a comment."""
        cells = [
            " ".join(self.texts[k][row].split())
            if math.isnan(value) and k in self.texts
            else repr(value).removesuffix(".0")
            for k, value in enumerate(self.values[row].tolist())
        ]
        if sum(map(bool, cells)) == 1 and is_skipped("".join(cells)):
            return "\t".join(cells)
        return "\t".join('"' + cell.replace('"', '""') + '"' if cell else "" for cell in cells)

    def filled_rows(self) -> np.ndarray:
        is_filled = ~np.isnan(self.values).all(1)
        for texts in self.texts.values():
            is_filled[~is_filled] = texts[~is_filled] != ""
        return np.flatnonzero(is_filled)


def _cells(path: Path, name: str, sheet: "Sheet", data: Data) -> Cells:
    source, top, grid = f"{path}, sheet {name!r}", sheet[0], Grid(sheet[1])
    rows = grid.filled_rows()
    outline = Outline(map(grid.line, rows), data, source, "\t")
    below = list(itertools.takewhile(outline.is_footer, map(grid.line, rows[: outline.first : -1])))
    rows = rows[outline.first : len(rows) - len(below)]
    wordy = {row: grid.line(row) for row in rows[np.isnan(grid.values).all(1)[rows]].tolist()}
    rows = rows[~np.isin(rows, [row for row, line in wordy.items() if is_skipped(line) or line in outline.repeated])]
    values = grid.values.T.take(rows, 1).T
    texts = {k: kept for k, cells in grid.texts.items() if np.isnan(values[:, k]).any() and (kept := cells[rows]).any()}
    # Columns count from the table's own first, wherever a title has made the sheet begin.
    named = [*outline.names, *[""] * values.shape[1]]
    left = next(k for k in range(values.shape[1]) if named[k] or k in texts or not np.isnan(values[:, k]).all())
    outline.names, outline.units = outline.names[left:], outline.units[left:]
    texts = {k - left: cells for k, cells in texts.items()}
    facts = {"file": path.name, "sheet": name, "read_as": "workbook"}
    remarks = [line for line in below if not is_skipped(line)]
    return Cells(source, outline, values[:, left:], texts, top + 1 + rows, remarks, facts, "row")


def has_sheet(path: Path, name: str) -> bool:
    return any(_load(path, [name]).values())


def workbook_table(path: Path, data: Data, timed: bool) -> Table:
    """The sheet that data.variable names, or else the only one with a table."""
    wanted = () if data.variable is None else as_tuple(data.variable)
    if len(wanted) > 1:
        raise InputError(f"data.variable names {len(wanted)} sheets of {path}, where one is needed")
    sheets, found = _load(path, wanted), []
    if wanted and not any(sheets.values()):
        close = suggestion(wanted[0], sheets)
        raise InputError(f"data.variable: {path} has no sheet {wanted[0]!r}, only {listed(list(sheets))}{close}")
    for name, sheet in sheets.items():
        try:
            with suppress(NoTable):
                found += [_cells(path, name, sheet, data)] if sheet and sheet[1] else []
        except csv.Error as error:
            raise InputError(f"cannot read {path}, sheet {name!r}: {error}") from None
    if len(found) > 1:
        tables = [cells.table(data, timed=False) for cells in found]
        plausible = [len(table.values) >= FEWEST_ROWS and bool(table.numeric_columns()) for table in tables]
        found = list(itertools.compress(found, plausible)) or found
    if not found:
        raise NoTable(f"{path}, sheet {wanted[0]!r}," if wanted else str(path))
    if len(found) > 1:
        choices = listed([f"{cells.facts['sheet']!r} ({len(cells.values)} rows)" for cells in found])
        raise InputError(f"{path} has {len(found)} sheets with a table. Set data.variable to one of {choices}")
    return found[0].table(data, timed)
