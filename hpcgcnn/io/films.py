"""From the `data` settings, or from arrays, to a film."""

import glob
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.arrays import StoredArray, arrays_in
from hpcgcnn.io.axes import checked_axes, film_axes, labelled_axes, letter_of, space_of
from hpcgcnn.io.recording import Film, Recording
from hpcgcnn.settings.deck import as_tuple, per_axis, suggestion
from hpcgcnn.settings.sections import Data

SUFFIXES = (".npy", ".npz", ".h5", ".hdf5", ".hdf", ".nc", ".mat")
Guess = Callable[[Sequence[int], str], str]  # the axes of an array of this shape and name, where nothing names them


def files_named(key: str, patterns: str | tuple[str, ...], suffixes: Sequence[str] = SUFFIXES) -> list[Path]:
    """The files of a path, glob, folder or list. Within a glob or folder, 2 comes before 10."""
    files = []
    for pattern in as_tuple(patterns):
        path = Path(pattern)
        if path.is_dir():
            found = [file for file in path.iterdir() if file.suffix.lower() in suffixes and file.name[0] != "."]
        else:
            found = [path] if path.exists() else [Path(name) for name in glob.glob(pattern)]  # noqa: PTH207
        if not found:
            cause = f"holds no file that ends in {', '.join(suffixes)}" if path.is_dir() else "does not exist"
            raise InputError(f"{key}: {pattern} {cause}")
        files += sorted(found, key=lambda f: [int(p) if p.isdecimal() else p for p in re.split(r"(\d+)", str(f))])
    if not files:
        raise InputError(f"{key} is an empty list")
    return files


@dataclass(frozen=True)
class Source:
    """The channels that one file holds, and its vectors of coordinates."""

    channels: dict[str, StoredArray]
    coordinates: dict[str, StoredArray]
    is_matlab: bool = False

    @classmethod
    def opened(cls, path: Path, variable: str | tuple[str, ...] | None, key: str) -> "Source":
        arrays = arrays_in(path)
        coordinates = {letter_of(name): a for name, a in arrays.items() if letter_of(name) and len(a.shape) == 1}
        if variable and "" not in arrays:
            names = [name.strip("/") for name in as_tuple(variable)]
            for name in set(names) - set(arrays):
                raise InputError(f"{key}: {path} has no {name}, only {', '.join(arrays)}{suggestion(name, arrays)}")
        else:
            fields = {n: a for n, a in arrays.items() if not n.endswith(("_bounds", "_bnds"))}
            most = max((len(array.shape) for array in fields.values()), default=0)
            names = [name for name, array in fields.items() if len(array.shape) == most]
            if len(names) != 1:
                cause = f"several arrays ({', '.join(names)}): choose with {key}" if names else "no array of numbers"
                raise InputError(f"{path} holds {cause}")
        return cls({name: arrays[name] for name in names}, coordinates, path.suffix.lower() == ".mat")

    def axes(self, given: str | None, guess: Guess) -> str:
        array = next(iter(self.channels.values()))
        if given is not None:
            return checked_axes(given, array.shape, array.name)
        if axes := labelled_axes(array.labels):
            return axes
        if guess is film_axes:
            if "t" in self.coordinates and array.shape.count(length := self.coordinates["t"].shape[0]) == 1:
                return film_axes(array.shape, array.name, array.shape.index(length))
            if self.is_matlab:
                raise InputError(f'nothing says which axis of {array.name} is time: set data.axes, such as "xt"')
        return guess(array.shape, array.name)

    def coordinate(self, letter: str, axes: str) -> np.ndarray | None:
        shape, vector = next(iter(self.channels.values())).shape, self.coordinates.get(letter)
        fits = vector is not None and letter in axes and vector.shape == (shape[axes.index(letter)],)
        return vector.read() if fits and vector is not None else None


def _spacing(vector: np.ndarray | None) -> float | None:
    if vector is None or len(vector) < 2:
        return None
    return float(np.abs(np.quantile(np.diff(vector), 0.5, method="lower"))) or None


def _reduced(recording: Recording, data: Data) -> Recording:
    shape, box = recording.shape, recording.box
    if data.crop is not None:
        box = tuple(slice(*span) for span in per_axis("data.crop", data.crop, len(shape)))
        if any(not along.start < along.stop <= size for along, size in zip(box, shape, strict=True)):
            raise InputError(f"data.crop = {[list(span) for span in data.crop]} is not a region of cells {shape}")
    reduced = replace(recording, box=box, bins=per_axis("data.bin", data.bin, len(shape)))
    if 0 in reduced.shape:
        raise InputError(f"data.bin = {data.bin} leaves no cell of {recording.name}")
    return reduced


