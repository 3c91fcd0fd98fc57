"""The lattice's own ways to make a candidate: the baselines, and a law retrained for one purpose or another."""

from dataclasses import replace

import numpy as np

from hpcgcnn.identify.candidates import Candidate, Origin, Structure
from hpcgcnn.identify.draft import Draft
from hpcgcnn.identify.forms import cell_forms
from hpcgcnn.identify.ladder import JITTERS, SAMPLES, solved_again
from hpcgcnn.identify.lattice_workshop import LatticeWorkshop
from hpcgcnn.identify.stencils import Reach
from hpcgcnn.identify.terms import library
from hpcgcnn.identify.true_law import corrected
from hpcgcnn.identify.unrolling import train_through_rollouts

ROLLOUT_STEPS = (3, 12)
ROLLOUT_WORK = 4e9  # multiply-adds for one Gauss-Newton step
ROLLOUT_CELLS = 30_000
FINE_JITTERS = (1e-6, 1e-7, 1e-8, 1e-9, 1e-10)
LOST_TRACK = 0.6  # of the mean's error: later steps would only teach the law to give up


def baselines(shop: LatticeWorkshop) -> list[Candidate]:
    structure = Structure(Reach(0, 1))
    group = shop.group(structure)
    blank = Draft.blank(library(cell_forms(shop.taps(structure), group), group, 1, 0), (), shop.outputs)
    laws = {Origin.LAST_FRAME: np.eye(shop.outputs, len(blank.terms), 1), Origin.MEAN: blank.coefficients}
    return [shop.checked(shop.assess(structure, name, blank.with_coefficients(law))) for name, law in laws.items()]


def unrolled(shop: LatticeWorkshop, candidate: Candidate, final: bool = False) -> Candidate:
    structure, draft, judge = candidate.structure, candidate.draft, shop.judge
    useful = judge.horizons[candidate.errors < LOST_TRACK * judge.useless]
    steps = int(min(np.clip(useful.max(initial=0), *ROLLOUT_STEPS), judge.horizons[-1]))
    # Beside the Gram matrix, each parameter's tangent passes through every tap, at the speed of memory.
    work = steps * shop.outputs * (draft.size + 20) * (draft.size + 8 * len(shop.taps(structure)) + 200)
    moments = shop.film.moments if final else shop.film.training
    if windows := shop.windows(structure, moments, steps, int(min(ROLLOUT_WORK / work + 1, ROLLOUT_CELLS))):
        draft = train_through_rollouts(draft, windows)
    return shop.checked(shop.assess(structure, Origin.ROLLOUTS, draft, candidate.jitter))


def unrounded(shop: LatticeWorkshop, candidate: Candidate) -> list[Candidate]:
    """For a law as precise as the rounded samples allow: its columns, and every linear term, on unrounded ones."""
    structure, found = candidate.structure, []
    linear = shop.library(structure, shop.pairs(structure, SAMPLES, rounded=False)[0], degree=1)
    for draft in (candidate.draft, replace(linear, coefficients=linear.coefficients + 1)):
        regression = shop.regression(structure, draft, SAMPLES, rounded=False)
        for jitter in FINE_JITTERS:
            solved = draft.with_coefficients(regression.solve(draft.supports, jitter)[0])
            found.append(shop.assess(structure, Origin.UNROUNDED, solved, jitter))
    return found


def steadied(shop: LatticeWorkshop, candidate: Candidate) -> list[Candidate]:
    """The candidate's columns at the next higher jitter, if there is one."""
    structure, higher = candidate.structure, JITTERS[max(candidate.jitter, candidate.errors[0] / 10) < JITTERS]
    return [
        shop.assess(structure, Origin.STEADIED, solved_again(shop, structure, candidate.draft, jitter, False), jitter)
        for jitter in higher[:1].tolist()
    ]


def on_all_frames(shop: LatticeWorkshop, candidate: Candidate, noise: np.ndarray | None) -> Candidate:
    """The same structure, trained in the same way on the held-out frames too."""
    match candidate.origin:
        case Origin.LAST_FRAME | Origin.MEAN:
            return candidate
        case Origin.NOISE_CORRECTION if noise is not None:
            return corrected(shop, candidate, noise, final=True)
        case Origin.ROLLOUTS:
            return unrolled(shop, candidate, final=True)
        case _:
            draft = solved_again(
                shop, candidate.structure, candidate.draft, candidate.jitter, True, candidate.origin != Origin.UNROUNDED
            )
            return shop.assess(candidate.structure, candidate.origin, draft, candidate.jitter)
