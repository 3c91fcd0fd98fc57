"""Prediction intervals, from errors on data that the predictors had not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hpcgcnn.forecast.policy import POLICY
from hpcgcnn.forecast.record import TINY, Normalisation, Record, correlation_time, inverse_log, log_transform

QUANTILES, FEW_QUANTILES = 1001, 41
CHOICES = 6  # the errors also chose the model, which flatters them as about this many fitted parameters would
LOG_STRENGTHS = (0.0, 1.0, 3.0, 10.0, 30.0)
FEWEST_INDEPENDENT = 3
GUIDE_WEIGHT = 16  # the independent errors that a guide counts as, at most
LARGEST_LOG_ERROR = 0.7  # larger errors of a logarithm would make the upper end explode
LEAST_ERROR = 1e-12  # rounding, in scaled units
LARGEST_MEAN_COUNT = 20  # larger counts are as good as continuous
LEAST_DISPERSION = 0.5  # whole numbers that vary less than this are no counts of chance events
POISSON = 1 + 1e-6  # a dispersion


@dataclass(frozen=True, eq=False)
class Intervals:
    """One row for each horizon. An interval is even about the forecast's log transform, so it widens with the level.

    That of counts is the negative binomial distribution's instead, which is as skewed as they are.
    """

    errors: np.ndarray  # evenly spaced quantiles of the sizes of transformed errors
    log_strengths: np.ndarray
    independent: np.ndarray  # how many independent errors those came from
    floor: float  # a scaled level that the series keeps falling to and never below, such as no rain; or -inf
    dispersions: np.ndarray | None = None  # of counts: the errors' variance over the mean

    def half_widths(self, coverage: float) -> np.ndarray:
        from scipy.special import ndtri, stdtrit

        # Few errors understate their own spread: widen as Student's t is wider than the normal law.
        tail, probabilities = (1 + coverage) / 2, np.linspace(0, 1, self.errors.shape[1])
        widening = stdtrit(self.independent, tail) / ndtri(tail) * np.sqrt(1 + CHOICES / self.independent)
        return widening * [np.interp(coverage, probabilities, errors) for errors in self.errors]

    def around(self, forecasts: np.ndarray, coverage: float, units: Normalisation) -> np.ndarray:
        """The lower and upper ends for forecasts (origins, horizons), all in the data's units."""
        if self.dispersions is not None:
            from scipy.special import nbdtrik

            tails = (1 + np.array([-coverage, coverage])[:, None, None]) / 2
            successes = np.maximum(forecasts, LEAST_ERROR) / (self.dispersions - 1)
            return np.ceil(nbdtrik(tails, successes, 1 / self.dispersions))
        scaled, ends = (forecasts - units.offset[0]) / units.scale[0], np.empty((2, *forecasts.shape))
        for column, (half, strength) in enumerate(zip(self.half_widths(coverage), self.log_strengths, strict=True)):
            centre = log_transform(scaled[:, column], strength)
            ends[..., column] = inverse_log(np.array([centre - half, centre + half]), strength)
        ends[0] = np.maximum(ends[0], self.floor)
        return units.restored(ends)


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Scaled forecasts at one horizon and what followed, in order of time."""

    forecast: np.ndarray
    truth: np.ndarray
    growth: float = 1.0  # by which their errors are multiplied, where they stand for those at another horizon

    @cached_property
    def independent(self) -> float:
        return len(self.truth) / correlation_time(self.forecast - self.truth) if len(self.truth) else 0.0

    def sizes(self, log_strength: float = 0.0) -> np.ndarray:
        errors = log_transform(self.forecast, log_strength) - log_transform(self.truth, log_strength)
        return self.growth * np.abs(errors) + LEAST_ERROR

    def likeliest_log_strength(self, has_floor: bool) -> float:
        """For Laplace errors, whose heavy tails keep one outlier from deciding."""

        def log_likelihood(strength: float) -> float:
            # Values that pile up on a floor have no density, and would reward any transform that stretches it.
            stretch = 1 + strength * np.maximum(self.forecast if has_floor else self.truth, 0)
            sizes = self.sizes() / stretch if has_floor else self.sizes(strength)
            each = -np.log(sizes.mean()) - np.log(stretch).mean()
            return max(self.independent, FEWEST_INDEPENDENT) * each - POLICY.log_evidence * bool(strength)

        return max(LOG_STRENGTHS, key=log_likelihood)


def calibrated(outcomes: Sequence[Outcomes], record: Record, guides: Sequence[Outcomes] = ()) -> Intervals:
    """From each horizon's outcomes on a scaled record. Where those are few or none, its guide's count for more."""
    floor, rows = record.floor, []
    is_short = bool(guides) and len(guides[0].truth) < 2 * FEW_QUANTILES
    probabilities = np.linspace(0, 1, FEW_QUANTILES if is_short else QUANTILES)
    for column, own in enumerate(outcomes):
        parts, weights = _weighted(own, guides[column] if guides else None)
        guide = guides[0] if is_short else parts[int(np.argmax(weights))]
        strength = guide.likeliest_log_strength(floor > -np.inf)
        if guides and max(strength * part.sizes(strength).mean() for part in parts) > LARGEST_LOG_ERROR:
            strength = 0.0
        quantiles = weights / weights.sum() @ [np.quantile(part.sizes(strength), probabilities) for part in parts]
        rows.append((quantiles, strength, max(weights.sum(), FEWEST_INDEPENDENT)))
    errors, strengths, independent = map(np.array, zip(*rows, strict=True))
    return Intervals(errors, strengths, independent, floor)


def suited_to_counts(
    intervals: Intervals, record: Record, units: Normalisation, outcomes: Sequence[Outcomes], guides: Sequence[Outcomes]
) -> Intervals:
    """With their dispersions, if the record holds small counts. It is in the data's units."""
    values = record.target[~np.isnan(record.target)]
    if values.min() < 0 or values.mean() > LARGEST_MEAN_COUNT or (values != np.round(values)).any():
        return intervals
    dispersions = []
    for parts, weights in map(_weighted, outcomes, guides):
        squares, means = weights @ np.array([(np.mean(p.sizes() ** 2), units.restored(p.truth).mean()) for p in parts])
        dispersions.append(squares * units.scale[0] ** 2 / max(means, weights.sum() * values.mean() / 2, TINY))
    if not values.any() or min(dispersions) < LEAST_DISPERSION:
        return intervals
    return replace(intervals, dispersions=np.maximum(dispersions, POISSON))


def _weighted(own: Outcomes, guide: Outcomes | None) -> tuple[list[Outcomes], np.ndarray]:
    """Those that hold any error, and the independent errors that each counts as. A guide only makes up a lack."""
    lack = min(guide.independent, GUIDE_WEIGHT) - own.independent if guide else 0
    pairs = [(part, weight) for part, weight in [(own, own.independent), (guide, lack)] if part and weight > 0]
    return [part for part, _ in pairs], np.array([weight for _, weight in pairs])
