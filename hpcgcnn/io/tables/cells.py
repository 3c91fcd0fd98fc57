"""From the cells that a reader found to a table of numbers and times."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hpcgcnn.io.results import Summary
from hpcgcnn.io.tables.calendars import month_numbers
from hpcgcnn.io.tables.numerals import decimal_marks, read_numbers
from hpcgcnn.io.tables.outline import Outline
from hpcgcnn.io.tables.spellings import OFFSET
from hpcgcnn.io.tables.stamps import written_times
from hpcgcnn.io.tables.table import Table
from hpcgcnn.settings.sections import Data

SAMPLE_CELLS = 4096  # that the file's decimal mark is judged by
SHOWN_CHARACTERS = 40
MAYBE_THOUSANDS = re.compile(r"|-?[1-9]\d{0,2}(\.\d{3})?")
FEWEST_SUMMED = 8


@dataclass(frozen=True, eq=False)
class Cells:
    source: str
    outline: Outline
    values: np.ndarray  # (rows, columns): the numbers that the reader has parsed, and NaN elsewhere
    texts: dict[int, np.ndarray]  # the cells that it has not, by column: as text, or as datetime64
    lines: np.ndarray  # each row's, from 1
    below: Sequence[str]  # the lines after the last row
    facts: Summary
    line: str = "line"  # what the file's lines are called
    marks: set[str] = field(default_factory=set)  # the decimal marks of the numbers that the reader has parsed

    def table(self, data: Data, timed: bool) -> Table:
        width = self.values.shape[1]
        names = [" ".join(name.split()) if name.strip(",;") else "" for name in self.outline.names[:width]]
        names += [""] * (width - len(names))
        faults, decimal = self._read_texts(names, data)
        rows = len(self.values) - _ends_in_sums(self.values)
        times, columns = None, list[int]()
        if timed:
            texts = {k: cells[:rows] for k, cells in self.texts.items()}
            times, columns = written_times(texts, data.day_first, self.source, self._place)
        units = {k: unit for k, unit in enumerate(self.outline.units) if unit}
        how = [self.facts["read_as"], *["decimal commas"] * (decimal == ","), self._where(rows)]
        facts = self.facts | {"read_as": ", ".join(how), "type": "float64"}
        if any(OFFSET.search(str(self.texts[k][0])) for k in columns):
            facts["time_zone"] = "turned to UTC"
        notes = self._notes(rows, width)
        if decimal is None and (doubtful := self._doubtful_columns()):
            notes.append(
                f"{self.facts['file']}: the point in column {names[doubtful[0]] or doubtful[0]} was read as a decimal "
                'point. If it stands between thousands, set data.decimal = ",".'
            )
        words = {k: cells[:rows] for k, cells in self.texts.items() if cells.dtype.kind != "M"}
        return Table(self.source, names, self.values[:rows], faults, notes, times, tuple(columns), units, facts, words)

    def _place(self, row: int) -> str:
        return f"{self.line} {self.lines[row]}"

    def _where(self, rows: int) -> str:
        header = "with names and units" if self.outline.units else "with names" if self.outline.names else "no names"
        return f"{header}; values in {self.line}s {self.lines[0]} to {self.lines[rows - 1]}"

    def _read_texts(self, names: list[str], data: Data) -> tuple[list[str], str | None]:
        """Put the numbers among the texts into `values`. Returns each column's fault, and the decimal mark."""
        words = {k: cells for k, cells in self.texts.items() if cells.dtype.kind != "M"}
        stride = len(self.values) * len(words) // SAMPLE_CELLS + 1
        marks = self.marks | decimal_marks(cell for cells in words.values() for cell in cells[::stride])
        decimal = data.decimal or (marks.pop() if len(marks) == 1 else None)
        faults = [f"column {name or k} holds dates" * (k in self.texts) for k, name in enumerate(names)]
        for k, cells in words.items():
            numbers, row, cause = read_numbers(month_numbers(names[k], cells), decimal)
            self.values[:, k] = np.fmin(self.values[:, k], numbers)
            faults[k] = ""
            if row is not None:
                faults[k] = f"{self._place(row)}, column {names[k] or k}: {cells[row][:SHOWN_CHARACTERS]!r} {cause}"
        return faults, decimal

    def _doubtful_columns(self) -> list[int]:
        """Those whose first cells, such as 950 and 2.785, may as well be whole numbers."""
        doubtful = []
        for k in range(self.outline.layout.width):
            cells = [row[k].strip() for row in self.outline.sample if k < len(row)]
            if all(map(MAYBE_THOUSANDS.fullmatch, cells)) and any("." in cell for cell in cells):
                is_mixed = any(len(cell) == len("950") and "." not in cell for cell in cells)
                doubtful += (
                    [k]
                    if is_mixed or self.outline.layout.separator == ";" or (self.line == "row" and k in self.texts)
                    else []
                )
        return doubtful

    def _notes(self, rows: int, width: int) -> list[str]:
        name, notes = self.facts["file"], []
        if self.below or rows < len(self.values):
            notes.append(f"{name} was read up to {self._place(rows - 1)}: what follows is not data.")
        if self.outline.has_numbers_for_names and self.outline.names[0]:
            notes.append(
                f"{name}: the numbers above {self._place(0)} were taken for names. If they are values, "
                "set data.header = false."
            )
        if width == 1 and (skipped := self.lines[-1] - self.lines[0] + 1 - len(self.lines)):
            notes.append(
                f"{name}: {skipped} {self.line}s among the values were skipped. Write NaN for a missing value."
            )
        return notes


@np.errstate(over="ignore", invalid="ignore")
def _ends_in_sums(values: np.ndarray) -> bool:
    """Whether the last row is one of totals that has no label."""
    summed = np.flatnonzero(np.isfinite(values[-1]))
    if len(values) <= FEWEST_SUMMED or not (np.abs(values[-1]) > 2 * np.abs(values[-2])).any():
        return False
    is_large = False
    for k in summed:
        above, total = values[:-1, k], values[-1, k]
        if not np.isclose(above.sum(where=np.isfinite(above)), total, rtol=1e-9):
            return False
        is_large |= abs(total) > 2 * np.fmax.reduce(np.abs(above))
    return bool(is_large)
