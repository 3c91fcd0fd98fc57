"""From sources to recordings: each source is one, or all of them are the frames of one."""

import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.axes import COLOUR, space_of
from hpcgcnn.io.dates import rebased
from hpcgcnn.io.films.colour import as_grey, looks_grey
from hpcgcnn.io.films.recording import Recording
from hpcgcnn.io.films.sources import BY_DEFAULT, Guess, Source, long_name_of
from hpcgcnn.io.films.succession import follow_one_another
from hpcgcnn.io.folders import require_one_plane, skips
from hpcgcnn.io.labels import Coordinate
from hpcgcnn.settings.deck import as_tuple, per_axis, region_of
from hpcgcnn.settings.sections import Data

FEW_RECORDINGS = 3  # more than these, all 2-D and alike, may well be frames


@dataclass(frozen=True)
class Assembly:
    recordings: list[Recording]
    reason: str  # for the axes
    notes: list[str]

    @classmethod
    def of(cls, sources: list[Source], data: Data, guess: Guess, space: str = "") -> Self:
        """`space` is the order in which to read the axes of space: by default, that of the first source."""
        notes, given = list[str](), data.axes and data.axes.lower()
        sources = sources if "c" in (given or "") else _without_idle_colour(sources, given, notes)
        if given and len(sources) > 1 and len(given) == len(sources[0].array.shape) + 1:
            given = given.replace("t", "")  # it names the axes of the whole film, in which the files are time
        axes, (reason, *_) = zip(*(source.axes(given, guess) for source in sources), strict=True)
        first, is_alike = sources[0], len({source.array.shape for source in sources}) == 1
        if first.path and is_alike and reason == BY_DEFAULT and set(axes) == {"tx"} and len(sources) > FEW_RECORDINGS:
            if follow_one_another([source.array for source in sources]):
                axes, reason = ("yx",) * len(sources), "nothing names them, but the files' values follow one another"
            else:
                reading = f'the {len(sources)} files are read as recordings with data.axes = "tx"'
                warnings.warn(f'{reading}; if each is one frame, set data.axes = "yx"', stacklevel=2)
        pairs = list(zip(sources, axes, strict=True))
        lengths = {source.array.shape[own.index("t")] if "t" in own else 0 for source, own in pairs}
        if lengths == {0} or (lengths == {1} and len(sources) > 1):
            for source, own in pairs:
                if own != axes[0]:
                    raise InputError(f'{source.array.name} has axes "{own}", but {first.array.name} has "{axes[0]}"')
            recordings = [_of_frames(sources, axes[0], data, notes)]
            reason += "; each file is a frame" if len(sources) > 1 and first.path else ""
        else:
            recordings = [_recording([source], own, source.coordinate("t", own), data) for source, own in pairs]
        return cls([_reduced(each.ordered(space or recordings[0].space), data) for each in recordings], reason, notes)


def _without_idle_colour(sources: list[Source], given: str | None, notes: list[str]) -> list[Source]:
    """`given` is the user's axes, which have no channel."""
    coloured = [source.array for source in sources if COLOUR in source.array.labels]
    if coloured and looks_grey(coloured):
        notes.append("The pictures are grey, so their red, green and blue are one channel.")
        return [source.changed(as_grey) for source in sources]
    if given and coloured and coloured[0].labels[-1] == COLOUR:
        raise InputError(f'{coloured[0].name} has colour along its last axis: end data.axes = "{given}" with c')
    return sources


def _of_frames(sources: list[Source], axes: str, data: Data, notes: list[str]) -> Recording:
    found, stamps = [own for source in sources if (own := source.coordinate("t", axes))], None
    if len(found) == len(sources) and not found[0].counts_cells:
        first = found[0]
        values = np.array([rebased(own, first).values[0] for own in found])
        order = np.argsort(values, kind="stable")
        if len(values) == 1 or np.ptp(values):  # one stamp in all the files is not their time
            stamps = Coordinate.of(values[order], first.units, first.long_name, first.calendar)
        for place in np.flatnonzero(np.diff(values) < 0)[:1]:
            late, early = (source.path or source.array.name for source in sources[place : place + 2])
            notes.append(f"The frames are put in the order of their time stamps: {early} comes before {late}.")
        sources = [sources[index] for index in order]
    files = [source.path for source in sources if source.path and stamps is None]
    require_one_plane(files)
    breaks = () if data.dt else skips(files)
    for place in breaks[:1]:
        notes.append(f"The files' numbers skip after {files[place - 1].name}, and no lag reaches across a skip.")
    if "t" in axes:
        sources = [source.changed(lambda array: array.without(axes.index("t"))) for source in sources]
    interval = next((own for own in found if own.counts_cells), None)  # which a TIFF gives in place of a stamp
    return replace(_recording(sources, axes.replace("t", ""), stamps or interval, data), breaks=breaks)


def _recording(sources: list[Source], axes: str, stamps: Coordinate | None, data: Data) -> Recording:
    first, space = sources[0], space_of(axes)
    parts = [list(source.channels.values()) for source in sources]
    parts[0] = [
        replace(array, attributes=array.attributes | {"long_name": long_name_of(name, array)})
        for name, array in first.channels.items()
    ]
    recording = Recording.of(parts, axes, as_tuple(data.missing))
    places = {letter: first.coordinate(letter, axes) for letter in space}
    known = {letter: place for letter, place in places.items() if place and np.isfinite(place.values).all()}
    return replace(recording, stamps=stamps, places=known)


def _stepping_by(own: Coordinate | None, step: float) -> Coordinate:
    """The user's step. If it is about the file's own, the file's units and its first value hold too."""
    if own and own.steps_by(step):
        return replace(own, values=own.values[:1], step=float(np.copysign(step, own.step)))
    return Coordinate(np.zeros(1), step * own.direction) if own and own.direction else Coordinate.even(step)


def _reduced(recording: Recording, data: Data) -> Recording:
    box = region_of("data.crop", data.crop, recording.shape)
    reduced = replace(recording, box=box, bins=per_axis("data.bin", data.bin, len(box)))
    if 0 in reduced.shape:
        raise InputError(f"data.bin = {data.bin} leaves no cell of {recording.name}")
    own = {"t": abs(recording.stamps.step)} if data.dt and recording.stamps else {}
    if data.dx:
        widths = dict(zip(recording.space, reduced.bins, strict=True))
        own |= {letter: abs(place.step) * widths[letter] for letter, place in recording.places.items()}
        steps = zip(recording.space, per_axis("data.dx", data.dx, len(box)), strict=True)
        reduced = replace(reduced, places={a: _stepping_by(recording.places.get(a), step) for a, step in steps})
    stamps = recording.stamps
    if data.dt:
        stamps = _stepping_by(stamps, data.dt) if stamps and stamps.steps_by(data.dt) else Coordinate.even(data.dt)
    return replace(reduced, stamps=stamps, overruled=own)
