"""Films as text: a matrix, or a table with columns of coordinates and of values."""

import math
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from hpcgcnn.errors import InputError
from hpcgcnn.io.arrays import StoredArray
from hpcgcnn.io.axes import letter_of
from hpcgcnn.io.dates import dated
from hpcgcnn.io.formats.conventions import decoded
from hpcgcnn.io.tables import Table, read_table
from hpcgcnn.settings.deck import as_tuple
from hpcgcnn.settings.sections import Data

NUMBER = re.compile(r"(?:(?<![\w.])-)?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")
MOST_CHANNELS = 3  # more columns than this, whose names differ only in a number, are an axis
SPARSEST = 4  # cells of the grid for each row
PREAMBLE = 1024  # characters in which a file may name its codes, as ESRI's grids do
ACROSS = "columns"


def arrays_in(path: Path, data: Data) -> dict[str, StoredArray]:
    words = tuple(code for code in as_tuple(data.missing) if isinstance(code, str))  # a coordinate may be 0 or -1
    table = read_table(str(path), replace(data, variable=None, time_format=None, missing=words))
    with path.open(errors="replace") as file:
        remarks = dict(re.findall(r"(?m)^[#% ]*([A-Za-z_]+)[ :=\t]+(\S+)$", file.read(PREAMBLE)))
    return {name: decoded(array, array.attributes, remarks) for name, array in _arrays(table, data).items()}


def _arrays(table: Table, data: Data) -> dict[str, StoredArray]:
    names = [table.quantity(k).long_name if name else "" for k, name in enumerate(table.names)]
    letters = [letter_of(name) * (name != "T" or not k) for k, name in enumerate(names)]  # a later T is a temperature
    measured, given = table.numeric_columns(), (data.axes or "").lower()
    # A column of masked cells stays, and one of remarks or of row numbers goes.
    columns = [k for k, fault in enumerate(table.faults) if k in measured or not (fault and names[k])]
    columns = columns[1:] if not names[0] and any(names) and set(np.diff(table.values[:, 0])) == {1} else columns
    keys = _named_keys(table, letters)
    if not keys or _count(table, keys.values()) < len(table.values):
        keys = _leading_keys(table, columns, given) or keys
    idle = [k for k, letter in enumerate(letters) if letter == "t" or (letter and _count(table, [k]) == 1)]
    columns = [k for k in columns if k not in (*keys.values(), *idle)]
    if not set(columns) & set(measured):
        raise InputError(f"{table.source} has no column of values. {''.join(table.faults[-1:])}")
    if not keys:
        matrix = StoredArray.of(table.take(columns), table.source)
        return {"": matrix.without(1) if len(columns) == 1 else matrix}
    grid, found, ticks = _grid(table, keys, columns, data.time_format)
    is_series = len(columns) > MOST_CHANNELS and len({NUMBER.sub("", table.names[k]) for k in columns}) == 1
    if (is_series and len(given) != len(keys)) or set(keys) <= set("rt"):
        if "t" not in keys and not given and not re.search(r"(?i)\bt(ime)?\s*[=_\d]", table.names[columns[0]]):
            example = f'"{"".join(keys)}t"'
            raise InputError(f"nothing says what the columns of {table.source} are: set data.axes, such as {example}")
        last = [float(number) for k in columns for number in NUMBER.findall(table.names[k])[-1:]]
        if len(set(last)) == len(columns) and set(np.diff(last)) != {1}:  # or they only count
            found[ACROSS] = StoredArray.of(last, ACROSS, labels=(ACROSS,))
        return found | {"values": StoredArray.of(grid, table.source, labels=(*keys, ACROSS), ticks=ticks)}
    for k, values in zip(columns, np.moveaxis(grid, -1, 0), strict=True):
        name = names[k] if names[k] and names[k] not in found else f"column{k}"
        facts = {"labels": tuple(keys), "attributes": {"units": table.quantity(k).units}, "ticks": ticks}
        if k in measured:
            found[name] = StoredArray.of(values, f"{name} in {table.source}", is_column=True, **facts)
    return found


