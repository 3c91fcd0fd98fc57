"""Large tables in text, whose rows pandas parses. What it would read otherwise than `delimited` is left to that."""

import csv
import io
import itertools
import mmap
import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.tables.cells import Cells
from hpcgcnn.io.tables.delimited import decoded, lines_in, text_facts
from hpcgcnn.io.tables.numerals import BLANK, SPREADSHEET_ERRORS, decimal_marks
from hpcgcnn.io.tables.outline import Outline, is_skipped, split
from hpcgcnn.io.tables.stamps import ISO_DATE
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
        whole = decoded(file.read()).encode()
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
    body: bytes | memoryview = memoryview(whole)[start:end]
    if any(whole.find(mark, start, end) >= 0 for mark in (b"#", b"%")):
        body = COMMENTS.sub(b"\n", body)
    marks = decimal_marks(cell.strip() for row in outline.sample for cell in row)
    decimal = data.decimal or ("," if marks == {","} else ".")
    frame = _parsed(file if start + len(body) == len(whole) else io.BytesIO(body), outline, decimal)
    if frame is None or frame.shape != (_count_lines(body), outline.layout.width):
        return None
    values, texts = np.empty((len(frame), outline.width), order="F"), dict[int, np.ndarray]()
    for k in range(outline.width):
        column = frame[k].to_numpy() if k in frame else np.full(len(frame), np.nan)
        values[:, k] = column if column.dtype == float else np.nan
        texts |= {} if column.dtype == float else {k: column}
    lines = np.arange(outline.first + 1, outline.first + 1 + len(frame))
    if len(skipped := _empty_rows(body, outline, values, texts)):
        values, lines = np.delete(values, skipped, 0), np.delete(lines, skipped)
        texts = {k: np.delete(cells, skipped) for k, cells in texts.items()}
    below = [line for line in last_lines[stop:] if not is_skipped(line)]
    return Cells(str(path), outline, values, texts, lines, below, text_facts(path, outline), marks=marks)


def _count_lines(body: bytes | memoryview) -> int:
    codes = np.frombuffer(body, np.uint8)
    ends = (np.count_nonzero(codes[k : k + CACHED_BYTES] == NEWLINE) for k in range(0, len(codes), CACHED_BYTES))
    return int(sum(ends)) + (body[-1] != NEWLINE)


def _parsed(body: BinaryIO, outline: Outline, decimal: str) -> "pd.DataFrame | None":
    """A row for each line, with floats or dates in the columns whose first cells are plainly such, and else text."""
    import pandas as pd

    separator, width = outline.layout.separator, outline.layout.width
    plain = re.compile(rf"[-+]?(?:\d+[{decimal}]?\d*|[{decimal}]\d+)(?:[eE][-+]?\d+)?", re.ASCII)
    types: dict[Any, Any] = {}
    blanks: dict[Any, Any] = {}
    for k, cells in enumerate(zip(*(row for row in outline.sample if len(row) == width), strict=True)):
        words = {cell.strip() for cell in cells if not plain.fullmatch(cell.strip())}
        if all(map(BLANK.fullmatch, words)) and len(set(cells)) > len(words):
            types[k], blanks[k] = float, sorted(USUAL_BLANKS | words)
        elif not all(map(ISO_DATE.fullmatch, cells)):
            types[k] = object
    if not blanks:
        return None
    dates = [k for k in range(width) if k not in types]
    blanks.update({k: [""] for k in dates})
    with warnings.catch_warnings(action="ignore"):  # pandas warns of dates that it leaves as text
        frame = pd.read_csv(
            body,
            sep=r"\s+" if separator == " " else separator,
            decimal=decimal,
            header=None,
            dtype=types,
            parse_dates=dates,
            na_values=blanks,
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=separator != " ",
            encoding_errors="replace",
        )
    are_dates = all(isinstance(frame[k].dtype, np.dtypes.DateTime64DType) for k in dates)
    return frame if are_dates else None


def _empty_rows(
    body: bytes | memoryview, outline: Outline, values: np.ndarray, texts: dict[int, np.ndarray]
) -> list[int]:
    """pandas makes missing values of empty lines and of short ones, which only the lines themselves tell apart."""
    is_spaced, last = outline.layout.separator == " ", outline.layout.width - 1
    rows = np.arange(len(values))
    for k in [last] if is_spaced else sorted(range(last + 1), key=lambda k: k in texts and texts[k].dtype == object):
        cells = texts[k] if k in texts else values[:, k]
        cells = cells if len(rows) == len(cells) else cells[rows]
        rows = rows[
            (cells == "" if is_spaced else np.full(len(rows), True)) if cells.dtype == object else cells != cells
        ]
    if not len(rows):
        return []
    lines = bytes(body).split(b"\n")
    suspects = {row: lines[row].decode("utf-8", "replace").rstrip("\r") for row in rows.tolist()}
    if is_spaced and any(len(split(line, " ")) <= last for line in suspects.values() if not is_skipped(line)):
        raise ValueError("a short row")
    return [row for row, line in suspects.items() if is_skipped(line)]
