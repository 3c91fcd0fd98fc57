"""Points of a function: where they lie beside the training points, and the two saddles of Boiko's chapter 4."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.settings.sections import Data
from hpcgcnn.streams import stream

CLOSE = 0.1  # of an input's range: the thesis's test points lie up to 1/14 outside it

SIDE = 8  # training points along each axis
# Each surface's height, and the thesis's distance between its training points.
SURFACES: dict[str, tuple[Callable[[np.ndarray, np.ndarray], np.ndarray], float]] = {
    "saddle": (lambda x, y: x * x - y * y, 1.0),
    "cubic-saddle": (lambda x, y: x * x - 3 * x * y * y, 0.5),
}


@dataclass(frozen=True, eq=False)
class Examples:
    x: np.ndarray  # (rows, inputs)
    y: np.ndarray  # (rows, outputs)

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.x[rows], self.y[rows])

    def __add__(self, other: Self) -> Self:
        return type(self)(np.r_[self.x, other.x], np.r_[self.y, other.y])

    def output(self, column: int) -> Self:
        return type(self)(self.x, self.y[:, [column]])


def point_numbers(x: np.ndarray) -> np.ndarray:
    """A number for each row, which rows of equal values share. They count from 0, in order of first appearance."""
    rows = np.ascontiguousarray(x + 0.0).view(f"V{8 * x.shape[1]}")[:, 0]  # the sum turns -0 into 0
    _, first, of_row = np.unique(rows, return_index=True, return_inverse=True)
    return first.argsort().argsort()[of_row]


def regions(x: np.ndarray, low: np.ndarray, high: np.ndarray) -> dict[str, np.ndarray]:
    """Masks of the rows inside the training inputs' ranges, just outside them, and far outside."""
    outside = np.maximum(low - x, x - high)
    inside, near = (outside <= 0).all(1), (outside <= CLOSE * (high - low)).all(1)
    return {"interpolation": inside, "close_extrapolation": near & ~inside, "far_extrapolation": ~near}


def surface(data: Data, seed: int) -> tuple[Examples, Examples, Examples]:
    """The training points; the test points, midway between them and just outside; and the overall grid.

    Only the training points carry `data.noise`.
    """
    name = str(data.source).lower().replace("_", "-")
    if name not in SURFACES:
        raise InputError(f"data.source = {data.source!r}: expected one of {', '.join(SURFACES)}")
    height, spacing = SURFACES[name]

    def grid(points: int, step: float) -> Examples:
        axis = (np.arange(points) - (points - 1) / 2) * step * (data.spacing or spacing)
        x, y = np.repeat(axis, points), np.tile(axis, points)
        return Examples(np.column_stack([x, y]), height(x, y)[:, None])

    exact = grid(SIDE, 1)
    noisy = replace(exact, y=exact.y + stream(seed, "noise").normal(0, data.noise, exact.y.shape))
    return noisy, grid(SIDE + 1, 1), grid(2 * SIDE + 1, 0.5)
