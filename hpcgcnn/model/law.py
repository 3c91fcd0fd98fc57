"""The two families of law: a network on a stencil, and a coupled map."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np

from hpcgcnn.model.boundary import Boundary
from hpcgcnn.model.network import Activation, Network
from hpcgcnn.model.stencil import Stencil, Tap


@dataclass(frozen=True, eq=False)
class Law:
    """The network's input k is the stencil's tap k, and its outputs are the next values of the channels.

    With `levels`, the law is a binary automaton: each output becomes the nearer of the two.
    """

    stencil: Stencil
    network: Network
    boundary: Boundary
    levels: tuple[float, float] | None = None

    @classmethod
    def last_frame(cls, channels: int, boundary: Boundary, drive_channels: int = 0) -> Self:
        """The law under which nothing changes."""
        stencil = Stencil.box((0,) * len(boundary.kinds), 1, channels, drive_channels)
        return cls(stencil, Network.linear(0.0, np.eye(channels, len(stencil))), boundary)


class Form(IntEnum):
    """How a term combines the values x of its cells."""

    SQUARES = 0  # sum of x^2
    POOLED = 1  # sum of x
    WEIGHTED = 2  # parameter + sum of weight x
    PRODUCT = 3  # product of x
    FOLDED = 4  # sum of x, each mirrored at -parameter and at parameter


@dataclass(frozen=True)
class Term:
    """coefficient g(form of the cells), where no activation g is the identity."""

    coefficient: float
    form: Form
    taps: tuple[Tap, ...]
    activation: Activation | None = None
    parameter: float = 0.0
    weights: tuple[float, ...] = ()


@dataclass(frozen=True)
class CoupledMap:
    """Each channel's next value is its constant plus its terms."""

    constants: tuple[float, ...]
    terms: tuple[tuple[Term, ...], ...]
    boundary: Boundary

    @cached_property
    def stencil(self) -> Stencil:
        centre = Tap(1, 0, (0,) * len(self.boundary.kinds))
        taps = {tap for terms in self.terms for term in terms for tap in term.taps} | {centre}
        return Stencil(tuple(sorted(taps)), len(self.constants))


AnyLaw = Law | CoupledMap
