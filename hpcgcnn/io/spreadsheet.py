"""Writes CSV in which text stays text, and numbers keep every digit."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO

import numpy as np

FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@]")  # how a cell begins that a spreadsheet would evaluate
NEEDS_QUOTES = re.compile(r'[,;"\t\r\n]')


def cell(value: Any) -> str:
    """None and NaN are empty. Text that a spreadsheet would evaluate gains a leading apostrophe."""
    if not isinstance(value, str):
        return "" if value is None or value != value else str(value)
    text = f"'{value}" if FORMULA.match(value) else value
    return '"{}"'.format(text.replace('"', '""')) if NEEDS_QUOTES.search(text) else text


def cells(values: np.ndarray) -> np.ndarray:
    """`cell` of each value."""
    if values.dtype.kind not in "iuf":
        texts = list(map(cell, values.ravel().tolist()))
    else:  # as a Python float, a float32 would gain digits
        texts = list(map(str, values.ravel() if values.dtype == np.float32 else values.ravel().tolist()))
    written = np.array(texts, object).reshape(values.shape)
    written[values != values] = ""
    return written


def write_lines(file: BinaryIO, rows: Iterable[Iterable[str]]) -> None:
    """Rows of cells that are already written out."""
    file.write("".join(f"{line}\n" for line in map(",".join, rows)).encode(errors="backslashreplace"))


def write_csv(file: BinaryIO, rows: Iterable[Sequence[Any]]) -> None:
    """Rows of text and numbers, of which the first is the header."""
    write_lines(file, (map(cell, row) for row in rows))
