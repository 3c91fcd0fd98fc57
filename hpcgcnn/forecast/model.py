"""A fitted forecaster: a weighted average of predictors for each horizon, with its intervals."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.forecast.bending import lifted
from hpcgcnn.forecast.glitches import UsualRange
from hpcgcnn.forecast.intervals import PROBABILITIES, Intervals
from hpcgcnn.forecast.predictor import Predictor
from hpcgcnn.forecast.record import Record
from hpcgcnn.io.results import network_from_tree, network_tree
from hpcgcnn.io.trees import Tree

KIND = "forecaster"


@dataclass(frozen=True, eq=False)
class Normalisation:
    """Predictors see (value - offset) / scale, for each column."""

    offset: np.ndarray
    scale: np.ndarray

    def scaled(self, record: Record) -> Record:
        if record.n_columns != len(self.scale):
            raise InputError(f"the model reads {len(self.scale)} columns, and the series has {record.n_columns}")
        return Record((record.values - self.offset) / self.scale, record.starts)

    def restored(self, forecasts: np.ndarray) -> np.ndarray:
        return forecasts * self.scale[0] + self.offset[0]


@dataclass(frozen=True, eq=False)
class ForecastModel:
    horizons: tuple[int, ...]  # ascending
    units: Normalisation
    predictors: list[Predictor]
    shares: np.ndarray  # (predictors, horizons); each column sums to 1
    lifts: np.ndarray  # (predictors, horizons): added to a bent estimate, which would else unbend to below the mean
    intervals: Intervals
    linear: list[Predictor]  # the baseline, for each horizon
    period: int  # steps in a season, or 0
    usual: UsualRange

    @property
    def reach(self) -> int:
        """The rows of history that a forecast needs."""
        return max(predictor.reach for predictor in self.predictors)

    def forecast(self, record: Record, origins: np.ndarray) -> np.ndarray:
        """(origins, horizons), in the data's units."""
        forecasts = np.empty((len(origins), len(self.horizons)))
        for view, own in self.usual.views(record, origins):
            forecasts[own] = self._averaged(view, origins[own])
        return forecasts

    def _averaged(self, record: Record, origins: np.ndarray) -> np.ndarray:
        scaled, total = self.units.scaled(record), np.zeros((len(origins), len(self.horizons)))
        for predictor, shares, lifts in zip(self.predictors, self.shares, self.lifts, strict=True):
            served = np.flatnonzero(shares)
            estimates = predictor.forecast(scaled, origins, [self.horizons[column] for column in served])
            total[:, served] += shares[served] * lifted(estimates, predictor.bend, lifts[served])
        return self.units.restored(total)

    def forecast_after(self, record: Record) -> np.ndarray:
        """One value for each horizon, counted from the record's last row."""
        if len(record) < self.reach:
            raise InputError(f"the model reads the latest {self.reach} points, and the series has {len(record)}")
        recent = record.since(len(record) - self.reach)
        if np.isnan(recent.target).all():
            raise InputError(f"the model reads the latest {self.reach} points, and all of them are missing")
        is_whole = not np.isnan(recent.values).any() and self.usual.holds(recent)
        history = recent if is_whole else record  # a hole is bridged from before the window
        return self.forecast(history, np.array([len(history) - 1]))[0]

    def interval(self, forecasts: np.ndarray, coverage: float) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper ends, in the shape of the forecasts."""
        scaled = (np.atleast_2d(forecasts) - self.units.offset[0]) / self.units.scale[0]
        lower, upper = (
            self.units.restored(end).reshape(forecasts.shape) for end in self.intervals.around(scaled, coverage)
        )
        return np.minimum(lower, forecasts), np.maximum(upper, forecasts)

    def tree(self) -> Tree:
        return {
            "kind": KIND,
            "horizons": np.array(self.horizons),
            **vars(self.units),
            "predictors": _predictors_tree(self.predictors),
            "shares": self.shares,
            "lifts": self.lifts,
            "intervals": vars(self.intervals),
            "linear": _predictors_tree(self.linear),
            "period": self.period,
            "usual": vars(self.usual),
        }

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        horizons, units = tuple(tree["horizons"].tolist()), Normalisation(tree["offset"], tree["scale"])
        predictors, linear = (_predictors_from(tree[name], len(units.scale)) for name in ("predictors", "linear"))
        intervals = Intervals(*(tree["intervals"][name] for name in ("errors", "bends", "independent", "floor")))
        shapes = tree["shares"].shape, tree["lifts"].shape, intervals.errors.shape, len(linear)
        table = len(predictors), len(horizons)
        if shapes != (table, table, (len(horizons), len(PROBABILITIES)), len(horizons)):
            raise ValueError("the model's shares, intervals and horizons do not match")
        usual = UsualRange(**tree["usual"]) if "usual" in tree else UsualRange.unlimited(len(units.scale))
        shares, lifts = tree["shares"], tree["lifts"]
        return cls(horizons, units, predictors, shares, lifts, intervals, linear, tree["period"], usual)


def _predictors_tree(predictors: list[Predictor]) -> Tree:
    def tree(predictor: Predictor) -> Tree:
        fields: dict[str, Any] = dict(vars(predictor))
        return {**network_tree(fields.pop("network")), **fields}

    return {str(index): tree(predictor) for index, predictor in enumerate(predictors)}


def _predictors_from(trees: Tree, n_columns: int) -> list[Predictor]:
    def predictor(tree: Tree) -> Predictor:
        network, lags, columns = network_from_tree(tree), tree["lags"], tree["columns"]
        if not len(lags) == len(columns) == network.n_inputs or lags.min() < 0 or columns.max() >= n_columns:
            raise ValueError("the model's lags and columns do not match its networks")
        return Predictor(network, lags, columns, tree["lead"], tree["bend"], bool(tree["bounded"]))

    return [predictor(trees[str(index)]) for index in range(len(trees))]