def _grid(
    table: Table, keys: dict[str, int], columns: list[int], time_format: str | None
) -> tuple[np.ndarray, dict[str, StoredArray], dict[str, list[str]]]:
    """The values as (*keys, column); and the coordinates that are numbers, and those that are text."""
    cells, shape, vectors, ticks = [], [], {}, {}
    for letter, column in keys.items():
        (codes, values), units = _places(table, column), table.quantity(column).units
        if codes.min() < 0:
            raise InputError(
                f"{table.source}, {table.faults[column] or f'row {codes.argmin() + 1}: it has no {letter}'}"
            )
        if letter == "t" and values.dtype == object:
            if not (stamps := dated(list(values), time_format)):
                raise InputError(f"{table.source}: times such as {values[0]} are not understood. Set data.time_format")
            (codes, values), units = pd.factorize(stamps.values[codes], sort=True), stamps.units
        if values.dtype == object:
            ticks[letter] = list(values)
        else:
            vectors[letter] = StoredArray.of(values, letter, labels=(letter,), attributes={"units": units})
        cells.append(codes)
        shape.append(len(values))
    rows = len(table.values)
    if math.prod(shape) > SPARSEST * rows or _count(table, keys.values()) < rows:
        raise InputError(f"the rows of {table.source} are not the cells of a grid in {', '.join(keys)}, once each")
    grid = np.full((*shape, len(columns)), np.nan)
    grid[tuple(cells)] = table.take(columns)
    return grid, vectors, ticks


def _places(table: Table, column: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place along an axis, and the axis' values: text as it comes, and numbers in rising order."""
    is_text = bool(table.faults[column]) and np.isnan(table.values[:, column]).all()
    return pd.factorize(table.text(column) if is_text else table.values[:, column], sort=not is_text)


def _count(table: Table, columns: Iterable[int]) -> int:
    """The different rows that these columns make."""
    return np.unique([_places(table, column)[0] for column in columns], axis=1).shape[1]


def _named_keys(table: Table, letters: list[str]) -> dict[str, int]:
    """The columns that are coordinates: as many as tell the rows apart, since a value may be called y or z too."""
    keys: dict[str, int] = {}
    for letter in "rtxyz":
        columns = [k for k, own in enumerate(letters) if own == letter and (own in "tx" or _count(table, [k]) > 1)]
        if columns and (not keys or _count(table, keys.values()) < len(table.values)):
            keys[letter] = min(columns, key=lambda k: not table.names[k].lower().startswith(letter))
    return {letter: keys[letter] for letter in "rtzyx" if letter in keys}


def _leading_keys(table: Table, columns: list[int], given: str) -> dict[str, int]:
    """The first columns if they make a grid, or the first if it is text or rises evenly. data.axes names them."""
    rows = len(table.values)
    if table.faults[0] and np.isnan(table.values[:, 0]).all() and _count(table, [0]) == rows:
        return {"t": 0}
    for count in range(1, min(len(columns), 5)):
        leading, steps = columns[:count], np.diff(table.values[:, columns[0]])
        is_even = len(steps) > 1 and steps[0] != 0 and np.allclose(steps, steps[0], rtol=0.01, atol=0)
        counts = [_count(table, [k]) for k in leading]
        if math.prod(counts) == rows == _count(table, leading) and (is_even if count == 1 else min(counts) > 1):
            if len(given) < count:
                which = f"first {count} columns make a grid" if count > 1 else "first column looks like a coordinate"
                example = f'"t{"xyz"[: count - 1]}" or "{"xyz"[:count]}"' if count > 1 else '"tx", "xt" or "x"'
                raise InputError(
                    f"{table.source}: its {which}. Name its axes in order with data.axes, such as {example}"
                )
            # Beside one column of values, a further axis can only be that of the files.
            return dict(zip(given[-count:] if len(columns) == count + 1 else given, leading, strict=False))
    return {}
