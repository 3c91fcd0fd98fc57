"""From sources to recordings: each source is one, or several are the frames of one."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.arrays import StoredArray, joined, markers
from hpcgcnn.io.axes import space_of
from hpcgcnn.io.dates import as_text, dated, rebased
from hpcgcnn.io.films.channels import with_channels
from hpcgcnn.io.films.recording import Recording
from hpcgcnn.io.films.sources import BY_DEFAULT, Guess, Source, described
from hpcgcnn.io.folders import require_one_plane, skips
from hpcgcnn.io.labels import UNEVEN, Coordinate
from hpcgcnn.settings.deck import per_axis, region_of
from hpcgcnn.settings.sections import Data

FEW_RECORDINGS = 3  # more than these, all 2-D and alike, may well be frames
GAP = 1.5  # a step of this many usual ones, or more, has frames missing
TRIALS, SIDE, LEVELS = 8, 256, 6  # pairs of files, their cells along each axis, and the bins of their values
CLEARLY, MOST = 1.5, 0.85  # how much more alike frames are than by chance, and in what share of the trials


@dataclass
class Assembly:
    """`space` is the order in which to read the axes of space: by default, that of the first source."""

    data: Data
    guess: Guess
    space: str = ""
    notes: list[str] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)  # for the summary
    channel_names: tuple[str, ...] = ()

    def recordings(self, sources: list[Source]) -> list[list[Recording]]:
        """For each recording, the stretches in which no frame is missing."""
        sources = self._with_axes(sources)
        first = sources[0]
        self.space, self.facts["axes_because"] = self.space or space_of(first.axes), first.reason
        labels = dict(zip(first.axes, first.array.labels, strict=False))
        names = first.array.ticks.get(labels.get("c", ""), []) if "c" in first.axes else list(first.channels)
        if len(names) > 1 and (len(first.channels) == 1 or "c" not in first.axes):
            last = [name.rpartition("/")[2] for name in names]
            self.channel_names = tuple(last) if len(set(last)) == len(last) and not last[0].isdigit() else ()
        self.notes += [note for array in first.channels.values() if (note := array.attributes.get("note"))][:1]
        runs = [list(run) for _, run in itertools.groupby(sorted(sources, key=lambda s: s.run), lambda s: s.run)]
        lengths = {source.array.shape[source.axes.index("t")] if "t" in source.axes else 0 for source in sources}
        if lengths == {0} or (lengths == {1} and len(runs[0]) > 1):
            self.facts["axes_because"] += "; each file is a frame" if len(runs[0]) > 1 and first.path else ""
            return list(map(self._of_frames, runs))
        return [self._stretches([source], source.coordinate("t")) for source in sources]

    def _with_axes(self, sources: list[Source]) -> list[Source]:
        given = (self.data.axes or "").lower()
        sources = with_channels(sources, given, self.notes)
        if len(sources) > 1 and len(given) == len(sources[0].array.shape) + 1:
            given = given.replace("r" if "r" in given else "t", "")  # it names the axis along the files too
        if places := self.data.select:
            sources = [replace(each, axes=given) if len(given) == len(each.array.shape) else each for each in sources]
            sources = [each.selected(places, is_strict=not self.space) for each in sources]
        sources = [run for source in sources for run in source.runs(given, self.guess)]
        first, is_alike = sources[0], len({(each.array.shape, each.axes) for each in sources}) == 1
        if (
            first.path
            and is_alike
            and (first.axes, first.reason) == ("tx", BY_DEFAULT)
            and len(sources) > FEW_RECORDINGS
        ):
            if not _follow_one_another([source.array for source in sources]):
                raise InputError(
                    f"nothing says what the {len(sources)} arrays from {first.array.name} on are: "
                    'set data.axes = "yx" if each is one frame, or "tx" if each is a recording of a line'
                )
            reason = "nothing names them, but the files' values follow one another"
            return [replace(source, axes="yx", reason=reason) for source in sources]
        return sources

    def _of_frames(self, sources: list[Source]) -> list[Recording]:
        for source in (source for source in sources if source.axes != sources[0].axes):
            first = sources[0]
            raise InputError(f'{source.array.name} has axes "{source.axes}", but {first.array.name} has "{first.axes}"')
        found, stamps = [own for source in sources if (own := source.coordinate("t"))], None
        files = [source.path for source in sources if source.path]
        if len(found) == len(sources) and not found[0].counts_cells:
            values = np.array([rebased(own, found[0]).values[0] for own in found])
            if len(values) == 1 or np.ptp(values):  # one stamp in all the files is not their time
                stamps = replace(found[0], values=values)
        if len(set(files)) == len(sources) and (self.data.time_format or (len(files) > 1 and not stamps)):
            stamps = dated([file.name for file in files], self.data.time_format)
            self.notes += ["The times are the dates in the files' names."] * bool(stamps)
        if stamps:
            for place in np.flatnonzero(np.diff(stamps.values) < 0)[:1]:
                late, early = (source.path or source.array.name for source in sources[place : place + 2])
                self.notes.append(f"The frames are put in the order of their time stamps: {early} comes before {late}.")
            sources = [sources[index] for index in np.argsort(stamps.values, kind="stable")]
            stamps, files = Coordinate.of(np.sort(stamps.values), stamps.units, stamps.long_name, stamps.calendar), []
        require_one_plane(files)
        breaks = () if self.data.dt else skips(files)
        for place in breaks[:1]:
            self.notes.append(
                f"The files' numbers skip after {files[place - 1].name}, and no lag reaches across a skip."
            )
        sources = [source.at(source.axes.index("t"), 0) if "t" in source.axes else source for source in sources]
        interval = next((own for own in found if own.counts_cells), None)  # which a TIFF gives in place of a stamp
        return self._stretches(sources, stamps or interval, breaks)

    def _stretches(
        self, sources: list[Source], stamps: Coordinate | None, breaks: Sequence[int] = ()
    ) -> list[Recording]:
        first, axes, space = sources[0], sources[0].axes, space_of(sources[0].axes)
        for array in (array for source in sources for array in source.channels.values()):
            if array.shape != first.array.shape:
                raise InputError(
                    f"{array.name} has shape {array.shape}, but {first.array.name} has {first.array.shape}"
                )
        if not first.array.size:
            raise InputError(f"{first.array.name} is empty: its shape is {first.array.shape}")
        parts = [[self._in_units(each).arranged(axes, f"tc{space}") for each in s.channels.values()] for s in sources]
        array = joined([joined(channels, 1) for channels in parts], 0)
        width = array.shape[1] // len(first.channels)
        quantities = tuple(
            (units, facts["long_name"])
            for facts in itertools.starmap(described, first.channels.items())
            for units in (facts.get("channel_units", []) + [facts.get("units", "")] * width)[:width]
        )
        if stamps and len(stamps.values) > 1 and (np.diff(stamps.values) < 0).all():
            array, stamps = array.flipped(0), stamps.along(range(array.shape[0])[::-1])
            self.notes.append("The latest frame is stored first, so the frames are reversed.")
        places = {a: place for a in space if (place := first.coordinate(a)) and np.isfinite(place.values).all()}
        labels = dict(zip(axes, first.array.labels, strict=False))
        stored = Recording(array, axes, space, range(array.shape[0]), quantities, stamps, places, labels)
        self.facts.setdefault("type", _type(first.array))
        recording = self._reduced(stored.ordered(self.space))
        if recording.stamps and len(recording.stamps.values) > 1:
            breaks = _after_gaps(recording.stamps, sources)
        return [replace(recording, times=range(*ends)) for ends in itertools.pairwise([0, *breaks, len(recording)])]

    def _in_units(self, array: StoredArray) -> StoredArray:
        """Under data.missing, data.scale and data.offset, which must be set if the file hints at its own."""
        data, codes = self.data, markers(self.data.missing)
        is_set = {"data.missing": codes.size > 0, "data.scale": (data.scale, data.offset) != (None, None)}
        if unread := {key: hint for key, hint in array.attributes.get("private", {}).items() if not is_set[key]}:
            raise InputError(
                f"{array.name} is described in words that follow no standard ({'; '.join(unread.values())}): set "
                f"{' and '.join(unread)} to say what they mean{' (with data.offset)' * ('data.scale' in unread)}"
            )
        scale, offset = 1.0 if data.scale is None else data.scale, data.offset or 0.0
        if (scale, offset) != (1, 0) and array.attributes.get("packed"):
            raise InputError(f"{array.name} declares its own scale and offset: set data.scale = 1 and data.offset = 0")
        if not codes.size and (scale, offset) == (1, 0):
            return array
        return replace(
            array,
            fetch=lambda box: np.where(np.isin(values := array.read(box), codes), np.nan, scale * values + offset),
        )

    def _reduced(self, stored: Recording) -> Recording:
        """Under data.dx, data.dt, data.crop and data.bin."""
        data, stamps, places, overruled = self.data, stored.stamps, stored.places, {}
        bins = per_axis("data.bin", data.bin, len(stored.space))
        if data.dt:
            overruled = {"t": abs(stamps.step)} if stamps else {}
            stamps = _stepping_by(stamps if stamps and stamps.steps_by(data.dt) else None, data.dt)
        if data.dx:
            overruled |= {a: abs(places[a].step) * n for a, n in zip(stored.space, bins, strict=True) if a in places}
            steps = zip(stored.space, per_axis("data.dx", data.dx, len(bins)), strict=True)
            places = {letter: _stepping_by(places.get(letter), step) for letter, step in steps}
        recording = replace(stored, stamps=stamps, places=places, overruled=overruled)
        for letter, kept in zip(stored.space, region_of("data.crop", data.crop, stored.shape), strict=True):
            recording = recording.along(letter, range(kept.start, kept.stop)) if data.crop else recording
        if min(np.floor_divide(recording.shape, bins)) == 0:
            raise InputError(f"data.bin = {data.bin} leaves no cell of {stored.name}")
        ways = {"cropped": recording.shape != stored.shape, f"binned {' x '.join(map(str, bins))}": max(bins) > 1}
        if reduced := " and ".join(way for way, holds in ways.items() if holds):
            self.facts.setdefault("stored_cells", f"{' x '.join(map(str, stored.shape))}, then {reduced}")
        return recording.binned(bins) if max(bins) > 1 else recording


def _type(array: StoredArray) -> str:
    remarks = {"big-endian": array.dtype.byteorder == ">", "packed": array.attributes.get("packed")}
    return ", ".join([array.dtype.name, *(remark for remark, holds in remarks.items() if holds)])


def _stepping_by(own: Coordinate | None, step: float) -> Coordinate:
    """The user's step, in the file's direction. If it is about the file's own, its units and first value hold too."""
    if own and own.steps_by(step):
        return replace(own, values=own.values[:1], step=float(np.copysign(step, own.step)))
    return Coordinate(np.zeros(1), step * own.direction) if own and own.direction else Coordinate.even(step)


