"""The neighbourhoods that the search tries, and how the lattice's symmetries act on them.

Throughout this package `inputs` is (input, sample), `taps` has a row (lag, channel, *offset) for each input, and a
`group` has a row for each symmetry: the order into which it puts the inputs.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hpcgcnn.io.axes import SPACE
from hpcgcnn.model.stencil import Stencil, Tap


@dataclass(frozen=True, order=True)
class Reach:
    radius: int
    lags: int


@functools.lru_cache(256)
def ball(reach: Reach, shape: tuple[int, ...], channels: int, drive_channels: int = 0) -> Stencil:
    """Beyond radius 1 the box loses its corners. No axis of a lattice of `shape` is read twice over."""
    spans = [range(-limit, limit + 1) for limit in (min(reach.radius, (size - 1) // 2) for size in shape)]
    offsets = [o for o in itertools.product(*spans) if np.dot(o, o) <= max(reach.radius**2 + reach.radius, 3)]
    places = itertools.product(range(1, reach.lags + 1), range(channels + drive_channels), offsets)
    return Stencil(tuple(itertools.starmap(Tap, places)), channels, drive_channels)


@dataclass(frozen=True)
class Symmetry:
    """Axis `a` goes to axis `axes[a]`, reversed where `signs[a]` is negative."""

    name: str
    axes: tuple[int, ...]
    signs: tuple[int, ...]

    def order(self, taps: np.ndarray) -> tuple[int, ...] | None:
        """The order into which this puts the taps, or None if it takes some outside the neighbourhood."""
        place = {tuple(tap): index for index, tap in enumerate(taps.tolist())}
        images = np.column_stack([taps[:, :2], taps[:, 2:][:, self.axes] * self.signs])
        order = tuple(place.get(tuple(image), -1) for image in images.tolist())
        return None if -1 in order else order


def possible_symmetries(dimensions: int) -> Iterator[Symmetry]:
    names, axes = SPACE[-dimensions:], range(dimensions)
    for axis in axes:
        yield Symmetry(f"mirror in {names[axis]}", tuple(axes), tuple(-1 if a == axis else 1 for a in axes))
    for first, second in itertools.combinations(axes, 2):
        swapped = tuple({first: second, second: first}.get(a, a) for a in axes)
        yield Symmetry(f"exchange of {names[first]} and {names[second]}", swapped, (1,) * dimensions)
    if dimensions > 1:
        yield Symmetry("reversal of all axes", tuple(axes), (-1,) * dimensions)


def group_of(symmetries: Sequence[Symmetry], taps: np.ndarray) -> np.ndarray:
    """Every order of the taps that some sequence of the symmetries gives, the identity first."""
    generators = [order for symmetry in symmetries if (order := symmetry.order(taps))]
    orders = [tuple(range(len(taps)))]
    for order in orders:  # grows until it is closed
        for generator in generators:
            if (product := tuple(order[index] for index in generator)) not in orders:
                orders.append(product)
    return np.array(orders)


def rings(group: np.ndarray) -> np.ndarray:
    """One row of ones and zeros for each set of inputs that the symmetries map into each other."""
    return np.unique(np.eye(group.shape[1])[group].max(axis=0), axis=0)[::-1]
