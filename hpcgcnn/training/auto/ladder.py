"""From one library of columns, the candidates of each regularisation, degree and size."""

import math
from dataclasses import replace

import numpy as np

from hpcgcnn.training.auto.candidates import EXACT, Candidate, LongRun, Origin, Structure, ranked
from hpcgcnn.training.auto.draft import Draft
from hpcgcnn.training.auto.selection import Regression
from hpcgcnn.training.auto.workshop import Workshop

SAMPLES = 12_000
FINAL_SAMPLES = 40_000
MOST_COLUMNS = 240  # shared among the outputs
LEAST_COLUMNS = 40
JITTERS = 10.0 ** np.arange(-10, 0, 0.5)  # as shares of the data's spread
MOST_JITTERS = 8
SHARES = (0.6, 0.3)  # of the significant columns, for smaller laws
SHRINK = 0.9  # of the columns, at each try to come within fit.max_units
NOISY = 0.02  # with a residual above this, many weak columns may together be worth keeping


def polynomial_laws(shop: Workshop, structure: Structure) -> list[Candidate]:
    inputs, _ = shop.pairs(structure, SAMPLES)
    if not inputs.size:
        return []
    library = Draft.blank(shop.terms(structure, inputs), (), shop.outputs)
    return Ladder(shop, structure, Origin.REGRESSION, library).climb()


def refitted(shop: Workshop, candidate: Candidate, draft: Draft) -> Draft:
    """`draft` with the same columns and the candidate's jitter, solved on all the data."""
    pairs = shop.pairs(candidate.structure, FINAL_SAMPLES, final=True)
    regression = Regression(draft.columns, *pairs, shop.rng("slopes", candidate.structure))
    return draft.with_coefficients(regression.solve(draft.supports, candidate.jitter)[0])


class Ladder:
    """Raises the jitter until the held-out error turns up, and then tries simpler laws at the best jitter."""

    def __init__(self, shop: Workshop, structure: Structure, origin: Origin, library: Draft) -> None:
        self.shop, self.structure, self.origin, self.library = shop, structure, origin, library
        self.regression = Regression(library.columns, *shop.pairs(structure, SAMPLES), shop.rng("slopes", structure))
        self.tried: list[Candidate] = []

    def climb(self) -> list[Candidate]:
        library, regression = self.library, self.regression
        everything = np.arange(library.coefficients.shape[1])
        # Units that were fitted together only work together, so selection starts from all of them.
        most = len(everything) if library.units else max(MOST_COLUMNS // self.shop.outputs, LEAST_COLUMNS)
        chosen = regression.select(everything, 0.0, most, [everything] * self.shop.outputs if library.units else None)
        selections, residual = {0.0: chosen}, self._attempt(chosen, 0.0)
        if residual < EXACT and self._leader().is_exact:
            return self.tried
        for jitter in JITTERS[residual / 2 < JITTERS][:MOST_JITTERS].tolist():
            chosen = selections[jitter] = regression.select(everything, jitter, most, chosen)
            self._attempt(chosen, jitter)
            worsening = len(self.tried) > 2 and self.tried[-1].score > self.tried[-2].score
            if worsening and self._leader().is_usable:
                break

        jitter = self._leader().jitter
        for share in SHARES:
            self._attempt(_first(selections[jitter], share), jitter)
        if not library.units:
            degrees = library.terms.degrees
            for degree in range(1, library.degree):
                self._attempt(regression.select(everything[degrees <= degree], jitter, most), jitter)
            linear = everything[degrees <= 1]
            if residual > NOISY and len(linear) < len(regression.targets.T):
                self._attempt([linear] * self.shop.outputs, jitter)
        self._leader()
        return self.tried

    def _attempt(self, chosen: list[np.ndarray], jitter: float) -> float:
        """Add the law on these columns, or on as many of them as fit.max_units allows. Returns its residual."""
        while True:
            coefficients, residual = self.regression.solve(chosen, jitter)
            draft = self.library.with_coefficients(coefficients)
            excess = self.shop.network(draft).n_units / self.shop.deck.fit.max_units
            if excess <= 1 or max(map(len, chosen)) == 1:
                self.tried.append(self.shop.assess(self.structure, self.origin, draft, jitter))
                return residual
            chosen = _first(chosen, min(SHRINK, 1 / math.sqrt(excess)))

    def _leader(self) -> Candidate:
        """The best so far. A long run is dear, so only candidates that would lead undergo one."""
        while (best := ranked(self.tried)[0]).long_run == LongRun.NOT_TRIED and best.is_usable:
            self.tried[self.tried.index(best)] = replace(best, long_run=self.shop.long_run(best))
        return best


def _first(chosen: list[np.ndarray], share: float) -> list[np.ndarray]:
    return [columns[: max(int(share * len(columns)), 1)] for columns in chosen]
