"""Where and when a simulation's stored cells lie: in the data's own units if they are known and even, else in cells."""

from dataclasses import dataclass
from typing import Self

import h5py
import numpy as np

from hpcgcnn.figures.values import is_even
from hpcgcnn.io.results import stored_cells, stored_channels, stored_deck
from hpcgcnn.simulation.compiler import in_3d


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
        file, cells = frames.file, stored_cells(frames)
        dx = file["model/dx"][...] if "model/dx" in file else np.ones(len(cells))
        dt = float(file["model"].attrs.get("dt", 1.0)) if "model" in file else 1.0

        def axis(physical: str, size: int, start: float, step: float) -> Axis:
            if physical not in file:
                return Axis(size, start, step)
            return Axis.of(file[physical], step) if is_even(file[physical][...]) else Axis(size, 0.0, 1.0)

        space = tuple(
            axis(f"{letter}_position", len(along), along.start * length, along.step * length)
            for (letter, along), length in zip(cells.items(), dx.tolist(), strict=True)
        )
        time = axis("time", len(frames), 0.0, stored_deck(file).output.every * dt)
        return cls(time, tuple(stored_channels(file)), space)

    @property
    def shape_in_3d(self) -> tuple[int, ...]:
        return in_3d([axis.size for axis in self.space], 1)

    @property
    def printable_channels(self) -> list[str]:
        """XML cannot hold control characters."""
        return ["".join(each if each.isprintable() else " " for each in name) for name in self.channels]
