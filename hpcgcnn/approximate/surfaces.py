"""The two saddles of Boiko's chapter 4, on its grids."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hpcgcnn.approximate.examples import Examples
from hpcgcnn.errors import InputError
from hpcgcnn.settings.sections import Data
from hpcgcnn.streams import stream

SIDE = 8  # training points along each axis
# Each surface's height, and the thesis's distance between its training points.
SURFACES: dict[str, tuple[Callable[[np.ndarray, np.ndarray], np.ndarray], float]] = {
    "saddle": (lambda x, y: x * x - y * y, 1.0),
    "cubic-saddle": (lambda x, y: x * x - 3 * x * y * y, 0.5),
}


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
