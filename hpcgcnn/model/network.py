"""The one model that every trainer fits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

BLOCK_VALUES = 2**15  # unit outputs held at a time, so that a long table is evaluated in cache


class Activation(IntEnum):
    """A unit's nonlinearity g. The saturating one is eq. 3 of Wei & Billings."""

    SATURATING = 0
    TANH = 1
    SQUARE = 2
    CUBE = 3

    @property
    def label(self) -> str:
        return self.name.lower()

    @classmethod
    def named(cls, label: str) -> Self:
        return cls[label.upper()]

    def __call__(self, z: np.ndarray) -> np.ndarray:
        match self:
            case Activation.SATURATING:
                return np.clip(z, -1, 1)
            case Activation.TANH:
                return np.tanh(z)
            case Activation.SQUARE:
                return z * z
            case Activation.CUBE:
                return z * z * z

    def slope(self, z: np.ndarray) -> np.ndarray:
        match self:
            case Activation.SATURATING:
                return (np.abs(z) < 1).astype(float)
            case Activation.TANH:
                return 1 - np.tanh(z) ** 2
            case Activation.SQUARE:
                return 2 * z
            case Activation.CUBE:
                return 3 * z * z


@dataclass(frozen=True, eq=False)
class Network:
    """y = bias + direct x + output_weights g(thresholds + weights x), with a g for each unit."""

    bias: np.ndarray  # (outputs,)
    direct: np.ndarray  # (outputs, inputs)
    thresholds: np.ndarray  # (units,)
    weights: np.ndarray  # (units, inputs)
    output_weights: np.ndarray  # (outputs, units)
    activations: np.ndarray  # (units,), codes of Activation

    @classmethod
    def linear(cls, bias: ArrayLike, direct: ArrayLike) -> Self:
        """A network with no units."""
        direct = np.array(direct, float, ndmin=2)
        outputs, inputs = direct.shape
        no_units = np.zeros(0), np.zeros((0, inputs)), np.zeros((outputs, 0)), np.zeros(0, np.uint8)
        return cls(np.zeros(outputs) + np.asarray(bias), direct, *no_units)

    @classmethod
    def of_units(
        cls, activation: Activation, thresholds: ArrayLike, weights: ArrayLike, output_weights: ArrayLike
    ) -> Self:
        """A network of one kind of unit, with no bias and no direct term."""
        weights, output_weights = np.array(weights, float, ndmin=2), np.array(output_weights, float, ndmin=2)
        (units, inputs), outputs = weights.shape, len(output_weights)
        thresholds, codes = np.zeros(units) + np.asarray(thresholds), np.full(units, activation, np.uint8)
        return cls(np.zeros(outputs), np.zeros((outputs, inputs)), thresholds, weights, output_weights, codes)

    @property
    def n_inputs(self) -> int:
        return self.direct.shape[1]

    @property
    def n_outputs(self) -> int:
        return len(self.bias)

    @property
    def n_units(self) -> int:
        return len(self.thresholds)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """(rows, inputs) to (rows, outputs)."""
        y = x @ self.direct.T + self.bias
        rows = max(BLOCK_VALUES // max(self.n_units, 1), 1)
        for start in range(0, len(x) if self.n_units else 0, rows):
            y[start : start + rows] += self.unit_outputs(x[start : start + rows]) @ self.output_weights.T
        return y

    def unit_outputs(self, x: np.ndarray) -> np.ndarray:
        """g of each unit: (rows, units)."""
        return self._by_activation(x, slopes=False)

    def unit_slopes(self, x: np.ndarray) -> np.ndarray:
        """g' of each unit: (rows, units)."""
        return self._by_activation(x, slopes=True)

    def _by_activation(self, x: np.ndarray, slopes: bool) -> np.ndarray:
        z = x @ self.weights.T + self.thresholds
        for activation in map(Activation, set(self.activations.tolist())):
            function = activation.slope if slopes else activation
            units = self.activations == activation
            if units.all():
                return function(z)
            z[:, units] = function(z[:, units])
        return z

    def jacobian(self, x: np.ndarray) -> np.ndarray:
        """dy/dx: (rows, outputs, inputs)."""
        slopes = self.unit_slopes(x)
        return self.direct + np.stack([(slopes * row) @ self.weights for row in self.output_weights], 1)

    def __add__(self, other: "Network") -> "Network":
        """The network whose output is the sum of both."""
        return Network(
            self.bias + other.bias,
            self.direct + other.direct,
            np.concatenate([self.thresholds, other.thresholds]),
            np.concatenate([self.weights, other.weights]),
            np.concatenate([self.output_weights, other.output_weights], 1),
            np.concatenate([self.activations, other.activations]),
        )

    def after(self, matrix: np.ndarray, shift: ArrayLike = 0.0) -> Self:
        """The network x -> self(matrix x + shift): folds a scaling, whitening or choice of inputs in."""
        shift = np.zeros(self.n_inputs) + np.asarray(shift)
        return replace(
            self,
            bias=self.bias + self.direct @ shift,
            direct=self.direct @ matrix,
            thresholds=self.thresholds + self.weights @ shift,
            weights=self.weights @ matrix,
        )

    def then(self, matrix: np.ndarray, shift: ArrayLike = 0.0) -> Self:
        """The network x -> matrix self(x) + shift."""
        return replace(
            self,
            bias=matrix @ self.bias + np.asarray(shift),
            direct=matrix @ self.direct,
            output_weights=matrix @ self.output_weights,
        )

    def with_units(self, units: np.ndarray) -> Self:
        """The network with only these units, given as indices or as a mask."""
        return replace(
            self,
            thresholds=self.thresholds[units],
            weights=self.weights[units],
            output_weights=self.output_weights[:, units],
            activations=self.activations[units],
        )


def stack_outputs(networks: Sequence[Network]) -> Network:
    """One network whose outputs are those of each given network, in turn."""
    ends = np.cumsum([network.n_outputs for network in networks])
    places = np.split(np.eye(ends[-1]), ends[:-1], axis=1)
    placed = [network.then(place) for network, place in zip(networks, places, strict=True)]
    return sum(placed[1:], placed[0])
