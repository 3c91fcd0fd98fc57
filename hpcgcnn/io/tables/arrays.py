"""Tables in files of arrays: one array, or several of one length side by side."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.arrays import StoredArray
from hpcgcnn.io.axes import cf_letter
from hpcgcnn.io.dates import as_numpy
from hpcgcnn.io.formats import arrays_in
from hpcgcnn.io.formats.npy import layout_in
from hpcgcnn.io.labels import Coordinate
from hpcgcnn.io.tables.stamps import TIME_NAME
from hpcgcnn.io.tables.table import Table
from hpcgcnn.io.variables import chosen_names, listed, serving
from hpcgcnn.settings.sections import Data

MAX_BYTES = 2**33


def array_table(path: Path, data: Data, timed: bool) -> Table:
    if path.suffix.lower() == ".npy":
        if data.variable is not None:
            raise InputError(f"data.variable has no effect on {path}, which holds one array")
        with path.open("rb") as file:
            layout = layout_in(file)
        if layout.dtype.names and not layout.dtype.hasobject:
            return _of_fields(path, math.prod(layout.shape) * len(layout.dtype.names))
    return _side_by_side(path, _chosen(path, arrays_in(path), data), timed)


def _require_room(path: Path, cells: int) -> None:
    if not 0 < 8 * cells <= MAX_BYTES:
        raise InputError(f"{path} holds {cells:,} values, and a table has from one to {MAX_BYTES // 8:,}")


def _of_fields(path: Path, cells: int) -> Table:
    import pandas as pd

    _require_room(path, cells)
    records = np.load(path)
    frame = pd.DataFrame({name: list(records[name]) for name in records.dtype.names})
    return replace(Table.of_frame(str(path), frame), facts={"file": path.name, "read_as": "array", "type": "fields"})


def _shape(array: StoredArray) -> tuple[int, ...]:
    return tuple(size for size in array.shape if size != 1)


def _is_clock(name: str, array: StoredArray) -> bool:
    is_named = TIME_NAME.fullmatch(name.rpartition("/")[2]) and name != "T"
    return len(_shape(array)) == 1 and bool(is_named or " since " in str(array.attributes.get("units", "")))


def _measured(arrays: Mapping[str, StoredArray]) -> list[str]:
    """The series and tables, less those that serve another: times, places, bounds and flags."""
    flat = [name for name, array in arrays.items() if len(_shape(array)) in (1, 2)]
    served = serving(arrays) | {
        name for name, each in arrays.items() if _is_clock(name, each) or cf_letter(each.attributes)
    }
    return [name for name in flat if name not in served] or flat


def _chosen(path: Path, arrays: Mapping[str, StoredArray], data: Data) -> dict[str, StoredArray]:
    """Those of data.variable, or else all if they make one table; after their times, if there are any."""
    names = chosen_names(arrays, data.variable, "data.variable", str(path)) if data.variable else _measured(arrays)
    for name in names or arrays:
        arrays[name].require_sound()
    choices = listed([f"{name} {arrays[name].shape}" for name in names or arrays]) or "no numbers"
    if not names or any(len(_shape(arrays[name])) not in (1, 2) or 0 in arrays[name].shape for name in names):
        raise InputError(f"{path} holds {choices}, where a series or a table is needed")
    rows = {_shape(arrays[name])[0] for name in names}
    if len(rows) > 1:
        raise InputError(f"the arrays in {path} differ in length. Set data.variable to one of {choices}")
    clocks = [name for name, each in arrays.items() if _is_clock(name, each) and _shape(each)[0] in rows][:1]
    chosen = {name: arrays[name] for name in [*clocks, *names]}
    _require_room(path, sum(math.prod(array.shape) for array in chosen.values()))
    return chosen


def _times(clock: StoredArray, values: np.ndarray) -> np.ndarray:
    """As dates, if they count from one in our own calendar."""
    if not np.isfinite(values).all():
        raise InputError(f"{clock.name} has a missing time stamp")
    units, calendar = clock.attributes.get("units", ""), clock.attributes.get("calendar", "")
    return as_numpy(Coordinate(values, 0.0, units, calendar=calendar))


def _side_by_side(path: Path, arrays: Mapping[str, StoredArray], timed: bool) -> Table:
    blocks = [array.read().reshape(_shape(array)[0], -1) for array in arrays.values()]
    names, units = list[str](), {}
    for (name, array), block in zip(arrays.items(), blocks, strict=True):
        for k in range(block.shape[1]):
            units[len(names)] = array.attributes.get("units", "")
            names.append(name if block.shape[1] == 1 else f"{name}_{k}" if len(arrays) > 1 else "")
    types = ", ".join(dict.fromkeys(array.dtype.name for array in arrays.values()))
    facts = {"file": path.name, "variable": ", ".join(arrays), "read_as": "arrays", "type": types}
    facts = {key: fact for key, fact in facts.items() if fact}  # the array in a .npy file has no name
    table = Table(str(path), names, np.hstack(blocks), [""] * len(names), units=units, facts=facts)
    name, first = next(iter(arrays.items()))
    if len(arrays) > 1 and _is_clock(name, first) and (timed or first.labels == (name,)):
        return replace(table, times=_times(first, blocks[0][:, 0]) if timed else None, time_columns=(0,))
    return table
