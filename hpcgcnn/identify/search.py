"""The default method. Each of STAGES proposes laws, the validator ranks them, and the best stable one is refitted."""

import itertools
import math
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.identify.ansatz import Ansatz
from hpcgcnn.identify.candidates import (
    ANY_LAGS,
    BASELINES,
    UNSTABLE,
    Candidate,
    Origin,
    Ranking,
    Structure,
    Vocabulary,
    by_merit,
)
from hpcgcnn.identify.growth import Base, first_units, grow_units
from hpcgcnn.identify.library import Forms, Products
from hpcgcnn.identify.neighbourhoods import Reach, Symmetry
from hpcgcnn.identify.noise import corrected, is_faint, noise_behind
from hpcgcnn.identify.pde import EquationRequest, FoundEquation, find_equation
from hpcgcnn.identify.pde_selection import Selection
from hpcgcnn.identify.policy import POLICY
from hpcgcnn.identify.problem import FilmProblem
from hpcgcnn.identify.regression import mixed_laws, polynomial_laws, solved_again, stabilised, tabulated_laws, unrounded
from hpcgcnn.identify.rollouts import trained_through_rollouts
from hpcgcnn.identify.structure import find_boundary, find_symmetries, with_asymmetries
from hpcgcnn.model.boundary import Boundary
from hpcgcnn.running.driver import Driver
from hpcgcnn.running.round import Work
from hpcgcnn.validation.stability import PARTS, Stability, worst

CELLS, DIFFERENCES, FROM_ZERO, TYPED = Vocabulary
Proposal = Callable[[], list[Candidate]]