def _recordings(sources: list[Source], data: Data, guess: Guess) -> list[Recording]:
    """Each source is a recording; unless they have no axis of time, and are the frames of one."""
    parts = [list(source.channels.values()) for source in sources]
    axes, missing = [source.axes(data.axes, guess) for source in sources], as_tuple(data.missing)
    if not any("t" in own for own in axes):
        return [_reduced(Recording.of(parts, axes[0], missing), data)]
    return [_reduced(Recording.of([part], own, missing), data) for part, own in zip(parts, axes, strict=True)]


def _drives(sources: list[Source], data: Data, axes: str) -> list[Recording]:
    """A drive has the film's axes, though it may lack time or the channel."""

    def guess(shape: Sequence[int], name: str) -> str:
        timed = axes if "t" in axes else f"t{axes}"
        space = space_of(timed)
        options = timed, timed.replace("c", ""), space, f"tc{space}"
        for option in (option for option in options if len(option) == len(shape)):
            return option
        raise InputError(f"data.drive: {name} has shape {tuple(shape)}, which does not suit a film of axes {timed}")

    return _recordings(sources, replace(data, axes=None), guess) if sources else []


def _film(sources: list[Source], drive_sources: list[Source], data: Data, guess: Guess) -> Film:
    recordings = _recordings(sources, data, guess)
    first, axes = sources[0], recordings[0].axes
    drives = _drives(drive_sources, data, axes)
    if len(drives) == 1 and len(drives[0]) == 1:
        drives *= len(recordings)
    spacings = [_spacing(first.coordinate(letter, axes)) for letter in space_of(axes)]
    dx = tuple(step * width for step, width in zip(spacings, recordings[0].bins, strict=True) if step)
    film = Film(
        recordings,
        drives,
        tuple(name.rpartition("/")[2] for name in first.channels)
        if len(first.channels) > 1 and "c" not in axes
        else (),
        per_axis("data.dx", data.dx, len(spacings)) if data.dx else dx if all(spacings) else None,
        data.dt or _spacing(first.coordinate("t", axes)),
    )
    return film if data.dt or "t" not in axes else _split_at_gaps(film, sources)


def _split_at_gaps(film: Film, sources: list[Source]) -> Film:
    recordings, drives = [], []
    for index, (recording, source) in enumerate(zip(film.recordings, sources, strict=True)):
        stamps = source.coordinate("t", recording.axes)
        for stretch in [recording] if stamps is None else recording.between_gaps(stamps):
            recordings.append(stretch)
            for drive in film.drives[index : index + 1]:
                drives.append(replace(drive, times=drive.times[stretch.times.start :]) if len(drive) > 1 else drive)
    return replace(film, recordings=recordings, drives=drives)


def _drive_sources(data: Data) -> list[Source]:
    paths = files_named("data.drive", data.drive) if data.drive else []
    return [Source.opened(path, data.drive_variable, "data.drive_variable") for path in paths]


def open_film(data: Data, guess: Guess = film_axes, key: str = "data.path") -> Film:
    """The film in the files of `data.path`. Only their headers are read."""
    assert data.path is not None
    sources = [Source.opened(path, data.variable, "data.variable") for path in files_named(key, data.path)]
    return _film(sources, _drive_sources(data), data, guess)


def open_drive(data: Data, axes: str) -> list[Recording]:
    """The drive of a field that comes from no file."""
    return _drives(_drive_sources(data), data, axes)


def film_of_arrays(frames: Any, drive: Any, data: Data, guess: Guess = film_axes, name: str = "the film") -> Film:
    """The film in an array, or in a list of arrays that are its recordings."""

    def sources(arrays: Any, name: str) -> list[Source]:
        several = isinstance(arrays, list | tuple) and arrays and all(hasattr(array, "shape") for array in arrays)
        named = {f"recording {i} of {name}": array for i, array in enumerate(arrays)} if several else {name: arrays}
        return [Source({"": StoredArray.of(array, label)}, {}) for label, array in named.items()]

    return _film(sources(frames, name), [] if drive is None else sources(drive, "the drive"), data, guess)
