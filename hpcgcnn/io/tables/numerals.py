"""Numbers as people write them in tables."""

import functools
import re
from collections.abc import Iterable

import numpy as np

SPREADSHEET_ERRORS = r"#(?:N/A|DIV/0!|VALUE!|NUM!|REF!|NAME\?|NULL!)"
BLANK = re.compile(
    rf"|[-+]?nan|n/?a|n\.a\.|<na>|nat|null|none|missing|\\N|[-\u2013\u2014]+|[?.:*]+|{SPREADSHEET_ERRORS}", re.I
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
EXACT = "e0"  # ends a fraction that a sheet holds as a number, whose point says nothing of those that it holds as text
NO_NUMBER = "is not a number. If it marks a missing one, name it in data.missing"
IN_DOUBT = 'can be read two ways. Set data.decimal to "." or ","'
_DECORATION = re.compile(rf"{_GROUPING}|{_SYMBOLS}|\)")
_PLAIN = str.maketrans("\u2212(d", "--e")
_ALIKE = str.maketrans("\x01023456789", "0" + "1" * 9)


def shapes_of(cells: Iterable[str]) -> list[str]:
    """Each cell with ones for its digits, but for leading zeros. Cells of one shape are read in one way."""
    return re.sub(r"0(?<!\d0)", "\x01", "\0".join(cells)).translate(_ALIKE).split("\0")


@functools.lru_cache(2**12)
def is_number(cell: str) -> bool:
    return len(cell) < LONGEST_NUMBER and bool(NUMBER.fullmatch(cell))


def _bare(numbers: str) -> str:
    """Lines of numbers, with nothing but their signs, digits, exponents, points and commas."""
    bare = _DECORATION.sub("", numbers.lower()).replace("true", "1").replace("false", "0").translate(_PLAIN)
    return re.sub(r"(?m)^(.*)-$", r"-\1", bare) if "-\n" in f"{bare}\n" else bare


def _values(numbers: Iterable[str], decimal: str) -> np.ndarray:
    bare = _bare("\n".join(numbers)).replace("," if decimal == "." else ".", "").replace(decimal, ".")
    return np.array(bare.split("\n"), float)


@functools.lru_cache(2**12)
def _marks(cell: str) -> str:
    """The decimal marks that a cell can be read with: those that leave the other mark between thousands."""
    if not is_number(cell):
        return ""
    whole = r"[-+]?(?:\d*|[1-9]\d{{0,2}}(?:[{}]\d{{3}})+(?!.*e))(?:[{}]\d*)?(?:e[-+]?\d+|inf.*)?"
    return "".join(mark for mark, other in (".,", ",.") if re.fullmatch(whole.format(other, mark), _bare(cell)))


def rough_value(cell: str) -> float:
    """With a decimal point if it can be, and else a comma; NaN if it is no number."""
    return float(_values([cell], marks[0])[0]) if (marks := _marks(cell)) else np.nan


def decimal_mark(shapes: Iterable[str]) -> str | None:
    """The mark that some of these can only be read with, unless others need the other."""
    needed = {_marks(shape) for shape in set(shapes) if not shape.endswith(EXACT)} & {".", ","}
    return needed.pop() if len(needed) == 1 else None


def _may_be_whole(shapes: list[str], is_continental: bool) -> bool:
    """Whether the points in a column such as 850 and 1.273 may as well stand between thousands."""
    numbers = [_bare(shape).lstrip("-+") for shape in shapes if _marks(shape)]
    are_small = all(len(number.partition(".")[0]) <= len("850") for number in numbers)
    return are_small and (is_continental or any("." not in number for number in numbers))


def read_numbers(cells: list[str], decimal: str | None, is_continental: bool) -> tuple[np.ndarray, int | None, str]:
    """A column's values, with NaN for blanks; and its first cell that cannot be read, if any, with the cause.

    `decimal` is the file's mark, where that is known. It settles what the column itself leaves in doubt.
    A file `is_continental` if it was saved as those are that have decimal commas.
    """
    import pandas as pd

    codes, distinct = pd.factorize(np.array(shapes_of(cells), object))
    shapes = distinct.tolist()
    decimal = decimal_mark(shapes) or decimal
    doubtful = "" if decimal else ".," if _may_be_whole(shapes, is_continental) else ","

    def reading(shape: str) -> str:
        """Its decimal mark; nothing for a blank; or why it is not read."""
        if not (marks := _marks(shape)):
            return "" if BLANK.fullmatch(shape) else NO_NUMBER
        if shape.endswith(EXACT):
            return marks[0]
        if len(marks) > 1 and any(mark in shape for mark in doubtful):
            return IN_DOUBT
        return (decimal or ".") if (decimal or ".") in marks else "has another decimal mark"

    readings, values = np.array(list(map(reading, shapes)), object), np.full(len(cells), np.nan)
    for mark in set(readings) & {".", ","}:
        rows = (readings == mark)[codes]
        values[rows] = _values(np.array(cells, object)[rows], mark)
    faulty = [code for code, cause in enumerate(readings) if len(cause) > 1]
    return (values, int(np.argmax(codes == faulty[0])), readings[faulty[0]]) if faulty else (values, None, "")
