"""From the `data` settings, or from arrays, to a film."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.axes import film_axes, space_of
from hpcgcnn.io.dates import as_text, rebased
from hpcgcnn.io.films.assembly import Assembly
from hpcgcnn.io.films.labelled import source_of
from hpcgcnn.io.films.recording import Film, Recording
from hpcgcnn.io.films.sources import Guess, Source
from hpcgcnn.io.folders import film_files
from hpcgcnn.io.labels import UNEVEN
from hpcgcnn.io.objects import is_array
from hpcgcnn.settings.deck import as_tuple
from hpcgcnn.settings.sections import Data

NAMED_STRAYS = 3


def _drives(sources: list[Source], data: Data, axes: str) -> list[Recording]:
    """A drive has the film's axes, though it may lack time or the channel."""

    def guess(shape: Sequence[int], name: str, _stacked: bool) -> str:
        timed = axes if "t" in axes else f"t{axes}"
        space = space_of(timed)
        options = timed, timed.replace("c", ""), space, f"tc{space}"
        for option in (option for option in options if len(option) == len(shape)):
            return option
        raise InputError(f"data.drive: {name} has shape {tuple(shape)}, which does not suit a film of axes {timed}")

    return Assembly.of(sources, replace(data, axes=None), guess, space_of(axes)).recordings if sources else []


def _film(sources: list[Source], drive_sources: list[Source], data: Data, guess: Guess, origin: dict[str, Any]) -> Film:
    assembly = Assembly.of(sources, data, guess)
    recordings, channels = assembly.recordings, sources[0].channels
    first = recordings[0]
    drives = _drives(drive_sources, data, first.axes)
    if len(drives) == 1 and len(drives[0]) == 1:
        drives *= len(recordings)
    dx = tuple(
        abs(first.places[a].step) * n if a in first.places else 0 for a, n in zip(first.space, first.bins, strict=True)
    )
    dt = first.stamps and abs(first.stamps.step)
    names = tuple(name.rpartition("/")[2] for name in channels) if len(channels) > 1 and "c" not in first.axes else ()
    is_split = len(sources) > 1 and sources[0].path == sources[1].path
    origin = origin | {
        "variable": ", ".join(channels),
        "chosen": "it is the only plausible array"
        if any(channels) and "file" in origin and not (data.variable or is_split)
        else "",
        "axes_because": assembly.reason,
        "notes": [*origin.get("notes", ()), *assembly.notes],
    }
    film = Film(recordings, drives, names, dx if all(dx) else None, dt or None, origin)
    for recording, drive in zip(recordings, drives, strict=False):
        _require_same_times(recording, drive)
    return _split_at_gaps(film.directed({letter: place.direction for letter, place in first.places.items()}))


def _require_same_times(recording: Recording, drive: Recording) -> None:
    if not recording.stamps or not drive.stamps or min(len(recording.stamps.values), len(drive.stamps.values)) < 2:
        return
    stamps, frames = recording.stamps, np.arange(min(len(recording), len(drive)))
    own, theirs = stamps.at(frames), rebased(drive.stamps, stamps).at(frames)
    for frame in np.flatnonzero(np.abs(own - theirs) > UNEVEN * (abs(stamps.step) or np.inf)):
        raise InputError(
            f"data.drive: frame {frame} of {drive.name} is at time {as_text(stamps, theirs[frame])}, "
            f"but the film's is at {as_text(stamps, own[frame])}. Set data.dt to pair the frames in order"
        )


def _split_at_gaps(film: Film) -> Film:
    recordings, drives = [], []
    for index, recording in enumerate(film.recordings):
        for stretch in recording.between_gaps():
            recordings.append(stretch)
            for drive in film.drives[index : index + 1]:
                drives.append(replace(drive, times=drive.times[stretch.times.start :]) if len(drive) > 1 else drive)
    return replace(film, recordings=recordings, drives=drives)


def _drive_sources(data: Data) -> list[Source]:
    paths = film_files("data.drive", data.drive)[0] if data.drive else []
    return [source for path in paths for source in Source.all_in(path, data.drive_variable, "data.drive_variable")]


def open_film(data: Data, guess: Guess = film_axes, key: str = "data.path") -> Film:
    """The film in the files of `data.path`. Little but their headers is read."""
    assert data.path is not None
    paths, strays = film_files(key, data.path)
    sources = [source for path in paths for source in Source.all_in(path, data.variable, "data.variable")]
    left_out = ", ".join([file.name for file in strays[:NAMED_STRAYS]] + ["..."] * (len(strays) > NAMED_STRAYS))
    origin: dict[str, Any] = {
        "file": ", ".join(as_tuple(data.path)),
        "files": f"{len(paths)}, from {paths[0].name} to {paths[-1].name}" if len(paths) > 1 else "",
        "drive": ", ".join(as_tuple(data.drive or ())),
        "notes": [f"Left out, as unlike the other files: {left_out}."] if strays else [],
    }
    if len(sources) > len(paths):
        ends = " to ".join(next(iter(sources[k].channels)) for k in (0, -1))
        origin["notes"] += [f"The {len(sources)} arrays, from {ends}, are read as so many files would be."]
    return _film(sources, _drive_sources(data), data, guess, origin)


def open_drive(data: Data, axes: str) -> list[Recording]:
    """The drive of a field that comes from no file."""
    return _drives(_drive_sources(data), data, axes)


def recordings_in(arrays: Any) -> list[Any]:
    """A list of arrays holds recordings; a list of numbers, or of lists, is one array."""
    return list(arrays) if isinstance(arrays, list | tuple) and arrays and all(map(is_array, arrays)) else [arrays]


def film_of_arrays(frames: Any, drive: Any, data: Data, guess: Guess = film_axes, name: str = "the film") -> Film:
    """The film in an array, or in a list of arrays that are its recordings."""

    def sources(given: Any, name: str) -> list[Source]:
        arrays = recordings_in(given)
        return [
            source_of(array, name if array is given else f"recording {i} of {name}") for i, array in enumerate(arrays)
        ]

    origin = {"source": data.source or "memory"}
    return _film(sources(frames, name), [] if drive is None else sources(drive, "the drive"), data, guess, origin)
