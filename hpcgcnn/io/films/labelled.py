"""Films as xarray's objects: `read_film`, and later frames under the labels of those that were given."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray
from xarray.backends import BackendArray
from xarray.core import indexing

from hpcgcnn.boxes import whole
from hpcgcnn.errors import InputError
from hpcgcnn.io.dates import as_numpy, dates_of
from hpcgcnn.io.films.opening import open_film
from hpcgcnn.io.films.recording import Film, Recording
from hpcgcnn.io.films.sources import Source
from hpcgcnn.io.formats.conventions import NUMBERS
from hpcgcnn.io.labels import Coordinate, shared
from hpcgcnn.io.objects import is_dataframe, is_dataset
from hpcgcnn.settings.deck import resolve
from hpcgcnn.settings.declare import IDENTIFY

STEP = "step"
STAMPS = ("valid_time", "time", "t")  # what a single frame's time may be called


class _LazyFrames(BackendArray):
    def __init__(self, recording: Recording) -> None:
        self.recording, self.dtype = recording, np.dtype(float)
        self.shape = (len(recording), recording.channels, *recording.shape)

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self._read)

    def __deepcopy__(self, _: Any) -> "_LazyFrames":
        return self

    def _read(self, key: tuple[int | slice, ...]) -> np.ndarray:
        wanted = [
            range(size)[k if isinstance(k, slice) else slice(k, k + 1 or None)]
            for k, size in zip(key, self.shape, strict=True)
        ]
        times, channels, *cells = wanted
        box, strides = (
            tuple(slice(c.start, c.stop) for c in cells),
            tuple(slice(None, None, step) for step in (1, 1, *(c.step for c in cells))),
        )
        values = np.empty(tuple(map(len, wanted)))
        block = len(times) if times.step == 1 else 1
        for k in range(0, len(times), max(block, 1)):
            frames = self.recording.read(range(times[k], times[k] + block), box)
            values[k : k + block] = frames.take(channels, 1)[strides]
        return values[tuple(slice(None) if isinstance(k, slice) else 0 for k in key)]


def read_film(
    path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]], **settings: Any
) -> list[xarray.DataArray]:
    """The recordings that `identify` would find at `path`, each as a lazy (time, channel, *space) array.

    `settings` are those of `data`, such as `bin=2`. `GCNN.fit` takes the list.
    """
    if "drive" in settings:
        raise InputError("read_film reads one film: call it again for the drive")
    data = resolve(
        {"task": IDENTIFY} | {f"data.{key}": value for key, value in {"path": path, **settings}.items()}
    ).data
    film = open_film(data)
    return [_data_array(recording, film) for recording in film.recordings]


def _data_array(recording: Recording, film: Film) -> xarray.DataArray:
    coordinates: dict[str, Any] = {"channel": list(film.channel_names)} if film.channel_names else {}
    if recording.stamps:
        coordinates["time"] = _variable("time", recording.stamps.taken(np.array(recording.times)))
    for letter, place in recording.positions(whole(recording.shape)).items():
        coordinates[letter] = _variable(letter, place)
    units = recording.units
    attributes = {
        "units": shared(units.channel_units),
        "long_name": shared(units.channel_long_names),
        "channel_units": list(units.channel_units) if len(set(units.channel_units)) > 1 else None,
        "comment": " ".join(film.origin["notes"]),
    }
    frames = xarray.Variable(("time", "channel", *recording.space), indexing.LazilyIndexedArray(_LazyFrames(recording)))
    return xarray.DataArray(frames, coordinates, attrs={key: value for key, value in attributes.items() if value})


def _variable(dimension: str, coordinate: Coordinate) -> xarray.Variable:
    """Dates are NumPy's in our own calendar, and else cftime's."""
    if dates := dates_of(coordinate, coordinate.values):
        return xarray.Variable(dimension, own if (own := as_numpy(coordinate)).dtype.kind == "M" else dates)
    downwards = "down" if dimension == "y" and coordinate.counts_cells else ""
    attributes = {"units": coordinate.units, "long_name": coordinate.long_name, "positive": downwards}
    return xarray.Variable(dimension, coordinate.values, {key: text for key, text in attributes.items() if text})


def labelled_like(
    given: Any, film: Film, frames: np.ndarray, axes: str, time: Coordinate | None, steps: np.ndarray
) -> Any:
    """The frames that follow a film, as the object that it was `given` as. Without a `time`, `steps` label them."""
    recording = film.recordings[-1]
    if is_dataframe(given):
        if "t" not in recording.axes:
            return frames
        times, cells = given.axes[:: 1 if recording.axes[0] == "t" else -1]
        index = pd.Index(_like(times, time) if time else steps).rename(times.name if time else STEP)
        return type(given)(frames, *(index, cells)[:: 1 if axes[0] == "t" else -1])
    if not is_dataset(given):
        return _later(given, recording, frames, axes, time, steps)
    names = list(film.channel_names or Source.in_memory(given, "").channels)
    parts = np.split(frames, len(names), axes.index("c")) if "c" in axes else [frames]
    if "c" in axes and "c" not in recording.axes:
        parts, axes = [part.squeeze(axes.index("c")) for part in parts], axes.replace("c", "")
    arrays = {
        name: _later(given[name], recording, part, axes, time, steps) for name, part in zip(names, parts, strict=True)
    }
    return xarray.Dataset(arrays, attrs=given.attrs)


def _later(
    like: Any, recording: Recording, frames: np.ndarray, axes: str, time: Coordinate | None, steps: np.ndarray
) -> Any:
    dims = dict(recording.labels)
    old = dims.get("t") or next((name for name in STAMPS if name in like.coords), "time")
    new = dims["t"] = old if time or (old not in like.coords and "t" in dims) else STEP
    stamps = like.coords[old] if time and old in like.coords else None
    # An axis of recordings is at its last, and one of a single level or channel comes back.
    order, others = [new if name == old else name for name in like.dims], set(like.dims) - {old, *dims.values()}
    single = [name for name in like.dims if name in others and like.sizes[name] == 1]
    like = like.isel(dict.fromkeys(others, -1))
    coords = {name: own.variable for name, own in like.coords.items() if old not in own.dims and name not in (old, new)}
    if time and stamps is not None:
        coords[new] = new, _like((stamps if stamps.ndim else stamps.expand_dims(old)).to_index(), time), stamps.attrs
    else:
        coords[new] = _variable(new, time) if time else (new, steps)
    attributes = {key: value for key, value in like.attrs.items() if key not in NUMBERS}  # nothing is packed now
    later = xarray.DataArray(frames, coords, [dims[letter] for letter in axes], like.name, attributes)
    if not single:
        return later
    order = order if axes == recording.axes else [new, *(name for name in order if name != new)]
    return later.expand_dims(single).transpose(*order, missing_dims="ignore")


def _like(index: Any, time: Coordinate) -> Any:
    """The times, of the kind that this pandas index is."""
    if isinstance(index, pd.PeriodIndex):
        return _like(index.to_timestamp(), time).to_period(index.freq)
    if isinstance(index, pd.TimedeltaIndex):
        return pd.to_timedelta(np.round(time.values * 1e6), "us")
    if isinstance(index, pd.DatetimeIndex):
        dates = pd.DatetimeIndex(as_numpy(time))
        return dates.tz_localize("UTC").tz_convert(index.tz) if index.tz else dates
    if index.dtype.kind not in "iuf" or (time.calendar and time.values.max() < index.min()):
        return dates_of(time, time.values) if isinstance(index, xarray.CFTimeIndex) else as_numpy(time)
    return time.values.astype(int) if index.dtype.kind in "iu" and not (time.values % 1).any() else time.values