class LawSearch:
    """What the stages share: the problem, the ranks, and the candidates so far."""

    def __init__(self, problem: FilmProblem, driver: Driver, request: EquationRequest | None = None) -> None:
        self.problem, self.driver, self.request, fit = problem, driver, request, problem.deck.fit
        self.equation: FoundEquation | Selection | str = ""  # as `find_equation` gives it
        boundary = problem.boundary
        if problem.deck.lattice.boundary is None:
            [boundary] = driver.map(Boundary, [partial(find_boundary, problem)], "boundary")
        problem.close_with(boundary)
        if not (problem.typed or (request and request.insists)):
            [problem.symmetries] = driver.map(list[Symmetry], [partial(find_symmetries, problem)], "symmetries")
        self.ranking = Ranking([])
        self._radii = POLICY.radii if fit.radius is None else (fit.radius,)
        self._lags = (fit.lags,) if fit.lags else tuple(lags for lags in POLICY.lags if lags <= problem.lags)
        self._tried: set[Structure] = set()
        self._examined: set[Candidate] = set()

    def run(self) -> FoundEquation | tuple[Candidate, Candidate | None]:
        """A PDE. Or the best map's refit, or that map itself, which is then `best`; and its starter."""
        for stage in TYPED_STAGES if self.problem.typed else STAGES:
            stage(self)
            if self.is_finished:
                break
        if equation := self.winning_equation:
            return equation
        last_digits(self)
        found = survivor(self)
        return self.winning_equation or found

    @property
    def settled_equation(self) -> FoundEquation | None:
        """One that no map need be tried against."""
        found, insists = self.equation, self.request and self.request.insists
        is_settled = isinstance(found, FoundEquation) and (insists or found.has_only_noise or found.is_ample)
        return found if isinstance(found, FoundEquation) and is_settled else None

    @property
    def winning_equation(self) -> FoundEquation | None:
        found = self.equation
        return self.settled_equation or (
            found if isinstance(found, FoundEquation) and found.matches(self.best) else None
        )

    @property
    def best(self) -> Candidate:
        return self.ranking.best

    @property
    def is_finished(self) -> bool:
        """Whether nothing is left that is worth finding."""
        if self.settled_equation:
            return True
        return self.ranking.true_law is not None or any(c.is_exact or c.is_ample for c in self.ranking.candidates)

    def add(self, work: Sequence[Proposal], label: str, likely: Iterable[Work] = ()) -> None:
        found = self.driver.map(list[Candidate], work, label, likely, range(len(work)))  # the later are the larger
        self.ranking.candidates += itertools.chain(*found)

    def reach(self, radius: int, lags: int) -> Reach:
        """The nearest that the settings and the film allow."""
        return Reach(min(self._radii, key=lambda r: abs(r - radius)), min(self._lags, key=lambda n: abs(n - lags)))

    def around(self, structure: Structure, allowed: Container[int] = ANY_LAGS) -> list[Structure]:
        """The structure in the other vocabulary, and then one step larger in space, in time, or in both."""
        radii, lags = self._radii, [lags for lags in self._lags if lags in allowed]
        r, n = radii.index(structure.reach.radius), lags.index(structure.reach.lags)
        moves = ((r + 1, n), (r, n + 1), (r + 1, n + 1), (r - 1, n + 1))
        reaches = [Reach(radii[r], lags[n]) for r, n in moves if 0 <= r < len(radii) and n < len(lags)]
        other = replace(structure, vocabulary=CELLS if structure.vocabulary == DIFFERENCES else DIFFERENCES)
        return [other, *(replace(structure, reach=reach) for reach in reaches)]

    def is_feasible(self, structure: Structure) -> bool:
        small = structure.reach <= self.reach(1, 1) or len(self.problem.stencil(structure)) <= POLICY.most_taps
        return small and self.problem.pairs(structure, POLICY.least_samples)[0].shape[1] >= POLICY.least_samples

    def best_structure(self, lags: Container[int] = ANY_LAGS) -> Structure:
        structures = (c.structure for c in self.ranking.regressions(lags) if c.structure.vocabulary != FROM_ZERO)
        return next(structures, Structure(self.reach(1, 1)))

    def regress(self, structures: Iterable[Structure], likely: Iterable[Work] = ()) -> None:
        """Add the polynomial laws of those structures that are new."""
        new = [each for each in dict.fromkeys(structures) if each not in self._tried and self.is_feasible(each)]
        self._tried |= set(new)
        self.add([partial(polynomial_laws, self.problem, s, self.best.merit) for s in new], "polynomial laws", likely)

    def examine(self) -> None:
        """If the best law is exact, or misses only noise, look for its shortest form and take off the noise's bias."""
        best, problem, ranking = self.best, self.problem, self.ranking
        if best in self._examined or best.origin in (*BASELINES, Origin.NOISE_CORRECTION):
            return
        self._examined.add(best)
        is_short = 0 < best.ansatz.size <= POLICY.short_law * problem.outputs or bool(problem.typed)
        noise = self.noise_behind(best) if is_short and not best.is_exact else None
        is_near_zero = np.abs(problem.scaling(np.zeros(1))).max() < POLICY.near_zero
        if (best.is_exact or noise is not None) and best.ansatz.degree > 1 and is_near_zero:
            self.regress([replace(best.structure, vocabulary=FROM_ZERO)])
        if noise is None:
            return
        rivals, tie = {best.structure: best}, (1 + POLICY.noise_tie) * best.score.errors[0]
        for rival in ranking.regressions():
            if rival.structure.reach == best.structure.reach and rival.score.errors[0] < tie:
                rivals.setdefault(rival.structure, rival)
        work = [partial(corrected, problem, rival, noise) for rival in rivals.values()]
        laws = by_merit(self.driver.map(Candidate, work, "noise correction"))
        ranking.candidates += laws
        tied = [law for law in laws if law.is_usable and law.score.errors[0] < tie]
        if tied and is_faint(problem, noise, best.structure):
            ranking.true_law = min(tied, key=lambda law: (law.ansatz.size, law.structure.vocabulary != FROM_ZERO))

    def noise_behind(self, candidate: Candidate) -> np.ndarray | None:
        [noise] = self.driver.map(np.ndarray, [partial(noise_behind, self.problem, candidate)], "noise")
        if not noise.size:
            return None
        self.ranking.noise = noise
        self.ranking.one_lag_suffices |= candidate.lags == 1
        return noise

    def bases(self) -> list[Base]:
        """What pursuit adds units to. The first are the same whatever else is found, so idle ranks can begin them."""
        best, problem = self.best_structure(), self.problem
        # Polynomials make up for a nonlinearity that they lack with more lags; units may need fewer.
        brief = sorted(self.ranking.regressions((1, 2)), key=lambda candidate: candidate.score.value)[:1]
        reaches = [self.reach(problem.near, 1), self.reach(1, 2), *(c.structure.reach for c in brief), best.reach]
        plain = [Structure(reach) for reach in reaches]
        if problem.symmetries:
            plain[-1] = replace(plain[-1], symmetric=best.symmetric)
            plain.append(Structure(reaches[-2], symmetric=False))
        bases: list[Base] = [(each, None) for each in dict.fromkeys(plain) if self.is_feasible(each)]
        base = next((c for c in self.ranking.regressions() if c.ansatz.size <= POLICY.largest_base), None)
        return bases + ([(base.structure, base.ansatz)] if base and base.units else [])

    def likely_pursuit(self) -> Iterator[Work]:
        for base in self.bases():
            yield from first_units(self.problem, base)

    def trainings(self, newcomers: Iterable[Candidate] = ()) -> Iterator[Proposal]:
        if not (self.problem.deck.fit.samples or self.problem.levels):
            yield from (partial(_trained, self.problem, each) for each in self.ranking.finalists(newcomers))

    def best_starter(self) -> Candidate | None:
        """The law of one lag that takes the best first step. The user's own terms get none that they did not name."""
        usable = (c for c in self.ranking.candidates if c.lags == 1 and c.is_usable and not self.problem.typed)
        return min(usable, key=lambda c: round(math.log(c.score.errors[0] + POLICY.exact), 3), default=None)


