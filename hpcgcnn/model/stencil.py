"""Which cells a law reads."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

FIELD_NAMES = "uvw"  # of channels that have no others
# The channels by which a differential equation reads its coordinates. X runs along the last axis, whatever its letter.
X, Y, Z, T = -1, -2, -3, -4


class Tap(NamedTuple):
    """The value of `channel`, `lag` steps back, in the cell at `offset` from the one being computed.

    In a law with a rate, `offset` counts the derivatives along each axis, and `lag - 1` those in time.
    """

    lag: int
    channel: int
    offset: tuple[int, ...]


def ring(dimensions: int, steps: int, channel: int = 0) -> tuple[Tap, ...]:
    """The adjacent cells that lie off the cell along `steps` axes: 0 is the cell, 1 its nearest, 2 its corners."""
    offsets = itertools.product((-1, 0, 1), repeat=dimensions)
    return tuple(Tap(1, channel, offset) for offset in offsets if sum(map(abs, offset)) == steps)


@dataclass(frozen=True)
class Stencil:
    """A law's inputs, in order. The channels of a driving field are numbered after the field's own."""

    taps: tuple[Tap, ...]
    channels: int = 1
    drive_channels: int = 0

    @classmethod
    def box(cls, radii: Sequence[int], lags: int = 1, channels: int = 1, drive_channels: int = 0) -> Self:
        """The sphere of influence (eq. 1) with a radius for each axis, in the order of eq. 7."""
        offsets = itertools.product(*(range(-radius, radius + 1) for radius in radii))
        places = itertools.product(range(1, lags + 1), range(channels + drive_channels), offsets)
        return cls(tuple(itertools.starmap(Tap, places)), channels, drive_channels)

    def __len__(self) -> int:
        return len(self.taps)

    @cached_property
    def array(self) -> np.ndarray:
        """A row (lag, channel, *offset) for each tap."""
        return np.array([(lag, channel, *offset) for lag, channel, offset in self.taps])

    @property
    def dimensions(self) -> int:
        return len(self.taps[0].offset)

    @cached_property
    def lags(self) -> int:
        return max(tap.lag for tap in self.taps)

    @cached_property
    def reach(self) -> tuple[int, ...]:
        """The farthest offset along each axis."""
        return tuple(max(map(abs, along)) for along in zip(*(tap.offset for tap in self.taps), strict=True))
