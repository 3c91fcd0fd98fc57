"""What the search tells the user: why the winner won, and the table of all that was tried."""

import math

import numpy as np

from hpcgcnn.identify.candidates import BASELINES, UNSTABLE, Candidate, Origin, Ranking
from hpcgcnn.identify.pde import FoundEquation
from hpcgcnn.identify.pde_selection import Selection
from hpcgcnn.identify.policy import POLICY
from hpcgcnn.identify.problem import FilmProblem
from hpcgcnn.io.results import Summary
from hpcgcnn.io.trees import Tree
from hpcgcnn.validation.stability import EARLY, Stability

DEGREE_NAMES = ("constant", "linear", "quadratic", "cubic")
OUTCOMES = {
    Stability.GROWS: "stays finite, but grows beyond the data's range",
    Stability.DIVERGES_LATE: f"may diverge after {EARLY} steps or more, but every stable law forecast far worse",
    Stability.DIVERGES: "diverges",
}


def summary_of(problem: FilmProblem, ranking: Ranking, final: Candidate) -> Summary:
    """`final` is the winner, or its refit."""
    winner, stencil = ranking.best, problem.stencil(final.structure)
    cells, most = (
        (problem.training_cells, POLICY.samples) if final is winner else (problem.all_cells, POLICY.final_samples)
    )
    inputs, _ = problem.pairs_of(cells, stencil, most)
    some, predicted = inputs[:, : POLICY.first_samples], final.ansatz.predict(inputs[:, : POLICY.first_samples])
    symmetries = [
        symmetry.name
        for symmetry in problem.symmetries * bool(final.structure.reach.radius)
        if (order := symmetry.order(stencil.array))
        and np.allclose(final.ansatz.predict(some[list(order)]), predicted, 0, POLICY.quantum)
    ]
    return {
        "why": " ".join(_reasons(problem, ranking, final)),
        "candidates": len(ranking.candidates),
        "parameters": final.ansatz.size,
        "symmetries": ", ".join(symmetries) or "none",
        "samples": inputs.shape[1],
        "samples_dropped_for_missing_values": cells[: inputs.shape[1]].touching_gaps(stencil, problem.boundary.known()),
    }


def equation_summary(problem: FilmProblem, ranking: Ranking, found: FoundEquation) -> Summary:
    count, order = len(found.terms.parameters), ("first", "second")[found.terms.order - 1]
    reasons = [f"A differential equation of {order} order in time, with {count} coefficients,"]
    if found.has_only_noise:
        reasons.append("explains the film down to its noise.")
    elif found.is_ample:
        reasons.append("forecasts the film to its last digits.")
    elif maps := [c for c in ranking.order if c.origin not in BASELINES]:
        reasons.append(f"has {math.exp(found.score.value - maps[0].score.value):.2g} times the best map's error.")
    else:
        reasons.append(f"is the best found. It {_missed(found.selection)}.")
    if problem.deck.lattice.boundary is None:
        reasons.append(_boundary(problem))
    candidates = len(ranking.candidates) + 1
    return {"why": " ".join(reasons), "candidates": candidates, "parameters": count, "symmetries": "not tested"}


def _missed(selection: Selection) -> str:
    return f"misses {math.sqrt(selection.errors.max()):.1%} of the rate of change"


def nearest_equation(found: FoundEquation | Selection | str, winner: Candidate) -> Summary:
    """How near a differential equation came, where one was looked for and a map won."""
    if isinstance(found, str):
        return {"nearest_pde": f"None was tried, because {found}."} if found else {}
    if isinstance(found, Selection):
        return {"nearest_pde": f"The best {_missed(found)}."}
    ratio = math.exp(found.score.value - winner.score.value)
    is_lost = found.stability in UNSTABLE or not math.isfinite(ratio)
    outcome = "leaves the data's range when it is run" if is_lost else f"has {ratio:.2g} times this law's error"
    return {"nearest_pde": f'The best {_missed(found.selection)}, and {outcome}. fit.form = "pde" returns it.'}


def equation_tree(found: FoundEquation | Selection | str) -> Tree:
    """The group /pde."""
    if isinstance(found, str):
        return {}
    selection = found.selection if isinstance(found, FoundEquation) else found
    longest = max(map(len, selection.by_size))
    tree: dict[str, object] = {
        "errors": np.sqrt([np.pad(row, (0, longest - len(row)), constant_values=np.nan) for row in selection.by_size]),
        "noise": np.sqrt(selection.expected),
        "chosen": np.array(list(map(len, selection.terms.columns))),
    }
    if isinstance(found, FoundEquation):
        sizes = np.outer(found.terms.parameters, found.terms.parameters)
        tree |= {"relative_covariance": found.terms.covariance / sizes, "matched": found.is_matched}
    return {"pde": tree}


