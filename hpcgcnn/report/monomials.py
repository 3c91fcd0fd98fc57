"""A network of squares and cubes, multiplied out."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hpcgcnn.model.network import Activation, Network

POWERS = {Activation.SQUARE: 2, Activation.CUBE: 3}
DEGREE = 3
ONE = -1  # the factor that pads a monomial of a lower degree
MOST_PRODUCTS = 500_000  # over all units, before like terms are collected
CANCELLED = 1e-12  # of the largest sum of contributions: what is left below this is rounding
TIED = 1e-9  # coefficients that differ by less than this share were not fitted apart


@dataclass(frozen=True, eq=False)
class Polynomial:
    """Each output is the sum of its coefficients times the monomials."""

    factors: np.ndarray  # (monomials, DEGREE): indices of inputs in rising order, after any padding
    coefficients: np.ndarray  # (outputs, monomials)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """(rows, inputs) to (rows, outputs)."""
        first, second, third = (np.where(column == ONE, 1.0, x[:, column]) for column in self.factors.T)
        return (first * second * third) @ self.coefficients.T

    def names(self, inputs: Sequence[str]) -> list[str]:
        def power(factor: int, exponent: int) -> str:
            return inputs[factor] + (f"**{exponent}" if exponent > 1 else "")

        return [
            "*".join(power(factor, row.count(factor)) for factor in dict.fromkeys(row) if factor != ONE) or "1"
            for row in self.factors.tolist()
        ]


def tied(coefficients: np.ndarray) -> list[np.ndarray]:
    """The indices of the coefficients that are not zero, in groups of equal size: a symmetry made those one."""
    order = np.argsort(np.abs(coefficients), kind="stable")[np.count_nonzero(coefficients == 0) :]
    sizes = np.abs(coefficients[order])
    groups = np.split(order, np.flatnonzero(np.diff(sizes) > TIED * sizes[1:]) + 1)
    return sorted((np.sort(group) for group in groups if len(group)), key=min)


def is_polynomial(network: Network) -> bool:
    return all(code in POWERS for code in network.activations.tolist())


def _power(form: np.ndarray, exponent: int) -> tuple[np.ndarray, np.ndarray]:
    """The factors and coefficients of (form . (1, x)) ** exponent, by the multinomial theorem."""
    choices = itertools.combinations_with_replacement(np.flatnonzero(form).tolist(), exponent)
    chosen = np.fromiter(itertools.chain.from_iterable(choices), np.int64).reshape(-1, exponent)
    repeats = (np.diff(chosen) == 0).sum(axis=1)
    orderings = math.factorial(exponent) / np.array([1, 2, 6])[repeats]
    factors = np.full((len(chosen), DEGREE), ONE)
    factors[:, -exponent:] = chosen - 1
    return factors, orderings * form[chosen].prod(axis=1)


def expand(network: Network) -> Polynomial | None:
    """The monomials of a polynomial network, by rising degree; None if there are too many.

    The inputs must be of size 1, so that terms can be told from what rounding leaves of those that cancel.
    """
    outputs, inputs = network.n_outputs, network.n_inputs
    forms = np.vstack([np.column_stack([network.bias, network.direct]), np.c_[network.thresholds, network.weights]])
    exponents = [1] * outputs + [POWERS[code] for code in network.activations.tolist()]
    multipliers = np.column_stack([np.eye(outputs), network.output_weights])
    lengths = np.count_nonzero(forms, axis=1).tolist()
    if sum(math.comb(n + power - 1, power) for n, power in zip(lengths, exponents, strict=True)) > MOST_PRODUCTS:
        return None

    factors, products = zip(*map(_power, forms, exponents), strict=True)
    shape = (inputs + 1,) * DEGREE
    codes, places = np.unique(np.ravel_multi_index(tuple(np.vstack(factors).T + 1), shape), return_inverse=True)
    monomials = np.column_stack(np.unravel_index(codes, shape)) - 1
    coefficients, gross = np.zeros((2, outputs, len(codes)))
    for output, row in enumerate(multipliers):
        contributions = np.repeat(row, list(map(len, products))) * np.concatenate(products)
        coefficients[output] = np.bincount(places, contributions, len(codes))
        gross[output] = np.bincount(places, np.abs(contributions), len(codes))

    coefficients[np.abs(coefficients) <= CANCELLED * gross.max(axis=1, initial=0, keepdims=True)] = 0
    kept = coefficients.any(axis=0)
    return Polynomial(monomials[kept], coefficients[:, kept])
