"""A fitted law with what is known of its data, as it is stored under /model."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from hpcgcnn.io.labels import Units
from hpcgcnn.io.results import network_from_tree, network_tree
from hpcgcnn.io.trees import Tree
from hpcgcnn.model.boundary import KINDS, Boundary
from hpcgcnn.model.law import Law
from hpcgcnn.model.stencil import Stencil, Tap
from hpcgcnn.settings.sections import Lattice

KIND = "lattice"
NOT_OF_THE_LAW = ("restart", "diagnostics")  # groups of a simulation's result, which may be huge
RANGE_MARGIN = 0.1  # a state may pass the fitted range by this share of it before that is worth saying


@dataclass(frozen=True, eq=False)
class LatticeModel:
    law: Law
    linear: Law  # the baseline: the least-squares linear stencil
    axes: str  # of the film, such as "tcyx"; its letters from "zyx" name the axes of the stencil's offsets, in order
    channel_names: tuple[str, ...]  # of the field and then of the drive
    low: np.ndarray  # (channel,): the range that the law was fitted on
    high: np.ndarray
    dx: tuple[float, ...] | None = None
    dt: float | None = None
    units: Units = field(default_factory=Units)

    def overridden(self, settings: Lattice) -> Self:
        """The model under the boundary that the user has set, if any."""
        boundary = self.law.boundary.overridden(settings)
        return replace(self, law=replace(self.law, boundary=boundary), linear=replace(self.linear, boundary=boundary))

    def range_warning(self, low: np.ndarray, high: np.ndarray, every: int = 1) -> str | None:
        """Says when states, whose extremes are (frame, channel), first leave the range that the law was fitted on."""
        margin = RANGE_MARGIN * (self.high - self.low) + 1e-6 * np.abs(self.high)
        for frame, c in np.argwhere((low < self.low - margin) | (high > self.high + margin)):
            return (
                f"at step {frame * every}, {self.channel_names[c]} spans {low[frame, c]:.4g} to "
                f"{high[frame, c]:.4g}, outside the range that the law was fitted on "
                f"({self.low[c]:.4g} to {self.high[c]:.4g})"
            )
        return None

    def tree(self) -> Tree:
        return {
            "kind": KIND,
            **law_tree(self.law),
            "linear": law_tree(self.linear),
            "axes": self.axes,
            "channel_names": np.array(self.channel_names),
            "low": self.low,
            "high": self.high,
            "dx": None if self.dx is None else np.array(self.dx),
            "dt": self.dt,
            **self.units.tree(),
        }

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        dx = _numbers(tree.get("dx"))
        laws, names = (law_from_tree(tree), law_from_tree(tree["linear"])), tuple(tree["channel_names"].tolist())
        return cls(*laws, tree["axes"], names, tree["low"], tree["high"], dx, tree.get("dt"), Units.from_tree(tree))


def _numbers(array: np.ndarray | None) -> Any:
    return None if array is None else tuple(array.tolist())


def law_tree(law: Law) -> Tree:
    return {
        **network_tree(law.network),
        "taps": np.array([(tap.lag, tap.channel, *tap.offset) for tap in law.stencil.taps]),
        "drive_channels": law.stencil.drive_channels,
        "boundary": np.array(law.boundary.kinds),
        "fixed_value": float(law.boundary.fixed_value),
        "levels": None if law.levels is None else np.array(law.levels, float),
    }


def law_from_tree(tree: Tree) -> Law:
    """The stored law. It is checked here, because kernels trust it."""
    network, boundary = network_from_tree(tree), Boundary(tuple(tree["boundary"].tolist()), tree["fixed_value"])
    taps = tuple(Tap(lag, channel, tuple(offset)) for lag, channel, *offset in tree["taps"].astype(int).tolist())
    stencil = Stencil(taps, network.n_outputs, tree["drive_channels"])
    width = stencil.channels + max(stencil.drive_channels, 0)
    if len(taps) != network.n_inputs or not all(tap.lag > 0 and 0 <= tap.channel < width for tap in taps):
        raise ValueError("the model's taps do not match its network")
    if not set(boundary.kinds) <= set(KINDS) or not 1 <= len(boundary.kinds) == stencil.dimensions <= 3:
        raise ValueError("the model's boundary does not match its taps")
    return Law(stencil, network, boundary, _numbers(tree.get("levels")))
