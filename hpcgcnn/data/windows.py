"""Short runs of frames side by side, through which a law is iterated in NumPy."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hpcgcnn.data.dataset import Clip, Dataset
from hpcgcnn.data.samples import neighbours
from hpcgcnn.model.boundary import Boundary
from hpcgcnn.model.stencil import Stencil

COUNTS = (4, 1000)  # the fewest and the most windows that share a given number of cells


def window_clips(dataset: Dataset, lags: int, steps: int, cells: int, rng: np.random.Generator) -> list[Clip]:
    """Each has `lags` frames and then `steps` of the dataset's. None, if it has not so many in a row."""
    origins = dataset.origins(lags, steps)
    return [
        dataset.clips[clip].between(time - lags, time + steps).cropped(cells // COUNTS[0], rng)
        for clip, time in (dataset.spread(origins, cells, COUNTS) if len(origins) else ())
    ]


@dataclass(frozen=True)
class Windows:
    """A cell whose neighbourhood is incomplete follows the data instead of the law."""

    truth: np.ndarray  # (time, channel, cell); the last cell is the outside, and NaN
    neighbours: np.ndarray  # (tap, cell): the cell that each tap reads
    stencil: Stencil

    @classmethod
    def of(cls, clips: list[Clip], stencil: Stencil, boundary: Boundary) -> Self:
        reads, flat, first = [], [], 0
        for clip in clips:
            flat.append(clip.values.reshape(*clip.values.shape[:2], -1))
            read = neighbours(clip, np.arange(flat[-1].shape[2]), stencil.array[:, 2:], boundary.known())
            reads.append(np.where(read < 0, -1, read + first))
            first += flat[-1].shape[2]
        outside = np.full((*flat[0].shape[:2], 1), np.nan)
        return cls(np.concatenate([*flat, outside], axis=2), np.hstack(reads), stencil)

    @property
    def times(self) -> range:
        """The frames that can be predicted."""
        return range(self.stencil.lags, len(self.truth))

    def inputs(self, state: np.ndarray, time: int, cells: np.ndarray) -> np.ndarray:
        inputs = np.empty((len(self.stencil), len(cells)))
        for row, (lag, channel, _), read in zip(inputs, self.stencil.taps, self.neighbours, strict=True):
            state[time - lag, channel].take(read.take(cells), out=row, mode="wrap")
        return inputs

    def targets(self, time: int, cells: np.ndarray) -> np.ndarray:
        return self.truth[time][: self.stencil.channels, cells]

    def complete(self, time: int) -> np.ndarray:
        """The cells whose neighbourhood and value are known."""
        cells = np.arange(self.neighbours.shape[1])
        values = np.vstack([self.inputs(self.truth, time, cells), self.targets(time, cells)])
        return cells[np.isfinite(values).all(axis=0)]
