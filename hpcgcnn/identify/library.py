"""The library: the candidate terms that a law is chosen from.

Each kind of term is a `Part`. It gives its columns and their slopes on standardised samples, for the solvers, and
writes itself as the terms of a `Law`.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from msgspec import Struct, structs

from hpcgcnn import kernels
from hpcgcnn.identify.neighbourhoods import rings
from hpcgcnn.identify.policy import POLICY
from hpcgcnn.model.law import Equation, Evaluation, Factor, Operator
from hpcgcnn.model.stencil import Tap
from hpcgcnn.optimize.scaling import Scaling

SMALLEST_SIZE = 1e-4  # a quieter form is not magnified further, which keeps the coefficients modest
PLAIN_OCTAVES = 20  # a field within so many of 1 needs no scale of its own: its cube fits in float32
Column = list[tuple[float, tuple[Factor, ...]]]  # a sum of products, in the data's units


class Part(Struct, frozen=True, eq=False, tag=True):
    def __len__(self) -> int:
        """The number of columns."""
        raise NotImplementedError

    @property
    def degrees(self) -> np.ndarray:
        """Of each column; 0 if it is no polynomial."""
        return np.zeros(len(self), int)

    def values(self, inputs: np.ndarray) -> np.ndarray:
        """(column, sample)"""
        raise NotImplementedError

    def slopes(self, inputs: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """The derivative of `coefficients @ values` by the inputs: (output, input, sample)."""
        raise NotImplementedError

    def keep(self, columns: np.ndarray) -> Self:
        raise NotImplementedError

    def columns(self, taps: Sequence[Tap], scaling: Scaling) -> Iterator[Column]:
        """Each column, as a function of the inputs before `scaling` standardised them."""
        raise NotImplementedError


@dataclass(frozen=True)
class Forms:
    """The factors of a polynomial: (weights @ x - origins) / sizes, each of one channel. Form 0 is the constant 1.

    A law is short in the right ones. A coupled map is a few products of cells; a sampled differential equation is a
    few products of finite differences.
    """

    weights: np.ndarray  # as a textbook has them
    orders: np.ndarray  # how far from simple each is
    are_cells: bool  # a cell cubed reaches no further than the cell; a difference cubed is of higher order
    sizes: np.ndarray
    origins: np.ndarray
    from_zero: bool = False  # whether the origin is the zero of the data's units, and not their mean

    @classmethod
    def of(cls, weights: np.ndarray, orders: np.ndarray, are_cells: bool) -> Self:
        weights = np.vstack([np.zeros(weights.shape[1]), weights])
        return cls(weights, np.append(0.0, orders), are_cells, np.ones(len(weights)), -np.eye(1, len(weights))[0])

    @classmethod
    def cells(cls, taps: np.ndarray, group: np.ndarray) -> Self:
        """Each tap alone, and the sum over each ring of taps."""
        orders = 1.0 + np.linalg.norm(taps[:, 2:], axis=1) + POLICY.lag_order * (taps[:, 0] - 1)
        sums = rings(group)
        sums = sums[sums.sum(axis=1) > 1]
        return cls.of(np.vstack([np.eye(len(taps)), sums]), np.append(orders, orders[sums.argmax(axis=1)]), True)

    @classmethod
    def differences(cls, taps: np.ndarray) -> Self:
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
        return cls.of(weights, 1.0 + orders.sum(axis=1) + POLICY.lag_order * ages, False)

    def values(self, inputs: np.ndarray) -> np.ndarray:
        values = (self.weights / self.sizes[:, None]) @ inputs
        values -= (self.origins / self.sizes)[:, None]
        return values

    def keep(self, rows: np.ndarray) -> Self:
        return replace(self, **{name: getattr(self, name)[rows] for name in ("weights", "orders", "sizes", "origins")})

    def about_zero(self, zero: np.ndarray) -> Self:
        """Measured from `zero`, the standardised inputs of a field that is zero."""
        return replace(self, origins=self.origins + self.weights @ zero, from_zero=True)

    def scaled(self, inputs: np.ndarray, group: np.ndarray) -> Self:
        """Each form at unit size on these samples, by one factor for all its mirror images."""
        sizes = np.sqrt(np.mean(self.values(inputs) ** 2, axis=1)[self.images(group)[0]].mean(axis=0))
        return replace(self, sizes=np.maximum(sizes, SMALLEST_SIZE))

    def images(self, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The form that each symmetry turns each form into, and the sign it takes: (symmetry, form) each."""
        rows = np.column_stack([self.weights, np.eye(len(self.weights), 1)])
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        overlaps = np.array([rows[:, [*order, -1]] @ rows.T for order in group])
        images = np.abs(overlaps).argmax(axis=2)
        return images, np.sign(np.take_along_axis(overlaps, images[..., None], axis=2)[..., 0])

    def operators(self, taps: Sequence[Tap], scaling: Scaling) -> Iterator[tuple[float, Operator]]:
        """Each form but the first, as a number times an operator in the data's units."""
        for weights, size in zip(self.weights[1:], self.sizes[1:], strict=True):
            centre, spread = (each[np.flatnonzero(weights)[0]] for each in (scaling.centre, scaling.spread))
            octaves = math.frexp(spread)[1]
            unit = 2.0**octaves if abs(octaves) > PLAIN_OCTAVES else 1.0
            shift = 0.0 if self.from_zero else 0.0 - centre / unit * weights.sum()
            yield unit / spread / size, Operator.weighted(taps, weights / unit, shift)


