"""What the search tells the user: why the winner won, and the table of all that was tried."""

import math

import numpy as np

from hpcgcnn.identify.candidates import BASELINES, ESCAPING, Candidate, LongRun, Origin
from hpcgcnn.identify.ladder import FINAL_SAMPLES, SAMPLES
from hpcgcnn.identify.lattice_workshop import LatticeWorkshop
from hpcgcnn.identify.standings import Standings
from hpcgcnn.io.results import Summary
from hpcgcnn.io.trees import Tree
from hpcgcnn.model.stencil import Stencil

DEGREE_NAMES = ("constant", "linear", "quadratic", "cubic")


def summary_of(shop: LatticeWorkshop, standings: Standings, winner: Candidate, refitted: bool) -> Summary:
    draw = shop.everything if refitted else shop.training
    kept = draw.pairs(shop.taps(winner.structure), shop.boundary, FINAL_SAMPLES if refitted else SAMPLES)[1]
    symmetries = [symmetry.name for symmetry in shop.symmetries] if winner.structure.symmetric else []
    summary = {
        "why": " ".join(_reasons(shop, standings, winner, refitted)),
        "candidates": len(standings.candidates),
        "parameters": winner.draft.size,
        "symmetries": ", ".join(symmetries) if symmetries and winner.structure.reach.radius else "none",
        "samples": kept.shape[1],
        "samples_dropped_for_missing_values": draw.spoilt(shop.taps(winner.structure), shop.boundary, kept.shape[1]),
    }
    if shop.film.wild_values:
        summary["wild_values_left_out"] = shop.film.wild_values
    if standings.noise is not None and winner is standings.true_law:
        summary["noise"] = (standings.noise * shop.scaling.spread[: shop.outputs]).tolist()
    return summary


def candidate_table(standings: Standings, horizons: np.ndarray) -> Tree:
    """A column for each fact, a row for each candidate, the winner first."""
    ranking = standings.ranking
    columns = {
        "origin": [str(c.origin) for c in ranking],
        "vocabulary": [str(c.structure.vocabulary) for c in ranking],
        "radius": [c.structure.reach.radius for c in ranking],
        "lags": [c.structure.reach.lags for c in ranking],
        "degree": [c.draft.degree for c in ranking],
        "parameters": [c.draft.size for c in ranking],
        "units": [c.units for c in ranking],
        "jitter": [c.jitter for c in ranking],
        "errors": [c.errors for c in ranking],
        "merit": [c.merit for c in ranking],
        "long_run": [str(c.long_run) for c in ranking],
        "horizons": horizons.tolist(),
    }
    return {name: np.array(column) for name, column in columns.items()}


def _reasons(shop: LatticeWorkshop, standings: Standings, winner: Candidate, refitted: bool) -> list[str]:
    ranking = standings.ranking
    steps = shop.judge.horizons[-1]
    where = "held-out frames" if shop.film.is_split else "the frames that were fitted, since none could be held out"
    test = f"over {f'1 to {steps} steps' if steps > 1 else 'one step'} on {where}"
    escaped = sum(c.score < winner.score and c.long_run in ESCAPING for c in ranking[1:])
    stable = " that stays near the data" if escaped else ""
    if winner.origin == Origin.MEAN and not winner.is_exact:
        return [f"No law{stable} beat the mean {test}: this law predicts nothing."]
    if winner.origin in BASELINES:
        return [f"No law{stable} beat {winner.origin} {test}, so that is the law."]

    reasons = [f"{_description(winner, shop.law(winner).stencil)} did best of {len(ranking)} candidates {test}."]
    linear = [c for c in ranking if c.draft.is_linear and c.is_usable]
    if winner.is_exact:
        reasons.append("It is exact, to rounding.")
    elif winner is standings.true_law:
        reasons.append("It is the shortest law that misses nothing but measurement noise, and is corrected for that.")
    elif winner.draft.is_linear:
        reasons.append("No nonlinear law was enough better than this linear stencil to be trusted.")
    else:
        share = math.exp(winner.score - min(c.score for c in linear))
        reasons.append(f"Its error is {share:.2g} times that of the best linear law.")
    if escaped:
        reasons.append(f"Of the laws with less error, {escaped} left the data's range in a long run.")
    if winner.long_run == LongRun.GROWS:
        reasons.append("In a long run it stays finite, but grows beyond the data's range.")
    if winner.long_run == LongRun.HELD:
        reasons.append(
            "In a long run it leaves the data's range. Its linear part is written as a saturating unit, "
            "which keeps such a run finite but not right."
        )
    if shop.deck.lattice.boundary is None:
        reasons.append(f"The boundary that suits the ends best is {', '.join(shop.boundary.kinds)}.")
    if not (refitted or shop.deck.fit.samples or winner.is_exact):
        reasons.append("It was not refitted on the held-out frames, because that made it worse or less stable.")
    return reasons


def _description(candidate: Candidate, stencil: Stencil) -> str:
    draft = candidate.draft
    activations = " and ".join(sorted({unit.activation.label for unit in draft.units}))
    units = f" with {activations} units" if draft.units else ""
    trained = ", trained through rollouts," if candidate.origin == Origin.ROLLOUTS else ""
    lags = f"{stencil.lags} lags" if stencil.lags > 1 else "1 lag"
    kind = f"{DEGREE_NAMES[draft.degree]} " if draft.degree > 1 or not draft.units else ""
    return f"A {kind}law{units} of radius {max(stencil.reach)} and {lags}{trained}"
