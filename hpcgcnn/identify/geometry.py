"""What a quick probing law reveals about the lattice: its boundary and its symmetries."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hpcgcnn.identify.candidates import QUANTUM
from hpcgcnn.identify.draft import Draft
from hpcgcnn.identify.film import Film
from hpcgcnn.identify.forms import cell_forms
from hpcgcnn.identify.samples import Draw, gather
from hpcgcnn.identify.selection import Regression
from hpcgcnn.identify.stencils import Symmetry, group_of, possible_symmetries
from hpcgcnn.identify.terms import library
from hpcgcnn.model.boundary import EDGE, KINDS, Boundary

SAMPLES = 4000
TERMS = 150
SYMMETRY_TOLERANCE = 1.005  # tying the law may raise its held-out error by this factor
BOUNDARY_TOLERANCE = 1.02  # within this factor, the earlier of the kinds is taken


def find_symmetries(
    training: Draw, held_out: Draw, taps: np.ndarray, boundary: Boundary, rng: np.random.Generator
) -> list[Symmetry]:
    """The symmetries that can be imposed on the probe at no cost in held-out error."""
    fitted, (inputs, targets) = training.pairs(taps, boundary, SAMPLES), held_out.pairs(taps, boundary, SAMPLES)
    if not targets.size or not fitted[1].size:
        return []

    def error(predicted: np.ndarray) -> float:
        return float(np.sqrt(np.mean((targets - predicted) ** 2)))

    untied = _probe(taps, [], *fitted, rng)
    allowed = SYMMETRY_TOLERANCE * error(untied.predict(inputs)) + QUANTUM

    def holds(symmetries: Sequence[Symmetry]) -> bool:
        """Averaging fails if the film lacks the mirror images of its patterns, and refitting by an unlucky choice."""
        averaged = np.mean([untied.predict(inputs[order]) for order in group_of(symmetries, taps)], axis=0)
        return error(averaged) <= allowed or error(_probe(taps, symmetries, *fitted, rng).predict(inputs)) <= allowed

    confirmed: list[Symmetry] = []
    for symmetry in possible_symmetries(training.film.dimensions):
        is_new = len(group_of([*confirmed, symmetry], taps)) > len(group_of(confirmed, taps))
        if is_new and holds([*confirmed, symmetry]):
            confirmed.append(symmetry)
    return confirmed


def find_boundary(training: Draw, taps: np.ndarray, fixed_value: float, rng: np.random.Generator) -> Boundary:
    """For each axis, the kind under which a probe of the interior best predicts the cells at the ends."""
    film = training.film
    open_ends = Boundary((EDGE,) * film.dimensions, fixed_value)
    inputs, targets = training.pairs(taps, open_ends, SAMPLES)
    if not targets.size:
        return replace(Boundary.periodic(film.dimensions), fixed_value=fixed_value)
    probe, kinds = _probe(taps, [], inputs, targets, rng), []
    for axis in range(film.dimensions):
        places = _at_ends(film, training.places[:SAMPLES], axis, np.abs(taps[:, 2:]).max(axis=0), rng)
        trials = [gather(film, places, taps, Boundary((kind,) * film.dimensions, fixed_value), axis) for kind in KINDS]
        known = np.isfinite(trials).all(axis=(0, 1))
        errors = np.array(
            [np.linalg.norm(v[len(taps) :, known] - probe.predict(v[: len(taps), known])) for v in trials]
        )
        kinds.append(KINDS[np.argmax(errors <= BOUNDARY_TOLERANCE * errors.min() + QUANTUM)])
    return Boundary(tuple(kinds), fixed_value)


def _at_ends(film: Film, places: np.ndarray, axis: int, reach: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The places, moved to either end of `axis` and away from the other ends; none in clips that are cut there."""
    moved = [places[:0]]
    for index, clip in enumerate(film.clips):
        if not clip.cut[axis]:
            mine = places[places[:, 0] == index]
            at = np.clip(
                np.transpose(np.unravel_index(mine[:, 2], clip.shape)), reach, np.subtract(clip.shape, reach + 1)
            )
            at[:, axis] = rng.integers(0, 2, len(mine)) * (clip.shape[axis] - 1)
            moved.append(np.column_stack([mine[:, :2], np.ravel_multi_index(tuple(at.T), clip.shape)]))
    return np.vstack(moved)


def _probe(
    taps: np.ndarray, symmetries: Sequence[Symmetry], inputs: np.ndarray, targets: np.ndarray, rng: np.random.Generator
) -> Draft:
    group = group_of(symmetries, taps)
    terms = library(cell_forms(taps, group).scaled(inputs, group), group, 3, TERMS + len(taps))
    regression = Regression(terms.values, inputs, targets, rng)
    coefficients, _ = regression.solve(regression.select(np.arange(len(terms)), 0.0, TERMS // 2), 0.0)
    return Draft(terms, (), coefficients)
