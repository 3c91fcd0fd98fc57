"""The solver for coefficients: from one library, the sparse laws of each regularisation, degree and size."""

import math
from dataclasses import replace

import numpy as np

from hpcgcnn.identify.ansatz import Ansatz
from hpcgcnn.identify.candidates import Candidate, Origin, Structure, by_merit
from hpcgcnn.identify.policy import POLICY
from hpcgcnn.identify.problem import Problem, distinct_patterns
from hpcgcnn.identify.projection import VariableProjection
from hpcgcnn.identify.units import Family, SharedUnit
from hpcgcnn.model.network import Activation
from hpcgcnn.validation.stability import Stability

Selection = list[np.ndarray]  # each output's columns, the most needed first


def polynomial_laws(
    problem: Problem, structure: Structure, to_beat: float = math.inf, samples: int = POLICY.samples
) -> list[Candidate]:
    library = problem.library(structure, problem.pairs(structure, POLICY.probe_samples)[0])
    return RegularisationPath(problem, structure, Origin.REGRESSION, library, to_beat, samples).candidates()


def mixed_laws(problem: Problem, structure: Structure, source: Candidate, to_beat: float) -> list[Candidate]:
    """Polynomial terms chosen afresh around the units of `source`, in a neighbourhood at least as large as its."""
    old, new = problem.stencil(source.structure).array, problem.stencil(structure).array
    units = [unit.on_taps(old, new) for unit in source.ansatz.units]
    library = problem.library(structure, problem.pairs(structure, POLICY.probe_samples)[0], units=units)
    return RegularisationPath(problem, structure, Origin.PURSUIT, library, to_beat).candidates()


def tabulated_laws(problem: Problem, structure: Structure) -> list[Candidate]:
    """An automaton's last resort: a unit that fires on one pattern only, for each pattern with an uncommon outcome."""
    inputs, targets = problem.pairs(structure, POLICY.samples)
    ones = targets > targets.min(axis=1, keepdims=True)
    uncommon = inputs[:, (ones != (ones.mean(axis=1, keepdims=True) > 0.5)).any(axis=0)]
    patterns = uncommon[:, distinct_patterns(uncommon)].T if uncommon.size else uncommon.T
    if not 0 < len(patterns) <= problem.deck.fit.max_units:
        return []
    low, high = inputs.min(axis=1), inputs.max(axis=1)
    family, units = Family.single(np.eye(len(inputs))), []
    for pattern in patterns:  # the sum is 1 on the pattern, and falls by 2 for each cell that differs
        weights = np.where(high > low, np.where(pattern == high, 2, -2) / (high - low), 0)
        units.append(SharedUnit(family, Activation.SATURATING, np.append(1 - weights @ pattern, weights)))
    constant = problem.library(structure, inputs, degree=0).parts[0].keep(np.arange(1))
    library = Ansatz.blank((constant, *units), problem.outputs)
    return RegularisationPath(problem, structure, Origin.RULE_TABLE, library).candidates()


def solved_again(
    problem: Problem, structure: Structure, ansatz: Ansatz, regularisation: float, final: bool, rounded: bool = True
) -> Ansatz:
    """The same columns, solved on as many samples as a fit takes."""
    regression = problem.regression(structure, ansatz, POLICY.final_samples, final, rounded)
    return ansatz.with_coefficients(regression.solve(ansatz.supports, regularisation)[0])


def unrounded(problem: Problem, candidate: Candidate) -> list[Candidate]:
    """For a law as precise as the rounded samples allow: its columns, and every linear term, on unrounded ones."""
    structure, found = candidate.structure, []
    linear = problem.library(structure, problem.pairs(structure, POLICY.samples, rounded=False)[0], degree=1)
    for ansatz in (candidate.ansatz, replace(linear, coefficients=linear.coefficients + 1)):
        regression = problem.regression(structure, ansatz, POLICY.samples, rounded=False)
        for regularisation in POLICY.fine_regularisations:
            solved = ansatz.with_coefficients(regression.solve(ansatz.supports, regularisation)[0])
            found.append(problem.validated(structure, Origin.UNROUNDED, solved, regularisation))
    return found


def stabilised(problem: Problem, candidate: Candidate) -> list[Candidate]:
    """The candidate's columns at the next stronger regularisation, if there is one."""
    structure, least = candidate.structure, max(candidate.regularisation, candidate.score.errors[0] / 10)
    return [
        problem.validated(structure, Origin.STABILISED, solved_again(problem, structure, candidate.ansatz, r, False), r)
        for r in [stronger for stronger in POLICY.regularisations if stronger > least][:1]
    ]


