"""Where and when a simulation's stored cells lie: in the data's own units if they are known and even, else in cells."""

from dataclasses import dataclass
from typing import Self

import h5py
import numpy as np

from hpcgcnn.figures.values import is_even
from hpcgcnn.io.results import stored_deck
from hpcgcnn.io.scales import axes_of
from hpcgcnn.io.trees import read_array
from hpcgcnn.settings.deck import per_axis
from hpcgcnn.simulation.program import in_3d


@dataclass(frozen=True)
class Axis:
    size: int
    start: float
    step: float
    units: str = ""

    @classmethod
    def of(cls, coordinate: h5py.Dataset, step_of_one: float) -> Self:
        first, last, size = float(coordinate[0]), float(coordinate[-1]), len(coordinate)
        units = str(coordinate.attrs.get("units", "")).partition(" since ")[0]
        return cls(size, first, (last - first) / (size - 1) if last != first else step_of_one, units)


@dataclass(frozen=True)
class Geometry:
    time: Axis
    channels: tuple[str, ...]
    space: tuple[Axis, ...]  # in the order of the frames

    @classmethod
    def of(cls, frames: h5py.Dataset) -> Self:
        file, output = frames.file, stored_deck(frames.file).output
        sizes = dict(zip(axes_of(frames), frames.shape, strict=True))
        letters = [name for name in sizes if name not in ("step", "channel")]
        dx = file["model/dx"][...] if "model/dx" in file else np.ones(len(letters))
        dt = float(file["model"].attrs.get("dt", 1.0)) if "model" in file else 1.0
        spans = per_axis("output.region", output.region or ((0, 0),), len(letters))
        strides = per_axis("output.stride", output.stride, len(letters))

        def axis(name: str, physical: str, start: float, step: float) -> Axis:
            if physical not in file:
                return Axis(sizes[name], start, step)
            return Axis.of(file[physical], step) if is_even(file[physical][...]) else Axis(sizes[name], 0.0, 1.0)

        space = tuple(
            axis(letter, f"{letter}_position", span[0] * length, stride * length)
            for letter, span, stride, length in zip(letters, spans, strides, dx.tolist(), strict=True)
        )
        names = file.get("channel", file.get("model/channel_names"))
        channels = ("u",) if names is None else tuple(read_array(names).tolist()[: sizes.get("channel", 1)])
        return cls(axis("step", "time", 0.0, output.every * dt), channels, space)

    @property
    def shape_in_3d(self) -> tuple[int, ...]:
        return in_3d([axis.size for axis in self.space], 1)

    @property
    def printable_channels(self) -> list[str]:
        """XML cannot hold control characters."""
        return ["".join(each if each.isprintable() else " " for each in name) for name in self.channels]
