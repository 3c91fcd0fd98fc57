"""Rewrite a polynomial of degree three at most, exactly, as few squares and cubes of linear forms."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from hpcgcnn.model.network import Activation

NEGLIGIBLE = 1e-13  # an eigenvalue this far below the largest is rounding


def as_powers(
    factors: np.ndarray, coefficients: np.ndarray, count: int, cubes_only: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Split `coefficients @ products` (output, product) of `count` forms into a linear part and powers.

    Returns the linear part (output, form), and for the units: their weights on the forms (unit, form),
    their activations, and their output weights (output, unit). Outputs share the units they have in common.
    """
    degrees = np.count_nonzero(factors, axis=1)
    linear = np.zeros((len(coefficients), count))
    units: dict[tuple[int, bytes], np.ndarray] = defaultdict(lambda: np.zeros(len(coefficients)))
    for output, row in enumerate(coefficients):
        np.add.at(linear[output], factors[degrees < 2, 2], row[degrees < 2])
        products = (row != 0) & (degrees >= 2)
        if not cubes_only:
            pairs = products & (degrees == 2)
            for weight, form in _squares(factors[pairs, 1:], row[pairs], count):
                units[Activation.SQUARE, form.tobytes()][output] += weight
            products &= ~pairs
        for weight, form in _cubes(factors[products], row[products], count):
            units[Activation.CUBE, form.tobytes()][output] += weight
    forms = np.array([np.frombuffer(form) for _, form in units]).reshape(-1, count)
    weights = np.array(list(units.values())).reshape(-1, len(coefficients)).T
    return linear, forms, np.array([power for power, _ in units], int), weights


def _squares(pairs: np.ndarray, coefficients: np.ndarray, count: int) -> Iterator[tuple[float, np.ndarray]]:
    """Diagonalise a quadratic form, apart in each set of forms that multiply each other, so that zeros stay."""
    matrix, sets = np.zeros((count, count)), list(range(count))
    np.add.at(matrix, tuple(pairs.T), coefficients / 2)
    matrix += matrix.T
    members = {form: [form] for form in np.unique(pairs).tolist()}
    for a, b in pairs.tolist():
        if sets[a] != sets[b]:
            for form in members.pop(sets[b]):
                sets[form] = sets[a]
                members[sets[a]].append(form)
    for linked in map(sorted, members.values()):
        values, vectors = np.linalg.eigh(matrix[linked][:, linked])
        forms = np.zeros((len(linked), count))
        forms[:, linked] = vectors.T
        kept = np.abs(values) > NEGLIGIBLE * np.abs(values).max()
        yield from zip(values[kept].tolist(), forms[kept], strict=True)


def _cubes(triples: np.ndarray, coefficients: np.ndarray, count: int) -> Iterator[tuple[float, np.ndarray]]:
    """Factor out the commonest form p, diagonalise what it multiplies, and use 6 p q² = (p+q)³ + (p-q)³ - 2p³."""
    while len(triples):
        present = (triples[:, :, None] == np.arange(count)).sum(axis=1)
        # Among equally common forms, one that appears once in its product leaves a square, not a pair.
        pivot = int((2 * (present > 0).sum(axis=0) + (present == 1).any(axis=0)).argmax())
        taken = present[:, pivot] > 0
        others = np.arange(3) != (triples[taken] == pivot).argmax(axis=1)[:, None]
        p = np.eye(1, count, pivot)[0]
        for weight, q in _squares(triples[taken][others].reshape(-1, 2), coefficients[taken], count):
            if abs(q[pivot]) == 1:
                yield weight, p
            else:
                yield from ((weight / 6, p + q), (weight / 6, p - q), (-weight / 3, p))
        triples, coefficients = triples[~taken], coefficients[~taken]
