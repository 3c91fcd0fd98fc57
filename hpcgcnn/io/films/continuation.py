"""Later frames of an xarray or a DataFrame, under its labels and with its times continued."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np

from hpcgcnn.io.arrays import NUMBERS
from hpcgcnn.io.films.labelled import source_of
from hpcgcnn.io.films.recording import Recording
from hpcgcnn.io.labels import Coordinate
from hpcgcnn.io.objects import is_dataframe, is_dataset

STEP = "step"
STAMPS = ("valid_time", "time", "t")  # what a single frame's time may be called


@dataclass(frozen=True)
class Continuation:
    given: Any
    recording: Recording  # as which it was read
    time: Coordinate | None  # of the later frames; without it, they are labelled by their steps
    steps: np.ndarray

    def labelled(self, frames: np.ndarray, axes: str, channel_names: Sequence[str]) -> Any:
        given = self.given
        if is_dataframe(given):
            return self._table(frames, axes) if "t" in self.recording.axes else frames
        if not is_dataset(given):
            return self._array(given, frames, axes)
        import xarray

        names = list(channel_names or source_of(given, "").channels)
        if len(names) == 1:
            parts = [frames]
        elif "c" in self.recording.axes:
            parts = np.split(frames, len(names), axes.index("c"))
        else:
            parts, axes = list(np.moveaxis(frames, axes.index("c"), 0)), axes.replace("c", "")
        arrays = {name: self._array(given[name], part, axes) for name, part in zip(names, parts, strict=True)}
        return xarray.Dataset(arrays, attrs=given.attrs)

    def _table(self, frames: np.ndarray, axes: str) -> Any:
        times, cells = self.given.axes[:: 1 if self.recording.axes[0] == "t" else -1]
        later = type(self.given)(
            frames if axes[0] == "t" else frames.T, self._times(times) if self.time else self.steps, cells
        )
        later.index.name = times.name if self.time else STEP
        return later if axes[0] == "t" else later.T

    def _array(self, like: Any, frames: np.ndarray, axes: str) -> Any:
        labels = self.recording.parts[0][0].labels
        if "t" not in self.recording.axes and len(labels) < like.ndim:  # time was an axis of length 1
            like = like.squeeze([label for label in like.dims if label not in labels])
        dims = dict(zip(self.recording.axes, labels, strict=True))
        old = dims.get("t") or next((name for name in STAMPS if name in like.coords), "time")
        new = dims["t"] = old if self.time or (old not in like.coords and "t" in dims) else STEP
        coords = {
            name: own.variable for name, own in like.coords.items() if old not in own.dims and name not in (old, new)
        }
        if self.time and old in like.coords:
            stamps = like.coords[old]
            coords[new] = (
                new,
                self._times((stamps if stamps.ndim else stamps.expand_dims(old)).to_index()),
                stamps.attrs,
            )
        elif self.time:
            coords[new] = new, self.time.values, {"units": self.time.units} if self.time.units else {}
        else:
            coords[STEP] = new, self.steps
        attributes = {key: value for key, value in like.attrs.items() if key not in NUMBERS}  # nothing is packed now
        return type(like)(frames, coords, [dims[letter] for letter in axes], like.name, attributes)

    def _times(self, index: Any) -> Any:
        """Of the kind that this pandas index is. Dates were read as seconds since the first one's whole second."""
        import pandas as pd

        assert self.time is not None
        values = self.time.values
        if isinstance(index, pd.PeriodIndex):
            return self._times(index.to_timestamp()).to_period(index.freq)
        if isinstance(index, pd.DatetimeIndex):
            return index[0].replace(microsecond=0, nanosecond=0) + pd.to_timedelta(np.round(values * 1e6), "us")
        if isinstance(index, pd.TimedeltaIndex):
            return pd.to_timedelta(np.round(values * 1e6), "us")
        if hasattr(index[0], "calendar"):
            return [index[0].replace(microsecond=0) + timedelta(seconds=seconds) for seconds in values.tolist()]
        return values.astype(int) if index.dtype.kind in "iu" and (values == np.round(values)).all() else values
