"""The search on a plain table: the same polynomial laws and pursuit, judged on rows held out at random."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from hpcgcnn.identify.candidates import EXACT, Candidate, Structure, ranked
from hpcgcnn.identify.joint import JointFit
from hpcgcnn.identify.ladder import SAMPLES, polynomial_laws, solved_again
from hpcgcnn.identify.lines import Start, race
from hpcgcnn.identify.stencils import Reach
from hpcgcnn.identify.units import Family
from hpcgcnn.identify.workshop import Pairs, Workshop
from hpcgcnn.model.network import Network
from hpcgcnn.optimize.scaling import Scaling, unscaled
from hpcgcnn.running.driver import Driver
from hpcgcnn.settings.sections import Deck
from hpcgcnn.streams import stream

HELD_OUT_SHARE, MOST_HELD_OUT = 0.2, 10_000
LEAST_ROWS_TO_HOLD_OUT = 15
WHOLE_ROW = Structure(Reach(0, 1))


def fit_table(x: np.ndarray, y: np.ndarray, deck: Deck, driver: Driver) -> Network:
    """A network from x, (row, input), to y, (row, output)."""
    with np.errstate(all="ignore"):
        shop = _TableWorkshop(x, y, deck)
        [candidates] = driver.map(list[Candidate], [partial(polynomial_laws, shop, WHOLE_ROW)], "polynomial laws")
        best = ranked(candidates)[0]
        if not best.is_exact and len(x) >= LEAST_ROWS_TO_HOLD_OUT:
            starts: list[Start] = [(WHOLE_ROW, None), *[(WHOLE_ROW, best.draft)] * (not best.draft.is_linear)]
            best = ranked([best, *race(shop, driver, starts, best.merit)])[0]
        return driver.map(Network, [partial(shop.final, best)], "final fit")[0]


class _TableWorkshop(Workshop):
    def __init__(self, x: np.ndarray, y: np.ndarray, deck: Deck) -> None:
        self.deck, self.outputs = deck, y.shape[1]
        self.scaling, self.output_scaling = Scaling.to_unit_variance(x), Scaling.to_unit_variance(y)
        order = stream(deck.seed, "rows").permutation(len(x))
        self.inputs, self.targets = self.scaling(x[order]).T, self.output_scaling(y[order]).T
        self.held = min(int(HELD_OUT_SHARE * len(x)), MOST_HELD_OUT) * (len(x) >= LEAST_ROWS_TO_HOLD_OUT)

    def taps(self, structure: Structure) -> np.ndarray:
        return np.column_stack([np.ones(len(self.inputs), int), np.arange(len(self.inputs))])

    def group(self, structure: Structure) -> np.ndarray:
        return np.arange(len(self.inputs))[None]

    def families(self, structure: Structure) -> list[Family]:
        return [Family.single(np.eye(len(self.inputs)))]

    def pairs(self, structure: Structure, count: int, final: bool = False, rounded: bool = True) -> Pairs:
        first = 0 if final else self.held
        return self.inputs[:, first : first + count].copy(), self.targets[:, first : first + count].copy()

    def held_out_errors(self, structure: Structure, network: Network) -> tuple[np.ndarray, float]:
        rows = slice(self.held or None)
        error = np.sqrt(np.mean((network(self.inputs[:, rows].T) - self.targets[:, rows].T) ** 2))
        return np.array([error]), math.log(max(error, EXACT)) if np.isfinite(error) else math.inf

    def final(self, candidate: Candidate) -> Network:
        """The candidate refitted on every row, in the table's units."""
        draft = candidate.draft
        if draft.units:
            joint = JointFit(draft, *self.pairs(WHOLE_ROW, SAMPLES, final=True))
            moved = joint.converged(draft).draft
            draft = replace(moved, coefficients=draft.coefficients)
        network = self.network(solved_again(self, WHOLE_ROW, draft, candidate.jitter, final=True))
        network = network if network.n_units <= self.deck.fit.max_units else self.network(candidate.draft)
        return unscaled(network, self.scaling, self.output_scaling)
