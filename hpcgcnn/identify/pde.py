"""The differential equation of a film, if it has one: its terms, its coefficients, and whether it beats the maps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.identify.candidates import BASELINES, Candidate, Score
from hpcgcnn.identify.pde_library import DefaultLibrary, RateTerm
from hpcgcnn.identify.pde_selection import FittedTerms, Selection, TermSelector
from hpcgcnn.identify.policy import POLICY
from hpcgcnn.identify.problem import FilmProblem
from hpcgcnn.identify.trajectories import matched
from hpcgcnn.identify.weak_form import WeakForm, noise_of, patches_of
from hpcgcnn.model.boundary import PERIODIC
from hpcgcnn.model.law import Equation, Law, Rate
from hpcgcnn.running.driver import Driver
from hpcgcnn.streams import stream
from hpcgcnn.validation.stability import Stability


@dataclass(frozen=True)
class EquationRequest:
    dx: tuple[float, ...]
    dt: float
    library: Sequence[Equation]  # the user's own terms, if any
    insists: bool  # whether no map will do


@dataclass(frozen=True, eq=False)
class FoundEquation:
    selection: Selection
    terms: FittedTerms
    is_matched: bool  # whether its coefficients are from trajectories, and not from the weak form
    law: Law
    score: Score
    stability: Stability
    has_only_noise: bool  # whether it misses nothing else
    noise: float  # as a share of the standard deviation

    @property
    def is_ample(self) -> bool:
        return bool(self.score.errors.max() < POLICY.ample_pde)

    def matches(self, rival: Candidate) -> bool:
        """Whether it forecasts about as well as this map."""
        if self.stability != Stability.BOUNDED or rival.is_exact:
            return False
        if rival.origin in BASELINES:
            return self.score.value < rival.score.value - POLICY.as_well
        digits = max(POLICY.precise - self.score.value, 0)
        # Noise is in both errors, and hides how far apart the forecasts themselves are.
        as_well = POLICY.as_well * max(1 - (self.noise / math.exp(self.score.value)) ** 2, 0)
        allowance = min(as_well + POLICY.precise_map_price * digits, POLICY.most_lag_price)
        priced = rival.merit if self.terms.order == 1 else rival.score.value  # u_tt needs two frames too
        return self.score.value < max(priced + as_well, rival.score.value + allowance)


def _selection(problem: FilmProblem, request: EquationRequest, wraps: Sequence[bool]) -> Selection | str:
    """The best terms, or why the film can show none."""
    dataset, spread = problem.dataset, problem.dataset.scaling.spread
    if dataset.drive_channels:
        return "the film has a drive"
    if problem.levels:
        return "the field takes only two values"
    if not (patches := patches_of(dataset, wraps, (request.dt, *request.dx))):
        return f"the film has no stretch of {POLICY.least_side} frames and cells without a gap"
    noise, rng = noise_of(patches), stream(problem.deck.seed, "weak form")
    changes = np.mean([np.diff(p.values, axis=1).reshape(len(noise), -1).var(axis=1) for p in patches], axis=0)
    is_fast = changes - 2 * noise**2 > POLICY.most_change * (spread**2 - noise**2)
    if not request.insists and (is_fast | (noise > POLICY.most_noise * spread)).any():
        return "successive frames differ too much"
    if len(weak := WeakForm.of(patches, noise, spread)) < POLICY.least_rows:
        return "too little of the film stands above its noise"
    typed = [RateTerm.typed(terms, dataset.dimensions) for terms in request.library]
    is_whole = all(wraps) and not any(any(clip.cut) or np.isnan(clip.values).any() for clip in dataset.clips)
    library = typed or DefaultLibrary(dataset, request.dx, is_whole).columns()
    selector = TermSelector(weak, library, max(POLICY.pde_terms, len(typed)), rng)
    first = selector.select(1)
    if first.leaves_only_noise or (first.unexplained < POLICY.term_floor and first.is_near):
        return first
    second = selector.select(2)
    is_better = second.unexplained < POLICY.order_gain * first.unexplained or second.is_near > first.is_near
    return second if is_better else first


def _holds_across_ends(problem: FilmProblem, request: EquationRequest, found: Selection) -> bool:
    """Whether the lattice wraps, as far as this equation can tell. Heavy noise hides that from the probe of cells."""
    dataset, terms = problem.dataset, found.terms
    patches = patches_of(dataset, [True] * dataset.dimensions, (request.dt, *request.dx))
    if not all(line.wraps for patch in patches for line in patch.lines[1:]):
        return False
    weak, library = WeakForm.of(patches, found.noise, dataset.scaling.spread), dict.fromkeys(c for _, c in terms.places)
    again = TermSelector(weak, list(library), len(library), stream(problem.deck.seed, "ends")).select(terms.order)
    if not again.leaves_only_noise or list(map(set, again.terms.columns)) != list(map(set, terms.columns)):
        return False
    values = dict(zip(again.terms.places, again.terms.parameters, strict=True))
    shifts = terms.parameters - [values[place] for place in terms.places]
    return bool((shifts**2 < POLICY.significance * np.diag(terms.covariance)).all())


def _validated(problem: FilmProblem, law: Law, selection: Selection) -> tuple[Score, Stability]:
    try:
        score = problem.score(law, math.sqrt(selection.errors.max()))
        return score, Stability.NOT_TRIED if selection.leaves_only_noise else problem.stability.trial(law)
    except InputError:  # a term of the whole lattice, where the validator has cropped that
        return problem.unusable, Stability.NOT_TRIED


def find_equation(problem: FilmProblem, request: EquationRequest, driver: Driver) -> FoundEquation | Selection | str:
    """Or the best terms, if they miss too much to be run; or why there are none. It may find the problem periodic."""
    wraps = [kind == PERIODIC for kind in problem.boundary.kinds]
    [selection] = driver.map(Selection | str, [partial(_selection, problem, request, wraps)], "weak form")
    if isinstance(selection, str) or not (selection.is_near or request.insists):
        return selection
    may_wrap = selection.leaves_only_noise and not all(wraps) and problem.deck.lattice.boundary is None
    if may_wrap and driver.map(bool, [partial(_holds_across_ends, problem, request, selection)], "weak form")[0]:
        wraps = [True] * len(wraps)
        problem.close_with(problem.boundary.where(wraps, PERIODIC))
    rate, noise = Rate(selection.terms.order, request.dx, request.dt), selection.noise / problem.scaling.spread
    refined = matched(selection, problem.dataset, rate, driver) if all(wraps) and selection.is_near else None
    terms, level = refined or selection.terms, float(np.sqrt(np.mean(noise**2)))
    law = replace(Law.of(terms.equations(), problem.boundary, rate=rate), assimilates=level > POLICY.clean[0])
    if law.n_units > problem.deck.fit.max_units:
        return f"the best has {law.n_units} nonlinear terms, more than fit.max_units"
    [(score, stability)] = driver.map(tuple[Score, Stability], [partial(_validated, problem, law, selection)], "PDE")
    # What looked like noise is none if a forecast can foresee it.
    has_only_noise = selection.leaves_only_noise and score.errors[0] > level / math.sqrt(POLICY.noise_excess)
    return FoundEquation(selection, terms, refined is not None, law, score, stability, bool(has_only_noise), level)
