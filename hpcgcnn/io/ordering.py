"""The order in which people number and date their files."""

import re
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path, PurePath
from typing import TypeVar

COUNTER_AFTER_POINT, EXPONENT = re.compile(r"\d\.\d+(0(?!\d)|\.\d)"), re.compile(r"\de[-+]\d\d(?!\d)")
MINUS = r"(?<=[_=])-"
YEAR_LAST = re.compile(r"(?<!\d)([0-3]\d)([-_.])([0-3]\d)\2((?:19|20)\d\d)(?!\d|.*/)")
Name = TypeVar("Name", str, Path)


def in_natural_order(files: Sequence[Name]) -> list[Name]:
    """t0.25 comes before t0.5; but if there is a name such as run1.10, what follows the point is a counter."""
    names, stems = _years_first([str(file).lower() for file in files]), [PurePath(file).stem.lower() for file in files]
    number = r"\d+" if any(map(COUNTER_AFTER_POINT.search, stems)) else r"\d+(?:\.\d+)?"
    number = r"\d+(?:\.\d+)?(?:e[-+]\d\d)?" if any(map(EXPONENT.search, stems)) else number
    sign = MINUS if len({len(re.findall(rf"{MINUS}\d", stem)) for stem in stems}) > 1 else ""  # in all, it is a dash
    parts = map(re.compile(rf"((?:{sign})?{number})").split, names)
    keys = [[Decimal(part) if k % 2 else part for k, part in enumerate(each)] for each in parts]
    return [file for _, file in sorted(zip(keys, files, strict=True))]


def _years_first(names: list[str]) -> list[str]:
    """With 2024-01-31 for 31-01-2024 or 01-31-2024, if every file's name has such a date."""
    dates = [YEAR_LAST.search(name) for name in names]
    if not all(dates):
        return names
    order = r"\4-\1-\3" if any(int(date[3]) > 12 for date in dates if date) else r"\4-\3-\1"
    return [YEAR_LAST.sub(order, name) for name in names]