def baselines(search: LawSearch) -> None:
    search.add([partial(_baselines, search.problem)], "baselines")


def differential_equation(search: LawSearch) -> None:
    if search.request:
        boundary = search.problem.boundary
        search.equation = find_equation(search.problem, search.request, search.driver)
        if search.problem.boundary != boundary:
            search.ranking.candidates.clear()
            baselines(search)
        if search.request.insists and isinstance(search.equation, str):
            raise InputError(f"no differential equation can be fitted, because {search.equation}")


def automata(search: LawSearch) -> None:
    """A field of two values may follow a finite rule."""
    problem, ranking = search.problem, search.ranking
    structures = (Structure(search.reach(*reach)) for reach in POLICY.automaton_reaches)
    if (structure := next(filter(problem.rule_table, structures), None)) is None:
        return
    for each in dict.fromkeys([structure, replace(structure, symmetric=not problem.symmetries)]):
        search.regress([each])
        if not search.best.is_exact:
            ranking.candidates += grow_units(problem, search.driver, [(each, None)], search.best.merit)
        if search.best.is_exact:
            return
    search.add([partial(tabulated_laws, problem, structure)], "rule table")


def common_polynomials(search: LawSearch) -> None:
    """On the neighbourhoods of most coupled maps and difference schemes, the simplest first."""
    wide, at = search.problem.near + 2, search.reach
    # With two lags, a wave equation mimics a drift and keeps every mirror. So one lag is also tried without them.
    drifting = Structure(at(search.problem.near, 1), symmetric=not search.problem.symmetries)
    for structures, likely in (
        ([Structure(at(1, 1))], ()),
        ([*(Structure(at(radius, 1)) for radius in (0, 2, wide)), Structure(at(1, 1), DIFFERENCES), drifting], ()),
        (
            [Structure(at(r, 2), words) for r in (0, 1, wide - 1) for words in (DIFFERENCES, CELLS)],
            search.likely_pursuit(),
        ),
    ):
        search.regress(structures, likely)
        search.examine()
        if search.best.is_exact or search.ranking.true_law:
            return
    _climb(search, (1,))  # even past an ample law with more lags, which one lag may well match


def far_drift(search: LawSearch) -> None:
    """A drift may outrun the usual neighbourhoods, and the probe that proposed the symmetries too."""
    problem, candidates = search.problem, search.ranking.candidates
    before, nearer = len(candidates), min(candidate.score.errors[0] for candidate in candidates)
    reach = search.reach(POLICY.farthest[problem.dataset.dimensions - 1], 1)
    search.regress([Structure(reach, symmetric=not problem.symmetries)], search.likely_pursuit())
    candidates[before:] = [c for c in candidates[before:] if c.score.errors[0] < POLICY.far_gain * nearer]


def longer_polynomials(search: LawSearch) -> None:
    """More lags, for a field of second order in time or with hidden state."""
    _climb(search, ANY_LAGS[1:])


def weak_terms(search: LawSearch) -> None:
    """The best neighbourhood again: without its symmetries, and on many more samples."""
    problem = search.problem
    if problem.symmetries:
        both = [replace(search.best_structure(), symmetric=symmetric) for symmetric in (True, False)]
        search.regress(both, search.likely_pursuit())
    if len(problem.training_cells) > 2 * POLICY.samples:
        work = partial(polynomial_laws, problem, search.best_structure(), search.best.merit, POLICY.final_samples)
        search.add([work], "polynomial laws", search.likely_pursuit())
    search.examine()


