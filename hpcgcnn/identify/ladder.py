"""From one library of columns, the candidates of each regularisation, degree and size."""

import math

import numpy as np

from hpcgcnn.identify.candidates import EXACT, NEARLY_EXACT, Candidate, LongRun, Origin, Structure, ranked
from hpcgcnn.identify.draft import Draft
from hpcgcnn.identify.joint import JointFit
from hpcgcnn.identify.workshop import Workshop

SAMPLES = 12_000
SCALING_SAMPLES = 2000
EXACT_SAMPLES = 6000
FINAL_SAMPLES = 40_000
MOST_COLUMNS = 240  # shared among the outputs
LEAST_COLUMNS = 40
JITTERS = 10.0 ** np.arange(-7, 0, 0.5)  # as shares of the data's spread
MOST_JITTERS = 8
SHARES = (0.6, 0.3)  # of the significant columns, for smaller laws
SHRINK = 0.9  # of the columns, at each try to come within fit.max_units
NOISY = 0.02  # with a residual above this, many weak columns may together be worth keeping


def polynomial_laws(
    shop: Workshop, structure: Structure, to_beat: float = math.inf, samples: int = SAMPLES
) -> list[Candidate]:
    library = shop.library(structure, shop.pairs(structure, SCALING_SAMPLES)[0])
    return Ladder(shop, structure, Origin.REGRESSION, library, to_beat, samples).climb()


def mixed_laws(shop: Workshop, structure: Structure, source: Candidate, to_beat: float) -> list[Candidate]:
    """Polynomial terms chosen afresh around the units of `source`, in a neighbourhood at least as large as its."""
    units = tuple(unit.on_taps(shop.taps(source.structure), shop.taps(structure)) for unit in source.draft.units)
    library = shop.library(structure, shop.pairs(structure, SCALING_SAMPLES)[0], units=units)
    return Ladder(shop, structure, Origin.PURSUIT, library, to_beat).climb()


def _exact_law(
    shop: Workshop, structure: Structure, origin: Origin, library: Draft, start: list[np.ndarray]
) -> list[Candidate]:
    """The law that fits the unrounded samples to the last digits, if the library holds one."""
    regression = shop.regression(structure, library, EXACT_SAMPLES, rounded=False)
    everything, most = np.arange(library.coefficients.shape[1]), max(MOST_COLUMNS, *map(len, start))
    starts = [start] if library.units else [None, start]  # a fresh start finds the shorter law, if it finds any
    for first in starts:
        coefficients, residual = regression.solve(regression.select(everything, 0.0, most, first), 0.0)
        if residual < EXACT:
            candidate = shop.checked(shop.assess(structure, origin, library.with_coefficients(coefficients)))
            return [candidate] if candidate.is_exact else []
    return []


def solved_again(
    shop: Workshop, structure: Structure, draft: Draft, jitter: float, final: bool, rounded: bool = True
) -> Draft:
    """`draft` with the same columns, solved on as many samples as a fit takes."""
    regression = shop.regression(structure, draft, FINAL_SAMPLES, final, rounded)
    return draft.with_coefficients(regression.solve(draft.supports, jitter)[0])


class Ladder:
    """Raises the jitter until the held-out error turns up, and then tries simpler laws at the best jitter."""

    def __init__(
        self,
        shop: Workshop,
        structure: Structure,
        origin: Origin,
        library: Draft,
        to_beat: float = math.inf,
        samples: int = SAMPLES,
    ) -> None:
        self.shop, self.structure, self.origin, self.library = shop, structure, origin, library
        self.regression = shop.regression(structure, library, samples)
        self.to_beat = to_beat
        self.tried: list[Candidate] = []

    def climb(self) -> list[Candidate]:
        library, regression = self.library, self.regression
        everything = np.arange(library.coefficients.shape[1])
        most = max(MOST_COLUMNS // self.shop.outputs, LEAST_COLUMNS)
        # Columns that were fitted together only work together, so selection starts from all of them.
        fitted = np.flatnonzero(library.coefficients.any(axis=0))
        start = np.union1d(fitted, np.append(0, everything[len(library.terms) :]))
        most = max(most, len(start))
        chosen = regression.select(everything, 0.0, most, [start] * self.shop.outputs if library.units else None)
        selections, residual = {0.0: chosen}, self._attempt(chosen, 0.0)
        if residual < NEARLY_EXACT and (exact := _exact_law(self.shop, self.structure, self.origin, library, chosen)):
            return exact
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
        return self.tried + self._sharpened(self._leader())

    def _sharpened(self, best: Candidate) -> list[Candidate]:
        """The exact law, if refitting the units on unrounded samples reaches one."""
        if not best.draft.units or not best.errors[0] < NEARLY_EXACT:
            return []
        pairs = self.shop.pairs(self.structure, SCALING_SAMPLES, rounded=False)
        draft = JointFit(best.draft, *pairs).finished(best.draft)
        return _exact_law(self.shop, self.structure, self.origin, draft, draft.supports)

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
        """The best so far. A long run is dear, so only a candidate that would lead the whole search undergoes one."""
        while (best := ranked(self.tried)[0]).long_run == LongRun.NOT_TRIED and best.merit < self.to_beat:
            self.tried[self.tried.index(best)] = self.shop.checked(best)
        return best


def _first(chosen: list[np.ndarray], share: float) -> list[np.ndarray]:
    return [columns[: max(int(share * len(columns)), 1)] for columns in chosen]
