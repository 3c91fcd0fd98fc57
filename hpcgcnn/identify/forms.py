"""Linear forms of a neighbourhood: the factors that polynomial laws are written in.

A law is short in the right vocabulary. A coupled map is a few products of cells; a sampled
differential equation is a few products of finite differences.

Throughout this package `inputs` is (input, sample), `taps` has a row (lag, channel, *offset) for
each input, and a `group` has a row for each symmetry: the order into which it puts the inputs.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

SMALLEST_SPREAD = 1e-4  # a quieter form is not magnified further, which keeps the weights modest
LAG_COST = 1.5  # a step back in time, beside a step of one cell in space


@dataclass(frozen=True)
class Forms:
    """The forms `weights @ x + shifts`. Form 0 is the constant 1, and cheap forms are tried first."""

    weights: np.ndarray
    shifts: np.ndarray
    costs: np.ndarray
    powers_are_free: bool  # a cell cubed reaches no further than the cell; a difference cubed is of higher order

    @classmethod
    def of(cls, weights: np.ndarray, costs: np.ndarray, powers_are_free: bool = True) -> "Forms":
        weights = np.vstack([np.zeros(weights.shape[1]), weights])
        return cls(weights, np.eye(1, len(weights))[0], np.append(0.0, costs), powers_are_free)

    def values(self, inputs: np.ndarray) -> np.ndarray:
        return self.weights @ inputs + self.shifts[:, None]

    def keep(self, chosen: np.ndarray) -> "Forms":
        return replace(self, weights=self.weights[chosen], shifts=self.shifts[chosen], costs=self.costs[chosen])

    def about(self, origin: np.ndarray) -> "Forms":
        """The same forms, measured from the inputs `origin`."""
        return replace(self, shifts=self.shifts - self.weights @ origin)

    def scaled(self, inputs: np.ndarray, group: np.ndarray) -> "Forms":
        """Each form at unit size on these samples, by one factor for all its mirror images."""
        images, _ = self.images(group)
        spread = np.sqrt(np.mean(self.values(inputs) ** 2, axis=1)[images].mean(axis=0))
        spread = np.maximum(spread, SMALLEST_SPREAD)
        return replace(self, weights=self.weights / spread[:, None], shifts=self.shifts / spread)

    def images(self, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The form that each symmetry turns each form into, and the sign it takes: (symmetry, form) each."""
        rows = np.column_stack([self.weights, np.eye(len(self.weights), 1)])
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        overlaps = np.array([rows[:, [*order, -1]] @ rows.T for order in group])
        images = np.abs(overlaps).argmax(axis=2)
        return images, np.sign(np.take_along_axis(overlaps, images[..., None], axis=2)[..., 0])


def rings(group: np.ndarray) -> np.ndarray:
    """One row of ones and zeros for each set of inputs that the symmetries map into each other."""
    return np.unique(np.eye(group.shape[1])[group].max(axis=0), axis=0)[::-1]


def cell_forms(taps: np.ndarray, group: np.ndarray) -> Forms:
    """Each tap alone, and the sum over each ring of taps."""
    costs = 1.0 + np.linalg.norm(taps[:, 2:], axis=1) + LAG_COST * (taps[:, 0] - 1)
    sums = rings(group)
    sums = sums[sums.sum(axis=1) > 1]
    return Forms.of(np.vstack([np.eye(len(taps)), sums]), np.append(costs, costs[sums.argmax(axis=1)]))


def difference_forms(taps: np.ndarray) -> Forms:
    """Central differences in space and backward differences in time, of every order that the taps hold."""
    ages, offsets = taps[:, 0] - 1, taps[:, 2:]
    orders = 2 * np.abs(offsets) - (offsets < 0)  # the offsets 0, -1, 1, -2 stand for the orders 0, 1, 2, 3
    radius = int(np.abs(offsets).max())
    central = np.array([_central_difference(order, radius) for order in range(2 * radius + 1)])
    span = range(ages.max() + 1)
    backward = np.array([[(-1.0) ** age * math.comb(order, age) for age in span] for order in span])
    weights = backward[np.ix_(ages, ages)] * (taps[:, 1, None] == taps[:, 1])
    for order, offset in zip(orders.T, offsets.T, strict=True):
        weights *= central[np.ix_(order, offset + radius)]
    return Forms.of(weights, 1.0 + orders.sum(axis=1) + LAG_COST * ages, powers_are_free=False)


def _central_difference(order: int, radius: int) -> np.ndarray:
    kernel = np.array([-0.5, 0.0, 0.5] if order % 2 else [1.0])
    for _ in range(order // 2):
        kernel = np.convolve(kernel, [1.0, -2.0, 1.0])
    return np.pad(kernel, radius - len(kernel) // 2)
