"""A fitted law with its validation errors, and how such candidates are ranked."""

import math
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

import numpy as np

from hpcgcnn.identify.ansatz import Ansatz
from hpcgcnn.identify.neighbourhoods import Reach
from hpcgcnn.identify.policy import POLICY
from hpcgcnn.validation.stability import Stability


class Vocabulary(StrEnum):
    CELLS = "cells"
    DIFFERENCES = "differences"
    FROM_ZERO = "cells, from zero"
    TYPED = "fit.library"


class Origin(StrEnum):
    LAST_FRAME = "the last frame"
    MEAN = "the mean"
    REGRESSION = "regression"
    PURSUIT = "pursuit"
    RULE_TABLE = "rule table"
    NOISE_CORRECTION = "noise correction"
    UNROUNDED = "unrounded samples"
    STABILISED = "more regularisation"
    ROLLOUTS = "rollouts"


BASELINES = (Origin.LAST_FRAME, Origin.MEAN)
ANY_LAGS = range(1, 2**31)
UNSTABLE = (Stability.GROWS, Stability.DIVERGES_LATE, Stability.DIVERGES)


@dataclass(frozen=True)
class Structure:
    """What a candidate is chosen from."""

    reach: Reach
    vocabulary: Vocabulary = Vocabulary.CELLS
    symmetric: bool = True  # whether it has the symmetries that the data bear out


@dataclass(frozen=True, eq=False)
class Score:
    value: float  # the mean logarithm of the errors; infinite for a law that cannot be used
    errors: np.ndarray  # the validation RMSE at each horizon, as a share of the data's standard deviation
    influence: np.ndarray  # (block, 2): each block's part in the first error's logarithm, and in the value

    def beats(self, other: "Score") -> bool:
        """Whether it is clearly better, by the scatter between blocks: overall, or at one step and no worse overall."""
        gains = np.log(max(other.errors[0], POLICY.exact) / max(self.errors[0], POLICY.exact)), other.value - self.value
        doubts = POLICY.clear * math.sqrt(len(self.influence)) * (other.influence - self.influence).std(axis=0)
        return bool(gains[1] > doubts[1] or (gains[0] > doubts[0] and gains[1] > -doubts[1]))


@dataclass(frozen=True, eq=False)
class Candidate:
    structure: Structure
    origin: Origin
    ansatz: Ansatz
    regularisation: float
    units: int
    lags: int  # that its terms read
    score: Score
    assimilates: bool = False
    stability: Stability = Stability.NOT_TRIED

    @cached_property
    def merit(self) -> float:
        """Lower is better: the score, with a price on whatever makes a law harder to read or to trust."""
        if self.stability == Stability.DIVERGES:
            return math.inf
        score, reach = self.score.value, self.structure.reach
        digits = max(POLICY.precise - score, 0)
        bulk = POLICY.size_price * math.log1p(self.ansatz.size) + POLICY.reach_price * (reach.lags - 1 + reach.radius)
        risk = POLICY.nonlinear_price * math.exp(min(score, 0)) * bool(self.units)
        risk += min(POLICY.lag_price + POLICY.precise_lag_price * digits, POLICY.most_lag_price) * (self.lags > 1)
        risk += POLICY.asymmetry_price * (not self.structure.symmetric)
        risk += POLICY.growth_price * (self.stability == Stability.GROWS)
        risk += POLICY.divergence_price * (self.stability == Stability.DIVERGES_LATE)
        is_centred = self.structure.vocabulary != Vocabulary.FROM_ZERO  # which reads worse, and so loses a tie
        return score + bulk * (1 + 2 * digits) + risk + POLICY.exact * is_centred

    @cached_property
    def promise(self) -> float:
        """The merit, as a starting point for other candidates."""
        return replace(self, stability=Stability.NOT_TRIED).merit + POLICY.repair_price * (self.stability in UNSTABLE)

    @property
    def is_usable(self) -> bool:
        return math.isfinite(self.merit)

    @property
    def is_exact(self) -> bool:
        return self.is_usable and self.score.value <= math.log(POLICY.exact)

    @property
    def is_ample(self) -> bool:
        return bool(self.score.errors.max() < POLICY.ample) and self.stability not in UNSTABLE


def by_merit(candidates: Iterable[Candidate]) -> list[Candidate]:
    """The best first; among equals, the earlier."""
    return sorted(candidates, key=lambda candidate: candidate.merit)


def by_promise(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted((c for c in candidates if math.isfinite(c.score.value)), key=lambda candidate: candidate.promise)


@dataclass
class Ranking:
    candidates: list[Candidate]
    noise: np.ndarray | None = None  # standardised, once a law has been found to miss nothing else
    one_lag_suffices: bool = False  # whether that law has one lag
    true_law: Candidate | None = None  # that law, if the noise is faint

    @property
    def order(self) -> list[Candidate]:
        """By merit. But a true law comes first, and a baseline comes before the best law unless that beats it."""
        is_ample = any(c.is_ample for c in self.candidates if c.lags == 1)
        price = -math.log(POLICY.exact) if is_ample else POLICY.noisy_lag_price * self.one_lag_suffices
        order = sorted(self.candidates, key=lambda c: c.merit + price * (c.lags > 1))
        law = next((c for c in order if c.origin not in BASELINES and c.is_usable), order[0])
        baseline = next((c for c in order if c.origin in BASELINES), law)
        first = self.true_law or (law if law.score.beats(baseline.score) else baseline)
        return sorted(order, key=lambda candidate: candidate is not first)

    @property
    def best(self) -> Candidate:
        return self.order[0]

    def regressions(self, lags: Container[int] = ANY_LAGS) -> list[Candidate]:
        """The polynomial laws, the most promising first."""
        return by_promise(
            c for c in self.candidates if c.origin == Origin.REGRESSION and c.structure.reach.lags in lags
        )

    def finalists(self, newcomers: Iterable[Candidate] = ()) -> list[Candidate]:
        """Of the one-step fits: the best, the most promising of each kind, and always one that has one lag."""
        origins = (Origin.REGRESSION, Origin.PURSUIT)
        fitted = [c for c in (*self.candidates, *newcomers) if c.ansatz.size and c.origin in origins]
        of_kind: dict[object, Candidate] = {}
        for candidate in by_promise(fitted):
            of_kind.setdefault((candidate.structure, candidate.origin, not candidate.units), candidate)
        leaders = list(dict.fromkeys([*by_merit(fitted)[:1], *of_kind.values()]))[: POLICY.finalists]
        return list(dict.fromkeys([*leaders, *by_promise(c for c in fitted if c.lags == 1)[:1]]))
