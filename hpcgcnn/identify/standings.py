"""The candidates that a search has found so far, and which of them lead."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hpcgcnn.identify.candidates import BASELINES, Candidate, Origin, ranked

ONE_STEP_FITS = (Origin.REGRESSION, Origin.PURSUIT)


def _by_promise(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted((c for c in candidates if math.isfinite(c.score)), key=lambda candidate: candidate.promise)


@dataclass
class Standings:
    candidates: list[Candidate]
    judged_cells: int
    noise: np.ndarray | None = None  # standardised, once a law has been found to miss nothing else
    true_law: Candidate | None = None  # that law, if the noise is faint

    @property
    def ranking(self) -> list[Candidate]:
        """By merit, but for a true law, or a baseline that the best does not clearly beat: that comes first."""
        ranking, doubt = ranked(self.candidates), 1 / math.sqrt(self.judged_cells)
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

    @property
    def best(self) -> Candidate:
        return self.ranking[0]

    @property
    def regressions(self) -> list[Candidate]:
        """The polynomial laws, the most promising first."""
        return _by_promise(c for c in self.candidates if c.origin == Origin.REGRESSION)

    def leaders(self, newcomers: Iterable[Candidate]) -> list[Candidate]:
        """Of the one-step fits, with these added: the best, and then the most promising of each kind."""
        fitted = [c for c in (*self.candidates, *newcomers) if c.draft.size and c.origin in ONE_STEP_FITS]
        of_kind: dict[object, Candidate] = {}
        for candidate in _by_promise(fitted):
            of_kind.setdefault((candidate.structure, candidate.origin, candidate.draft.is_linear), candidate)
        return list(dict.fromkeys([*ranked(fitted)[:1], *of_kind.values()]))
