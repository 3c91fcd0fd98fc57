"""The boundary and the symmetries that the data bear out, as a quick probing law reveals them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hpcgcnn.data.samples import Pairs, Samples
from hpcgcnn.identify.ansatz import Ansatz
from hpcgcnn.identify.candidates import Structure
from hpcgcnn.identify.library import Forms, Products
from hpcgcnn.identify.neighbourhoods import Reach, Symmetry, group_of, possible_symmetries
from hpcgcnn.identify.policy import POLICY
from hpcgcnn.identify.problem import FilmProblem
from hpcgcnn.model.boundary import EDGE, FIXED, PERIODIC, REFLECT, Boundary
from hpcgcnn.model.stencil import Stencil
from hpcgcnn.optimize.sparse import DEPENDENT, SparseRegression
from hpcgcnn.streams import stream


def probe_stencil(problem: FilmProblem) -> Stencil:
    return problem.stencil(Structure(Reach(problem.near, min(problem.lags, 2))))


def _terms(taps: np.ndarray, symmetries: Sequence[Symmetry], inputs: np.ndarray) -> Products:
    group = group_of(symmetries, taps)
    return Products.of(Forms.cells(taps, group).scaled(inputs, group), group, 3, POLICY.probe_terms + len(taps))


def _probe(taps: np.ndarray, symmetries: Sequence[Symmetry], pairs: Pairs, rng: np.random.Generator) -> Ansatz:
    terms = _terms(taps, symmetries, pairs[0])
    regression = SparseRegression(terms.values, *pairs, rng, POLICY.significance)
    return Ansatz((terms,), regression.solve(regression.select(np.arange(len(terms)), 0.0, len(terms) // 2), 0.0)[0])


def interior_probe(problem: FilmProblem, cells: Samples, rng: np.random.Generator) -> tuple[Ansatz | None, Pairs]:
    """Fitted on cells that read nothing beyond an end, if there are any; and those."""
    stencil = probe_stencil(problem)
    pairs = problem.pairs_of(cells, stencil, POLICY.probe_samples, boundary=Boundary.open(stencil.dimensions))
    return _probe(stencil.array, [], pairs, rng) if pairs[1].size else None, pairs


def _evidence(gains: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """The sum of each row of (..., sample), in standard errors that are taken from its sums over blocks."""
    sums = gains @ (blocks[:, None] == np.unique(blocks))
    return np.nan_to_num(sums.sum(axis=-1) / np.linalg.norm(sums, axis=-1))


def find_boundary(problem: FilmProblem) -> Boundary:
    """For each axis, the kind under which a probe of the interior best predicts the cells at the ends.

    `edge` assumes least, so another kind must clearly beat it. `periodic` must also beat wrapping to unrelated cells.
    """
    stencil, rng = probe_stencil(problem), stream(problem.deck.seed, "boundary")
    open_ends, cells = Boundary.open(stencil.dimensions), problem.training_cells[: POLICY.probe_samples]
    channels = np.r_[stencil.array[:, 1], : problem.outputs][:, None]

    def read(samples: Samples, boundary: Boundary) -> np.ndarray:
        return problem.standardised(samples.gather(stencil, boundary), channels)

    def squares(values: np.ndarray) -> np.ndarray:
        assert probe
        return np.sum((values[len(stencil) :] - probe.predict(values[: len(stencil)])) ** 2, axis=0)

    def is_better(kind: str, other: str) -> bool:
        """Each cell has a vote, whose weight fades where the difference is lost in the probe's own error."""
        votes = (errors[other] - errors[kind]) / (errors[other] + errors[kind] + usual)
        return bool(
            _evidence(votes * (np.abs(errors[other] - errors[kind]) > POLICY.quantum**2), ends.blocks()) > POLICY.clear
        )

    (probe, interior), kinds = interior_probe(problem, problem.training_cells, rng), []
    if probe is None:
        return replace(problem.boundary, kinds=(EDGE,) * stencil.dimensions)
    usual = 2 * squares(np.vstack(interior)).mean() + POLICY.quantum**2
    for axis in range(stencil.dimensions):
        boundaries = {
            kind: replace(problem.boundary, kinds=(kind,) * stencil.dimensions)
            for kind in (EDGE, REFLECT, FIXED, PERIODIC)
        }
        ends, is_far = cells.at_ends(axis, stencil.reach, rng)
        values = {kind: read(ends, boundary) for kind, boundary in boundaries.items()}
        known = np.flatnonzero(np.isfinite(list(values.values())).all(axis=(0, 1)))
        if not len(known):
            kinds.append(EDGE)
            continue
        ends, is_far, wrapped = ends[known], is_far[known], values[PERIODIC][:, known]
        errors = {kind: squares(each[:, known]) for kind, each in values.items()}
        others = np.arange(len(ends))
        for end in (0, 1):
            others[is_far == end] = rng.permutation(others[is_far == end])
        errors["unrelated"] = squares(np.where(np.isnan(read(ends, open_ends)), wrapped[:, others], wrapped))
        rivals = {REFLECT: [EDGE], FIXED: [EDGE], PERIODIC: [EDGE, REFLECT, FIXED, "unrelated"]}
        shown = [kind for kind in rivals if all(is_better(kind, other) for other in rivals[kind])]
        kinds.append(min(shown, key=lambda kind: errors[kind].sum(), default=EDGE))
    return replace(problem.boundary, kinds=tuple(kinds))


