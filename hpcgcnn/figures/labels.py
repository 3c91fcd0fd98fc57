"""The names, units, coordinates and dates in a result, as the labels of figures."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import h5py
import numpy as np
from matplotlib.axis import Axis
from matplotlib.dates import date2num

from hpcgcnn.figures.axes import round_ticks
from hpcgcnn.figures.style import plain
from hpcgcnn.figures.values import is_even
from hpcgcnn.io.dates import dates_of
from hpcgcnn.io.labels import Coordinate
from hpcgcnn.io.quantities import stored_columns
from hpcgcnn.io.results import stored_channels
from hpcgcnn.io.trees import read_array

REAL_CALENDARS = ("standard", "gregorian", "proleptic_gregorian")
MIDNIGHT, WHOLE_MINUTE = " 00:00:00", ":00"
SHORT_UNITS = {"degrees_north": "°N", "degrees_east": "°E", "1": ""}


@dataclass(frozen=True)
class PlottedQuantity:
    name: str
    unit: str = ""

    @classmethod
    def of(cls, dataset: h5py.Dataset, name: str) -> Self:
        """By the dataset's CF attributes, where it has them."""
        return cls(dataset.attrs.get("long_name") or name, dataset.attrs.get("units", ""))

    def label(self, measure: str = "") -> str:
        """Such as `depth [m]`; or, for a measure in the same unit, `RMSE [m]`."""
        unit = SHORT_UNITS.get(self.unit, plain(self.unit))
        return (measure or plain(self.name)) + (f" [{unit}]" if unit else "")


@dataclass(frozen=True, eq=False)
class PlotAxis:
    """The coordinates along one side of a picture: numbers or dates."""

    quantity: PlottedQuantity
    values: np.ndarray
    downward: bool = False  # whether they rise down the page, as the rows of an image do
    counts: bool = False  # whether they are whole numbers of cells or steps

    @cached_property
    def _numbers(self) -> np.ndarray:
        return date2num(self.values) if self.is_dated else self.values.astype(float)  # type: ignore[no-untyped-call]

    @property
    def is_dated(self) -> bool:
        return self.values.dtype.kind == "M"

    @cached_property
    def is_even(self) -> bool:
        return is_even(self._numbers)

    @property
    def places(self) -> np.ndarray:
        """Where the cells are drawn: evenly, as the law sees them, and in the direction that the coordinates take."""
        if self.is_even:
            return self._numbers
        return np.arange(len(self.values)) * (-1 if np.median(np.diff(self._numbers)) < 0 else 1)

    def mark(self, axis: Axis) -> None:
        """Name and tick an axis that runs along `places`."""
        axis.set_label_text(self.quantity.label())
        if self.is_dated and self.is_even:
            axis.axis_date()
        else:
            round_ticks(axis, self.counts or not self.is_even)
        if not self.is_even:
            axis.set_major_formatter(self._coordinate_at)

    def _coordinate_at(self, place: float, _: object) -> str:
        value = self.values[min(abs(round(place)), len(self.values) - 1)]
        return str(np.datetime_as_string(value, "auto")).replace("T", " ") if self.is_dated else f"{value:.6g}"


def texts(dataset: h5py.Dataset) -> list[str]:
    return read_array(dataset).tolist()


def channels_of(file: h5py.File) -> list[PlottedQuantity]:
    """The channels of `stored_channels`, with their long names and units."""
    model, frames, names = file.get("model"), file.get("frames"), stored_channels(file)
    known = {**getattr(model, "attrs", {}), **getattr(frames, "attrs", {})}
    long_names, units = (known.get(key, [""] * len(names)) for key in ("channel_long_names", "channel_units"))
    if len(set(long_names)) < len(names):
        long_names = names
    return [PlottedQuantity(long or name, unit) for name, long, unit in zip(names, long_names, units, strict=False)]


def columns_of(file: h5py.File, names: list[str]) -> list[PlottedQuantity]:
    """The columns of a table or series. Results without /columns have only these names."""
    return [PlottedQuantity(each.long_name, each.units) for each in stored_columns(file)] or list(
        map(PlottedQuantity, names)
    )


def space_axis(group: h5py.Group, axis: str, part: slice, cells: np.ndarray) -> PlotAxis:
    """For `part` of an axis: its positions if the group has them, and else the numbers of its `cells`."""
    if (positions := group.get(f"{axis}_position")) is None:
        return PlotAxis(PlottedQuantity(axis, "cells"), cells, downward=True, counts=True)
    return PlotAxis(PlottedQuantity.of(positions, axis), positions[part], positions.attrs.get("positive") == "down")


def _dates(time: h5py.Dataset, part: slice | list[int]) -> list[str]:
    """As text, which holds any calendar; nothing, if the times are not dates."""
    stamps = Coordinate.of(time[part], time.attrs.get("units", ""), calendar=time.attrs.get("calendar", ""))
    dates = dates_of(stamps, stamps.values)
    to_the_second = [date.isoformat(" ", "seconds") for date in dates]
    return to_the_second if len(set(to_the_second)) == len(dates) else [date.isoformat(" ") for date in dates]


def time_axis(group: h5py.Group, steps: str, part: slice, name: str) -> PlotAxis:
    """For `part` of the frames: their dates or times if the group has them, and else the dataset `steps`."""
    if (time := group.get("time")) is None:
        return PlotAxis(PlottedQuantity(name), group[steps][part], counts=True)
    if time.attrs.get("calendar", "standard") in REAL_CALENDARS and (dates := _dates(time, part)):
        with suppress(ValueError):  # a leap day that only the Julian calendar has
            return PlotAxis(PlottedQuantity("date"), np.array(dates, "datetime64[us]"))
    return PlotAxis(PlottedQuantity.of(time, "time"), time[part])


def time_stamps(group: h5py.Group, frames: list[int]) -> list[str]:
    """The date or time of each of these frames; empty where the group has none."""
    if (time := group.get("time")) is None:
        return [""] * len(frames)
    if dates := _dates(time, frames):
        ending = next((end for end in (MIDNIGHT, WHOLE_MINUTE) if all(date.endswith(end) for date in dates)), "")
        return [date.removesuffix(ending) for date in dates]
    return [f"t = {value:.6g} {plain(time.attrs.get('units', ''))}".strip() for value in time[frames]]


def levels_of(file: h5py.File) -> list[float] | None:
    """The two values of an automaton's cells."""
    return file["model/levels"][...].tolist() if "model/levels" in file else None
