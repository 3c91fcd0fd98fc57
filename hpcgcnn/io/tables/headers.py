"""Rows above a table that are not plain names: units, and numbers that name the columns."""

import re
from collections.abc import Sequence

import numpy as np

from hpcgcnn.io.quantities import Quantity
from hpcgcnn.io.tables.numerals import BLANK, is_number, rough_value
from hpcgcnn.io.tables.spellings import TIME_NAME, is_stamp

UNIT = re.compile(r"[(\[].*[)\]]|.*[/%\u00b0].*|-")
UNIT_SYMBOL = re.compile(r"|(?:[kMGcmun\u00b5h]?(?:m|s|g|Pa|Hz|[AVWNJKLl])|deg|rad|min|h|C|bar|dB|pp[mb]|rpm)\^?[23]?")
NAMED_YEARS = 1700, 2200
FEWEST_ROWS = 4  # whose range says what a column's values are like
MOST = 0.75


def are_units(row: Sequence[str], above: Sequence[str]) -> bool:
    """Whether a row holds the units of the names above it, and not names below a title."""
    if any(Quantity.of(cell).units or (len(cell) > 1 and TIME_NAME.fullmatch(cell)) for cell in row):
        return False
    is_below_a_time = bool(above[0] and TIME_NAME.fullmatch(above[0]) and all(above))
    return is_below_a_time or any(map(UNIT.fullmatch, row)) or all(map(UNIT_SYMBOL.fullmatch, row))


def is_counting(row: Sequence[str]) -> bool:
    """Whether this is the header that pandas gives to columns without names."""
    numbers = list(row[1:] if row[0] == "" else row)
    return numbers == list(map(str, range(len(numbers)))) and (len(row) > 2 or row[0] == "") and bool(numbers)


def _is_word(cell: str) -> bool:
    return cell[:1].isalpha() and not (BLANK.fullmatch(cell) or is_number(cell) or is_stamp(cell))


@np.errstate(over="ignore", invalid="ignore")
def are_labels(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether the numbers in a first row name their columns: they are in order, and unlike the rows below."""
    places = [k for k, cell in enumerate(row) if is_number(cell)]
    numbers = np.array([rough_value(row[k]) for k in places])
    below = [cells for cells in below if len(cells) >= len(row)]
    if len(places) < 2 or not below or not _are_ordered(numbers):
        return False
    for k, cell in enumerate(row):  # a word above numbers or dates, as in "time,400,410"
        if _is_word(cell) and not any(_is_word(cells[k].strip()) or not cells[k].strip() for cells in below):
            return True
    values = np.array([[rough_value(cells[k].strip()) for k in places] for cells in below])
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    is_far = np.maximum(low - numbers, numbers - high) > high - low
    if _are_years(numbers) and (len(places) > 2 or (numbers[1] - numbers[0]) ** 2 == 1 or is_far.all()):
        return not any(map(_are_years, values))
    return len(below) >= FEWEST_ROWS and bool(is_far.mean() >= MOST)


def _are_ordered(numbers: np.ndarray) -> bool:
    steps = np.diff(numbers)
    return bool(np.isfinite(numbers).all() and ((steps > 0).all() or (steps < 0).all()))


def _are_years(numbers: np.ndarray) -> bool:
    is_year = (numbers >= NAMED_YEARS[0]) & (numbers <= NAMED_YEARS[1]) & (numbers == np.round(numbers))
    return bool(is_year.all() and _are_ordered(numbers))
