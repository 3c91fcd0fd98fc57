"""Trajectories of one size, and their tracing on one core."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hpcgcnn import kernels
from hpcgcnn.model.network import Activation, Network
from hpcgcnn.optimize.refinement import flatten, unflatten
from hpcgcnn.settings.sections import Fit
from hpcgcnn.streams import stream, stream_keys

ARRAYS = ("weights", "moves", "keys", "epochs", "errors")
LINK_GROUPS = 3
WAIT_IN_UNITS = 5  # each pattern waits on the one before it, for about as long as this many vectors of units take


def weight_count(inputs: int, hidden: int) -> int:
    return 1 + inputs + hidden * (2 + inputs)


def hidden_count(inputs: int, weights: int) -> int:
    return (weights - 1 - inputs) // (2 + inputs)


def random_weights(inputs: int, hidden: int, count: int, fit: Fit, seed: int, *indices: int) -> np.ndarray:
    """The first rows are the same whatever the count."""
    shape = count, weight_count(inputs, hidden)
    weights = fit.start_range * stream(seed, "starting weights", hidden, *indices).uniform(-1, 1, shape)
    if not fit.direct_links:
        weights[:, 1 : 1 + inputs] = 0
    return weights


def tanh_network(weights: np.ndarray, inputs: int) -> Network:
    """The network of one output that flattens to `weights`."""
    hidden = hidden_count(inputs, len(weights))
    like = Network.of_units(Activation.TANH, 0, np.zeros((hidden, inputs)), np.zeros(hidden))
    return unflatten(weights.copy(), like)


@dataclass(frozen=True, eq=False)
class Trajectories:
    """The whole state of some trajectories, one a row. `indices` tell one set's random streams from another's."""

    inputs: int
    weights: np.ndarray  # flat
    moves: np.ndarray  # each weight's last, for its momentum
    keys: np.ndarray  # of the streams that patterns are drawn from
    epochs: np.ndarray
    errors: np.ndarray  # training RMSE: NaN until first traced, and infinite after a divergence

    @classmethod
    def starting_at(cls, weights: np.ndarray, inputs: int, seed: int, *indices: int) -> Self:
        weights, count = np.array(weights, float, order="C"), len(weights)
        keys = stream_keys(stream(seed, "pattern orders", *indices), count)
        return cls(inputs, weights, np.zeros_like(weights), keys, np.zeros(count, np.int64), np.full(count, np.nan))

    @classmethod
    def random(cls, inputs: int, hidden: int, count: int, fit: Fit, seed: int, *indices: int) -> Self:
        weights = random_weights(inputs, hidden, count, fit, seed, *indices)
        return cls.starting_at(weights, inputs, seed, hidden, *indices)

    @classmethod
    def of(cls, networks: Sequence[Network], seed: int, *indices: int) -> Self:
        return cls.starting_at(np.array(list(map(flatten, networks))), networks[0].n_inputs, seed, *indices)

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in ARRAYS}

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.inputs, *(getattr(self, name)[rows] for name in ARRAYS))

    def __setitem__(self, rows: np.ndarray, other: Self) -> None:
        for name in ARRAYS:
            getattr(self, name)[rows] = getattr(other, name)

    @property
    def hidden(self) -> int:
        return hidden_count(self.inputs, self.weights.shape[1])

    def network(self, row: int) -> Network:
        return tanh_network(self.weights[row], self.inputs)

    def trace(self, x: np.ndarray, y: np.ndarray, fit: Fit, until: int, marks: ArrayLike = ()) -> np.ndarray:
        """Advance, in place, to epoch `until`; or to the target, or a divergence. Slicing changes no result.

        Returns each trajectory's RMSE at the ascending epochs `marks`. One that has ended keeps its last.
        """
        kernel = kernels.load("descent")
        patterns, marks = kernel.Patterns(x, y), np.asarray(marks, np.int64)
        if x.shape[1] != self.inputs:
            raise ValueError(f"the trajectories have {self.inputs} inputs, and the patterns {x.shape[1]}")
        fresh = np.isnan(self.errors)
        self.errors[fresh] = patterns.errors(self.weights[fresh])
        curves = np.repeat(self.errors[:, None], len(marks), 1)
        if not len(self):
            return curves
        rates, momenta = (np.full(LINK_GROUPS, value, float) for value in (fit.learning_rate, fit.momentum))
        tracer = kernel.Tracer(patterns, self, rates, momenta, fit.direct_links, fit.target_rmse, until, marks, curves)
        alone = -(-self.hidden // kernel.VECTOR_LANES) + WAIT_IN_UNITS
        fewest = (self.hidden + WAIT_IN_UNITS) // alone + 1  # that take less time abreast than one after another
        if fewest <= min(len(self), kernel.VECTOR_LANES):
            tracer.run(alone=False, fewest=fewest)
        tracer.run(alone=True, fewest=1)
        np.copyto(curves, self.errors[:, None], where=marks > self.epochs[:, None])
        return curves
