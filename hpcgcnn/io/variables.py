"""Which of a file's arrays is the field."""

import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.arrays import StoredArray
from hpcgcnn.io.axes import cf_letter, letter_of
from hpcgcnn.io.formats.conventions import REFERENCES
from hpcgcnn.io.frames import RESTART_STATE
from hpcgcnn.io.ordering import in_natural_order
from hpcgcnn.settings.deck import as_tuple, suggestion

MOST_LISTED = 30
FEWEST_NUMBERED = 8  # fewer are as likely channels: u1, u2, u3
TINY = 0.01  # of the largest array: a table of parameters, or a thumbnail
CORNER = 3  # cells along each axis that show whether an array is a grid of coordinates
Variable = str | tuple[str, ...] | None


def listed(choices: Sequence[str]) -> str:
    return ", ".join([*choices[:MOST_LISTED], *["..."] * (len(choices) > MOST_LISTED)])


def serving(arrays: Mapping[str, StoredArray]) -> set[str]:
    """The arrays that CF's attributes or names say are another's coordinates, bounds or flags."""
    named = {word for array in arrays.values() for key in REFERENCES for word in array.attributes.get(key, "").split()}
    return {name for name in arrays if name.rpartition("/")[2] in named or name.endswith(("_bounds", "_bnds"))}


def _are_numbered(arrays: Mapping[str, StoredArray], names: Sequence[str], fewest: int = FEWEST_NUMBERED) -> bool:
    """Whether each is a frame or a recording: step_0/u, step_1/u and so on. Those of one date are not."""
    dates = [own.units for name in names if (own := arrays[name].coordinates.get("t")) and " since " in own.units]
    is_series = len({re.sub(r"\d+", "", name) for name in names}) == 1
    return len(names) >= fewest and is_series and len(set(dates)) == len(dates)


def chosen_sets(
    arrays: Mapping[str, StoredArray], variable: Variable, key: str, where: str, are_runs: bool = False
) -> list[list[str]]:
    """The channels that `variable` names, or else the only plausible one: for each numbered frame or recording."""
    fewest = 2 if are_runs else FEWEST_NUMBERED
    if variable and "" not in arrays:
        series = [each for name in as_tuple(variable) for each in _named(name.strip("/"), arrays, key, where, fewest)]
        if len(set(map(len, series))) > 1:
            raise InputError(f"{key}: {where} does not hold each of these equally often")
        return list(map(list, zip(*series, strict=True)))
    names = plausible_names(arrays)
    if all(len(arrays[name].shape) < 2 and (letter_of(name) or not arrays[name].shape) for name in names):
        for array in arrays.values():
            array.require_sound()
    if not names:
        raise InputError(f"{where} holds no array of numbers")
    if len(names) == 1 or all(arrays[name].is_column for name in names):
        return [names]
    if _are_numbered(arrays, names, fewest):
        return [[name] for name in in_natural_order(names)]
    choices = listed(list(dict.fromkeys(re.sub(r"/\d+$", "", name) for name in names)))
    raise InputError(f"{where} holds several arrays ({choices}): choose with {key}, where a list makes them channels")


def chosen_names(arrays: Mapping[str, StoredArray], variable: Variable, key: str, where: str) -> list[str]:
    return [name for names in chosen_sets(arrays, variable, key, where) for name in names]


def _named(name: str, arrays: Mapping[str, StoredArray], key: str, where: str, fewest: int) -> list[list[str]]:
    """For each channel that a name stands for, its arrays. The members of a group or a cell array are channels."""
    if name in arrays:
        return [[name]]
    found = [each for each in arrays if f"/{each}".endswith(f"/{name.replace('.', '/')}") or each.endswith(f"/{name}")]
    found = found or [each for each, array in arrays.items() if array.attributes.get("long_name") == name]
    if len(found) == 1 or _are_numbered(arrays, found, 2):
        return [in_natural_order(found)]
    if members := plausible_names({each: array for each, array in arrays.items() if each.startswith(f"{name}/")}):
        return [in_natural_order(members)] if _are_numbered(arrays, members, fewest) else [[each] for each in members]
    choices = found or plausible_names(arrays)
    lack = "several arrays called" if found else "no"
    raise InputError(f"{key}: {where} has {lack} {name}. Choose from {listed(choices)}{suggestion(name, arrays)}")


def plausible_names(arrays: Mapping[str, StoredArray]) -> list[str]:
    """Those with the most axes, less those that serve another: bounds, coordinates, masks and flags."""
    served = serving(arrays)
    names = [name for name, array in arrays.items() if array.shape and not name.endswith(RESTART_STATE)]
    names = list({arrays[name].name: name for name in reversed(names)}.values())[::-1]  # less HDF5's second names

    def keep(is_plausible: Callable[[str], bool]) -> None:
        if len(names) > 1:
            names[:] = [name for name in names if is_plausible(name)] or names

    keep(lambda name: name not in served and arrays[name].labels != (name.rpartition("/")[2],))
    most = max((len(arrays[name].shape) for name in names), default=0)
    keep(lambda name: len(arrays[name].shape) == most)
    largest = max((arrays[name].size for name in names), default=0)
    keep(lambda name: arrays[name].size > TINY * largest and arrays[name].shape.count(1) < max(most - 1, 1))
    keep(lambda name: "flag_meanings" not in arrays[name].attributes and not name.lower().endswith(("mask", "flags")))
    keep(lambda name: not cf_letter(arrays[name].attributes) and not grid_axes(name, arrays[name]))
    return names


def grid_axes(name: str, array: StoredArray) -> list[int]:
    """The one axis along which it varies, if `meshgrid` made it. A name does not tell: z may be a height."""
    if letter_of(name) in ("", "c") or array.flaw or not array.size or array.dtype.kind == "c":
        return []
    corner = array.read(tuple(slice(0, min(size, CORNER)) for size in array.shape))
    varying = [axis for axis in range(corner.ndim) if np.diff(corner, axis=axis).any()]
    return varying if len(varying) == 1 else []