def pursuit(search: LawSearch) -> None:
    """Network units, for what no polynomial is. Once they are found, other terms and a larger reach may pay."""
    problem, ranking = search.problem, search.ranking
    ranking.candidates += grow_units(problem, search.driver, search.bases(), search.best.merit, search.trainings)
    mixed: list[Structure] = []
    while len(mixed) < 2 and (best := search.best).ansatz.units and not best.is_exact and best.structure not in mixed:
        mixed.append(best.structure)
        larger = [s for s in search.around(best.structure)[1:] if s.reach.radius >= best.structure.reach.radius]
        structures = filter(search.is_feasible, [best.structure, *larger[-1:]])
        search.add(
            [partial(mixed_laws, problem, s, best, best.merit) for s in structures], "mixed laws", search.trainings()
        )
    search.examine()


def rollouts(search: LawSearch) -> None:
    search.add(list(search.trainings()), "training through rollouts")


def assimilation(search: LawSearch) -> None:
    """In a noisy film, earlier frames may serve better to clean the start of a one-lag law than as more lags."""
    problem, of_structure = search.problem, dict[Structure, Candidate]()
    for law in by_merit(c for c in search.ranking.candidates if c.lags == 1 and c.ansatz.size and c.is_usable):
        of_structure.setdefault(law.structure, replace(law, assimilates=False))
    laws = [law for law in of_structure.values() if law.structure.reach.lags == 1 and law.origin not in BASELINES]
    if laws and not problem.levels:
        search.noise_behind(laws[0])
        search.add([partial(_assimilating, problem, law) for law in laws[: POLICY.finalists]], "assimilation")


def typed_terms(search: LawSearch) -> None:
    problem = search.problem
    search.add([partial(polynomial_laws, problem, problem.simplest, samples=POLICY.final_samples)], "fit.library")
    search.examine()


STAGES = (
    baselines,
    differential_equation,
    automata,
    common_polynomials,
    far_drift,
    longer_polynomials,
    weak_terms,
    pursuit,
    rollouts,
    assimilation,
)
TYPED_STAGES = (typed_terms, rollouts, assimilation)


def _climb(search: LawSearch, lags: Container[int]) -> None:
    """From the best neighbourhood with so many lags to those around it, for as long as that clearly pays."""
    earlier = None
    for _ in range(POLICY.climbs):
        leader = next(iter(search.ranking.regressions(lags)), None)
        if not leader or leader.is_exact or leader.is_ample or search.ranking.true_law:
            return
        if earlier and not leader.score.beats(earlier.score):
            return
        search.regress(search.around(search.best_structure(lags), lags), search.likely_pursuit())
        search.examine()
        earlier = leader


def _baselines(problem: FilmProblem) -> list[Candidate]:
    structure = Structure(Reach(0, 1))
    taps, group = problem.stencil(structure).array, problem.group(structure)
    blank = Ansatz.blank((Products.of(Forms.cells(taps, group), group, 1, 0),), problem.outputs)
    laws = {Origin.LAST_FRAME: np.eye(problem.outputs, len(blank.parts[0]), 1), Origin.MEAN: blank.coefficients}
    found = (problem.validated(structure, name, blank.with_coefficients(law)) for name, law in laws.items())
    return [replace(baseline, stability=Stability.BOUNDED) for baseline in found]


def _trained(problem: FilmProblem, law: Candidate) -> list[Candidate]:
    ansatz = trained_through_rollouts(problem, law, problem.training)
    found = problem.validated(law.structure, Origin.ROLLOUTS, ansatz, law.regularisation, law.assimilates)
    return [problem.tried_for_long(found)]


def _assimilating(problem: FilmProblem, law: Candidate) -> list[Candidate]:
    """The law with its start cleaned, and then trained for that; if it gains by it."""
    plain, cleaned = (
        problem.validated(law.structure, law.origin, law.ansatz, law.regularisation, does) for does in (False, True)
    )
    if not cleaned.score.value < plain.score.value:
        return []
    return [
        replace(cleaned, stability=law.stability),
        *([] if problem.deck.fit.samples else _trained(problem, cleaned)),
    ]


