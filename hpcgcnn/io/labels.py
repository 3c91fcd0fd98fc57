"""Coordinates and units: what a film's numbers stand for, and how a result says so."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

UNEVEN = 0.25  # steps within this share of the usual one are even, as months are
ASKEW = 0.1  # of a cell
_LENGTHS = {
    1e-9: "nm nanometer nanometers",
    1e-6: "µm μm um micron microns micrometer micrometers",
    1e-3: "mm millimeter millimeters",
    1e-2: "cm centimeter centimeters",
    1.0: "m meter meters metre metres",
    1e3: "km kilometer kilometers kilometre kilometres",
}
METRES = {name: metres for metres, names in _LENGTHS.items() for name in names.split()}


@dataclass(frozen=True, eq=False)
class Coordinate:
    """The places or the times along an axis. Beyond `values`, they go on by `step`."""

    values: np.ndarray
    step: float  # the usual one, with its sign; 0 if there is only one value
    units: str = ""
    long_name: str = ""
    calendar: str = ""
    counts_cells: bool = False  # whether it only scales the index, so that rows run downwards as in a picture

    @classmethod
    def of(cls, values: np.ndarray, units: str = "", long_name: str = "", calendar: str = "") -> Self:
        middle = len(values) // 2 - 1
        step = float(np.partition(np.diff(values), middle)[middle]) if len(values) > 1 else 0.0
        return cls(values, step if np.isfinite(step) else 0.0, units, long_name, calendar)

    @classmethod
    def even(cls, step: float, units: str = "", long_name: str = "") -> Self:
        return cls(np.zeros(1), step, units, long_name, counts_cells=True)

    def at(self, indices: Any) -> np.ndarray:
        known = np.minimum(indices, len(self.values) - 1)
        return self.values[known] + (indices - known) * self.step

    def taken(self, indices: np.ndarray) -> Self:
        return replace(self, values=self.at(indices))

    @property
    def direction(self) -> int:
        """1 if it rises, -1 if it falls, and 0 if the file does not say."""
        return 0 if self.counts_cells else int(np.sign(self.step))

    def along(self, cells: range, width: int = 1) -> Self:
        """The middles of blocks of `width` cells that begin at `cells`."""
        first = cells.start + cells.step * np.arange(min(len(cells), len(self.values)))
        return replace(self, values=(self.at(first) + self.at(first + width - 1)) / 2, step=self.step * cells.step)

    def steps_by(self, step: float) -> bool:
        return abs(abs(self.step) - step) <= UNEVEN * step

    @property
    def is_even(self) -> bool:
        return bool((np.abs(np.diff(self.values) - self.step) <= UNEVEN * abs(self.step)).all())

    @property
    def is_grid(self) -> bool:
        """Whether no cell lies far from where even steps would put it. Coordinates are often rounded."""
        line = np.linspace(self.values[0], self.values[-1], len(self.values))
        return bool((np.abs(self.values - line) <= ASKEW * abs(self.step)).all())

    @property
    def step_units(self) -> str:
        """The "hours" of "hours since 1970"."""
        return self.units.partition(" since ")[0].strip()


@dataclass(frozen=True)
class Units:
    """Those of a law's channels, of its dx and of its dt. What is unknown is empty."""

    channel_units: tuple[str, ...] = ()
    channel_long_names: tuple[str, ...] = ()
    space_units: tuple[str, ...] = ()
    space_long_names: tuple[str, ...] = ()
    time_units: str = ""
    space_directions: tuple[int, ...] = ()
    overruled_steps: tuple[float, ...] = ()  # the file's own dt and dx, where data.dt or data.dx replaced them
    repeated_ends: tuple[int, ...] = ()  # 1 for each axis along which the film ended on a copy of its first cell

    def place(self, axis: int, step: float) -> Coordinate:
        """Positions along an axis of a lattice that comes from no film."""
        units, name = (texts[axis] if texts else "" for texts in (self.space_units, self.space_long_names))
        direction = self.space_directions[axis] if self.space_directions else 0
        return Coordinate(np.zeros(1), step * (direction or 1), units, name, counts_cells=not direction)

    def tree(self) -> dict[str, Any]:
        return {
            key: value if isinstance(value, str) else list(value) for key, value in vars(self).items() if any(value)
        }

    @classmethod
    def from_tree(cls, tree: Mapping[str, Any]) -> Self:
        return cls(**{key: type(unknown)(tree[key]) for key, unknown in vars(cls()).items() if key in tree})


def shared(texts: Sequence[str]) -> str | None:
    return texts[0] or None if len(set(texts)) == 1 else None


def cf_tree(
    datasets: Sequence[str], units: Units, time_axis: str, time: Coordinate | None, places: Mapping[str, Coordinate]
) -> dict[str, Any]:
    """The auxiliary coordinates of `datasets`, and the attributes of both."""
    named = {f"{letter}_position": (letter, place) for letter, place in places.items()}
    named = {"time": (time_axis, time), **named} if time else named
    tree: dict[str, Any] = {}
    for name, (axis, coordinate) in named.items():
        tree |= {name: coordinate.values, f"{name}:axes": axis}
        tree |= {f"{name}:{key}": getattr(coordinate, key) or None for key in ("units", "long_name", "calendar")}
    if "y" in places and places["y"].counts_cells:
        tree["y_position:positive"] = "down"
    for name in datasets:
        tree[f"{name}:coordinates"] = " ".join(named) or None
        tree[f"{name}:units"] = shared(units.channel_units)
        tree[f"{name}:long_name"] = shared(units.channel_long_names)
        tree[f"{name}:channel_units"] = list(units.channel_units) if any(units.channel_units) else None
    return tree
