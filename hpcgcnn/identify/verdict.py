"""From the search's ranking to the law that is returned: refitted on all frames, and run for long."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from hpcgcnn.identify.account import candidate_table, summary_of
from hpcgcnn.identify.candidates import BASELINES, Candidate, LongRun
from hpcgcnn.identify.fitted import Fitted
from hpcgcnn.identify.lattice_workshop import LatticeWorkshop
from hpcgcnn.identify.search import Search
from hpcgcnn.identify.stability import FULL_PARTS
from hpcgcnn.identify.standings import Standings
from hpcgcnn.identify.trainings import on_all_frames, steadied
from hpcgcnn.running.driver import Driver
from hpcgcnn.settings.sections import Deck
from hpcgcnn.simulation.footage import Footage

REFIT_TOLERANCE = 0.05  # in score: a refit that does worse than this on frames that it has seen has gone wrong


def fit_law(footage: Footage, deck: Deck, driver: Driver) -> Fitted:
    with np.errstate(all="ignore"):  # candidates are expected to overflow, and are ranked last when they do
        shop = LatticeWorkshop(footage, deck, driver)
        standings = Search(shop, driver).run()
        judged, final = _survivor(shop, standings, driver)
        details = {"candidates": candidate_table(standings, shop.judge.horizons)}
        summary = summary_of(shop, standings, judged, refitted=final is not judged)
        return Fitted(shop.law(final), shop.law(judged), summary, details)


def _survivor(shop: LatticeWorkshop, standings: Standings, driver: Driver) -> tuple[Candidate, Candidate]:
    """The best candidate that survives the full long runs, and the form in which it does. The baselines always do."""
    finals: dict[Candidate, Candidate] = {}
    while (best := standings.best) not in finals:
        refit = _refit(shop, best, standings.noise, driver)
        verdict = LongRun.BOUNDED if refit or best.origin in BASELINES else _long_run(shop, best, driver)
        judged = standings.candidates[standings.candidates.index(best)] = replace(best, long_run=verdict)
        if verdict != LongRun.BOUNDED:
            standings.candidates += driver.map(list[Candidate], [partial(steadied, shop, best)], "steadying")[0]
        if standings.true_law is best:
            standings.true_law = judged if verdict == LongRun.BOUNDED else None
        finals[judged] = refit or judged
    return best, finals[best]


def _refit(shop: LatticeWorkshop, candidate: Candidate, noise: np.ndarray | None, driver: Driver) -> Candidate | None:
    """The candidate fitted on all frames, if that does no worse and survives the long runs."""
    if candidate.origin in BASELINES or shop.deck.fit.samples or candidate.is_exact:
        return None
    work = partial(on_all_frames, shop, candidate, noise)
    [refit] = driver.map(Candidate, [work], "all frames", _long_runs(shop, candidate))
    is_sound = refit.score < candidate.score + REFIT_TOLERANCE and _long_run(shop, refit, driver) == LongRun.BOUNDED
    return replace(refit, long_run=LongRun.BOUNDED) if is_sound else None


def _long_runs(shop: LatticeWorkshop, candidate: Candidate) -> list[Callable[[], LongRun]]:
    return [partial(shop.long_run, candidate, part) for part in range(min(FULL_PARTS, len(shop.long_runs.stretches)))]


def _long_run(shop: LatticeWorkshop, candidate: Candidate, driver: Driver) -> LongRun:
    """The worst verdict of any part."""
    verdicts = driver.map(LongRun, _long_runs(shop, candidate), "long runs")
    return max([LongRun.BOUNDED, *verdicts], key=list(LongRun).index)
