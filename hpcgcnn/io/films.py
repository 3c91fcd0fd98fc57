"""From the `data` settings, or from arrays, to a film."""

import glob
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.axes import film_axes, space_of
from hpcgcnn.io.recording import UNEVEN, Film, Recording
from hpcgcnn.io.results import holds_no_frames
from hpcgcnn.io.sources import Guess, Source
from hpcgcnn.settings.deck import as_tuple, per_axis, region_of
from hpcgcnn.settings.sections import Data

SUFFIXES = (".npy", ".npz", ".h5", ".hdf5", ".hdf", ".nc", ".mat")


def files_named(key: str, patterns: str | tuple[str, ...], suffixes: Sequence[str] = SUFFIXES) -> list[Path]:
    """The files of a path, glob, folder or list. Within a glob or folder, 2 comes before 10."""
    files = []
    for pattern in as_tuple(patterns):
        path = Path(pattern)
        if path.is_dir():
            found = [file for file in path.iterdir() if file.suffix.lower() in suffixes and file.name[0] != "."]
            found = [file for file in found if not holds_no_frames(file)]  # a fit's result may lie among its data
        else:
            found = [path] if path.exists() else [Path(name) for name in glob.glob(pattern)]  # noqa: PTH207
        if not found:
            cause = f"holds no file that ends in {', '.join(suffixes)}" if path.is_dir() else "does not exist"
            raise InputError(f"{key}: {pattern} {cause}")
        files += sorted(found, key=lambda f: [int(p) if p.isdecimal() else p for p in re.split(r"(\d+)", str(f))])
    if not files:
        raise InputError(f"{key} is an empty list")
    return files


def _spacing(vector: np.ndarray | None) -> float | None:
    if vector is None or len(vector) < 2:
        return None
    return float(np.abs(np.quantile(np.diff(vector), 0.5, method="lower"))) or None


def _reduced(recording: Recording, data: Data) -> Recording:
    box = region_of("data.crop", data.crop, recording.shape)
    reduced = replace(recording, box=box, bins=per_axis("data.bin", data.bin, len(box)))
    if 0 in reduced.shape:
        raise InputError(f"data.bin = {data.bin} leaves no cell of {recording.name}")
    return reduced


def _recordings(sources: list[Source], data: Data, guess: Guess, space: str = "") -> list[Recording]:
    """Each source is a recording; unless they have no axis of time, and are the frames of one."""
    parts = [list(source.channels.values()) for source in sources]
    axes, missing = [source.axes(data.axes, guess) for source in sources], as_tuple(data.missing)
    if not any("t" in own for own in axes):
        for part, own in zip(parts, axes, strict=True):
            if own != axes[0]:
                raise InputError(f'{part[0].name} has axes "{own}", but {parts[0][0].name} has "{axes[0]}"')
        return [_reduced(Recording.of(parts, axes[0], missing).ordered(space), data)]
    recordings = [Recording.of([part], own, missing) for part, own in zip(parts, axes, strict=True)]
    return [_reduced(recording.ordered(space or recordings[0].space), data) for recording in recordings]


def _drives(sources: list[Source], data: Data, axes: str) -> list[Recording]:
    """A drive has the film's axes, though it may lack time or the channel."""

    def guess(shape: Sequence[int], name: str, _stacked: bool) -> str:
        timed = axes if "t" in axes else f"t{axes}"
        space = space_of(timed)
        options = timed, timed.replace("c", ""), space, f"tc{space}"
        for option in (option for option in options if len(option) == len(shape)):
            return option
        raise InputError(f"data.drive: {name} has shape {tuple(shape)}, which does not suit a film of axes {timed}")

    return _recordings(sources, replace(data, axes=None), guess, space_of(axes)) if sources else []


def _film(sources: list[Source], drive_sources: list[Source], data: Data, guess: Guess) -> Film:
    recordings = _recordings(sources, data, guess)
    first, axes = sources[0], recordings[0].axes
    drives = _drives(drive_sources, data, axes)
    if len(drives) == 1 and len(drives[0]) == 1:
        drives *= len(recordings)
    space, is_stacked = space_of(axes), len(first.channels) > 1 and "c" not in axes
    spacings = (
        per_axis("data.dx", data.dx, len(space)) if data.dx else [_spacing(first.coordinate(a, axes)) for a in space]
    )
    dx = tuple(step * width for step, width in zip(spacings, recordings[0].bins, strict=True) if step)
    names = tuple(name.rpartition("/")[2] for name in first.channels) if is_stacked else ()
    film = Film(
        recordings, drives, names, dx if all(spacings) else None, data.dt or _spacing(first.coordinate("t", axes))
    )
    if data.dt or "t" not in axes:
        return film
    stamps = [source.coordinate("t", recording.axes) for source, recording in zip(sources, recordings, strict=True)]
    for own, source, drive in zip(stamps, drive_sources, drives, strict=False):
        theirs = source.coordinate("t", drive.axes)
        if own is not None and theirs is not None and len(theirs) > 1:
            _require_same_times(own[: len(theirs)], theirs[: len(own)], drive.name)
    return _split_at_gaps(film, stamps)


def _require_same_times(film: np.ndarray, drive: np.ndarray, name: str) -> None:
    for frame in np.flatnonzero(np.abs(film - drive) > UNEVEN * (_spacing(film) or np.inf)):
        raise InputError(
            f"data.drive: frame {frame} of {name} is at time {drive[frame]:g}, but the film's is at {film[frame]:g}. "
            "Set data.dt to pair the frames in order"
        )


def _split_at_gaps(film: Film, all_stamps: list[np.ndarray | None]) -> Film:
    recordings, drives = [], []
    for index, (recording, stamps) in enumerate(zip(film.recordings, all_stamps, strict=True)):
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
        return [Source.of(array, label) for label, array in named.items()]

    return _film(sources(frames, name), [] if drive is None else sources(drive, "the drive"), data, guess)
