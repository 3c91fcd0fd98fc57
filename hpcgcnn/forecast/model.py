"""A fitted forecaster: a weighted average of predictors for each horizon, with its intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import msgspec
import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.forecast.intervals import Intervals
from hpcgcnn.forecast.library import ForecastCandidate
from hpcgcnn.forecast.record import Normalisation, Record, UsualRange, in_blocks, inverse_log, lifted, log_transform
from hpcgcnn.forecast.shared import SharedNetworks, Situations
from hpcgcnn.forecast.smoothing import Components, Smoother
from hpcgcnn.io.results import Summary, network_from_tree, network_tree
from hpcgcnn.io.trees import Tree
from hpcgcnn.model.network import Network

KIND = "forecaster"
MARGIN = 0.1
LIMIT = 1e100  # keeps an unstable iteration, and its square, finite
LARGE_ERROR = 0.9  # as a quantile


class LagNetwork(msgspec.Struct, frozen=True, eq=False, tag=True):
    """Estimates column 0 of a scaled record, `lead` steps after the origin.

    With a lead of 1 and no other column it reaches any horizon, by reading its own estimates.
    """

    network: Network
    lags: np.ndarray  # of each input; 0 is the origin
    columns: np.ndarray  # of each input
    lead: int
    log_strength: float = 0.0
    bounded: bool = False  # whether estimates stay near the range of the training data and of their window

    @property
    def reach(self) -> int:
        """The rows of history that it needs."""
        return int(self.lags.max()) + 1

    @property
    def memory(self) -> int:
        """The most that it reads."""
        return self.reach

    def forecast(self, record: Record, origins: np.ndarray, horizons: Sequence[int]) -> np.ndarray:
        """(origins, horizons)."""
        record = record.logged(self.log_strength)
        parts = [
            self._direct(record, part) if list(horizons) == [self.lead] else self._iterated(record, part, horizons)
            for part in in_blocks(origins, self.reach + len(self.lags) + max(horizons))
        ]
        return inverse_log(np.concatenate(parts), self.log_strength)

    def _direct(self, record: Record, origins: np.ndarray) -> np.ndarray:
        windows = record.windows(origins, self.lags, self.columns)
        return np.clip(self.network(windows)[:, 0], *self._bounds(windows))[:, None]

    def _iterated(self, record: Record, origins: np.ndarray, horizons: Sequence[int]) -> np.ndarray:
        history = np.arange(self.reach)[::-1]
        path = np.empty((self.reach + max(horizons), len(origins)))
        path[: self.reach] = record.windows(origins, history, np.zeros_like(history)).T
        bounds = self._bounds(path[self.reach - 1 - self.lags].T)
        for now in range(self.reach, len(path)):
            path[now] = self.network(path[now - 1 - self.lags].T)[:, 0].clip(*bounds)
        return path[self.reach - 1 + np.asarray(horizons)].T

    def _bounds(self, windows: np.ndarray) -> tuple[np.ndarray | float, np.ndarray | float]:
        if not self.bounded:
            return -LIMIT, LIMIT
        own, top = windows[:, self.columns == 0], float(log_transform(np.array(1.0), self.log_strength))
        return own.min(1, initial=0) - MARGIN * top, own.max(1, initial=top) + MARGIN * top


Predictor = LagNetwork | Smoother


@dataclass(frozen=True, eq=False)
class ForecastModel:
    horizons: tuple[int, ...]  # ascending
    units: Normalisation
    predictors: list[Predictor]
    shares: np.ndarray  # (predictors, horizons); each column sums to 1
    lifts: np.ndarray  # (predictors, horizons): added to an estimate's log, whose inverse would else be below the mean
    intervals: Intervals
    linear: list[Predictor]  # the baseline, for each horizon
    period: int  # steps in a season, or 0
    usual: UsualRange
    never_negative: bool = False  # if so, neither is a forecast, unless the history that it is made from is
    shared: SharedNetworks | None = None  # of the collection that it belongs to, which stores them

    @property
    def reach(self) -> int:
        """The rows of history that a forecast needs."""
        return max(predictor.reach for predictor in self.predictors)

    @property
    def memory(self) -> int:
        """The most rows that it reads."""
        own = max(predictor.memory for predictor in self.predictors)
        return own + (self.shared.lags + self.horizons[0] if self.shared else 0)

    @property
    def networks(self) -> list[LagNetwork]:
        return [predictor for predictor in self.predictors if isinstance(predictor, LagNetwork)]

    def forecast(self, record: Record, origins: np.ndarray) -> np.ndarray:
        """(origins, horizons), in the data's units."""
        forecasts = np.empty((len(origins), len(self.horizons)))
        for view, own in self.usual.views(record, origins):
            # At every origin, as rounding would else depend on how later rows divide them among the views.
            if self.shared:
                values = self.shared.corrected(self.situations(view, origins, self.shared.lags))
            else:
                values = self.units.restored(self._average(self.units.scaled(view), origins))
            negatives, ends = np.append(0, np.cumsum(view.target < 0)), origins + 1
            has_floor = self.never_negative & (negatives[ends] == negatives[np.maximum(ends - self.memory, 0)])
            forecasts[own] = np.where(has_floor[:, None], np.maximum(values, 0), values)[own]
        return forecasts

    def forecast_after(self, record: Record) -> np.ndarray:
        """One value for each horizon, counted from the record's last row."""
        if len(record) < self.reach:
            raise InputError(f"the model reads the latest {self.reach} points, and the series has {len(record)}")
        recent = record.since(max(len(record) - self.memory, 0))
        if np.isnan(recent.target).all():
            raise InputError(f"the model reads the latest {self.memory} points, and all of them are missing")
        is_whole = not np.isnan(recent.values).any() and self.usual.holds(recent)
        history = recent if is_whole else record  # a hole is bridged from before the window
        return self.forecast(history, np.array([len(history) - 1]))[0]

    def interval(self, forecasts: np.ndarray, coverage: float) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper ends, in the shape of the forecasts."""
        lower, upper = self.intervals.around(np.atleast_2d(forecasts), coverage, self.units).reshape(
            2, *forecasts.shape
        )
        lower = np.where(self.never_negative & (forecasts >= 0), np.maximum(lower, 0), lower)
        return np.minimum(lower, forecasts), np.maximum(upper, forecasts)

    def situations(self, record: Record, origins: np.ndarray, lags: int) -> Situations:
        """What the shared networks read."""
        scaled, error = self.units.scaled(record), self.intervals.half_widths(LARGE_ERROR).mean()
        return Situations.of(scaled, origins, lags, partial(self._average, scaled), self.horizons[0], error, self.units)

    def _average(self, scaled: Record, origins: np.ndarray) -> np.ndarray:
        total = np.zeros((len(origins), len(self.horizons)))
        for predictor, shares, lifts in zip(self.predictors, self.shares, self.lifts, strict=True):
            served = np.flatnonzero(shares)
            estimates = predictor.forecast(scaled, origins, [self.horizons[column] for column in served])
            total[:, served] += shares[served] * lifted(estimates, predictor.log_strength, lifts[served])
        return total

    def tree(self) -> Tree:
        return {
            "kind": KIND,
            "horizons": np.array(self.horizons),
            **vars(self.units),
            "predictors": {str(index): predictor_tree(each) for index, each in enumerate(self.predictors)},
            "shares": self.shares,
            "lifts": self.lifts,
            "intervals": {name.replace("log_strength", "bend"): value for name, value in vars(self.intervals).items()},
            "linear": {str(index): predictor_tree(each) for index, each in enumerate(self.linear)},
            "period": self.period,
            "usual": vars(self.usual),
            "never_negative": self.never_negative,
        }

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        horizons, units = tuple(tree["horizons"].tolist()), Normalisation(tree["offset"], tree["scale"])
        predictors, linear = (
            [_predictor_from(tree[name][str(index)], len(units.scale)) for index in range(len(tree[name]))]
            for name in ("predictors", "linear")
        )
        part, shares, lifts = tree["intervals"], tree["shares"], tree["lifts"]
        intervals = Intervals(
            part["errors"], part["bends"], part["independent"], part["floor"], part.get("dispersions")
        )
        table = len(predictors), len(horizons)
        if (shares.shape, lifts.shape, len(intervals.errors), len(linear)) != (table, table, table[1], table[1]):
            raise ValueError("the model's shares, intervals and horizons do not match")
        usual = UsualRange(**tree["usual"]) if "usual" in tree else UsualRange.unlimited(len(units.scale))
        rest = tree["period"], usual, bool(tree.get("never_negative"))
        return cls(horizons, units, predictors, shares, lifts, intervals, linear, *rest)


@dataclass(frozen=True, eq=False)
class FittedForecaster:
    """What either method returns."""

    model: ForecastModel
    candidates: list[ForecastCandidate]  # of each of the model's predictors, so that it can be trained on
    searched: int  # the rows that those were chosen on
    summary: Summary = field(default_factory=dict)
    details: Tree = field(default_factory=dict)


def predictor_tree(predictor: Predictor) -> dict[str, Any]:
    fields = msgspec.structs.asdict(predictor)
    fields["bend"] = fields.pop("log_strength")
    return {**network_tree(fields.pop("network")), **fields} if isinstance(predictor, LagNetwork) else fields


def _predictor_from(tree: Tree, n_columns: int) -> Predictor:
    if "components" in tree:
        if tree["components"].shape != (len(Components._fields),):
            raise ValueError("the model has a smoother of unknown components")
        fields = {name: tree[name] for name in ("components", "period", "reach", "memory", "evidence")}
        return Smoother(**fields, log_strength=tree["bend"], is_robust=bool(tree["is_robust"]))
    network, lags, columns = network_from_tree(tree), tree["lags"], tree["columns"]
    if not len(lags) == len(columns) == network.n_inputs or lags.min() < 0 or columns.max() >= n_columns:
        raise ValueError("the model's lags and columns do not match its networks")
    return LagNetwork(network, lags, columns, tree["lead"], tree["bend"], bool(tree["bounded"]))