def candidate_table(ranking: Ranking, horizons: np.ndarray, equation: FoundEquation | None = None) -> Tree:
    """A column for each fact, a row for each candidate, the winner first."""
    order = ranking.order
    columns: dict[str, list[object]] = {
        "origin": [str(c.origin) for c in order],
        "vocabulary": [str(c.structure.vocabulary) for c in order],
        "radius": [c.structure.reach.radius for c in order],
        "lags": [c.structure.reach.lags for c in order],
        "degree": [c.ansatz.degree for c in order],
        "parameters": [c.ansatz.size for c in order],
        "units": [c.units for c in order],
        "jitter": [c.regularisation for c in order],
        "assimilates": [c.assimilates for c in order],
        "errors": [c.score.errors for c in order],
        "merit": [c.merit for c in order],
        "long_run": [str(c.stability) for c in order],
    }
    if equation:
        law, score, size = equation.law, equation.score, len(equation.terms.parameters)
        form = "differential equation", "derivatives", max(law.stencil.reach), law.stencil.lags
        degree = max((len(term.factors) for term in law.terms), default=0)
        row = *form, degree, size, law.n_units, 0.0, law.assimilates, score.errors, score.value, str(equation.stability)
        columns = {name: [first, *column] for (name, column), first in zip(columns.items(), row, strict=True)}
    return {name: np.array(column) for name, column in columns.items()} | {"horizons": horizons}


def _boundary(problem: FilmProblem) -> str:
    return f"The boundary that the ends bear out is {', '.join(problem.boundary.kinds)}."


def _reasons(problem: FilmProblem, ranking: Ranking, final: Candidate) -> list[str]:
    (winner, *others), steps = ranking.order, problem.validator.horizons[-1]
    is_split = problem.training is not problem.held_out
    where = "held-out frames" if is_split else "the frames that were fitted, since none could be held out"
    test = f"over {f'1 to {steps} steps' if steps > 1 else 'one step'} on {where}"
    unstable = sum(c.score.value < winner.score.value and c.stability in UNSTABLE for c in others)
    stable = " that stays near the data" if unstable else ""
    if winner.origin == Origin.MEAN and not winner.is_exact:
        return [f"No law{stable} beat the mean {test}: this law predicts nothing."]
    if winner.origin in BASELINES:
        return [f"No law{stable} beat {winner.origin} {test}, so that is the law."]

    def share_of(rivals: list[Candidate]) -> str:
        return f"{math.exp(winner.score.value - min(c.score.value for c in rivals)):.2g}"

    reasons = [f"{_description(problem, winner)} did best of {1 + len(others)} candidates {test}."]
    if winner.is_exact:
        reasons.append("It is exact, to rounding.")
    elif winner is ranking.true_law:
        reasons.append("It is the shortest law that misses nothing but measurement noise, and is corrected for that.")
    elif not problem.typed and not winner.units:
        reasons.append("No nonlinear law was enough better than this linear stencil to be trusted.")
    elif not problem.typed:
        reasons.append(
            f"Its error is {share_of([c for c in others if not c.units])} times that of the best linear law."
        )
    if winner.lags > 1 and not winner.is_exact and not (problem.typed or problem.deck.fit.lags):
        reasons.append(f"More lags leave {share_of([c for c in others if c.lags == 1])} of the error that one does.")
    if winner.assimilates:
        reasons.append("Given earlier frames, it uses them to clean a noisy start.")
    if unstable:
        reasons.append(f"Of the laws with less error, {unstable} left the data's range in a long run.")
    if winner.stability in UNSTABLE:
        reasons.append(f"In a long run it {OUTCOMES[winner.stability]}.")
    if problem.deck.lattice.boundary is None:
        reasons.append(_boundary(problem))
    if final is winner and not (problem.deck.fit.samples or winner.is_exact):
        reasons.append("It was not refitted on the held-out frames, because that made it worse or less stable.")
    return reasons


def _description(problem: FilmProblem, candidate: Candidate) -> str:
    ansatz, stencil = candidate.ansatz, problem.law(candidate).stencil
    activations = " and ".join(sorted({unit.activation.label for unit in ansatz.units}))
    terms = " from fit.library," if problem.typed else f" with {activations} units" if ansatz.units else ""
    kind = f"{DEGREE_NAMES[ansatz.degree]} " if ansatz.degree > 1 or not terms else ""
    trained = ", trained through rollouts," if candidate.origin == Origin.ROLLOUTS else ""
    lags = f"{stencil.lags} lags" if stencil.lags > 1 else "1 lag"
    return f"A {kind}law{terms} of radius {max(stencil.reach)} and {lags}{trained}"