def _central_difference(order: int, radius: int) -> np.ndarray:
    kernel = np.array([-0.5, 0.0, 0.5] if order % 2 else [1.0])
    for _ in range(order // 2):
        kernel = np.convolve(kernel, [1.0, -2.0, 1.0])
    return np.pad(kernel, radius - len(kernel) // 2)


class Products(Part, frozen=True, eq=False):
    """Polynomial terms. Column `owners[i]` holds `signs[i]` times the product of the three forms `factors[i]`."""

    forms: Forms
    factors: np.ndarray  # each row is sorted
    signs: np.ndarray
    owners: np.ndarray

    @classmethod
    def of(cls, forms: Forms, group: np.ndarray, degree: int, size: int) -> Self:
        """The constant, every linear term, and the simplest products up to `degree`, until there are `size` columns.

        Each is summed over its mirror images.
        """
        products, count = _simplest_products(forms), len(forms.orders)
        strides, (images, flips) = np.array([count**2, count, 1]), forms.images(group)
        codes, signs = np.sort(images[:, products], axis=2) @ strides, flips[:, products].prod(axis=2)
        cancels = ((codes == products @ strides) & (signs < 0)).any(axis=0)
        leads = (codes.min(axis=0) == products @ strides) & ~cancels
        degrees = np.count_nonzero(products, axis=1)
        chosen = np.concatenate([np.flatnonzero(leads & (degrees == power)) for power in (0, 1)])
        for power in range(2, degree + 1):
            room = max(size - len(chosen), 0) // (degree + 1 - power)
            chosen = np.append(chosen, np.flatnonzero(leads & (degrees == power))[:room])
        members, first = np.unique(np.arange(len(chosen)) * count**3 + codes[:, chosen], return_index=True)
        owners, members = np.divmod(members, count**3)
        factors = np.column_stack(np.unravel_index(members, (count,) * 3))
        return cls(forms, factors, signs[:, chosen].ravel()[first], owners)

    def less_their_images(self, order: np.ndarray) -> Self:
        """Each product minus what one symmetry makes of it. A law with that symmetry has none of these."""
        (images,), (flips,) = self.forms.images(order[None])
        mirrored, signs = np.sort(images[self.factors], axis=1), flips[self.factors].prod(axis=1)
        pairs = zip(self.factors.tolist(), mirrored.tolist(), signs, strict=True)
        kept = np.array([own < image or (own == image and sign < 0) for own, image, sign in pairs])
        factors, owners = np.vstack([self.factors[kept], mirrored[kept]]), np.tile(np.arange(kept.sum()), 2)
        return type(self)(self.forms, factors, np.append(np.ones(kept.sum()), -signs[kept]), owners)

    def __len__(self) -> int:
        return int(self.owners.max(initial=-1)) + 1

    @property
    def degrees(self) -> np.ndarray:
        degrees = np.zeros(len(self), int)
        degrees[self.owners] = np.count_nonzero(self.factors, axis=1)
        return degrees

    def values(self, inputs: np.ndarray) -> np.ndarray:
        values = np.zeros((len(self), inputs.shape[1]))
        kernels.load("products").add_columns(self.forms.values(inputs), self.factors, self.signs, self.owners, values)
        return values

    def slopes(self, inputs: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        forms = self.forms.values(inputs)
        by_form = np.zeros((len(coefficients), *forms.shape))
        for row, slopes in zip(coefficients, by_form, strict=True):
            kernels.load("products").add_slopes(forms, self.factors, row[self.owners] * self.signs, slopes)
        return (self.forms.weights / self.forms.sizes[:, None]).T @ by_form

    def keep(self, columns: np.ndarray) -> Self:
        place = np.full(len(self), -1)
        place[columns] = np.arange(len(columns))
        kept = place[self.owners] >= 0
        used = np.union1d(0, self.factors[kept])
        factors = np.searchsorted(used, self.factors[kept])
        return type(self)(self.forms.keep(used), factors, self.signs[kept], place[self.owners[kept]])

    def columns(self, taps: Sequence[Tap], scaling: Scaling) -> Iterator[Column]:
        operators = list(self.forms.operators(taps, scaling))
        gains = self.signs * np.array([1.0, *(gain for gain, _ in operators)])[self.factors].prod(axis=1)
        columns: list[Column] = [[] for _ in range(len(self))]
        for owner, gain, forms in zip(self.owners.tolist(), gains.tolist(), self.factors.tolist(), strict=True):
            factors = tuple(operators[form - 1][1] for form in forms if form)
            if len(factors) == 1:  # a linear term needs no origin
                columns[owner].append((gain * factors[0].shift, ()))
                factors = (structs.replace(factors[0], shift=0.0),)
            columns[owner].append((gain, factors))
        return iter(columns)


def _simplest_products(forms: Forms) -> np.ndarray:
    """Every product of two forms, every cube, and the products of three simple forms; the simplest first."""
    count = len(forms.orders)
    pairs = np.column_stack([np.zeros(count * (count + 1) // 2, int), *np.triu_indices(count)])
    simple = np.sort(np.argsort(forms.orders, kind="stable")[1 : POLICY.mixed_cubic_forms + 1])
    triples = np.array(list(itertools.combinations_with_replacement(simple.tolist(), 3)), int).reshape(-1, 3)
    cubes = np.repeat(np.setdiff1d(np.arange(1, count), simple)[:, None], 3, axis=1)
    products = np.vstack([pairs, triples, cubes])
    orders = forms.orders[products]
    if forms.are_cells:
        orders[:, 1:] *= products[:, 1:] != products[:, :-1]
    return products[np.argsort(orders.sum(axis=1), kind="stable")]


class Typed(Part, frozen=True, eq=False):
    """The terms of `fit.library`. They are of the data's own units, from which the inputs differ by a scale alone."""

    terms: tuple[Equation, ...]
    taps: tuple[Tap, ...]
    scales: np.ndarray  # (input, 1)
    sizes: np.ndarray  # (column,)

    def __len__(self) -> int:
        return len(self.terms)

    def values(self, inputs: np.ndarray) -> np.ndarray:
        at = Evaluation(self.taps, inputs * self.scales)
        return np.reshape([at.total(terms) for terms in self.terms], (len(self), -1)) / self.sizes[:, None]

    def slopes(self, inputs: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        at = Evaluation(self.taps, inputs * self.scales)
        slopes = np.nan_to_num([at.slopes(terms) * self.scales for terms in self.terms], posinf=0, neginf=0)
        return np.tensordot(coefficients / self.sizes, slopes, 1)

    def keep(self, columns: np.ndarray) -> Self:
        return structs.replace(self, terms=tuple(self.terms[k] for k in columns), sizes=self.sizes[columns])

    def columns(self, taps: Sequence[Tap], scaling: Scaling) -> Iterator[Column]:
        for terms, size in zip(self.terms, self.sizes.tolist(), strict=True):
            yield [(term.coefficient / size, term.factors) for term in terms]
