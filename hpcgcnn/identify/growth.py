"""Grows a law unit by unit: swarms propose, the best proposal joins, and all units are refitted together.

Several such pursuits run side by side, each from its own base, and only those that lead go on.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from msgspec import structs

from hpcgcnn.identify.ansatz import Ansatz
from hpcgcnn.identify.candidates import Candidate, Origin, Structure
from hpcgcnn.identify.policy import POLICY
from hpcgcnn.identify.problem import Problem
from hpcgcnn.identify.projection import STEP_ITERATIONS, Projection, VariableProjection, covariance
from hpcgcnn.identify.regression import RegularisationPath
from hpcgcnn.identify.units import Family, SharedUnit
from hpcgcnn.model.network import Activation
from hpcgcnn.optimize.sparse import DEPENDENT, ROUNDING
from hpcgcnn.optimize.swarm import Swarms
from hpcgcnn.running.driver import Driver
from hpcgcnn.running.round import Work
from hpcgcnn.settings.sections import Fit

Base = tuple[Structure, Ansatz | None]  # None stands for every linear term


@dataclass(frozen=True)
class Grower:
    """Adds units of one activation, from some families, to fit `targets`."""

    inputs: np.ndarray
    targets: np.ndarray
    families: Sequence[Family]
    activation: Activation
    settings: Fit
    rng: np.random.Generator

    def grow(self, ansatz: Ansatz, count: int) -> Projection:
        """`ansatz` with up to `count` more units, as long as they lower the error significantly."""
        solver = VariableProjection(ansatz, self.inputs, self.targets)
        best = fit = solver.project(ansatz, 0.0)
        misses = 0
        for _ in range(count):
            if misses == POLICY.unit_patience or fit.variance < ROUNDING or self._is_full(fit.ansatz):
                break
            proposals = list(self._proposals(fit))
            unit = proposals[np.argmax([self._promise(unit, fit) for unit in proposals])]
            longer = fit.ansatz.with_units([*fit.ansatz.units, unit])
            fit = solver.refit(solver.project(longer, fit.decay), STEP_ITERATIONS)
            best, misses = (fit, 0) if fit.information < best.information else (best, misses + 1)
        return best

    def _is_full(self, ansatz: Ansatz) -> bool:
        copies = sum(len(unit.family.views) for unit in ansatz.units)
        too_long = copies >= self.settings.max_units or len(ansatz.unit_weights) > POLICY.most_weights
        return too_long or 2 * ansatz.size > self.targets.size

    def _proposals(self, fit: Projection) -> Iterator[SharedUnit]:
        """Each swarm chases one output's residual, through one copy of a unit, on its own draw of whitened samples."""
        shares = np.sum(fit.residual**2, axis=1)
        for family in self.families:
            variances, axes = np.linalg.eigh(covariance(family, self.inputs))
            whitening = axes.T / np.sqrt(variances)[:, None]
            for restart in range(self.settings.restarts):
                some = self.rng.permutation(len(self.inputs.T))[: POLICY.swarm_samples]
                residual = fit.residual[self.rng.choice(len(shares), p=shares / shares.sum()), some]
                view = family.views[self.rng.integers(len(family.views)) if restart else 0]
                read = whitening @ view @ self.inputs[:, some]
                swarm = Swarms(read.T, self.activation, replace(self.settings, restarts=1), centred=True)
                found = swarm.search(residual / np.sqrt(fit.variance), self.rng)
                weights = np.append(found[0], found[1:] @ whitening)
                yield SharedUnit(family, self.activation, weights)
                for steepness in POLICY.steepnesses:
                    yield SharedUnit(family, self.activation, weights * steepness / np.linalg.norm(found))

    def _promise(self, unit: SharedUnit, fit: Projection) -> float:
        """The squared error that a unit removes beside the present columns, discounted for its parameters."""
        new = fit.outside(unit.values(self.inputs))
        ridge = (fit.decay + DEPENDENT * len(self.inputs.T)) * np.eye(len(new))
        pull = new @ fit.residual.T
        gain = np.sum(pull * np.linalg.solve(new @ new.T + ridge, pull))
        return float(gain / np.sqrt(len(unit.weights) + pull.size))


@dataclass(frozen=True)
class UnitPursuit:
    structure: Structure
    ansatz: Ansatz
    family: int
    activation: Activation
    merit: float = math.inf


