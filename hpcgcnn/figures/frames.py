"""A simulation's frames, read in bounded memory and time however large the lattice and however many the frames."""

import math
from dataclasses import dataclass
from functools import cached_property

import h5py
import numpy as np

from hpcgcnn.figures.fields import ColourScale, Plane
from hpcgcnn.figures.labels import PlotAxis, channels_of, levels_of, space_axis, time_axis, time_stamps
from hpcgcnn.figures.style import sentences
from hpcgcnn.figures.values import before_blow_up, drawable
from hpcgcnn.io.frames import FRAMES
from hpcgcnn.io.results import stored_cells
from hpcgcnn.io.shards import CHUNK_VALUES

DETAIL = 128  # cells along each side of a close view
MOST_READ = 2**27  # values that HDF5 may have to read, in whole chunks, for one figure
MANY_FRAMES, PROBED = 20, 32  # from which, and the cells along a side on which, alternation is looked for
ALIKE = 0.6  # of the change in one step


@dataclass(frozen=True)
class View:
    """A slice along each axis that is shown. Other axes are cut through the middle."""

    shown: dict[str, slice]
    is_detail: bool = False

    @property
    def stride(self) -> int:
        return max(part.step for part in self.shown.values())


class FrameReader:
    def __init__(self, file: h5py.File) -> None:
        self.file, self.frames, self.channels = file, file[FRAMES], channels_of(file)
        self._cells = stored_cells(self.frames)
        self.sizes = {axis: len(cells) for axis, cells in self._cells.items()}

    def __len__(self) -> int:
        return len(self.frames)

    def whole(self, axes: str, most: int) -> View:
        """All of these axes, at strides that leave `most` cells along each."""
        return View({axis: slice(0, size, -(-size // most)) for axis, size in self.sizes.items() if axis in axes})

    def detail(self, axes: str, most: int = DETAIL) -> View:
        """Every cell near the middle."""
        starts = {axis: max((size - most) // 2, 0) for axis, size in self.sizes.items() if axis in axes}
        return View({axis: slice(at, min(at + most, self.sizes[axis]), 1) for axis, at in starts.items()}, True)

    def affordable(self, view: View) -> int:
        """How many frames of this view one figure may read. A chunk is a run of cells, in their stored order."""
        chunk, chunks, inner = CHUNK_VALUES // len(self.channels), 1.0, 1
        for axis, size in reversed(self.sizes.items()):
            cells = range(size)[view.shown.get(axis, slice(1))]
            chunks *= min(len(cells), max((cells[-1] - cells[0] + 1) * inner / chunk, 1))
            inner *= size
        return max(int(MOST_READ / (min(chunks * chunk, inner) * len(self.channels))), 2)

    @cached_property
    def alternates(self) -> bool:
        """Whether the field ends by flipping between two patterns, as many coupled maps do."""
        if len(self) < MANY_FRAMES:
            return False
        frames = drawable(self.read(slice(len(self) - MANY_FRAMES // 2, None), 0, self.detail("zyx", PROBED)))
        one_step, two_steps = (np.nansum(np.abs(frames[2:] - earlier)) for earlier in (frames[1:-1], frames[:-2]))
        return bool(two_steps < ALIKE * one_step)

    def times(self, view: View, most: int) -> slice:
        """Evenly spaced frames. A field that alternates is seen in one phase, or its pictures would only flicker."""
        stride = math.ceil((len(self) - 1) / (min(most, self.affordable(view)) - 1)) or 1
        stride += self.alternates and stride % 2
        return slice(0, len(self), stride)

    def stride_note(self, times: slice) -> str:
        """What a caption says of frames from `times`."""
        flips = "The field flips between two patterns, of which one is shown." * self.alternates
        return sentences(times.step > 1 and f"One stored frame in {times.step:,} is drawn.", flips)

    def read(self, frames: int | slice, channel: int, view: View) -> np.ndarray:
        cells = [view.shown.get(axis, size // 2) for axis, size in self.sizes.items()]
        return self.frames[(frames, *[channel] * (len(self.channels) > 1), *cells)]

    def plot_axes(self, view: View) -> dict[str, PlotAxis]:
        parts = view.shown.items()
        return {axis: space_axis(self.file, axis, part, np.array(self._cells[axis][part])) for axis, part in parts}

    def plane(self, frame: int, channel: int, view: View) -> Plane:
        return Plane.of(self.read(frame, channel, view), self.plot_axes(view))

    def history(self, times: slice, channel: int, view: View) -> Plane:
        """One axis across the page, and time up it."""
        (across,) = self.plot_axes(view).values()
        values = np.array([self.read(frame, channel, view) for frame in range(len(self))[times]])
        return Plane(values, time_axis(self.file, "step", times, "step"), across)

    def titles(self, frames: list[int], between: str = ", ") -> list[str]:
        """Each frame's step, and its date or time if it has one."""
        steps = (f"step {step:,}" for step in self.file["step"][frames])
        return [between.join(filter(None, pair)) for pair in zip(steps, time_stamps(self.file, frames), strict=True)]

    def scale(self, frames: list[np.ndarray]) -> ColourScale:
        """One scale for these frames, which begin with the first. Those that are blowing up have no say in it."""
        if "diverged_at_step" in self.file.attrs:
            frames = list(before_blow_up(frames))
        return ColourScale.spanning(frames, levels_of(self.file))

    def description(self, view: View) -> str:
        """Which cells a view shows, where that is not all of them."""
        cuts = [f"{axis} = {self._cells[axis][n // 2]:,}" for axis, n in self.sizes.items() if axis not in view.shown]
        parts = [f"a cut through cell {', '.join(cuts)}"] if cuts else []
        parts += ["every stored cell near the middle"] if view.is_detail else []
        parts += [f"one stored cell in {view.stride:,} along a side"] if view.stride > 1 else []
        return "; ".join(parts)
