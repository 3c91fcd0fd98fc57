"""Units whose weights are shared between several places in the neighbourhood."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hpcgcnn.identify.forms import rings
from hpcgcnn.model.network import Activation

MOST_LAGS = 2  # that a unit reads: older frames enter through the polynomial terms
MOST_MIRRORED_WEIGHTS = 150  # in all the images of a unit with free weights; beyond that the narrower families serve


@dataclass(frozen=True)
class Family:
    """Where a unit may look. Each copy of it reads the forms `views[copy]`, all with the same weights.

    Each row of `ties` adds up the copies that share one output weight.
    """

    views: np.ndarray  # (copy, weight, input)
    ties: np.ndarray  # (column, copy)

    @classmethod
    def single(cls, view: np.ndarray) -> "Family":
        return cls(view[None], np.ones((1, 1)))

    @cached_property
    def read(self) -> np.ndarray | slice:
        """The inputs that any copy reads."""
        return _used_columns(np.vstack(list(self.views)))

    @cached_property
    def read_by_copy(self) -> list[np.ndarray | slice]:
        return [_used_columns(view) for view in self.views]


def _used_columns(matrix: np.ndarray) -> np.ndarray | slice:
    """A slice where one serves, since it copies nothing."""
    used = np.flatnonzero(matrix.any(axis=0))
    return slice(used[0], used[-1] + 1) if len(used) and used[-1] - used[0] < len(used) else used


@dataclass(frozen=True)
class SharedUnit:
    family: Family
    activation: Activation
    weights: np.ndarray  # the threshold comes first

    @property
    def input_weights(self) -> np.ndarray:
        """(copy, input)"""
        return self.weights[1:] @ self.family.views

    def values(self, inputs: np.ndarray) -> np.ndarray:
        """(column, sample)"""
        return self.family.ties @ self.activation(self._sums(inputs))

    def sensitivities(self, inputs: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """The derivative of `coefficients @ values` by the weights: (output, weight, sample)."""
        gains = (coefficients @ self.family.ties)[..., None] * self.activation.slope(self._sums(inputs))
        result = np.zeros((len(coefficients), len(self.weights), inputs.shape[1]))
        result[:, 0] = gains.sum(axis=1)
        for copy, (view, read) in enumerate(zip(self.family.views, self.family.read_by_copy, strict=True)):
            result[:, 1:] += gains[:, copy, None] * (view[:, read] @ inputs[read])
        return result

    def keep_columns(self, kept: np.ndarray) -> "SharedUnit":
        copies = self.family.ties[kept].any(axis=0)
        family = replace(self.family, views=self.family.views[copies], ties=self.family.ties[kept][:, copies])
        return replace(self, family=family)

    def without_weight(self, index: int) -> "SharedUnit":
        family = replace(self.family, views=np.delete(self.family.views, index - 1, axis=1))
        return replace(self, family=family, weights=np.delete(self.weights, index))

    def on_taps(self, old: np.ndarray, new: np.ndarray) -> "SharedUnit":
        """The same unit in a larger neighbourhood."""
        places = (old[:, None] == new).all(axis=2)
        return replace(self, family=replace(self.family, views=self.family.views @ places))

    def _sums(self, inputs: np.ndarray) -> np.ndarray:
        sums = self.input_weights[:, self.family.read] @ inputs[self.family.read]
        sums += self.weights[0]
        return sums


def lattice_families(taps: np.ndarray, group: np.ndarray, reach: int) -> list[Family]:
    """The ways in which lattice laws are commonly nonlinear, on the taps within `reach` cells."""
    identity, offsets = np.eye(len(taps)), taps[:, 2:]
    near = (np.abs(offsets).max(axis=1) <= reach) & (taps[:, 0] <= MOST_LAGS)
    at = [np.flatnonzero(near & (offsets == place).all(axis=1)) for place in np.unique(offsets[near], axis=0)]
    at.sort(key=lambda read: np.sum(offsets[read[0]] ** 2))
    views = np.array([identity[read] for read in at])  # each place holds the same lags and channels
    sums = rings(group)
    ties = np.unique(sums[:, [read[0] for read in at]], axis=0)[::-1]
    ties = ties[ties.any(axis=1)]

    families = [Family.single(views[0])]  # a function of the cell alone
    if len(at) > 1:
        pairs = np.concatenate([views[:1].repeat(len(at) - 1, axis=0), views[1:] - views[:1]], axis=1)
        families += [
            Family(views, ties),  # one function of each cell
            Family(pairs, ties[1:, 1:]),  # one function of the cell and each neighbour
            Family.single(sums[sums @ near > 0]),  # a function of the sums over rings
        ]
        if len(group) > 1 and len(group) * near.sum() <= MOST_MIRRORED_WEIGHTS:
            families.append(Family(identity[group][:, near], np.ones((1, len(group)))))
    return families