def grow_units(
    problem: Problem,
    driver: Driver,
    bases: Sequence[Base],
    to_beat: float,
    likely: Callable[[list[Candidate]], Iterable[Work]] = lambda _: (),
) -> list[Candidate]:
    """The candidates that pursuit finds. One that trails the merit `to_beat` too far is given up.

    `likely` is the work that would follow, were these the last candidates.
    """
    ways = [first_units(problem, base) for base in bases]
    begun = iter(driver.map(tuple[UnitPursuit, float], list(itertools.chain(*ways)), "first units"))
    pursuits = [min(itertools.islice(begun, len(own)), key=lambda result: result[1])[0] for own in ways]
    pursuits, found = [each for each in pursuits if each.ansatz.units], list[Candidate]()
    for index, (width, count, trail) in enumerate(POLICY.rounds):
        pursuits = [each for each in pursuits if not each.merit > to_beat + trail][:width]
        work = [partial(_grown, problem, each, count, index > 0, to_beat) for each in pursuits]
        sizes = [each.ansatz.size for each in pursuits]
        grown = driver.map(tuple[UnitPursuit, list[Candidate]], work, "pursuit", likely(found) if index else (), sizes)
        found += itertools.chain.from_iterable(candidates for _, candidates in grown)
        if any(candidate.is_exact for candidate in found):
            break
        to_beat = min([to_beat, *(each.merit for each, _ in grown)])
        gaining = (
            new for old, (new, _) in zip(pursuits, grown, strict=True) if new.merit < old.merit - POLICY.least_gain
        )
        pursuits = sorted(gaining, key=lambda each: each.merit)
    return found


def first_units(problem: Problem, base: Base) -> list[Callable[[], tuple[UnitPursuit, float]]]:
    """The work of giving a base its first units, in each family and with each activation."""
    given = problem.deck.fit.activation
    activations = [Activation.named(given)] if given else [Activation.TANH, Activation.SATURATING]
    ways = itertools.product(range(len(problem.families(base[0]))), activations)
    return [partial(_begun, problem, base, *way) for way in ways]


def _begun(problem: Problem, base: Base, family: int, activation: Activation) -> tuple[UnitPursuit, float]:
    """A pursuit with its first units, and a figure that is lower for a more promising one."""
    (structure, ansatz), fit = base, problem.deck.fit
    pairs, chosen = problem.pairs(structure, POLICY.first_samples), problem.families(structure)[family]
    ansatz = ansatz or problem.library(structure, pairs[0], degree=1)
    grower = Grower(*pairs, [chosen], activation, fit, problem.rng("first units", structure, family, activation))
    grown = grower.grow(ansatz, min(POLICY.first_units, fit.max_units))
    gain = grown.information - grower.grow(ansatz, 0).information
    price = POLICY.kink_price * (activation == Activation.SATURATING)
    price += POLICY.weight_price * math.log(chosen.views.shape[1])
    return UnitPursuit(structure, grown.ansatz, family, activation), gain * (1 - price)


def _grown(
    problem: Problem, pursuit: UnitPursuit, count: int, any_family: bool, to_beat: float
) -> tuple[UnitPursuit, list[Candidate]]:
    structure, families, fit = pursuit.structure, problem.families(pursuit.structure), problem.deck.fit
    pairs = problem.pairs(
        structure, max(round(POLICY.probe_samples / math.sqrt(problem.outputs)), POLICY.first_samples)
    )
    rng = problem.rng("grow", structure, pursuit.activation, len(pursuit.ansatz.units))
    solver = VariableProjection(pursuit.ansatz, *pairs)
    if not any_family and not fit.activation and pursuit.activation == Activation.SATURATING:
        pursuit = _smoothed(solver, pursuit)
    grower = Grower(*pairs, families if any_family else [families[pursuit.family]], pursuit.activation, fit, rng)
    ansatz = solver.finished(grower.grow(pursuit.ansatz, count).ansatz)
    candidates = RegularisationPath(problem, structure, Origin.PURSUIT, ansatz, to_beat).candidates()
    return replace(pursuit, ansatz=ansatz, merit=min(candidate.merit for candidate in candidates)), candidates


def _smoothed(solver: VariableProjection, pursuit: UnitPursuit) -> UnitPursuit:
    """With tanh for its saturating units, unless they fit much better: they may only have started better."""
    smooth = pursuit.ansatz.with_units([structs.replace(u, activation=Activation.TANH) for u in pursuit.ansatz.units])
    kinked, rounded = solver.converged(pursuit.ansatz), solver.converged(smooth)
    if kinked.information < rounded.information - POLICY.kink_gain:
        return replace(pursuit, ansatz=kinked.ansatz)
    return replace(pursuit, ansatz=rounded.ansatz, activation=Activation.TANH)
