"""The search on a plain table: the same polynomial laws and pursuit, validated on rows held out at random.

A table's model is a network, so its polynomial is rewritten exactly as squares and cubes.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from hpcgcnn.data.samples import Pairs
from hpcgcnn.identify.ansatz import Ansatz
from hpcgcnn.identify.candidates import Candidate, Origin, Score, Structure, by_merit
from hpcgcnn.identify.growth import Base, grow_units
from hpcgcnn.identify.library import Products
from hpcgcnn.identify.neighbourhoods import Reach
from hpcgcnn.identify.policy import POLICY
from hpcgcnn.identify.problem import Problem
from hpcgcnn.identify.projection import VariableProjection
from hpcgcnn.identify.regression import polynomial_laws, solved_again
from hpcgcnn.identify.units import Family, SharedUnit
from hpcgcnn.model.network import Activation, Network
from hpcgcnn.model.stencil import Stencil
from hpcgcnn.optimize.scaling import Scaling, unscaled
from hpcgcnn.running.driver import Driver
from hpcgcnn.settings.sections import Deck
from hpcgcnn.streams import stream

WHOLE_ROW = Structure(Reach(0, 1))
LEAST_ROWS_TO_HOLD_OUT = 15
NEGLIGIBLE = 1e-13  # an eigenvalue this far below the largest is rounding


def fit_table(x: np.ndarray, y: np.ndarray, deck: Deck, driver: Driver) -> Network:
    """A network from x, (row, input), to y, (row, output)."""
    with np.errstate(all="ignore"):
        problem = TableProblem(x, y, deck)
        [found] = driver.map(list[Candidate], [partial(polynomial_laws, problem, WHOLE_ROW)], "polynomial laws")
        best = by_merit(found)[0]
        if not best.is_exact and problem.held:
            bases: list[Base] = [(WHOLE_ROW, None), *[(WHOLE_ROW, best.ansatz)] * bool(best.units)]
            best = by_merit([best, *grow_units(problem, driver, bases, best.merit)])[0]
        return driver.map(Network, [partial(problem.final, best)], "final fit")[0]


class TableProblem(Problem):
    def __init__(self, x: np.ndarray, y: np.ndarray, deck: Deck) -> None:
        self.deck, self.outputs = deck, y.shape[1]
        self.scaling, self.output_scaling = Scaling.to_unit_variance(x), Scaling.to_unit_variance(y)
        # Rows with the same inputs lie together, so that no copy of a held-out row is fitted.
        _, first, copy_of = np.unique(x, axis=0, return_index=True, return_inverse=True)
        turns = np.argsort(stream(deck.seed, "rows").permutation(len(x)))[first][copy_of]
        order = np.argsort(turns, kind="stable")
        self.inputs, self.targets = self.scaling(x[order]).T, self.output_scaling(y[order]).T
        held = min(int(POLICY.holdout * len(x)), POLICY.samples) * (len(first) >= LEAST_ROWS_TO_HOLD_OUT)
        self.held = int(np.searchsorted(turns[order], turns[order][held]))

    def stencil(self, structure: Structure) -> Stencil:
        return Stencil.box((), 1, len(self.inputs))

    def group(self, structure: Structure) -> np.ndarray:
        return np.arange(len(self.inputs))[None]

    def families(self, structure: Structure) -> list[Family]:
        return [Family.single(np.eye(len(self.inputs)))]

    def pairs(self, structure: Structure, count: int, final: bool = False, rounded: bool = True) -> Pairs:
        first = 0 if final else self.held
        return self.inputs[:, first : first + count].copy(), self.targets[:, first : first + count].copy()

    def validated(self, structure: Structure, origin: Origin, ansatz: Ansatz, regularisation: float = 0.0) -> Candidate:
        network, rows = self.network(ansatz), slice(self.held or None)
        error = np.sqrt(np.mean((network(self.inputs[:, rows].T) - self.targets[:, rows].T) ** 2))
        is_usable = np.isfinite(error) and network.n_units <= self.deck.fit.max_units
        score = Score(
            math.log(max(error, POLICY.exact)) if is_usable else math.inf, np.array([error]), np.zeros((1, 2))
        )
        return Candidate(structure, origin, ansatz, regularisation, network.n_units, 1, score)

    def network(self, ansatz: Ansatz) -> Network:
        network = Network.linear(0.0, np.zeros((self.outputs, len(self.inputs))))
        for part, coefficients in ansatz.by_part():
            if isinstance(part, Products):
                network += _as_powers(part, coefficients, self.deck.fit.activation == "cube")
            else:
                assert isinstance(part, SharedUnit)
                network += Network.of_units(part.activation, part.weights[0], part.input_weights, coefficients)
        return network

    def final(self, candidate: Candidate) -> Network:
        """The candidate refitted on every row, in the table's units."""
        ansatz = candidate.ansatz
        if ansatz.units:
            solver = VariableProjection(ansatz, *self.pairs(WHOLE_ROW, POLICY.samples, final=True))
            ansatz = replace(solver.converged(ansatz).ansatz, coefficients=ansatz.coefficients)
        network = self.network(solved_again(self, WHOLE_ROW, ansatz, candidate.regularisation, final=True))
        network = network if network.n_units <= self.deck.fit.max_units else self.network(candidate.ansatz)
        return unscaled(network, self.scaling, self.output_scaling)


def _as_powers(terms: Products, coefficients: np.ndarray, cubes_only: bool) -> Network:
    """Few squares and cubes of linear forms. Outputs share the units that they have in common."""
    factors, forms, count = terms.factors, terms.forms, len(terms.forms.orders)
    degrees = np.count_nonzero(factors, axis=1)
    linear = np.zeros((len(coefficients), count))
    units: dict[tuple[int, bytes], np.ndarray] = defaultdict(lambda: np.zeros(len(coefficients)))
    for output, row in enumerate(coefficients[:, terms.owners] * terms.signs):
        np.add.at(linear[output], factors[degrees < 2, 2], row[degrees < 2])
        products = (row != 0) & (degrees >= 2)
        if not cubes_only:
            pairs = products & (degrees == 2)
            for weight, form in _squares(factors[pairs, 1:], row[pairs], count):
                units[Activation.SQUARE, form.tobytes()][output] += weight
            products &= ~pairs
        for weight, form in _cubes(factors[products], row[products], count):
            units[Activation.CUBE, form.tobytes()][output] += weight
    weights = np.array([np.frombuffer(form) for _, form in units]).reshape(-1, count)
    output_weights = np.array(list(units.values())).reshape(-1, len(coefficients)).T
    powers = np.array([power for power, _ in units], np.uint8)
    on_forms = Network(np.zeros(len(linear)), linear, np.zeros(len(units)), weights, output_weights, powers)
    return on_forms.after(forms.weights / forms.sizes[:, None], -forms.origins / forms.sizes)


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