def find_symmetries(problem: FilmProblem) -> list[Symmetry]:
    """Those that can be imposed on the probe at next to no cost in validation error. `asymmetries` tests them again."""
    stencil, rng = probe_stencil(problem), stream(problem.deck.seed, "symmetry")
    held_out, taps = problem.cells_of(problem.held_out, POLICY.samples, "held-out cells"), stencil.array
    fitted, (inputs, targets) = (
        problem.pairs_of(c, stencil, POLICY.probe_samples) for c in (problem.training_cells, held_out)
    )
    if not targets.size or not fitted[1].size:
        return []

    def error(predicted: np.ndarray) -> float:
        return float(np.sqrt(np.mean((targets - predicted) ** 2)))

    untied = _probe(taps, [], fitted, rng)
    allowed = POLICY.symmetry_tolerance * error(untied.predict(inputs)) + POLICY.quantum

    def holds(symmetries: Sequence[Symmetry]) -> bool:
        """Averaging fails if the film lacks the mirror images of its patterns, and refitting by an unlucky choice."""
        averaged = np.mean([untied.predict(inputs[order]) for order in group_of(symmetries, taps)], axis=0)
        return error(averaged) <= allowed or error(_probe(taps, symmetries, fitted, rng).predict(inputs)) <= allowed

    found: list[Symmetry] = []
    for symmetry in possible_symmetries(stencil.dimensions):
        is_new = len(group_of([*found, symmetry], taps)) > len(group_of(found, taps))
        if is_new and holds([*found, symmetry]):
            found.append(symmetry)
    return found


def with_asymmetries(problem: FilmProblem, structure: Structure, ansatz: Ansatz) -> Ansatz:
    """The ansatz with the terms that break its symmetries, where all the cells together show them decisively.

    A drift too weak for validation to resolve is still a drift. This is Rao's score test, with errors from blocks.
    """
    stencil, fixed, units = problem.stencil(structure), ansatz.fixed, ansatz.units
    orders = [order for each in problem.symmetries * structure.symmetric if (order := each.order(stencil.array))]
    cells = problem.all_cells[: POLICY.final_samples].known(stencil, problem.boundary.known())
    inputs, targets = problem.pairs_of(cells, stencil)
    if not orders or problem.levels or not ansatz.size:
        return ansatz
    untied, blocks = _terms(stencil.array, [], inputs[:, : POLICY.probe_samples]), cells.blocks()
    coefficients, values = ansatz.coefficients, ansatz.columns(inputs)
    for order in orders:
        odd = untied.less_their_images(np.array(order))
        odd = odd.keep(np.arange(min(len(odd), POLICY.short_law)))
        columns, added = odd.values(inputs), np.zeros((len(coefficients), len(odd)))
        for output, support in enumerate(coefficients != 0):
            rows = np.vstack([columns, targets[output]])
            rows -= (
                np.linalg.lstsq(values[support] @ values[support].T, values[support] @ rows.T)[0].T @ values[support]
            )
            while (new := np.sum(rows[:-1] ** 2, axis=1) > DEPENDENT * np.sum(columns**2, axis=1)).any():
                evidence = np.abs(_evidence(rows[:-1] * rows[-1], blocks)) * new
                if evidence.max() < POLICY.decisive:
                    break
                best = rows[evidence.argmax()].copy()
                added[output, evidence.argmax()] = best @ rows[-1] / (best @ best)
                rows -= np.outer(rows @ best / (best @ best), best)
        fixed, values, coefficients = (odd, *fixed), np.vstack([columns, values]), np.hstack([added, coefficients])
    return Ansatz((*fixed, *units), coefficients).with_coefficients(coefficients)
