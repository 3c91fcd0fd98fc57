"""Tables in text of any shape, a line at a time."""

import csv
import itertools
import logging
import mmap
import re
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.results import Summary
from hpcgcnn.io.tables.cells import Cells
from hpcgcnn.io.tables.lines import filled, is_skipped, rows_of
from hpcgcnn.io.tables.outline import SEPARATORS, Outline
from hpcgcnn.settings.sections import Data

ENCODINGS = ["utf-8", "windows-1252"]  # of a file that has no byte-order mark
LONGEST_CELL_LINES = 20
OPEN_CELL = re.compile(r'(?:^|[,;|\t ])"(?:[^"]|"")*+$')
CHUNK_ROWS = 2**14


def decoded(raw: bytes | mmap.mmap) -> str:
    from bs4.dammit import UnicodeDammit

    logging.getLogger("bs4.dammit").disabled = True  # it would remark on empty and binary files
    return UnicodeDammit(cast(bytes, raw), user_encodings=ENCODINGS).unicode_markup or ""


def lines_in(raw: bytes) -> list[str]:
    text = decoded(raw)
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    for k in [k for k, line in enumerate(lines) if line.count('"') % 2] if '"' in text else []:
        if OPEN_CELL.search(lines[k]) and not is_skipped(lines[k]):
            _join_cell(lines, k)
    return lines


def _join_cell(lines: list[str], first: int) -> None:
    """Put a row whose quoted cells have line breaks on its first line, and leave its others empty."""
    quotes = itertools.accumulate(line.count('"') for line in lines[first : first + LONGEST_CELL_LINES])
    if more := next((k for k, count in enumerate(quotes) if count % 2 == 0), 0):
        lines[first : first + more + 1] = [" ".join(lines[first : first + more + 1]), *[""] * more]


def text_facts(path: Path, outline: Outline) -> Summary:
    marks = f"{SEPARATORS[outline.layout.separator]} between cells" if outline.width > 1 else "one column"
    return {"file": path.name, "read_as": f"text, {marks}"}


def _grid(body: Sequence[str], numbers: Sequence[int], outline: Outline, path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The cells of these lines, and each row's line number."""
    width, separator = outline.width, outline.layout.separator
    chunks, rows, lines = [], [], []
    reader = rows_of(body, separator)
    read = 0
    for row in reader:
        first, read = read, reader.line_num  # type: ignore[attr-defined]
        lines.append(numbers[first] + 1)
        if read - first > 1:
            raise InputError(f"{path}, line {lines[-1]}: a quotation mark is opened and not closed")
        if len(row) != width:
            # Without a mark between cells, nothing says which of them a short row lacks.
            if filled(row) > width or (len(row) < width and separator == " "):
                raise InputError(f"{path}, line {lines[-1]}: {len(row)} cells, where other rows have {width}")
            row = (row + [""] * width)[:width]
        rows.append(row)
        if len(rows) == CHUNK_ROWS:
            chunks.append(np.array(rows, np.dtypes.StringDType()))
            rows = []
    chunks.append(np.array(rows, np.dtypes.StringDType()).reshape(-1, width))
    return np.strings.strip(np.concatenate(chunks)), np.array(lines)


def text_cells(path: Path, data: Data) -> Cells:
    lines = lines_in(path.read_bytes())
    if any("\0" in line for line in lines):
        raise InputError(f"{path} is not text, or is UTF-16 without a byte-order mark. Save it as CSV, in UTF-8")
    try:
        outline = Outline(lines, data, str(path))
        stop = outline.stop(lines, outline.first)
        rows = [k for k in range(outline.first, stop) if not (is_skipped(lines[k]) or lines[k] in outline.repeated)]
        cells, numbers = _grid([lines[k] for k in rows], rows, outline, path)
    except csv.Error as error:
        raise InputError(f"cannot read {path}: {error}") from None
    values, below = np.full(cells.shape, np.nan, order="F"), [line for line in lines[stop:] if not is_skipped(line)]
    return Cells(str(path), outline, values, dict(enumerate(cells.T)), numbers, below, text_facts(path, outline))
