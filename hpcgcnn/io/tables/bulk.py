"""Large tables in text, whose rows pandas parses. What it would read otherwise than `delimited` is left to that."""

import csv
import functools
import io
import itertools
import mmap
import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.tables.cells import Cells
from hpcgcnn.io.tables.delimited import decoded, lines_in, text_facts
from hpcgcnn.io.tables.grouping import count_misplaced, grouping_mark, number_form
from hpcgcnn.io.tables.lines import is_skipped, split
from hpcgcnn.io.tables.numerals import ALIKE, BLANK, SPREADSHEET_ERRORS, decimal_marks, shapes_of
from hpcgcnn.io.tables.outline import Outline
from hpcgcnn.io.tables.spellings import ISO_DATE
from hpcgcnn.settings.sections import Data

if TYPE_CHECKING:
    import pandas as pd

END_BYTES = 2**16  # of each end of the file, in which the header and the footer are looked for
FEWEST_LINES = 5  # at each end, however long they are
USUAL_BLANKS = {"", "NA", "N/A", "n/a", "NaN", "nan", "#N/A", "null", "NULL"}
COMMENTS = re.compile(rf"\n[ \t]*(?!{SPREADSHEET_ERRORS})[#%][^\r\n]*".encode())
CACHED_BYTES = 2**18
NEWLINE = ord("\n")


def bulk_cells(path: Path, data: Data) -> Cells | None:
    """None if the rows are not regular; `text_cells` then reads them, or says what is wrong."""
    try:
        with path.open("rb") as file:
            return _cells(path, file, data)
    except (InputError, ValueError, csv.Error):
        return None


def _cells(path: Path, file: BinaryIO, data: Data) -> Cells | None:
    whole: mmap.mmap | bytes = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    if whole.find(b"\0") >= 0:  # the lines are found by their bytes, which takes one byte for a line end
        whole = decoded(whole).encode()
        file = io.BytesIO(whole)
        if b"\0" in whole:
            return None
    head = b"".join([*file.readlines(END_BYTES), *itertools.islice(file, FEWEST_LINES)]).splitlines(keepends=True)
    tail = whole[-END_BYTES - FEWEST_LINES * len(head[-1]) :].splitlines(keepends=True)[1:]
    if not tail:
        return None
    outline, last_lines = Outline(lines_in(b"".join(head)), data, str(path)), lines_in(b"".join(tail))
    stop = outline.stop(last_lines, 0)
    if stop == 1 or len(head) - outline.first < FEWEST_LINES:
        return None
    start, end = file.seek(sum(map(len, head[: outline.first]))), len(whole) - sum(map(len, tail[stop:]))
    body = _body(whole, start, end, [line for line in head[: outline.first] if lines_in(line)[0] in outline.repeated])
    shapes = shapes_of(itertools.chain(*outline.sample))
    marks = decimal_marks(shapes)
    decimal = data.decimal or ("," if marks == {","} else ".")
    grouping = grouping_mark(shapes, decimal) if data.decimal or len(marks) == 1 else None
    is_padded = outline.layout.separator != " " and whole.find(b" ", start, end) >= 0  # which slows pandas by a fifth
    rows = file if start + len(body) == len(whole) else io.BytesIO(body)
    frame = _parsed(rows, outline, decimal, grouping, is_padded)
    if frame is None or len(frame) != _count_lines(body):
        return None
    values, texts = _numbers_and_texts(frame)
    if any(k >= outline.width for k in texts) or not np.isnan(values[:, outline.width :]).all():
        return None
    if grouping and not _is_well_grouped(body, texts, grouping, outline.layout.separator):
        return None
    values = values[:, : outline.width]
    lines = np.arange(outline.first + 1, outline.first + 1 + len(frame))
    if len(skipped := _empty_rows(body, outline, values, texts)):
        values, lines = np.delete(values, skipped, 0), np.delete(lines, skipped)
        texts = {k: np.delete(cells, skipped) for k, cells in texts.items()}
    below = [line for line in last_lines[stop:] if not is_skipped(line)]
    return Cells(str(path), outline, values, texts, lines, below, text_facts(path, outline), marks=marks)


def _body(whole: mmap.mmap | bytes, start: int, end: int, headers: list[bytes]) -> bytes | memoryview:
    """The rows, with an empty line for each comment and repeated header."""
    body: bytes | memoryview = memoryview(whole)[start:end]
    if any(whole.find(mark, start, end) >= 0 for mark in (b"#", b"%")):
        body = COMMENTS.sub(b"\n", body)
    for header in headers:
        # One of its letters is far quicker to look for, and numbers have none.
        if all(whole.find(part, start, end) >= 0 for part in (bytes([max(header)]), b"\n" + header)):
            body = bytes(body).replace(b"\n" + header, b"\n\n")
    return body


