"""What lies beyond the ends of a lattice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.settings.deck import per_axis
from hpcgcnn.settings.sections import Lattice

KINDS = PERIODIC, REFLECT, EDGE, FIXED = "periodic", "reflect", "edge", "fixed"
End = str | float  # a kind, or the value that is fixed there


@dataclass(frozen=True)
class Boundary:
    kinds: tuple[str, ...]  # one for each axis
    fixed_value: float = 0.0
    # A differential equation's own ends: (channel, axis counted from the last, the low end, the high end).
    sides: tuple[tuple[int, int, End, End], ...] = ()

    @classmethod
    def periodic(cls, dimensions: int) -> "Boundary":
        return cls((PERIODIC,) * dimensions)

    @classmethod
    def open(cls, dimensions: int) -> "Boundary":
        """Nothing is known beyond any end."""
        return cls((FIXED,) * dimensions, np.nan)

    def known(self) -> "Boundary":
        """Only true neighbours: an axis that does not wrap is open."""
        return Boundary(tuple(kind if kind == PERIODIC else FIXED for kind in self.kinds), np.nan)

    def where(self, axes: Sequence[bool], kind: str) -> "Boundary":
        """With `kind` along the marked axes."""
        return replace(self, kinds=tuple(kind if marked else own for own, marked in zip(self.kinds, axes, strict=True)))

    def overridden(self, settings: Lattice) -> "Boundary":
        """This boundary, but for what the user has set."""
        kinds = per_axis("lattice.boundary", settings.boundary or self.kinds, len(self.kinds))
        return Boundary(kinds, self.fixed_value if settings.fixed_value is None else settings.fixed_value)

    def with_ends(self, settings: Lattice, channels: Sequence[str], space: str) -> "Boundary":
        """With the ends that the user has set for all channels, and then those for one."""
        own: dict[tuple[int, int], tuple[End, End]] = {}
        for name, given in sorted((settings.ends or {}).items(), key=lambda item: isinstance(item[1], dict)):
            named, axes = ([name], given) if isinstance(given, dict) else (channels, {name: given})
            if not (set(named) <= set(channels) and set(axes) <= set(space)):
                raise InputError(
                    f"lattice.ends.{name}: the axes are {', '.join(space)}, and the channels {', '.join(channels)}"
                )
            own |= {(channels.index(c), space.index(a) - len(space)): pair for c in named for a, pair in axes.items()}
        kinds = list(self.kinds)
        for axis in {axis for _, axis in own if kinds[axis] == PERIODIC}:
            if any((channel, axis) not in own for channel in range(len(channels))):
                raise InputError(f"lattice.ends: {space[axis]} needs ends for every channel, or a lattice.boundary")
            kinds[axis] = EDGE
        return replace(self, kinds=tuple(kinds), sides=tuple((*where, *pair) for where, pair in sorted(own.items())))

    def ends(self, channel: int) -> Sequence[tuple[End, End]]:
        """The low and the high end of each axis."""
        usual = [self.fixed_value if kind == FIXED else kind for kind in self.kinds]
        own = {axis % len(usual): (low, high) for of, axis, low, high in self.sides if of == channel}
        return [own.get(axis, (end, end)) for axis, end in enumerate(usual)]

    def source(self, axis: int, positions: np.ndarray, size: int) -> np.ndarray:
        """The cell whose value each position has; -1 for the fixed value."""
        match self.kinds[axis]:
            case "periodic":
                return positions % size
            case "reflect":
                folded = positions % max(2 * size - 2, 1)
                return np.minimum(folded, 2 * size - 2 - folded)
            case "edge":
                return np.clip(positions, 0, size - 1)
            case _:
                return np.where((positions >= 0) & (positions < size), positions, -1)

    def pad(self, array: np.ndarray, reach: tuple[int, ...]) -> np.ndarray:
        """The array with `reach` more cells at both ends of each of its last axes."""
        for axis, width in enumerate(reach):
            along = array.ndim - len(reach) + axis
            sources = self.source(axis, np.arange(-width, array.shape[along] + width), array.shape[along])
            array = array.take(sources, along)
            np.moveaxis(array, along, 0)[sources < 0] = self.fixed_value
        return array
