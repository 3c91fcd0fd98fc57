"""What is measured while a simulation runs."""

from collections.abc import Iterator

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.model.boundary import PERIODIC
from hpcgcnn.settings.sections import Diagnostics
from hpcgcnn.simulation.drawing import as_frames
from hpcgcnn.simulation.statistics import Moments, Pair, histogram
from hpcgcnn.simulation.stepper import Stepper

Table = dict[str, np.ndarray]  # each array has a row for each measured step


class DiagnosticsRecorder:
    """Every rank calls each method together, and holds the whole table."""

    def __init__(self, settings: Diagnostics, stepper: Stepper, needs_extremes: bool) -> None:
        if settings.histogram_range and not settings.histogram_range[0] < settings.histogram_range[1]:
            raise InputError(f"diagnostics.histogram_range = {list(settings.histogram_range)} does not rise")
        if settings.histogram_range and not settings.histogram:
            raise InputError("diagnostics.histogram_range has no effect without diagnostics.histogram")
        self.settings, self.stepper = settings, stepper
        self.measures_fields = bool(settings.moments or settings.histogram or settings.correlation or needs_extremes)
        self._parts: list[Table] = []

    @property
    def row_bytes(self) -> int:
        settings, stencil = self.settings, self.stepper.law.stencil
        return 8 * stencil.channels * (6 + 2 * settings.histogram + stencil.dimensions * settings.correlation)

    def measure(self, steps: np.ndarray, frames: np.ndarray, more: Table) -> None:
        """Add rows for `frames`, (frame, channel, *block). For the correlation, that is the stepper's field alone."""
        settings, world, rows = self.settings, self.stepper.world, {"step": steps, **more}
        if self.measures_fields:
            frames = as_frames(frames, self.stepper.law.stencil.dimensions)
            moments = Moments.of(frames, world)
            rows |= {name: getattr(moments, name) for name in ("mean", "variance", "minimum", "maximum")}
            if settings.histogram:
                given = [np.full_like(moments.mean, limit) for limit in settings.histogram_range or ()]
                low, high = given or (moments.minimum, moments.maximum)
                rows["histogram"], rows["histogram_edges"] = histogram(frames, low, high, settings.histogram, world)
            if settings.correlation:
                by_distance = moments.correlations(self._neighbours(), world)[:, 0].T
                rows["correlation"] = by_distance.reshape(1, len(by_distance), -1, settings.correlation + 1)
        self._parts.append(rows)

    def _neighbours(self) -> Iterator[list[Pair]]:
        """For each axis and then each distance, views of the cells and of those that far ahead of them."""
        block, kinds, most = self.stepper.block, self.stepper.law.boundary.kinds, self.settings.correlation
        planes = block.field_planes()
        for axis, kind, parts in zip(range(3 - len(kinds), 3), kinds, self.stepper.decomposition.grid, strict=True):
            size, own = block.shape[axis], block.stop[axis] - block.start[axis]
            beyond = [most * (along == axis and parts > 1) for along in range(3)]
            halo, numbers = block.halo(beyond, planes.stop - planes.start), np.arange(planes.start, planes.stop)
            halo.start(numbers)
            halo.finish(numbers)
            cells = block.cells(planes, beyond)[None]
            for distance in range(most + 1):
                if kind != PERIODIC:
                    spans = [(0, distance, min(own, size - distance - block.start[axis]))]
                elif parts > 1:
                    spans = [(0, distance, own)]
                else:
                    spans = [(0, distance % size, size - distance % size), (size - distance % size, 0, distance % size)]
                yield [(_run(cells, axis, a, count), _run(cells, axis, b, count)) for a, b, count in spans]

    @property
    def table(self) -> Table:
        if len(self._parts) > 1:
            self._parts = [{name: np.concatenate([part[name] for part in self._parts]) for name in self._parts[0]}]
        return self._parts[0] if self._parts else {}

    @table.setter
    def table(self, table: Table) -> None:
        self._parts = [table] if table else []


def _run(cells: np.ndarray, axis: int, start: int, count: int) -> np.ndarray:
    return cells[(slice(None),) * (2 + axis) + (slice(start, start + max(count, 0)),)]