def last_digits(search: LawSearch) -> None:
    best = search.best
    if best.score.errors[0] < POLICY.nearly_exact and not best.is_exact and not search.ranking.true_law:
        search.add([partial(unrounded, search.problem, best)], "last digits")


def survivor(search: LawSearch) -> tuple[Candidate, Candidate | None]:
    """The best candidate that passes the full long runs, or its refit if that does too; and its starter.

    Where one lag keeps track of the film, one frame is a whole state, and a law must be stable from it. Elsewhere
    a law that is not gets no starter, and so refuses too few frames.
    """
    starter = search.best_starter()
    is_whole_state = starter and starter.score.errors[-1] < POLICY.lost_track * search.problem.climatology[-1]
    first_steps = starter if is_whole_state else None
    problem, ranking, finals = search.problem, search.ranking, dict[Candidate, Candidate]()
    hardest: list[int] = []  # the part of the starts that the last law failed on, as like laws will

    def long_runs(candidate: Candidate, parts: Iterable[int] = range(PARTS)) -> list[Callable[[], Stability]]:
        return [partial(_long_run, problem, candidate, first_steps, part) for part in parts]

    def stability(candidate: Candidate, parts: Sequence[int] = range(PARTS)) -> Stability:
        found = search.driver.map(Stability, long_runs(candidate, parts), "long runs")
        result = worst(found)
        hardest[:] = hardest if result == Stability.BOUNDED else [parts[found.index(result)]]
        return result

    while (best := search.best) not in finals and best.origin not in BASELINES:
        is_retried = best.stability in UNSTABLE  # it leads even so, and may yet do worse from the other starts
        refit, result = None, stability(best, range(PARTS) if is_retried else tuple(hardest))
        is_unlike_the_failed = result == Stability.BOUNDED
        if is_unlike_the_failed or (is_retried and result != Stability.DIVERGES):
            refits: list[Candidate] = []
            if not (problem.deck.fit.samples or best.is_exact):
                work = partial(_on_all_frames, problem, best, ranking.noise)
                [refits] = search.driver.map(list[Candidate], [work], "all frames", long_runs(best))
            is_sound = refits and refits[0].score.value < best.score.value + POLICY.refit_tolerance
            if is_sound and worst([stability(refits[0]), result]) == result:
                refit = refits[0]
            else:
                refit = refits[1] if refits[1:] else None
                result = stability(refit or best)
        tested = ranking.candidates[ranking.candidates.index(best)] = replace(best, stability=result)
        if result != Stability.BOUNDED and (is_unlike_the_failed or best.origin == Origin.STABILISED):
            search.add([partial(stabilised, problem, best)], "more regularisation")
        if ranking.true_law is best:
            ranking.true_law = tested if result == Stability.BOUNDED else None
        if is_retried or is_unlike_the_failed:
            finals[tested] = refit or tested
    final = finals.get(best, best)
    if final.lags > 1 and starter and not is_whole_state:
        first_steps = starter
        starter = starter if stability(final) in (Stability.BOUNDED, best.stability) else None
    return final, starter


def _long_run(problem: FilmProblem, candidate: Candidate, starter: Candidate | None, part: int) -> Stability:
    return problem.stability.full(problem.law(candidate, starter), part)


def _on_all_frames(problem: FilmProblem, candidate: Candidate, noise: np.ndarray | None) -> list[Candidate]:
    """The same terms, and any asymmetry that so many cells show, fitted in the same way on the held-out frames too.

    If there is an asymmetry, the law as it was but for that comes second: it stands in where the refit fails.
    """
    structure, origin, strength = candidate.structure, candidate.origin, candidate.regularisation
    amended = replace(candidate, ansatz=with_asymmetries(problem, structure, candidate.ansatz))

    def validated(ansatz: Ansatz) -> Candidate:
        return problem.validated(structure, origin, ansatz, strength, candidate.assimilates)

    if origin == Origin.NOISE_CORRECTION and noise is not None:
        refit = corrected(problem, amended, noise, final=True)
    elif origin == Origin.ROLLOUTS:
        refit = validated(trained_through_rollouts(problem, amended, problem.dataset))
    else:
        refit = validated(solved_again(problem, structure, amended.ansatz, strength, True, origin != Origin.UNROUNDED))
    return [refit, validated(amended.ansatz)] if amended.ansatz.size > candidate.ansatz.size else [refit]
