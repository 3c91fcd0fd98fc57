"""Refits all the weights of a network together, by least squares. Scale the data first."""

from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from hpcgcnn.model.network import Network

BLOCK_VALUES = 2**17  # entries of the Jacobian held at a time
LEAST_BLOCK_ROWS = 256  # fewer would leave BLAS waiting on memory


def flatten(network: Network) -> np.ndarray:
    """Each output's bias, direct links and output weights; then each unit's threshold and weights."""
    outputs = np.column_stack([network.bias, network.direct, network.output_weights])
    return np.concatenate([outputs.ravel(), np.column_stack([network.thresholds, network.weights]).ravel()])


def unflatten(values: np.ndarray, like: Network) -> Network:
    """The network of `like`'s shape that flattens to `values`. Its arrays are views, so they can be assigned to."""
    width = 1 + like.n_inputs
    split = like.n_outputs * (width + like.n_units)
    outputs, units = values[:split].reshape(like.n_outputs, -1), values[split:].reshape(like.n_units, width)
    return replace(
        like,
        bias=outputs[:, 0],
        direct=outputs[:, 1:width],
        output_weights=outputs[:, width:],
        thresholds=units[:, 0],
        weights=units[:, 1:],
    )


def per_weight(like: Network, default: float, **parts: float | np.ndarray) -> np.ndarray:
    """A flat value for each weight, by the name of its array: `per_weight(network, True, direct=False)`."""
    values = np.full(len(flatten(like)), default)
    views = unflatten(values, like)
    for name, value in parts.items():
        getattr(views, name)[...] = value
    return values


class NetworkSquares:
    """A network's squared error on (x, y), as a function of its free weights. `y` is (rows, outputs).

    Each row's squares count `row_weights` times. `free` is a flat mask; the other weights keep their values.
    A `precision` of float32 halves the time for J'J, and suits fits no closer than about 1e-3.
    """

    def __init__(
        self,
        network: Network,
        x: np.ndarray,
        y: np.ndarray,
        row_weights: np.ndarray | None = None,
        free: np.ndarray | None = None,
        precision: DTypeLike = np.float64,
    ) -> None:
        self.like, self.x, self.y, self.row_weights, self.precision = network, x, y, row_weights, precision
        self._weights = flatten(network)
        self.free = np.ones(len(self._weights), bool) if free is None else free
        self.start = self._weights[self.free]
        # Every column of J, for every output, is a multiple of one basis function: 1, an input, a unit's output,
        # or a unit's slope times 1 or an input. So one product of those serves all the outputs.
        self._linear = 1 + network.n_inputs + network.n_units
        self._functions = self._linear + network.n_units * (1 + network.n_inputs)
        of_weight = np.r_[np.tile(np.arange(self._linear), network.n_outputs), self._linear : self._functions]
        self._used, self._function_of = np.unique(of_weight[self.free], return_inverse=True)
        self._block_rows = max(BLOCK_VALUES // self._functions, LEAST_BLOCK_ROWS)

    def network(self, parameters: np.ndarray) -> Network:
        weights = self._weights.copy()
        weights[self.free] = parameters
        return unflatten(weights, self.like)

    def residual(self, parameters: np.ndarray) -> np.ndarray:
        return self.y - self.network(parameters)(self.x)

    def squares(self, parameters: np.ndarray) -> float:
        return self._total(self.residual(parameters))

    def _total(self, residual: np.ndarray) -> float:
        weighted = residual if self.row_weights is None else residual * self.row_weights[:, None]
        return float(np.vdot(weighted, residual))

    def normal_equations(self, parameters: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        network = self.network(parameters)
        residual = self.y - network(self.x)
        products, pulls = np.zeros((len(self._used),) * 2), np.zeros((len(self._used), network.n_outputs))
        for first in range(0, len(self.x), self._block_rows):
            rows = slice(first, first + self._block_rows)
            root = np.ones(1) if self.row_weights is None else np.sqrt(self.row_weights[rows])
            basis = self._basis(network, self.x[rows], root)
            products += basis @ basis.T  # NumPy hands this to syrk
            pulls += basis @ (residual[rows] * root[:, None]).astype(self.precision)
        of_outputs = np.repeat(np.eye(network.n_outputs), self._linear, 1)
        multiples = np.hstack([of_outputs, np.repeat(network.output_weights, 1 + network.n_inputs, 1)])[:, self.free]
        if network.n_outputs == 1:
            products *= multiples
            products *= multiples.T
        else:
            products = products[np.ix_(self._function_of, self._function_of)] * (multiples.T @ multiples)
        return self._total(residual), products, (pulls[self._function_of] * multiples.T).sum(1)

    def _basis(self, network: Network, x: np.ndarray, root: np.ndarray) -> np.ndarray:
        """The basis functions in use at these rows, times `root`: (functions, rows)."""
        width = 1 + network.n_inputs
        basis = np.empty((self._functions, len(x)), self.precision)
        basis[0], basis[1:width], basis[width : self._linear] = root, x.T * root, network.unit_outputs(x).T * root
        slopes = np.ascontiguousarray(network.unit_slopes(x).T, self.precision)
        np.multiply(slopes[:, None], basis[:width], out=basis[self._linear :].reshape(network.n_units, width, len(x)))
        return basis if len(self._used) == self._functions else basis[self._used]
