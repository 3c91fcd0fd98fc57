"""From the `data` settings, or from arrays, to a film."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.axes import film_axes, space_of
from hpcgcnn.io.dates import as_text, rebased
from hpcgcnn.io.films.assembly import Assembly
from hpcgcnn.io.films.likeness import require_one_grid
from hpcgcnn.io.films.recording import Film, Recording
from hpcgcnn.io.films.sources import Guess, Source
from hpcgcnn.io.folders import film_files
from hpcgcnn.io.formats import arrays_in
from hpcgcnn.io.labels import UNEVEN
from hpcgcnn.io.objects import is_array
from hpcgcnn.io.variables import Variable, chosen_sets
from hpcgcnn.settings.deck import as_tuple
from hpcgcnn.settings.sections import Data

NAMED_STRAYS = 3


def _sources(paths: list[Path], variable: Variable, key: str, data: Data) -> Iterator[Source]:
    """One for each file or set of files; or, where a file numbers its frames or recordings, for each of those."""
    seen: set[Path] = set()
    for path in (path for path in paths if path not in seen):
        arrays = arrays_in(path, data)
        sets = chosen_sets(arrays, variable, key, str(path), "r" in (data.axes or "").lower())
        # Each sees the arrays of its own numbered group, and those outside all such groups.
        groups: dict[str, list[str]] = {names[0].rpartition("/")[0]: [] for names in sets if len(sets) > 1} | {"": []}
        for name in sorted(arrays.keys() - {name for names in sets for name in names}):
            groups[next((str(up) for up in Path(name).parents if str(up) in groups), "")].append(name)
        for names in sets:
            near = [*names, *groups.get(names[0].rpartition("/")[0], ()), *groups[""]]
            yield Source.of({name: arrays[name] for name in near}, names, path)
            seen |= arrays[names[0]].files


def _drives(sources: list[Source], data: Data, axes: str) -> list[Recording]:
    """A drive has the film's axes, though it may lack time or the channel."""

    def guess(shape: Sequence[int], name: str, _stacked: bool) -> str:
        timed = axes if "t" in axes else f"t{axes}"
        space = space_of(timed)
        options = (data.axes or "").lower(), timed, timed.replace("c", ""), space, f"tc{space}"
        for option in (option for option in options["r" not in options[0] :] if len(option) == len(shape)):
            return option
        raise InputError(f"data.drive: {name} has shape {tuple(shape)}, which does not suit a film of axes {timed}")

    assembly = Assembly(replace(data, axes=None, scale=1.0, offset=None, time_format=None), guess, space_of(axes))
    whole = assembly.recordings(sources) if sources else []
    return [replace(stretches[0], times=range(stretches[-1].times.stop)) for stretches in whole]


def _film(sources: list[Source], drive_sources: list[Source], data: Data, guess: Guess, origin: dict[str, Any]) -> Film:
    assembly = Assembly(data, guess, notes=origin.get("notes", []))
    whole = assembly.recordings(sources)
    first, drives = whole[0][0], _drives(drive_sources, data, whole[0][0].axes)
    drives *= len(whole) if len(drives) == 1 == len(drives[0]) else 1
    if drives and len(drives) != len(whole):
        raise InputError(f"data.drive has {len(drives)} recordings, but the film has {len(whole)}")
    drives = [_in_step(drive, each) for drive, stretches in zip(drives, whole, strict=False) for each in stretches]
    origin = origin | assembly.facts | {"variable": ", ".join(sources[0].channels), "notes": assembly.notes}
    film = Film([each for stretches in whole for each in stretches], drives, assembly.channel_names, origin)
    film = film.directed({letter: place.direction for letter, place in first.places.items()})
    if guess is not film_axes:  # a law will say what suits it
        return film
    require_one_grid(film)
    return film if data.crop else film.without_repeated_ends()


def _in_step(drive: Recording, recording: Recording) -> Recording:
    """From the recording's first frame on."""
    stamps, frames = recording.stamps, np.arange(min(recording.times.stop, len(drive)))
    if stamps and drive.stamps and min(len(stamps.values), len(drive.stamps.values)) > 1:
        own, theirs = stamps.at(frames), rebased(drive.stamps, stamps).at(frames)
        for frame in np.flatnonzero(np.abs(own - theirs) > UNEVEN * (abs(stamps.step) or np.inf)):
            raise InputError(
                f"data.drive: frame {frame} of {drive.name} is at time {as_text(stamps, theirs[frame])}, "
                f"but the film's is at {as_text(stamps, own[frame])}. Set data.dt to pair the frames in order"
            )
    return replace(drive, times=drive.times[recording.times.start :]) if len(drive) > 1 else drive


def _drive_sources(data: Data) -> list[Source]:
    paths = film_files("data.drive", data.drive)[0] if data.drive else []
    return list(_sources(paths, data.drive_variable, "data.drive_variable", data))


def open_film(data: Data, guess: Guess = film_axes, key: str = "data.path") -> Film:
    """The film in the files of `data.path`: for a fit, unless a law gives its `guess`. Few values are read."""
    assert data.path is not None
    paths, strays = film_files(key, data.path)
    sources = list(_sources(paths, data.variable, "data.variable", data))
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
    elif not data.variable and any(sources[0].channels):
        origin["chosen"] = "it is the only plausible array" if len(sources[0].channels) == 1 else "they hold the values"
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
        arrays = enumerate(recordings_in(given))
        return [Source.in_memory(each, name if each is given else f"recording {i} of {name}") for i, each in arrays]

    origin = {"source": data.source or "memory"}
    return _film(sources(frames, name), [] if drive is None else sources(drive, "the drive"), data, guess, origin)
