"""Trainers work on scaled columns, and fold the scaling into the network that they return."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.model.network import Network

LARGEST_VALUE = 1e300


@dataclass(frozen=True, eq=False)
class Scaling:
    """(x - centre) / spread for each column. A constant column scales to exactly zero."""

    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def to_unit_range(cls, table: np.ndarray) -> Self:
        low, high = table.min(0), table.max(0)
        return cls(low / 2 + high / 2, np.where(high > low, high / 2 - low / 2, 1.0))

    @classmethod
    def to_unit_variance(cls, table: np.ndarray) -> Self:
        # Going through the unit range keeps the squares finite in any units.
        ranged = cls.to_unit_range(table)
        scaled = ranged(table)
        deviation = scaled.std(0)
        return cls(ranged.centre + ranged.spread * scaled.mean(0), ranged.spread * np.where(deviation, deviation, 1.0))

    def __getitem__(self, columns: np.ndarray | slice) -> "Scaling":
        return Scaling(self.centre[columns], self.spread[columns])

    def __call__(self, table: np.ndarray) -> np.ndarray:
        return (table - self.centre) / self.spread


def unscaled(network: Network, inputs: Scaling, outputs: Scaling) -> Network:
    """A network fitted between scaled columns, in the data's own units."""
    network = network.after(np.diag(1 / inputs.spread), -inputs.centre / inputs.spread)
    return network.then(np.diag(outputs.spread), outputs.centre)


def between_scaled(network: Network, inputs: Scaling, outputs: Scaling) -> Network:
    """Undoes `unscaled`."""
    network = network.after(np.diag(inputs.spread), inputs.centre)
    return network.then(np.diag(1 / outputs.spread), -outputs.centre / outputs.spread)


def require_scalable(values: np.ndarray, name: str) -> None:
    if np.nanmax(np.abs(values)) > LARGEST_VALUE:
        raise InputError(f"{name} has values beyond {LARGEST_VALUE:g}. If they mean missing, set data.missing")
