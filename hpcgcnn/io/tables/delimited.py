"""Tables in lines of text: those of a file, or a sheet's rows."""

import csv
import io
import itertools
import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.results import Summary
from hpcgcnn.io.tables.numbered import PARTS
from hpcgcnn.io.tables.numerals import EXACT, decimal_mark, is_number, read_numbers, shapes_of
from hpcgcnn.io.tables.outline import SEPARATORS, TableOutline, is_skipped, missing_words, split
from hpcgcnn.io.tables.stamps import MONTHS
from hpcgcnn.io.tables.table import Table
from hpcgcnn.settings.sections import Data

MAX_BYTES = 2**30
LONGEST_CELL_LINES = 20
OPEN_CELL = re.compile(r'(?:^|[,;|\t ])"(?:[^"]|"")*+$')
POINTED_DATE = re.compile(r"\b\d\d?\.\d\d?\.\d{4}\b")
BLOCK_CELLS = 2**18  # that are Python's strings at one time
SAMPLE_CELLS = 4096  # that the file's decimal mark is judged by
SHOWN_CHARACTERS = 40
FEWEST_SUMMED = 8


def text_table(path: Path, data: Data) -> Table:
    from bs4.dammit import UnicodeDammit

    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES >> 30} GiB: too large for a table")
    if data.variable is not None:
        raise InputError(f"data.variable has no effect on {path}, which is text. Name a column with data.column")
    logging.getLogger("bs4.dammit").disabled = True  # it would remark on empty and binary files
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{path} is not text, or is UTF-16 without a byte-order mark. Save it as CSV, in UTF-8")
    return table_in(_lines(text), data, str(path), {"file": path.name})


