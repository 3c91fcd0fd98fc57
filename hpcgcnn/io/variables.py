"""Which of a file's arrays is the field."""

import math
import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.arrays import REFERENCES, StoredArray
from hpcgcnn.io.axes import cf_letter, letter_of
from hpcgcnn.io.frames import RESTART_STATE
from hpcgcnn.settings.deck import as_tuple, suggestion

MOST_LISTED = 30
FEWEST_NUMBERED = 8  # fewer are as likely channels: u1, u2, u3
TINY = 0.01  # of the largest array: a table of parameters, or a thumbnail
CORNER = 3  # cells along each axis that show whether an array is a grid of coordinates


def listed(choices: Sequence[str]) -> str:
    return ", ".join([*choices[:MOST_LISTED], *["..."] * (len(choices) > MOST_LISTED)])


def serving(arrays: Mapping[str, StoredArray]) -> set[str]:
    """The arrays that CF's attributes or names say are another's coordinates, bounds or flags."""
    named = {word for array in arrays.values() for key in REFERENCES for word in array.attributes.get(key, "").split()}
    return {name for name in arrays if name.rpartition("/")[2] in named or name.endswith(("_bounds", "_bnds"))}


def are_numbered(names: Sequence[str]) -> bool:
    """Whether a program has saved each frame or recording as an array of its own: step_0/u, step_1/u and so on."""
    return len(names) >= FEWEST_NUMBERED and len({re.sub(r"\d+", "", name) for name in names}) == 1


def chosen_names(
    arrays: Mapping[str, StoredArray], variable: str | tuple[str, ...] | None, key: str, where: str
) -> list[str]:
    """The arrays that `variable` names, or else the only plausible one."""
    if variable and "" not in arrays:
        return [_named(name.strip("/"), arrays, key, where) for name in as_tuple(variable)]
    names = plausible_names(arrays)
    if all(len(arrays[name].shape) < 2 and (letter_of(name) or not arrays[name].shape) for name in names):
        for array in arrays.values():
            array.require_sound()
    if len(names) > 1:
        raise InputError(
            f"{where} holds several arrays ({listed(names)}): choose with {key}, where a list makes them channels"
        )
    if not names:
        raise InputError(f"{where} holds no array of numbers")
    return names


def _named(name: str, arrays: Mapping[str, StoredArray], key: str, where: str) -> str:
    in_groups = [each for each in arrays if each.endswith(f"/{name}") or each == name.replace(".", "/")]
    if name not in arrays and len(in_groups) != 1:
        raise InputError(f"{key}: {where} has no {name}, only {listed(list(arrays))}{suggestion(name, arrays)}")
    return name if name in arrays else in_groups[0]


def plausible_names(arrays: Mapping[str, StoredArray]) -> list[str]:
    """Those with the most axes, less those that serve another: bounds, coordinates, masks and flags."""
    served = serving(arrays)
    names = [name for name, array in arrays.items() if array.shape and not name.endswith(RESTART_STATE)]
    names = list({arrays[name].name: name for name in reversed(names)}.values())[::-1]  # less HDF5's second names

    def keep(is_plausible: Callable[[str], bool]) -> None:
        if len(names) > 1:
            names[:] = [name for name in names if is_plausible(name)] or names

    keep(lambda name: name not in served)
    most = max((len(arrays[name].shape) for name in names), default=0)
    keep(lambda name: len(arrays[name].shape) == most)
    largest = max((math.prod(arrays[name].shape) for name in names), default=0)
    keep(lambda name: math.prod(arrays[name].shape) > TINY * largest and arrays[name].shape.count(1) < max(most - 1, 1))
    keep(lambda name: "flag_meanings" not in arrays[name].attributes and not name.lower().endswith("mask"))
    keep(lambda name: not cf_letter(arrays[name].attributes) and not _is_grid(name, arrays[name]))
    return names


def _is_grid(name: str, array: StoredArray) -> bool:
    """Whether it is what `meshgrid` makes. A name alone does not tell: z may be a height, and x a species."""
    if letter_of(name) in ("", "c") or array.flaw or 0 in array.shape:
        return False
    corner = array.read(tuple(slice(0, min(size, CORNER)) for size in array.shape))
    return sum(np.diff(corner, axis=axis).any() for axis in range(corner.ndim)) == 1
