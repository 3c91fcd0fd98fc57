"""Scoring a design on what lies beyond each of its fits."""

from dataclasses import dataclass, replace

import numpy as np

from hpcgcnn.forecast.designs import Design
from hpcgcnn.forecast.folds import Folds
from hpcgcnn.forecast.learner import Effort, Learner
from hpcgcnn.forecast.predictor import Predictor


@dataclass(frozen=True, eq=False)
class Trial:
    """A design's fits to the whole record, from one start or more, and the mean of their validation forecasts."""

    design: Design
    predictors: list[Predictor]
    forecasts: dict[int, np.ndarray]  # by horizon

    def merged(self, other: "Trial") -> "Trial":
        predictors = self.predictors + other.predictors
        share = len(other.predictors) / len(predictors)
        forecasts = {h: mine + share * (other.forecasts[h] - mine) for h, mine in self.forecasts.items()}
        return replace(self, predictors=predictors, forecasts=forecasts)


def validated(folds: Folds, design: Design, effort: Effort, seed: int, start: int) -> Trial | None:
    """None if the design needs more data than the first fold has."""
    learner = Learner(design, effort, seed, start)
    horizons = [horizon for horizon in folds.horizons if design.serves(horizon)]
    parts = []
    for stop, origins in folds.parts():
        if (predictor := learner.fit(folds.record, stop)) is None:
            return None
        parts.append(predictor.forecast(folds.record, origins, horizons))
    final = learner.fit(folds.record)
    if final is None:
        return None
    return Trial(design, [final], dict(zip(horizons, np.concatenate(parts).T, strict=True)))
