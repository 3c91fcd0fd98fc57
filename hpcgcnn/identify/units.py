"""The library's network units, whose weights are shared between several places in the neighbourhood."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from msgspec import structs

from hpcgcnn.identify.library import Column, Part
from hpcgcnn.identify.neighbourhoods import rings
from hpcgcnn.identify.policy import POLICY
from hpcgcnn.model.law import Operator, unit_factors
from hpcgcnn.model.network import Activation
from hpcgcnn.model.stencil import Tap
from hpcgcnn.optimize.scaling import Scaling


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


class SharedUnit(Part, frozen=True, eq=False):
    family: Family
    activation: Activation
    weights: np.ndarray  # the threshold comes first

    def __len__(self) -> int:
        return len(self.family.ties)

    @property
    def input_weights(self) -> np.ndarray:
        """(copy, input)"""
        return self.weights[1:] @ self.family.views

    def values(self, inputs: np.ndarray) -> np.ndarray:
        return self.family.ties @ self.activation(self._sums(inputs))

    def slopes(self, inputs: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        return self.input_weights.T @ self._gains(inputs, coefficients)

    def columns(self, taps: Sequence[Tap], scaling: Scaling) -> Iterator[Column]:
        copies = [
            unit_factors(self.activation, Operator.weighted(taps, weights, self.weights[0] - weights @ scaling.centre))
            for weights in self.input_weights / scaling.spread
        ]
        return ([(float(row[copy]), copies[copy]) for copy in np.flatnonzero(row)] for row in self.family.ties)

    def with_weights(self, weights: np.ndarray) -> Self:
        return structs.replace(self, weights=weights)

    def sensitivities(self, inputs: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """The derivative of `coefficients @ values` by the weights: (output, weight, sample)."""
        gains = self._gains(inputs, coefficients)
        result = np.zeros((len(coefficients), len(self.weights), inputs.shape[1]))
        result[:, 0] = gains.sum(axis=1)
        for copy, (view, read) in enumerate(zip(self.family.views, self.family.read_by_copy, strict=True)):
            result[:, 1:] += gains[:, copy, None] * (view[:, read] @ inputs[read])
        return result

    def keep(self, columns: np.ndarray) -> Self:
        copies = self.family.ties[columns].any(axis=0)
        family = replace(self.family, views=self.family.views[copies], ties=self.family.ties[columns][:, copies])
        return structs.replace(self, family=family)

    def without_weight(self, index: int) -> Self:
        family = replace(self.family, views=np.delete(self.family.views, index - 1, axis=1))
        return structs.replace(self, family=family, weights=np.delete(self.weights, index))

    def on_taps(self, old: np.ndarray, new: np.ndarray) -> Self:
        """The same unit in a larger neighbourhood."""
        places = (old[:, None] == new).all(axis=2)
        return structs.replace(self, family=replace(self.family, views=self.family.views @ places))

    def _gains(self, inputs: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """The derivative of `coefficients @ values` by each copy's sum: (output, copy, sample)."""
        return (coefficients @ self.family.ties)[..., None] * self.activation.slope(self._sums(inputs))

    def _sums(self, inputs: np.ndarray) -> np.ndarray:
        sums = self.input_weights[:, self.family.read] @ inputs[self.family.read]
        sums += self.weights[0]
        return sums


def lattice_families(taps: np.ndarray, group: np.ndarray, reach: int) -> list[Family]:
    """The ways in which lattice laws are commonly nonlinear, on the taps within `reach` cells."""
    identity, offsets = np.eye(len(taps)), taps[:, 2:]
    near = (np.abs(offsets).max(axis=1) <= reach) & (taps[:, 0] <= POLICY.unit_lags)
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
        if len(group) > 1 and len(group) * near.sum() <= POLICY.mirrored_weights:
            families.append(Family(identity[group][:, near], np.ones((1, len(group)))))
    return families