def _numbers_and_texts(frame: "pd.DataFrame") -> tuple[np.ndarray, dict[int, np.ndarray]]:
    columns = [k for k, dtype in enumerate(frame.dtypes) if dtype.kind in "OM"]
    texts = {k: (frame[k].fillna("") if frame[k].dtype == object else frame[k]).to_numpy() for k in columns}
    frame[columns] = np.nan
    return np.require(frame.to_numpy(float), requirements="W"), texts


def _count_lines(body: bytes | memoryview) -> int:
    codes = np.frombuffer(body, np.uint8)
    ends = (np.count_nonzero(codes[k : k + CACHED_BYTES] == NEWLINE) for k in range(0, len(codes), CACHED_BYTES))
    return int(sum(ends)) + (body[-1] != NEWLINE)


def _is_well_grouped(body: bytes | memoryview, texts: dict[int, np.ndarray], mark: str, separator: str) -> bool:
    """Whether every mark that does not stand between thousands is in a column of text."""
    words = "\n".join("\n".join(cells) for cells in texts.values() if cells.dtype == object)
    return count_misplaced(body, mark, mark == separator) == count_misplaced(words.encode(), mark)


def _parsed(
    body: BinaryIO, outline: Outline, decimal: str, grouping: str | None, is_padded: bool
) -> "pd.DataFrame | None":
    """A row for each line, with numbers or dates in the columns whose first cells are plainly such, and else text."""
    import pandas as pd

    separator, is_plain = outline.layout.separator, functools.cache(number_form(decimal, grouping).fullmatch)
    width = max([outline.width, *map(len, outline.sample)])
    kinds, blanks = ["f"] * width, set(USUAL_BLANKS)
    shapes = ["\0".join(row).translate(ALIKE).split("\0") for row in outline.sample if row]
    for k, cells in enumerate(itertools.zip_longest(*shapes, fillvalue="")):
        words = {cell.strip() for cell in cells if not is_plain(cell.strip())}
        # A column that begins empty may well hold remarks.
        if all(map(BLANK.fullmatch, words)) and (any(cells) or k >= outline.width):
            blanks |= words
        else:
            kinds[k] = "M" if all(map(ISO_DATE.fullmatch, cells)) else "O"
    if "f" not in kinds:
        return None
    with warnings.catch_warnings(action="ignore"):  # pandas warns of dates that it leaves as text
        frame = pd.read_csv(
            body,
            sep=r"\s+" if separator == " " else separator,
            decimal=decimal,
            thousands=grouping,
            names=range(width),
            dtype={k: object for k, kind in enumerate(kinds) if kind == "O"} or None,
            parse_dates=[k for k, kind in enumerate(kinds) if kind == "M"],
            na_values=sorted(blanks),
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=is_padded,
            encoding_errors="replace",
        )
    found = [dtype.kind.replace("i", "f") if isinstance(dtype, np.dtype) else "" for dtype in frame.dtypes]
    # It makes an index of the cells that the first row has too many.
    return frame if found == kinds and isinstance(frame.index, pd.RangeIndex) else None


def _empty_rows(
    body: bytes | memoryview, outline: Outline, values: np.ndarray, texts: dict[int, np.ndarray]
) -> list[int]:
    """pandas makes missing values of empty lines and of short ones, which only the lines themselves tell apart."""
    is_spaced, last = outline.layout.separator == " ", outline.layout.width - 1
    rows = np.arange(len(values))
    for k in [last] if is_spaced else range(last + 1):
        if not len(rows):
            break
        cells = texts[k] if k in texts else values[:, k]
        cells = cells if len(rows) == len(cells) else cells[rows]
        if is_spaced or cells.dtype != object:
            rows = rows[cells == "" if cells.dtype == object else cells != cells]
    if not len(rows):
        return []
    lines = bytes(body).split(b"\n")
    suspects = {row: lines[row].decode("utf-8", "replace").rstrip("\r") for row in rows.tolist()}
    if is_spaced and any(len(split(line, " ")) <= last for line in suspects.values() if not is_skipped(line)):
        raise ValueError("a short row")
    return [row for row, line in suspects.items() if is_skipped(line)]
