"""From the search's ranking to the law that is returned: refitted on all frames, and run for long."""

from dataclasses import replace
from functools import partial

import numpy as np

from hpcgcnn.lattice.footage import Footage
from hpcgcnn.running.driver import Driver
from hpcgcnn.settings.sections import Deck
from hpcgcnn.training.auto.account import candidate_table, summary_of
from hpcgcnn.training.auto.candidates import Candidate, LongRun, Origin
from hpcgcnn.training.auto.lattice_workshop import LatticeWorkshop
from hpcgcnn.training.auto.search import Search
from hpcgcnn.training.auto.trainings import on_all_frames
from hpcgcnn.training.fitted import Fitted

REFIT_TOLERANCE = 0.05  # in score: a refit that does worse than this on frames that it has seen has gone wrong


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
    confirmed: list[tuple[Candidate, Candidate]] = []
    while not (winner := [pair for pair in confirmed if pair[0] is search.ranking[0]]):
        best = search.ranking[0]
        [(long_run, refit)] = driver.map(
            tuple[LongRun, Candidate | None], [partial(_endure, search, best)], "long runs"
        )
        judged = search.candidates[search.candidates.index(best)] = replace(best, long_run=long_run)
        if search.true_law is best:
            search.true_law = judged if long_run == LongRun.BOUNDED else None
        confirmed.append((judged, refit or judged))
    return winner[0]


def _endure(search: Search, candidate: Candidate) -> tuple[LongRun, Candidate | None]:
    """How the candidate's long runs end; and its refit on all frames, if that does no worse."""
    shop = search.shop
    if candidate.origin in (Origin.LAST_FRAME, Origin.MEAN):
        return LongRun.BOUNDED, None
    verdict = shop.long_runs.full(shop.law(candidate))
    if verdict == LongRun.DIVERGES or shop.deck.fit.samples:
        return verdict, None
    refit = on_all_frames(shop, candidate, search.noise)
    sound = refit.score < candidate.score + REFIT_TOLERANCE
    return verdict, refit if sound and shop.long_runs.full(shop.law(refit)) in (LongRun.BOUNDED, verdict) else None
