"""The order in which people number and date their files."""

import re
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path, PurePath
from typing import TypeVar

from hpcgcnn.io.dates import readings

COUNTER_AFTER_POINT, EXPONENT = re.compile(r"\d\.\d+(0(?!\d)|\.\d)"), re.compile(r"\de[-+]\d\d(?!\d)")
MINUS = r"(?<=[_=])-"
Name = TypeVar("Name", str, Path)


def in_natural_order(files: Sequence[Name]) -> list[Name]:
    """t0.25 comes before t0.5; but if there is a name such as run1.10, what follows the point is a counter."""
    for dates in readings([PurePath(file).name for file in files])[:1]:
        return [file for _, file in sorted(zip(dates, files, strict=True))]
    names, stems = [str(file).lower() for file in files], [PurePath(file).stem.lower() for file in files]
    number = r"\d+" if any(map(COUNTER_AFTER_POINT.search, stems)) else r"\d+(?:\.\d+)?"
    number = r"\d+(?:\.\d+)?(?:e[-+]\d\d)?" if any(map(EXPONENT.search, stems)) else number
    sign = MINUS if len({len(re.findall(rf"{MINUS}\d", stem)) for stem in stems}) > 1 else ""  # in all, it is a dash
    parts = map(re.compile(rf"((?:{sign})?{number})").split, names)
    keys = [[Decimal(part) if k % 2 else part for k, part in enumerate(each)] for each in parts]
    return [file for _, file in sorted(zip(keys, files, strict=True))]