def _after_gaps(stamps: Coordinate, sources: list[Source]) -> list[int]:
    steps = np.diff(stamps.values)
    ratios = steps / (stamps.step or np.inf)
    for frame in np.flatnonzero(~((np.abs(ratios - 1) <= UNEVEN) | (ratios >= GAP)) | (steps <= 0)):
        name = f"{sources[frame].array.name} and the next file" if len(sources) > 1 else sources[0].array.name
        now, then = (as_text(stamps, stamp) for stamp in stamps.values[frame : frame + 2])
        raise InputError(
            f"the time stamps of {name} do not rise in even steps: frame {frame} is at {now}, "
            f"and the next at {then}. Set data.dt to take the frames as evenly spaced"
        )
    return (np.flatnonzero(ratios >= GAP) + 1).tolist()


def _follow_one_another(arrays: Sequence[StoredArray]) -> bool:
    """Whether a cell of each says much about the same cell of the next, and more than about one elsewhere."""
    middle = tuple(slice(max(size - SIDE, 0) // 2, min((size + SIDE) // 2, size)) for size in arrays[0].shape)

    def levels(values: np.ndarray) -> np.ndarray:
        known = np.isfinite(values)
        edges = np.quantile(values[known], np.arange(1, LEVELS) / LEVELS) if known.any() else []
        return np.where(known, np.searchsorted(edges, values), np.nan)

    def dependence(first: np.ndarray, second: np.ndarray) -> float:
        """Pearson's chi-squared, per degree of freedom: about 1 for unrelated cells, whatever the law's shape."""
        counts = np.histogram2d(first.ravel(), second.ravel(), np.arange(LEVELS + 1))[0]
        expected = np.outer(counts.sum(1), counts.sum(0)) / max(counts.sum(), 1)
        return float(np.sum((counts - expected) ** 2 / np.where(expected, expected, 1))) / (LEVELS - 1) ** 2

    firsts = np.linspace(0, len(arrays) - 2, min(TRIALS, len(arrays) - 1)).astype(int)
    pairs = [[levels(array.read(middle)) for array in arrays[first : first + 2]] for first in firsts]
    follow = [dependence(a, b) > CLEARLY * max(dependence(a, np.roll(b, b.shape[1] // 3, 1)), 1) for a, b in pairs]
    return bool(np.mean(follow) >= MOST)
