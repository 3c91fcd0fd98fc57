"""Polynomial terms: products of up to three forms, each summed over its mirror images."""

import itertools
from dataclasses import dataclass

import numpy as np

from hpcgcnn.identify.forms import Forms

MIXED_CUBIC_FORMS = 48  # the cheapest forms, which may meet each other in a product of three


@dataclass(frozen=True)
class Terms:
    """Term `owners[i]` holds `signs[i]` times the product of the three forms `factors[i]` (sorted; 0 is the 1)."""

    forms: Forms
    factors: np.ndarray
    signs: np.ndarray
    owners: np.ndarray

    def __len__(self) -> int:
        return int(self.owners.max(initial=-1)) + 1

    @property
    def degrees(self) -> np.ndarray:
        degrees = np.zeros(len(self), int)
        degrees[self.owners] = np.count_nonzero(self.factors, axis=1)
        return degrees

    def values(self, inputs: np.ndarray) -> np.ndarray:
        """(term, sample)"""
        forms = self.forms.values(inputs)
        values = np.zeros((len(self), inputs.shape[1]))
        for (a, b, c), sign, owner in zip(self.factors.tolist(), self.signs, self.owners, strict=True):
            product = forms[c] * forms[b] if b else forms[c]
            if a:
                product *= forms[a]
            (np.add if sign > 0 else np.subtract)(values[owner], product, out=values[owner])
        return values

    def keep(self, chosen: np.ndarray) -> "Terms":
        place = np.full(len(self), -1)
        place[chosen] = np.arange(len(chosen))
        kept = place[self.owners] >= 0
        used = np.union1d(0, self.factors[kept])
        return Terms(
            self.forms.keep(used), np.searchsorted(used, self.factors[kept]), self.signs[kept], place[self.owners[kept]]
        )


def library(forms: Forms, group: np.ndarray, degree: int, size: int) -> Terms:
    """The constant, every linear term, and the cheapest products up to `degree`, until there are `size` terms."""
    count = len(forms.costs)
    shape, strides = (count,) * 3, np.array([count**2, count, 1])
    products = _products(forms)
    costs = forms.costs[products]
    if forms.powers_are_free:
        costs[:, 1:] *= products[:, 1:] != products[:, :-1]
    products = products[np.argsort(costs.sum(axis=1), kind="stable")]

    images, flips = forms.images(group)
    codes, signs = np.sort(images[:, products], axis=2) @ strides, flips[:, products].prod(axis=2)
    itself = codes == products @ strides
    cancels = (itself & (signs < 0)).any(axis=0)
    leads = (codes.min(axis=0) == products @ strides) & ~cancels
    degrees = np.count_nonzero(products, axis=1)
    chosen = np.concatenate([np.flatnonzero(leads & (degrees == power)) for power in (0, 1)])
    for power in range(2, degree + 1):
        room = max(size - len(chosen), 0) // (degree + 1 - power)
        chosen = np.append(chosen, np.flatnonzero(leads & (degrees == power))[:room])

    members, first = np.unique(np.arange(len(chosen)) * count**3 + codes[:, chosen], return_index=True)
    owners, members = np.divmod(members, count**3)
    return Terms(forms, np.column_stack(np.unravel_index(members, shape)), signs[:, chosen].ravel()[first], owners)


def _products(forms: Forms) -> np.ndarray:
    """Every product of two forms, every cube, and the products of three cheap forms."""
    count = len(forms.costs)
    pairs = np.column_stack([np.zeros(count * (count + 1) // 2, int), *np.triu_indices(count)])
    cheap = np.sort(np.argsort(forms.costs, kind="stable")[1 : MIXED_CUBIC_FORMS + 1])
    triples = np.array(list(itertools.combinations_with_replacement(cheap, 3)), int).reshape(-1, 3)
    cubes = np.repeat(np.setdiff1d(np.arange(1, count), cheap)[:, None], 3, axis=1)
    return np.vstack([pairs, triples, cubes])
