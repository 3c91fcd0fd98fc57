"""Points of a function, and where they lie beside the training points."""

from dataclasses import dataclass
from typing import Self

import numpy as np

CLOSE = 0.1  # of an input's range: the thesis's test points lie up to 1/14 outside it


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


def regions(x: np.ndarray, low: np.ndarray, high: np.ndarray) -> dict[str, np.ndarray]:
    """Masks of the rows inside the training inputs' ranges, just outside them, and far outside."""
    outside = np.maximum(low - x, x - high)
    inside, near = (outside <= 0).all(1), (outside <= CLOSE * (high - low)).all(1)
    return {"interpolation": inside, "close_extrapolation": near & ~inside, "far_extrapolation": ~near}
