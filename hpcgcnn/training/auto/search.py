"""The order in which laws are tried on a film."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hpcgcnn.running.driver import Driver
from hpcgcnn.running.round import Work
from hpcgcnn.training.auto.automata import tabulated_laws
from hpcgcnn.training.auto.candidates import (
    BASELINES,
    EXACT,
    NEARLY_EXACT,
    Candidate,
    LongRun,
    Origin,
    Structure,
    Vocabulary,
    ranked,
)
from hpcgcnn.training.auto.ladder import FINAL_SAMPLES, SAMPLES, mixed_laws, polynomial_laws
from hpcgcnn.training.auto.lattice_workshop import LEAST_SAMPLES, LatticeWorkshop
from hpcgcnn.training.auto.lines import Start, race, sowings
from hpcgcnn.training.auto.stencils import Reach
from hpcgcnn.training.auto.trainings import baselines, corrected, noise_behind, unrolled, unrounded

CELLS, DIFFERENCES, FROM_ZERO = Vocabulary
RADII = (0, 1, 2, 3, 4, 6, 8, 12)
LAGS = (1, 2, 3, 4, 6)
FARTHEST = (12, 6, 3)  # the radius that is looked at once, for a fast drift, in 1, 2 and 3 dimensions
FAR_GAIN = 0.7  # of the one-step error. So wide a law is kept only for a clear gain: it can win by luck.
MOST_TAPS = 260
CLIMBS = 5
AUTOMATON_REACHES = ((1, 1), (1, 2), (2, 1), (3, 1), (2, 2))
SHORT_LAW = 16  # parameters for each channel
FAINT_NOISE = 0.025  # of the spread. Above it, a law that also filters the noise forecasts much better.
AMPLE_ERROR = 1e-6  # at every horizon: a larger law could do better, but no user would notice
CLEAR_OF_NOISE = 2  # times the noise, by which the inputs must vary in every direction
TIE = 0.03  # in score, between laws that differ by less than the noise lets us see
NEAR_ZERO = 10  # spreads between the mean and zero, within which zero may be the law's natural origin
LARGEST_BASE = 150  # parameters of a polynomial law that pursuit builds on
MIXES = 2
UNROLLED = 3
FITTED = (Origin.REGRESSION, Origin.PURSUIT)

Training = Callable[[], list[Candidate]]


def _by_promise(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted((c for c in candidates if math.isfinite(c.score)), key=lambda candidate: candidate.promise)


class Search:
    def __init__(self, shop: LatticeWorkshop, driver: Driver) -> None:
        fit = shop.deck.fit
        self.shop, self.driver = shop, driver
        self.radii: tuple[int, ...] = RADII if fit.radius is None else (fit.radius,)
        self.lags = (fit.lags,) if fit.lags else tuple(lags for lags in LAGS if lags <= shop.lags)
        self.candidates: list[Candidate] = driver.map(list[Candidate], [partial(baselines, shop)], "baselines")[0]
        self.noise: np.ndarray | None = None  # standardised, once a law has been found to miss nothing else
        self.true_law: Candidate | None = None  # that law, if the noise is faint
        self._structures: list[Structure] = []
        self._examined: list[Candidate] = []

    @property
    def ranking(self) -> list[Candidate]:
        """By merit, but for a true law, or a baseline that the best does not clearly beat: that comes first."""
        ranking, doubt = ranked(self.candidates), 1 / math.sqrt(self.shop.judge.cells)
        best = ranking[0]
        unbeaten = (
            c
            for c in ranking
            if c.origin in BASELINES
            and c.score <= best.score + doubt
            and c.errors[0] <= best.errors[0] * (1 + 2 * doubt)
        )
        first = self.true_law or next(unbeaten, best)
        return sorted(ranking, key=lambda candidate: candidate is not first)

    def run(self) -> None:
        """Each step ends the search if it finds a law that leaves nothing worth finding."""
        if not self._as_automaton() and not self._polynomials() and not self._is_ample():
            self._pursue()
            self._mix()
            if not self._settled():
                self.candidates += self.driver.map(Candidate, list(self._unrollings()), "training through rollouts")
        best = self.ranking[0]
        if best.errors[0] < NEARLY_EXACT and not best.is_exact and not self.true_law:
            self._add([partial(unrounded, self.shop, best)], "last digits")

    def _is_ample(self) -> bool:
        return self.ranking[0].errors.max() < AMPLE_ERROR and self.ranking[0].long_run == LongRun.BOUNDED

    def _as_automaton(self) -> bool:
        reaches = dict.fromkeys(self._nearest(*reach) for reach in AUTOMATON_REACHES)
        structure = next((Structure(reach) for reach in reaches if self.shop.table(Structure(reach))), None)
        if structure is None:
            return False
        for each in dict.fromkeys([structure, replace(structure, symmetric=not self.shop.symmetries)]):
            self._try([each])
            if not self.ranking[0].is_exact:
                self.candidates += race(self.shop, self.driver, [(each, None)], self.ranking[0].merit)
            if self.ranking[0].is_exact:
                return True
        self._add([partial(tabulated_laws, self.shop, structure)], "rule table")
        return self.ranking[0].is_exact

    def _polynomials(self) -> bool:
        """Try the common neighbourhoods, the simplest first, and then climb from the best to larger ones."""
        wide, at = self.shop.near + 2, self._nearest
        openings = (
            [Structure(at(1, 1))],
            [*(Structure(at(radius, 1)) for radius in (0, 2, wide)), Structure(at(1, 1), DIFFERENCES)],
            [Structure(at(radius, 2), words) for radius in (0, 1, wide - 1) for words in (DIFFERENCES, CELLS)],
        )
        for opening in openings:
            self._try(opening, self._sowings() if opening is openings[-1] else ())
            if self._settled():
                return True
        if not self._is_ample():
            self._look_far()
        for _ in range(CLIMBS):
            if self._is_ample() or self.ranking[0].is_exact:
                return self._settled()
            self._try(self._around(self._best_structure()), self._sowings())
            if self._settled():
                return True
        if self.shop.symmetries:  # the probe that confirmed them may have been too coarse to see a slight asymmetry
            both = [replace(self._best_structure(), symmetric=symmetric) for symmetric in (True, False)]
            self._try(both, itertools.chain(self._on_many_samples(), self._sowings()))
        self._add(list(self._on_many_samples()), "polynomial laws", self._sowings())
        return self._settled()

    def _on_many_samples(self) -> Iterator[Training]:
        if len(self.shop.training.places) > 2 * SAMPLES:  # in a noisy film, weak terms show only in many samples
            yield partial(polynomial_laws, self.shop, self._best_structure(), self.ranking[0].merit, FINAL_SAMPLES)

    def _look_far(self) -> None:
        """For a drift that outruns the usual neighbourhoods, and the probe that confirmed the symmetries too."""
        reach = self._nearest(FARTHEST[self.shop.film.dimensions - 1], 1)
        before, nearer = len(self.candidates), min(candidate.errors[0] for candidate in self.candidates)
        first_climb = self._fittings(self._around(self._best_structure()))
        self._try([Structure(reach, symmetric=not self.shop.symmetries)], itertools.chain(first_climb, self._sowings()))
        self.candidates[before:] = [c for c in self.candidates[before:] if c.errors[0] < FAR_GAIN * nearer]

    def _pursue(self) -> None:
        self.candidates += race(self.shop, self.driver, self._starts(), self.ranking[0].merit, self._unrollings)

    def _sowings(self) -> Iterator[Work]:
        """The first work of a pursuit that began now. Its first starts are the same whatever else is found."""
        for start in self._starts():
            yield from sowings(self.shop, start)

    def _starts(self) -> list[Start]:
        best = self._best_structure()
        # Polynomials make up for a nonlinearity that they lack with more lags; units may need fewer.
        brief = (c for c in self.candidates if c.origin == Origin.REGRESSION and c.structure.reach.lags <= 2)
        briefest = [c.structure.reach for c in sorted(brief, key=lambda c: c.score)[:1]]
        reaches = [self._nearest(self.shop.near, 1), self._nearest(1, 2), *briefest, best.reach]
        plain = [Structure(reach) for reach in reaches]
        if self.shop.symmetries:
            plain[-1] = replace(plain[-1], symmetric=best.symmetric)
            plain.append(Structure(reaches[-2], symmetric=False))
        starts: list[Start] = [(structure, None) for structure in dict.fromkeys(plain) if self._is_feasible(structure)]
        base = next((c for c in self._regressions() if c.draft.size <= LARGEST_BASE), None)
        if base and not base.draft.is_linear:
            starts.append((base.structure, base.draft))
        return starts

    def _mix(self) -> None:
        """With the nonlinearity found, other terms and a larger neighbourhood may now pay."""
        for _ in range(MIXES):
            best = self.ranking[0]
            if best.is_exact or not best.draft.units:
                return
            larger = [s for s in self._around(best.structure)[1:] if s.reach.radius >= best.structure.reach.radius]
            structures = filter(self._is_feasible, [best.structure, *larger[-1:]])
            work = [partial(mixed_laws, self.shop, structure, best, best.merit) for structure in structures]
            self._add(work, "mixed laws", self._unrollings())
            if self.ranking[0].structure == best.structure:
                return

    def _unrollings(self, newcomers: Iterable[Candidate] = ()) -> Iterator[Callable[[], Candidate]]:
        """The work of training through rollouts: the best candidate, and the most promising of each kind."""
        if self.shop.deck.fit.samples or self.shop.film.levels:
            return
        fitted = [c for c in (*self.candidates, *newcomers) if c.draft.size and c.origin in FITTED]
        leaders: dict[object, Candidate] = {}
        for candidate in _by_promise(fitted):
            leaders.setdefault((candidate.structure, candidate.origin, candidate.draft.is_linear), candidate)
        for candidate in list(dict.fromkeys([*ranked(fitted)[:1], *leaders.values()]))[:UNROLLED]:
            yield partial(unrolled, self.shop, candidate)

    def _settled(self) -> bool:
        """Whether the best law is exact, or misses nothing but faint measurement noise."""
        best = self.ranking[0]
        if best.is_exact:
            self._try_from_zero(best)
            return True
        if best in self._examined or not 0 < best.draft.size <= SHORT_LAW * self.shop.outputs:
            return False
        self._examined.append(best)
        [noise] = self.driver.map(np.ndarray, [partial(noise_behind, self.shop, best)], "noise")
        if not noise.size:
            return False
        self.noise = noise
        self._try_from_zero(best)
        rivals = {best.structure: best}
        for candidate in self._regressions():
            if candidate.structure.reach == best.structure.reach and candidate.score < best.score + TIE:
                rivals.setdefault(candidate.structure, candidate)
        work = [partial(corrected, self.shop, rival, self.noise) for rival in rivals.values()]
        laws = self.driver.map(Candidate, work, "noise correction")
        self.candidates += laws
        tied = [law for law in ranked(laws) if law.merit < best.merit + TIE]
        if tied and self._is_faint(self.noise.max(), best.structure):
            self.true_law = min(tied, key=lambda law: law.draft.size)
        return self.true_law is not None

    def _is_faint(self, noise: float, structure: Structure) -> bool:
        """Whether the noise is small in every direction. A smooth field has directions that hold little else."""
        inputs, _ = self.shop.pairs(structure, SAMPLES)
        variances = np.linalg.eigvalsh(inputs @ inputs.T / len(inputs.T))
        return bool(noise < FAINT_NOISE and not (variances[variances > EXACT] < (CLEAR_OF_NOISE * noise) ** 2).any())

    def _try_from_zero(self, best: Candidate) -> None:
        """A polynomial is often shorter about the zero of the data's own units than about their mean."""
        if best.draft.degree > 1 and np.abs(self.shop.scaling(np.zeros(1))).max() < NEAR_ZERO:
            self._try([replace(best.structure, vocabulary=FROM_ZERO)])

    def _fittings(self, structures: Iterable[Structure]) -> Iterator[Training]:
        for structure in dict.fromkeys(structures):
            if structure not in self._structures and self._is_feasible(structure):
                yield partial(polynomial_laws, self.shop, structure, self.ranking[0].merit)

    def _try(self, structures: Sequence[Structure], likely: Iterable[Work] = ()) -> None:
        self._add(list(self._fittings(structures)), "polynomial laws", likely)
        self._structures += structures

    def _add(self, work: Sequence[Training], label: str, likely: Iterable[Work] = ()) -> None:
        """The later pieces are the larger ones, and ranks end closer together if those go first."""
        self.candidates += itertools.chain(*self.driver.map(list[Candidate], work[::-1], label, likely)[::-1])

    def _is_feasible(self, structure: Structure) -> bool:
        small = structure.reach <= self._nearest(1, 1) or len(self.shop.taps(structure)) <= MOST_TAPS
        return small and len(self.shop.pairs(structure, LEAST_SAMPLES)[0].T) >= LEAST_SAMPLES

    def _regressions(self) -> list[Candidate]:
        return _by_promise(c for c in self.candidates if c.origin == Origin.REGRESSION)

    def _best_structure(self) -> Structure:
        structures = (c.structure for c in self._regressions() if c.structure.vocabulary != FROM_ZERO)
        return next(structures, Structure(self._nearest(1, 1)))

    def _nearest(self, radius: int, lags: int) -> Reach:
        """The reach closest to this one that the settings and the film allow."""
        return Reach(min(self.radii, key=lambda r: abs(r - radius)), min(self.lags, key=lambda n: abs(n - lags)))

    def _around(self, structure: Structure) -> list[Structure]:
        r, n = self.radii.index(structure.reach.radius), self.lags.index(structure.reach.lags)
        moves = ((r + 1, n), (r, n + 1), (r + 1, n + 1), (r - 1, n + 1))
        reaches = [
            Reach(self.radii[r], self.lags[n]) for r, n in moves if 0 <= r < len(self.radii) and n < len(self.lags)
        ]
        other = CELLS if structure.vocabulary == DIFFERENCES else DIFFERENCES
        return [replace(structure, vocabulary=other), *(replace(structure, reach=reach) for reach in reaches)]
