"""A fitted law with its held-out score, and how such candidates are ranked."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

import numpy as np

from hpcgcnn.identify.draft import Draft
from hpcgcnn.identify.stencils import Reach

EXACT = 1e-12  # errors below this share of the data's spread are rounding, and all equal
QUANTUM = 2.0**-22  # of the spread: what a film's samples are rounded to, except in looking for an exact law
NEARLY_EXACT = 4 * QUANTUM
# Prices are in the logarithm of the error.
SIZE_PRICE = 0.002  # of e times as many parameters
REACH_PRICE = 0.001  # of one more lag, or one more cell of radius
AMPLE = -3.0  # in score. Beyond it, digits come cheaper than a short law, and those two prices rise.
ASYMMETRY_PRICE = 0.01  # of giving up symmetries that the data confirmed
NONLINEAR_PRICE = 0.08  # times the error: a law that explains little is least to be trusted outside the data
GROWTH_PRICE = math.log(3)  # of leaving the data's range in a long run
ESCAPE_PRICE = 0.3


class Vocabulary(StrEnum):
    CELLS = "cells"
    DIFFERENCES = "differences"
    FROM_ZERO = "cells, from zero"


class Origin(StrEnum):
    LAST_FRAME = "the last frame"
    MEAN = "the mean"
    REGRESSION = "regression"
    PURSUIT = "pursuit"
    RULE_TABLE = "rule table"
    NOISE_CORRECTION = "noise correction"
    UNROUNDED = "unrounded samples"
    STEADIED = "more jitter"
    ROLLOUTS = "rollouts"


BASELINES = (Origin.LAST_FRAME, Origin.MEAN)


class LongRun(StrEnum):
    NOT_TRIED = "not tried"
    BOUNDED = "bounded"
    GROWS = "grows"
    HELD = "held"  # it would diverge, so its direct term passes through a saturating unit
    DIVERGES = "diverges"


ESCAPING = (LongRun.GROWS, LongRun.HELD, LongRun.DIVERGES)


@dataclass(frozen=True)
class Structure:
    """What a candidate is built from."""

    reach: Reach
    vocabulary: Vocabulary = Vocabulary.CELLS
    symmetric: bool = True  # whether it has the symmetries that the data confirmed


@dataclass(frozen=True, eq=False)
class Candidate:
    structure: Structure
    origin: Origin
    draft: Draft
    jitter: float
    units: int
    errors: np.ndarray  # held-out RMSE at each horizon, as a share of the data's spread
    score: float  # the mean logarithm of those errors; infinite for a law that cannot be used
    long_run: LongRun = LongRun.NOT_TRIED

    @cached_property
    def merit(self) -> float:
        """Lower is better: the score, with a price on whatever makes a law harder to read or to trust."""
        if self.long_run == LongRun.DIVERGES:
            return math.inf
        reach = self.structure.reach
        bulk = SIZE_PRICE * math.log1p(self.draft.size) + REACH_PRICE * (reach.lags - 1 + reach.radius)
        risk = NONLINEAR_PRICE * math.exp(min(self.score, 0)) * (not self.draft.is_linear)
        risk += ASYMMETRY_PRICE * (not self.structure.symmetric)
        risk += GROWTH_PRICE * (self.long_run in (LongRun.GROWS, LongRun.HELD))
        return self.score + bulk * (1 + 2 * max(AMPLE - self.score, 0)) + risk

    @cached_property
    def promise(self) -> float:
        """The merit, with little said against a failed long run: a neighbour or a retraining may well pass."""
        return replace(self, long_run=LongRun.NOT_TRIED).merit + ESCAPE_PRICE * (self.long_run in ESCAPING)

    @property
    def is_usable(self) -> bool:
        return math.isfinite(self.merit)

    @property
    def is_exact(self) -> bool:
        return self.is_usable and self.score <= math.log(EXACT)


def ranked(candidates: Iterable[Candidate]) -> list[Candidate]:
    """The best first; among equals, the earlier."""
    return sorted(candidates, key=lambda candidate: candidate.merit)
