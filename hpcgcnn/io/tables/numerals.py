"""Numbers as people write them in tables."""

import functools
import re
from collections.abc import Iterable

import numpy as np

SPREADSHEET_ERRORS = r"#(?:N/A|DIV/0!|VALUE!|NUM!|REF!|NAME\?|NULL!)"
BLANK = re.compile(
    rf"|-?nan|n/?a|n\.a\.|<na>|nat|null|none|missing|\\N|[-\u2013\u2014]+|[?.]|{SPREADSHEET_ERRORS}", re.I
)
_GROUPING = r"[ '\u2019\u00a0\u202f]"
_SYMBOLS = r"[$%\u00a3\u00a5\u20ac]"
_MAGNITUDE = rf"(?:\d{{1,3}}(?:(?:[.,]|{_GROUPING})\d{{3}})+|\d+)(?:[.,]\d*)?|[.,]\d+"
_SIGN = r"[-+\u2212]?"
NUMBER = re.compile(
    rf"{_SIGN}(?:{_SYMBOLS} ?)?{_SIGN}(?:{_MAGNITUDE})(?:[ed]{_SIGN}\d+)?(?:\s?{_SYMBOLS})?(?<!,)"
    rf"|(?:{_MAGNITUDE})-|\({_SYMBOLS}?(?:{_MAGNITUDE})\)|{_SIGN}inf(?:inity)?|true|false",
    re.I,
)
LONGEST_NUMBER = 400
PROBED_CELLS = 200  # a column without a number among so many holds text
_DECORATION = re.compile(rf"{_GROUPING}|{_SYMBOLS}|\)")
_DIGITS = re.compile(r"[-+.,\deE]*", re.ASCII)
_LONG_RUN = re.compile("[01]{6,}")
_ONES = str.maketrans("o023456789", "0" + "1" * 9)
_PLAIN = str.maketrans("\u2212(d", "--e")
ALIKE = str.maketrans("23456789", "1" * 8)  # cells that differ in these digits alone are read in the same way
_TRUTH = {"true": "1", "false": "0"}


@functools.lru_cache(2**12)
def is_number(cell: str) -> bool:
    return len(cell) < LONGEST_NUMBER and bool(NUMBER.fullmatch(cell))


def _bare(cell: str) -> str:
    bare = _DECORATION.sub("", _TRUTH.get(cell.lower(), cell.lower())).translate(_PLAIN)
    return f"-{bare[:-1]}" if bare.endswith("-") else bare


def _reading(bare: str, decimal: str) -> float | None:
    """The value under one decimal mark, if the other mark stands only between thousands."""
    other = "," if decimal == "." else "."
    if other in bare and not re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}(?:[{other}]\d{{3}})+(?:[{decimal}]\d*)?", bare):
        return None
    try:
        return float(bare.replace(other, "").replace(decimal, "."))
    except ValueError:
        return None


def rough_value(cell: str) -> float:
    """With a decimal point if it can be, and else a comma; NaN if it is no number."""
    readings = (_reading(_bare(cell), mark) for mark in ".," if is_number(cell))
    return next((value for value in readings if value is not None), np.nan)


def shapes_of(cells: Iterable[str]) -> set[str]:
    """The few cells that differ in more than their digits."""
    return set(map(str.strip, set(_LONG_RUN.sub("11111", "\0".join(cells).translate(ALIKE)).split("\0"))))


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that some of these cells can only be read with."""
    needed = set()
    for bare in map(_bare, filter(is_number, shapes_of(cells))):
        possible = [mark for mark in ".," if _reading(bare, mark) is not None]
        needed |= set(possible) if len(possible) == 1 else set()
    return needed


def _plain_numbers(texts: list[str], decimal: str | None) -> np.ndarray | None:
    """All at once, if each is empty or is digits with their marks. Few cells differ but for their digits."""
    column = "\n".join(texts)
    if column.count("\n") != len(texts) - 1 or "_" in column or "o" in column:  # Python reads 1_0 as 10
        return None
    if "," in column or decimal == ",":
        # Only a first digit of 0 matters to how a number is read.
        shapes = set(re.sub(r"\n([-+]?)0", r"\n\1o", f"\n{column}").translate(_ONES).split("\n"))
        if not all(map(_DIGITS.fullmatch, shapes)):
            return None
        own = decimal_marks(shapes)
        mark = own.pop() if len(own) == 1 else decimal
        if not mark or not all(is_number(shape) and _reading(shape, mark) is not None for shape in shapes - {""}):
            return None
        texts = column.replace("," if mark == "." else ".", "").replace(mark, ".").split("\n")
    try:
        return np.array([text or "nan" for text in texts] if "" in texts else texts, float)
    except ValueError:
        return None


def read_numbers(cells: np.ndarray, decimal: str | None) -> tuple[np.ndarray, int | None, str]:
    """A column's values, with NaN for blanks; and its first cell that cannot be read, if any, with the cause.

    `decimal` is the file's mark, where that is known. It settles what the column itself leaves in doubt.
    """
    probes = [cell.strip() for cell in cells[:: len(cells) // PROBED_CELLS + 1].tolist()]
    if not any(map(is_number, probes)) and not any(map(BLANK.fullmatch, probes)):
        return np.full(len(cells), np.nan), 0, "is not a number"
    texts = list(map(str.strip, cells.tolist()))
    if (values := _plain_numbers(texts, decimal)) is not None:
        return values, None, ""
    distinct = dict.fromkeys(texts, np.nan)  # in the order of the file
    own = decimal_marks(distinct)
    mark = own.pop() if len(own) == 1 else decimal
    fault: tuple[int | None, str] = None, ""
    for text in distinct:
        value = _reading(_bare(text), mark or ".") if is_number(text) else None
        if value is not None and (mark or "," not in text):
            distinct[text] = value
        elif fault[0] is None and not BLANK.fullmatch(text):
            doubt = 'can be read two ways. Set data.decimal to "." or ","'
            cause = "is not a number" if not is_number(text) else "has another decimal mark" if mark else doubt
            fault = texts.index(text), cause
    return np.array([distinct[text] for text in texts]), *fault
