"""Films as text: a matrix, or a table with columns of coordinates and of values."""

import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from hpcgcnn.errors import InputError
from hpcgcnn.io.arrays import StoredArray
from hpcgcnn.io.axes import letter_of
from hpcgcnn.io.dates import dated
from hpcgcnn.io.tables import Table, read_table
from hpcgcnn.settings.sections import Data

NUMBER = re.compile(r"(?:(?<![\w.])-)?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")
MOST_CHANNELS = 3  # more columns than this, whose names differ only in a number, are an axis
SPARSEST = 4  # cells of the grid for each row
ACROSS = "columns"


def arrays_in(path: Path, data: Data) -> dict[str, StoredArray]:
    table = read_table(str(path), replace(data, variable=None, time_format=None))
    names = [table.quantity(k).long_name if name else "" for k, name in enumerate(table.names)]
    columns, given = table.numeric_columns(), (data.axes or "").lower()
    keys = _named_keys(table, names) or _unnamed_keys(table, columns, given)
    units = {letter: table.quantity(column).units for letter, column in keys.items()}
    places = {letter: _places(table, column) for letter, column in keys.items()}
    if "t" in places and places["t"][1].dtype == object:
        codes, texts = places["t"]
        if not (stamps := dated(list(texts), data.time_format)):
            raise InputError(f"{path}: the times, such as {texts[0]}, are not understood. Set data.time_format")
        places["t"], units["t"] = pd.factorize(stamps.values[codes], sort=True), stamps.units
    shape, cells = [len(values) for _, values in places.values()], tuple(codes for codes, _ in places.values())
    if keys and (np.min(cells) < 0 or math.prod(shape) > SPARSEST * len(table.values) or _repeats(table, keys)):
        raise InputError(f"the rows of {path} are not the cells of a grid in {', '.join(keys)}, once each")
    # Besides the keys, a second column of time or a constant z holds no values.
    idle = [
        k for k, name in enumerate(names) if letter_of(name) == "t" or (letter_of(name) and _count(table, [k]) == 1)
    ]
    faulty = [k for k, fault in enumerate(table.faults) if fault and not names[k]]
    columns = [k for k in sorted({*columns, *faulty}) if k not in (*keys.values(), *idle)]
    if not columns:
        raise InputError(f"{path} has no column of values. {''.join(table.faults[-1:])}")
    values = table.take(columns)
    if not keys:
        return {"": StoredArray.of(values, str(path))}
    grid = np.full((*shape, len(columns)), np.nan)
    grid[cells] = values
    ticks = {letter: list(values) for letter, (_, values) in places.items() if values.dtype == object}
    found = {
        letter: StoredArray.of(values, letter, labels=(letter,), attributes={"units": units[letter]})
        for letter, (_, values) in places.items()
        if letter not in ticks
    }
    is_series = len(columns) > MOST_CHANNELS and len({NUMBER.sub("", table.names[k]) for k in columns}) == 1
    if (is_series and len(given) != len(keys)) or set(keys) <= set("rt"):
        last = [float(number) for k in columns for number in NUMBER.findall(table.names[k])[-1:]]
        if "t" not in keys and not given and not re.search(r"(?i)\bt(ime)?\s*[=_\d]", table.names[columns[0]]):
            raise InputError(f'nothing says what the columns of {path} are: set data.axes, such as "{"".join(keys)}t"')
        if len(set(last)) == len(columns) and set(np.diff(last)) != {1}:  # or they only count
            found[ACROSS] = StoredArray.of(last, ACROSS, labels=(ACROSS,))
        return found | {"values": StoredArray.of(grid, str(path), labels=(*keys, ACROSS), ticks=ticks)}
    for k, channel in zip(columns, np.moveaxis(grid, -1, 0), strict=True):
        name = names[k] if names[k] and names[k] not in found else f"column{k}"
        attributes = {"units": table.quantity(k).units, "is_column": True}
        found[name] = StoredArray.of(
            channel, f"{name} in {path}", labels=tuple(keys), attributes=attributes, ticks=ticks
        )
    return found


def _places(table: Table, column: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place along an axis, and the axis' values: text as it comes, and numbers in rising order."""
    is_text = bool(table.faults[column])
    return pd.factorize(table.text(column) if is_text else table.values[:, column], sort=not is_text)


def _count(table: Table, columns: list[int]) -> int:
    """The different rows that these columns make."""
    return np.unique([_places(table, column)[0] for column in columns], axis=1).shape[1]


def _repeats(table: Table, keys: dict[str, int]) -> bool:
    return _count(table, list(keys.values())) < len(table.values)


def _named_keys(table: Table, names: list[str]) -> dict[str, int]:
    """The columns that are coordinates: as many as tell the rows apart, since a value may be called y or z too."""
    keys: dict[str, int] = {}
    for letter in "rtxyz":
        columns = [k for k, name in enumerate(names) if letter_of(name) == letter]
        if columns and (not keys or _repeats(table, keys)) and (letter in "tx" or _count(table, columns[:1]) > 1):
            keys[letter] = min(columns, key=lambda k: names[k].lower() not in ("t", "time", letter))
    return {letter: keys[letter] for letter in "rtzyx" if letter in keys}


def _unnamed_keys(table: Table, columns: list[int], given: str) -> dict[str, int]:
    """The first columns if they make a grid, or the first if it is text or rises evenly. data.axes names them."""
    if table.faults[0] and 0 not in columns:
        return {"t": 0}
    for count in range(1, min(len(columns), 5)):
        leading, rows = columns[:count], len(table.values)
        steps = np.diff(table.values[:, leading[0]])
        is_even = len(steps) > 1 and steps[0] != 0 and np.allclose(steps, steps[0], rtol=0.01, atol=0)
        is_grid = math.prod(_count(table, [k]) for k in leading) == rows == _count(table, leading)
        if is_grid and (is_even if count == 1 else _count(table, leading[:1]) < rows):
            if len(given) < count:
                example = '"tx" or "xt"' if count == 1 else f'"t{"xyz"[: count - 1]}"'
                which = "first column looks like a coordinate" if count == 1 else f"first {count} columns make a grid"
                raise InputError(
                    f"{table.source}: its {which}. Name the axes in order with data.axes, such as {example}"
                )
            return dict(zip(given, leading, strict=False))
    return {}
