"""From the search's ranking to the law that is returned: refitted on all frames, and run for long."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from hpcgcnn.lattice.footage import Footage
from hpcgcnn.running.driver import Driver
from hpcgcnn.settings.sections import Deck
from hpcgcnn.training.auto.account import candidate_table, summary_of
from hpcgcnn.training.auto.candidates import BASELINES, Candidate, LongRun
from hpcgcnn.training.auto.lattice_workshop import LatticeWorkshop
from hpcgcnn.training.auto.search import Search
from hpcgcnn.training.auto.trainings import on_all_frames, steadied
from hpcgcnn.training.fitted import Fitted

REFIT_TOLERANCE = 0.05  # in score: a refit that does worse than this on frames that it has seen has gone wrong


@dataclass(frozen=True)
class _Outcome:
    """Of a candidate's long runs."""

    long_run: LongRun
    steadier: list[Candidate] = field(default_factory=list)  # to try next, if it left the data's range
    refit: Candidate | None = None  # on all frames, if that does no worse


def fit_law(footage: Footage, deck: Deck, driver: Driver) -> Fitted:
    with np.errstate(all="ignore"):  # candidates are expected to overflow, and are ranked last when they do
        shop = LatticeWorkshop(footage, deck, driver)
        search = Search(shop, driver)
        search.run()
        judged, final = _first_to_last(search, driver)
        summary = summary_of(search, judged, refitted=final is not judged)
        return Fitted(shop.law(final), shop.law(judged), summary, {"candidates": candidate_table(search)})


def _first_to_last(search: Search, driver: Driver) -> tuple[Candidate, Candidate]:
    """The best candidate that survives the full long runs, and the form in which it does. The baselines always do."""
    finals: dict[Candidate, Candidate] = {}
    while (best := search.ranking[0]) not in finals:
        [outcome] = driver.map(_Outcome, [partial(_endure, search, best)], "long runs")
        judged = search.candidates[search.candidates.index(best)] = replace(best, long_run=outcome.long_run)
        search.candidates += outcome.steadier
        if search.true_law is best:
            search.true_law = judged if judged.long_run == LongRun.BOUNDED else None
        finals[judged] = outcome.refit or judged
    return best, finals[best]


def _endure(search: Search, candidate: Candidate) -> _Outcome:
    shop = search.shop
    if candidate.origin in BASELINES:
        return _Outcome(LongRun.BOUNDED)
    if not shop.deck.fit.samples and not candidate.is_exact:
        refit = on_all_frames(shop, candidate, search.noise)
        if refit.score < candidate.score + REFIT_TOLERANCE and shop.long_run(refit, full=True) == LongRun.BOUNDED:
            return _Outcome(LongRun.BOUNDED, refit=replace(refit, long_run=LongRun.BOUNDED))
    verdict = shop.long_run(candidate, full=True)
    return _Outcome(verdict, [] if verdict == LongRun.BOUNDED else steadied(shop, candidate))