def _lines(text: str) -> list[str]:
    """A row whose quoted cells have line breaks is put on its first line, and leaves its others empty."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    for first in [k for k, line in enumerate(lines) if line.count('"') % 2]:
        if OPEN_CELL.search(lines[first]) and not is_skipped(lines[first]):
            quotes = itertools.accumulate(line.count('"') for line in lines[first : first + LONGEST_CELL_LINES])
            if more := next((k for k, count in enumerate(quotes) if count % 2 == 0), 0):
                lines[first : first + more + 1] = [" ".join(lines[first : first + more + 1]), *[""] * more]
    return lines


def table_in(lines: Sequence[str], data: Data, source: str, facts: Summary) -> Table:
    """`facts` name the file; and the sheet, if these are the rows of one, with tabs between their cells."""
    is_sheet = "sheet" in facts
    try:
        outline = TableOutline(lines, data, source, "\t" if is_sheet else SEPARATORS)
        step = BLOCK_CELLS // outline.width + 1
        blocks = (outline.rows[start : start + step] for start in range(0, len(outline.rows), step))
        cells = np.concatenate([_cells(lines, rows, outline, source) for rows in blocks])
    except csv.Error as error:
        raise InputError(f"cannot read {source}: {error}") from None
    names = [_name(name) for name in [*outline.names, *[""] * outline.width][: outline.width]]
    # A sheet's columns count from the table's own first, wherever a title has made the sheet begin.
    left = next(k for k, name in enumerate(names) if not is_sheet or name or (cells[:, k] != "").any())
    names, cells = names[left:], cells[:, left:]
    for code in missing_words(data):
        cells[cells == code] = ""
    table = Table(source, names, np.empty(cells.shape, order="F"), [], facts=facts, lines=np.array(outline.rows) + 1)
    decimal = data.decimal or decimal_mark(shapes_of(cells[:: cells.size // SAMPLE_CELLS + 1].ravel().tolist()))
    is_continental = is_sheet or outline.separator == ";" or bool(POINTED_DATE.search(lines[outline.rows[0]]))
    for k, column in enumerate(cells.T):
        table.values[:, k], row, cause = read_numbers(_with_months(column.tolist(), names[k]), decimal, is_continental)
        shown = "" if row is None else f"{table.place(row)}, column {names[k] or k}: {column[row][:SHOWN_CHARACTERS]!r}"
        table.faults.append(f"{shown} {cause}".strip())
    cells[np.strings.endswith(cells, EXACT) & ~np.isnan(table.values)] = ""
    table = replace(table, texts=dict(enumerate(cells.T)), units=dict(enumerate(outline.units[left:])))
    has_sums = _ends_in_sums(table.values)
    return _described(table.part(slice(len(cells) - has_sums)), outline, decimal, outline.has_footer or has_sums)


def _name(cell: str) -> str:
    name = " ".join(cell.split()) if cell.strip(",;") else ""
    return name.removesuffix(EXACT) if is_number(name) else name


def _cells(lines: Sequence[str], rows: Sequence[int], outline: TableOutline, source: str) -> np.ndarray:
    """The text in each cell of these rows."""
    import pandas as pd

    width, separator = outline.width, outline.separator
    trimmed = [lines[row].rstrip(f"{separator} ,;") for row in rows]
    text = io.StringIO("\n".join([separator.join("x" * width), *trimmed]))  # the first row tells pandas the width
    with suppress(pd.errors.ParserError):
        frame = pd.read_csv(
            text,
            sep=r"\s+" if separator == " " else separator,
            header=None,
            dtype=object,
            na_filter=False,
            skipinitialspace=True,
            low_memory=False,
        )
        cells = np.strings.strip(frame.to_numpy()[1:].astype(np.dtypes.StringDType()))
        # Without a mark between cells, nothing says which of them a short row lacks.
        short = np.flatnonzero((cells[:, -1] == "") & (separator == " "))
        if len(cells) == len(rows) and all(len(split(trimmed[k], " ")) == width for k in short):
            return cells
    for row, line in zip(rows, trimmed, strict=True):
        if OPEN_CELL.search(line) and line.count('"') % 2:
            raise InputError(f"{source}, line {row + 1}: a quotation mark is opened and not closed")
        if (count := len(split(line, separator))) > width or (count < width and separator == " "):
            raise InputError(f"{source}, line {row + 1}: {count} cells, where other rows have {width}")
    raise InputError(f"{source}, from line {rows[0] + 1}: its quotation marks do not pair up")


def _with_months(cells: list[str], name: str) -> list[str]:
    """In a column named month, Jan and February are numbers."""
    if name.lower() not in PARTS["month"][1].split() or not all(cell.rstrip(".").isalpha() for cell in cells if cell):
        return cells
    months = {month: str(number) for number, month in enumerate(MONTHS.split("|"), 1)}
    return [months.get(cell[:3].lower(), cell) for cell in cells]


@np.errstate(over="ignore", invalid="ignore")
def _ends_in_sums(values: np.ndarray) -> bool:
    """Whether the last row is one of totals that has no label."""
    summed = np.isfinite(values[-1])
    above, totals = values[:-1, summed], values[-1, summed]
    if len(above) < FEWEST_SUMMED or not np.allclose(above.sum(0, where=np.isfinite(above)), totals, rtol=1e-9):
        return False
    return bool((np.abs(totals) > 2 * np.fmax.reduce(np.abs(above))).any())


def _described(table: Table, outline: TableOutline, decimal: str | None, has_footer: bool) -> Table:
    """With how it was read, and with notes on what might have been data."""
    name, first, last = table.facts["file"], table.place(0), table.place(len(table.values) - 1)
    word, notes = first.split()[0], []
    if has_footer:
        notes.append(f"{name} was read up to {last}: what follows is not data.")
    if outline.has_numbers_for_names and outline.names[0]:
        notes.append(f"{name}: the numbers above {first} were taken for names. If not, set data.header = false.")
    if len(table.names) == 1 and (skipped := outline.rows[-1] - outline.rows[0] + 1 - len(outline.rows)):
        notes.append(f"{name}: {skipped} {word}s among the values were skipped. Write NaN for a missing value.")
    marks = f"{SEPARATORS[outline.separator]} between cells" if outline.width > 1 else "one column"
    header = "with names and units" if outline.units else "with names" if outline.names else "no names"
    how = ["workbook" if "sheet" in table.facts else f"text, {marks}", *["decimal commas"] * (decimal == ","), header]
    where = f"values in {word}s {first.split()[1]} to {last.split()[1]}"
    return replace(table, notes=notes, facts=table.facts | {"read_as": f"{', '.join(how)}; {where}", "type": "float64"})
