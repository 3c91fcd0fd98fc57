"""The order in which laws are tried on a film."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hpcgcnn.identify.automata import tabulated_laws
from hpcgcnn.identify.candidates import NEARLY_EXACT, Candidate, LongRun, Origin, Structure, Vocabulary
from hpcgcnn.identify.ladder import FINAL_SAMPLES, SAMPLES, mixed_laws, polynomial_laws
from hpcgcnn.identify.lattice_workshop import LatticeWorkshop
from hpcgcnn.identify.lines import Start, race, sowings
from hpcgcnn.identify.neighbourhoods import Neighbourhoods
from hpcgcnn.identify.standings import Standings
from hpcgcnn.identify.trainings import baselines, unrolled, unrounded
from hpcgcnn.identify.true_law import correct_for_noise, noise_behind
from hpcgcnn.running.driver import Driver
from hpcgcnn.running.round import Work

CELLS, DIFFERENCES, FROM_ZERO = Vocabulary
FARTHEST = (12, 6, 3)  # the radius that is looked at once, for a fast drift, in 1, 2 and 3 dimensions
FAR_GAIN = 0.7  # of the one-step error. So wide a law is kept only for a clear gain: it can win by luck.
CLIMBS = 5
AUTOMATON_REACHES = ((1, 1), (1, 2), (2, 1), (3, 1), (2, 2))
SHORT_LAW = 16  # parameters for each channel
AMPLE_ERROR = 1e-6  # at every horizon: a larger law could do better, but no user would notice
NEAR_ZERO = 10  # spreads between the mean and zero, within which zero may be the law's natural origin
LARGEST_BASE = 150  # parameters of a polynomial law that pursuit builds on
MIXES = 2
UNROLLED = 3

Training = Callable[[], list[Candidate]]


class Search:
    def __init__(self, shop: LatticeWorkshop, driver: Driver) -> None:
        self.shop, self.driver, self.neighbourhoods = shop, driver, Neighbourhoods(shop)
        [found] = driver.map(list[Candidate], [partial(baselines, shop)], "baselines")
        self.standings = Standings(found, shop.judge.cells)
        self._tried: list[Structure] = []
        self._examined: list[Candidate] = []

    def run(self) -> Standings:
        """Each step ends the search if it finds a law that leaves nothing worth finding."""
        if not self._as_automaton() and not self._polynomials() and not self._is_ample():
            self._pursue()
            self._mix()
            if not self._settled():
                work = list(self._unrollings())
                self.standings.candidates += self.driver.map(Candidate, work, "training through rollouts")
        best = self.standings.best
        if best.errors[0] < NEARLY_EXACT and not best.is_exact and not self.standings.true_law:
            self._add([partial(unrounded, self.shop, best)], "last digits")
        return self.standings

    def _is_ample(self) -> bool:
        return self.standings.best.errors.max() < AMPLE_ERROR and self.standings.best.long_run == LongRun.BOUNDED

    def _as_automaton(self) -> bool:
        reaches = dict.fromkeys(self.neighbourhoods.nearest(*reach) for reach in AUTOMATON_REACHES)
        structure = next((Structure(reach) for reach in reaches if self.shop.table(Structure(reach))), None)
        if structure is None:
            return False
        for each in dict.fromkeys([structure, replace(structure, symmetric=not self.shop.symmetries)]):
            self._try([each])
            if not self.standings.best.is_exact:
                self.standings.candidates += race(self.shop, self.driver, [(each, None)], self.standings.best.merit)
            if self.standings.best.is_exact:
                return True
        self._add([partial(tabulated_laws, self.shop, structure)], "rule table")
        return self.standings.best.is_exact

    def _polynomials(self) -> bool:
        """Try the common neighbourhoods, the simplest first, and then climb from the best to larger ones."""
        wide, at = self.shop.near + 2, self.neighbourhoods.nearest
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
            if self._is_ample() or self.standings.best.is_exact:
                return self._settled()
            self._try(self.neighbourhoods.around(self._best_structure()), self._sowings())
            if self._settled():
                return True
        if self.shop.symmetries:  # the probe that confirmed them may have been too coarse to see a slight asymmetry
            both = [replace(self._best_structure(), symmetric=symmetric) for symmetric in (True, False)]
            self._try(both, itertools.chain(self._on_many_samples(), self._sowings()))
        self._add(list(self._on_many_samples()), "polynomial laws", self._sowings())
        return self._settled()

    def _on_many_samples(self) -> Iterator[Training]:
        if len(self.shop.training.places) > 2 * SAMPLES:  # in a noisy film, weak terms show only in many samples
            yield partial(polynomial_laws, self.shop, self._best_structure(), self.standings.best.merit, FINAL_SAMPLES)

    def _look_far(self) -> None:
        """For a drift that outruns the usual neighbourhoods, and the probe that confirmed the symmetries too."""
        reach = self.neighbourhoods.nearest(FARTHEST[self.shop.film.dimensions - 1], 1)
        candidates = self.standings.candidates
        before, nearer = len(candidates), min(candidate.errors[0] for candidate in candidates)
        first_climb = self._fittings(self.neighbourhoods.around(self._best_structure()))
        self._try([Structure(reach, symmetric=not self.shop.symmetries)], itertools.chain(first_climb, self._sowings()))
        candidates[before:] = [c for c in candidates[before:] if c.errors[0] < FAR_GAIN * nearer]

    def _pursue(self) -> None:
        to_beat = self.standings.best.merit
        self.standings.candidates += race(self.shop, self.driver, self._starts(), to_beat, self._unrollings)

    def _sowings(self) -> Iterator[Work]:
        """The first work of a pursuit that began now. Its first starts are the same whatever else is found."""
        for start in self._starts():
            yield from sowings(self.shop, start)

    def _starts(self) -> list[Start]:
        best, at = self._best_structure(), self.neighbourhoods.nearest
        # Polynomials make up for a nonlinearity that they lack with more lags; units may need fewer.
        brief = (c for c in self.standings.candidates if c.origin == Origin.REGRESSION and c.structure.reach.lags <= 2)
        briefest = [c.structure.reach for c in sorted(brief, key=lambda c: c.score)[:1]]
        reaches = [at(self.shop.near, 1), at(1, 2), *briefest, best.reach]
        plain = [Structure(reach) for reach in reaches]
        if self.shop.symmetries:
            plain[-1] = replace(plain[-1], symmetric=best.symmetric)
            plain.append(Structure(reaches[-2], symmetric=False))
        starts: list[Start] = [(each, None) for each in dict.fromkeys(plain) if self.neighbourhoods.is_feasible(each)]
        base = next((c for c in self.standings.regressions if c.draft.size <= LARGEST_BASE), None)
        if base and not base.draft.is_linear:
            starts.append((base.structure, base.draft))
        return starts

    def _mix(self) -> None:
        """With the nonlinearity found, other terms and a larger neighbourhood may now pay."""
        for _ in range(MIXES):
            best = self.standings.best
            if best.is_exact or not best.draft.units:
                return
            around = self.neighbourhoods.around(best.structure)[1:]
            larger = [s for s in around if s.reach.radius >= best.structure.reach.radius]
            structures = filter(self.neighbourhoods.is_feasible, [best.structure, *larger[-1:]])
            work = [partial(mixed_laws, self.shop, structure, best, best.merit) for structure in structures]
            self._add(work, "mixed laws", self._unrollings())
            if self.standings.best.structure == best.structure:
                return

    def _unrollings(self, newcomers: Iterable[Candidate] = ()) -> Iterator[Callable[[], Candidate]]:
        """The work of training the leading candidates through rollouts."""
        if not (self.shop.deck.fit.samples or self.shop.film.levels):
            yield from (partial(unrolled, self.shop, leader) for leader in self.standings.leaders(newcomers)[:UNROLLED])

    def _settled(self) -> bool:
        """Whether the best law is exact, or misses nothing but faint measurement noise."""
        best = self.standings.best
        if best.is_exact:
            self._try_from_zero(best)
            return True
        if best in self._examined or not 0 < best.draft.size <= SHORT_LAW * self.shop.outputs:
            return False
        self._examined.append(best)
        [noise] = self.driver.map(np.ndarray, [partial(noise_behind, self.shop, best)], "noise")
        if not noise.size:
            return False
        self._try_from_zero(best)
        correct_for_noise(self.shop, self.driver, self.standings, best, noise)
        return self.standings.true_law is not None

    def _try_from_zero(self, best: Candidate) -> None:
        """A polynomial is often shorter about the zero of the data's own units than about their mean."""
        if best.draft.degree > 1 and np.abs(self.shop.scaling(np.zeros(1))).max() < NEAR_ZERO:
            self._try([replace(best.structure, vocabulary=FROM_ZERO)])

    def _fittings(self, structures: Iterable[Structure]) -> Iterator[Training]:
        for structure in dict.fromkeys(structures):
            if structure not in self._tried and self.neighbourhoods.is_feasible(structure):
                yield partial(polynomial_laws, self.shop, structure, self.standings.best.merit)

    def _try(self, structures: Sequence[Structure], likely: Iterable[Work] = ()) -> None:
        self._add(list(self._fittings(structures)), "polynomial laws", likely)
        self._tried += structures

    def _add(self, work: Sequence[Training], label: str, likely: Iterable[Work] = ()) -> None:
        found = self.driver.map(list[Candidate], work, label, likely, range(len(work)))  # the later are the larger
        self.standings.candidates += itertools.chain(*found)

    def _best_structure(self) -> Structure:
        structures = (c.structure for c in self.standings.regressions if c.structure.vocabulary != FROM_ZERO)
        return next(structures, Structure(self.neighbourhoods.nearest(1, 1)))
