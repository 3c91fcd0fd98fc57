"""Which axis of an array is time, which is the channel, which counts recordings, and which are space."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hpcgcnn.errors import InputError

SPACE = "zyx"
COLOUR = "rgb"  # the label of a picture's red, green and blue
NAMES = {
    "t": ("t", "tt", "time", "times", "step", "frame", "date", "datetime", "valid_time", "sim_time", "timestamp"),
    "r": ("run", "runs", "member", "members", "number", "realization", "ensemble", "recording", "trajectory"),
    "c": ("c", "channel", "channels", "species", "component", "variable", "band", COLOUR),
    "z": ("z", "depth", "level", "lev", "height", "bottom_top"),
    "y": ("y", "lat", "latitude", "row", "south_north"),
    "x": ("x", "lon", "longitude", "column", "col", "west_east"),
}
LETTERS = {name: letter for letter, names in NAMES.items() for name in names}
CF_LETTERS = {
    "time": "t",
    "realization": "r",
    **dict.fromkeys(("latitude", "grid_latitude", "projection_y_coordinate", "degrees_north"), "y"),
    **dict.fromkeys(("longitude", "grid_longitude", "projection_x_coordinate", "degrees_east"), "x"),
}


def letter_of(name: str) -> str:
    """The axis that a label or a variable's name stands for, or nothing."""
    return LETTERS.get(re.sub(r"^.*/|[-_](position|coord[a-z]*|grid)$", "", name.lower()), "")


def cf_letter(attributes: Mapping[str, Any]) -> str:
    """The axis that a coordinate's CF attributes say it is, or nothing."""
    units, axis = attributes.get("units", ""), attributes.get("axis", "").lower()
    known = CF_LETTERS.get(attributes.get("standard_name", "")) or CF_LETTERS.get(units)
    return axis if axis in NAMES else known or ("t" if " since " in units else "")


def space_of(axes: str) -> str:
    return "".join(letter for letter in axes if letter in SPACE)


def checked_axes(axes: str, shape: Sequence[int], name: str) -> str:
    axes = axes.lower()
    if set(axes) - set(NAMES) or len(set(axes)) < len(axes) or not space_of(axes):
        raise InputError(f'data.axes = "{axes}": expected r, t, c, z, y or x at most once each, with an axis of space')
    if len(axes) != len(shape):
        raise InputError(f'data.axes = "{axes}" names {len(axes)} axes, but {name} has shape {tuple(shape)}')
    return axes


def film_axes(shape: Sequence[int], name: str, _stacked: bool = False) -> str:
    """Time first, and no channel."""
    if not 2 <= len(shape) <= 1 + len(SPACE):
        raise InputError(
            f"{name} has shape {tuple(shape)}, but a film has time and 1 to 3 axes of space. "
            "Name its axes with data.axes"
        )
    return f"t{SPACE[1 - len(shape) :]}"


def state_axes(shape: Sequence[int], name: str, dimensions: int | None, channels: int) -> str:
    """The axes of a frame, or of a film, for a law of these channels and, if it fixes them, these dimensions."""
    dimensions = dimensions or min(len(shape) - (channels > 1), len(SPACE))
    leading = {0: "", 1: "t", 2: "tc"} if channels == 1 else {1: "c", 2: "tc"}
    if dimensions < 1 or len(shape) - dimensions not in leading:
        frame = ", ".join(["channel"] * (channels > 1) + list(SPACE[-max(dimensions, 1) :]))
        raise InputError(f"{name} has shape {tuple(shape)}, but the law needs a frame of ({frame}), or a film of them")
    return leading[len(shape) - dimensions] + SPACE[-dimensions:]


def as_given(frames: np.ndarray, axes: str, space: str) -> np.ndarray:
    """Frames of (time, channel, *space) with these axes, which include time."""
    order = f"tc{space}"
    if "c" not in axes:
        frames, order = frames[:, 0], order.replace("c", "")
    return frames.transpose([order.index(letter) for letter in axes])