class RegularisationPath:
    """Regularises more until the validation error turns up, and then tries simpler laws at the best strength."""

    def __init__(
        self,
        problem: Problem,
        structure: Structure,
        origin: Origin,
        library: Ansatz,
        to_beat: float = math.inf,
        samples: int = POLICY.samples,
    ) -> None:
        self.problem, self.structure, self.origin, self.library = problem, structure, origin, library
        self.regression, self.to_beat = problem.regression(structure, library, samples), to_beat
        self.tried: list[Candidate] = []

    def candidates(self) -> list[Candidate]:
        library, regression, outputs = self.library, self.regression, self.problem.outputs
        everything = np.arange(library.coefficients.shape[1])
        # Columns that were fitted together only work together, so selection starts from all of them.
        fitted = np.flatnonzero(library.coefficients.any(axis=0))
        start = np.union1d(fitted, np.append(0, everything[sum(map(len, library.fixed)) :]))
        most = max(POLICY.most_terms // min(outputs, 6), len(start))
        chosen = regression.select(everything, 0.0, most, [start] * outputs if library.units else None)
        selections, residual = {0.0: chosen}, self._attempt(chosen, 0.0)
        if residual < POLICY.nearly_exact and (exact := self._exact(library, chosen)):
            return exact
        for strength in [each for each in POLICY.regularisations if each > residual / 2][: POLICY.most_regularisations]:
            chosen = selections[strength] = regression.select(everything, strength, most, chosen)
            self._attempt(chosen, strength)
            worsening = len(self.tried) > 2 and self.tried[-1].score.value > self.tried[-2].score.value
            if worsening and self._leader().is_usable:
                break

        strength = self._leader().regularisation
        for share in POLICY.smaller_laws:
            self._attempt(_first(selections[strength], share), strength)
        if library.degree and not library.units:
            for degree in range(1, library.degree):
                self._attempt(regression.select(everything[library.degrees <= degree], strength, most), strength)
            linear = everything[library.degrees <= 1]
            if residual > POLICY.noisy and len(linear) < regression.count:
                self._attempt([linear] * outputs, strength)
        best = self._leader()
        if best.ansatz.units and best.score.errors[0] < POLICY.nearly_exact:
            pairs = self.problem.pairs(self.structure, POLICY.probe_samples, rounded=False)
            sharpened = VariableProjection(best.ansatz, *pairs).finished(best.ansatz)
            return self.tried + self._exact(sharpened, sharpened.supports)
        return self.tried

    def _exact(self, library: Ansatz, start: Selection) -> list[Candidate]:
        """The law that fits the unrounded samples to the last digits, if the library holds one."""
        problem, structure = self.problem, self.structure
        regression = problem.regression(structure, library, POLICY.probe_samples, rounded=False)
        everything, most = np.arange(library.coefficients.shape[1]), max(POLICY.most_terms, *map(len, start))
        for first in [start] if library.units else [None, start]:  # a fresh start finds the shorter law, if any
            coefficients, residual = regression.solve(regression.select(everything, 0.0, most, first), 0.0)
            if residual < POLICY.exact:
                law = library.with_coefficients(coefficients)
                candidate = problem.tried_for_long(problem.validated(structure, self.origin, law))
                return [candidate] if candidate.is_exact else []
        return []

    def _attempt(self, chosen: Selection, strength: float) -> float:
        """Add the law on these columns, or on as many of them as fit.max_units allows. Returns its residual."""
        while True:
            coefficients, residual = self.regression.solve(chosen, strength)
            law = self.library.with_coefficients(coefficients)
            candidate = self.problem.validated(self.structure, self.origin, law, strength)
            excess = candidate.units / self.problem.deck.fit.max_units
            if excess <= 1 or max(map(len, chosen)) == 1:
                self.tried.append(candidate)
                return residual
            chosen = _first(chosen, 1 / math.sqrt(excess))

    def _leader(self) -> Candidate:
        """The best so far. A long run is dear, so only a candidate that would lead the whole search undergoes one."""
        while (best := by_merit(self.tried)[0]).stability == Stability.NOT_TRIED and best.merit < self.to_beat:
            self.tried[self.tried.index(best)] = self.problem.tried_for_long(best)
        return best


def _first(chosen: Selection, share: float) -> Selection:
    return [columns[: max(int(share * len(columns)), 1)] for columns in chosen]
