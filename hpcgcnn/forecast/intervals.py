"""Prediction intervals, from errors on data that the networks had not seen."""

from dataclasses import dataclass

import numpy as np

from hpcgcnn.forecast.bending import bent, unbent

PROBABILITIES = np.linspace(0, 1, 1001)
CHOICES = 6  # the errors also chose the model, which flatters them as about this many fitted parameters would


@dataclass(frozen=True, eq=False)
class Intervals:
    """One row for each horizon. An interval is even about the bent forecast, so it widens with the level."""

    errors: np.ndarray  # the sizes of bent errors, at PROBABILITIES
    bends: np.ndarray
    independent: np.ndarray  # how many independent errors those came from
    floor: float  # a level that the series keeps falling to and never below, such as no rain; or -inf

    def around(self, forecasts: np.ndarray, coverage: float) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper ends, for scaled forecasts (origins, horizons)."""
        from scipy.special import ndtri, stdtrit

        # Few errors understate their own spread: widen as Student's t is wider than the normal law.
        tail = (1 + coverage) / 2
        widening = stdtrit(self.independent, tail) / ndtri(tail) * np.sqrt(1 + CHOICES / self.independent)
        lower, upper = np.empty((2, *forecasts.shape))
        for column, (errors, bend) in enumerate(zip(self.errors, self.bends, strict=True)):
            half = widening[column] * np.interp(coverage, PROBABILITIES, errors)
            centre = bent(forecasts[:, column], bend)
            lower[:, column], upper[:, column] = unbent(centre - half, bend), unbent(centre + half, bend)
        return np.maximum(lower, self.floor), upper
