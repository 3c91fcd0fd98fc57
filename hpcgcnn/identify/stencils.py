"""The neighbourhoods that the search tries, and how the lattice's symmetries act on them."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

AXIS_NAMES = "zyx"
RADII = (0, 1, 2, 3, 4, 6, 8, 12)
LAGS = (1, 2, 3, 4, 6)


@dataclass(frozen=True, order=True)
class Reach:
    radius: int
    lags: int

    def taps(self, channels: int, shape: Sequence[int]) -> np.ndarray:
        """Rows (lag, channel, *offset). Beyond radius 1 the box loses its corners; no axis is read twice over."""
        spans = [range(-limit, limit + 1) for limit in np.minimum(self.radius, (np.array(shape) - 1) // 2)]
        offsets = [o for o in itertools.product(*spans) if np.sum(np.square(o)) <= max(self.radius**2 + self.radius, 3)]
        return np.array([(lag, c, *o) for lag in range(1, self.lags + 1) for c in range(channels) for o in offsets])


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
    names, axes = AXIS_NAMES[-dimensions:], range(dimensions)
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
