"""A stretch of film through which a draft is iterated in NumPy, with the derivatives that training needs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hpcgcnn.identify.film import Film
from hpcgcnn.identify.samples import neighbours_of
from hpcgcnn.identify.stretch import Stretch
from hpcgcnn.model.boundary import Boundary
from hpcgcnn.model.network import Network

WINDOWS = (4, 1000)  # the fewest and the most stretches that share a given number of cells


@dataclass(frozen=True)
class Windows:
    """Several stretches side by side. A cell whose neighbourhood is incomplete follows the data instead."""

    truth: np.ndarray  # (time, channel, cell), standardised; the last cell is the outside, and NaN
    neighbours: np.ndarray  # (tap, cell): the cell that each tap reads
    taps: np.ndarray
    outputs: int

    @classmethod
    def of(
        cls, film: Film, stretches: Sequence[Stretch], taps: np.ndarray, boundary: Boundary, rounded: bool = True
    ) -> "Windows":
        neighbours, flat, first = [], [], 0
        for stretch in stretches:
            cells = np.arange(stretch.frames[0, 0].size)
            read = neighbours_of(cells, taps[:, 2:], stretch.frames.shape[2:], stretch.known_part(boundary))
            neighbours.append(np.where(read < 0, -1, read + first))
            flat.append(stretch.frames.reshape(*stretch.frames.shape[:2], -1))
            first += len(cells)
        truth = np.concatenate([*flat, np.full((*flat[0].shape[:2], 1), np.nan)], axis=2)
        truth = film.standardised(truth, np.arange(film.channels)[:, None], rounded)
        return cls(truth, np.hstack(neighbours), taps, film.outputs)

    @property
    def times(self) -> range:
        """The frames that can be predicted."""
        return range(self.taps[:, 0].max(), len(self.truth))

    def inputs(self, state: np.ndarray, time: int, cells: np.ndarray) -> np.ndarray:
        inputs = np.empty((len(self.taps), len(cells)))
        for row, (lag, channel), neighbours in zip(inputs, self.taps[:, :2].tolist(), self.neighbours, strict=True):
            state[time - lag, channel].take(neighbours.take(cells), out=row, mode="wrap")
        return inputs

    def complete(self, time: int) -> np.ndarray:
        """The cells whose neighbourhood and value are known."""
        cells = np.arange(self.neighbours.shape[1])
        known = np.isfinite(self.inputs(self.truth, time, cells)).all(axis=0)
        return cells[known & np.isfinite(self.truth[time, : self.outputs, :-1]).all(axis=0)]

    def one_step(self, network: Network, time: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The complete cells of a frame, their inputs, and the errors in predicting them."""
        cells = self.complete(time)
        inputs = self.inputs(self.truth, time, cells)
        return cells, inputs, self.truth[time][: self.outputs, cells] - network(inputs.T).T
