"""Forecasts of one series or of many, at several horizons."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, overload

import h5py
import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from hpcgcnn.errors import InputError
from hpcgcnn.estimators.base import Estimator
from hpcgcnn.estimators.many_series import LabelledCollection, ManySeries
from hpcgcnn.estimators.series_labels import Calendar, as_tables
from hpcgcnn.forecast.collection import CollectionForecaster, SeriesCollection, is_collection
from hpcgcnn.forecast.fitting import SeriesForecaster, StoredForecaster, fit_series, horizons_for, model_tree
from hpcgcnn.forecast.memory import series_in_memory
from hpcgcnn.forecast.model import FittedForecaster
from hpcgcnn.forecast.reading import Series
from hpcgcnn.forecast.validation import Backtest
from hpcgcnn.io.results import Summary, stored_summary
from hpcgcnn.io.trees import Tree, read_tree
from hpcgcnn.report import forecasting as report
from hpcgcnn.report.collections import readable_collection
from hpcgcnn.settings.deck import as_tuple, checked
from hpcgcnn.settings.declare import FORECAST
from hpcgcnn.settings.sections import Deck

if TYPE_CHECKING:
    from collections.abc import Sequence

    from mpi4py.MPI import Intracomm


class Forecaster(Estimator):
    """Estimates a series' values `horizons` steps after its last one.

    A series is a vector, a table (rows, columns), a pandas or xarray object, or a list of recordings; NaN is
    missing. Of a table, the first column is forecast from all of them, unless `column` or `inputs` says otherwise.
    Each argument is the setting of that name in docs/settings.md, and None is its default. After `fit` there are
    `horizons_`, `model_`, `summary_`, and `details_`, which has the result file's "candidates" or "curves".

    With `series`, the column that tells them apart, or with several in `column`, a DataFrame holds many series.
    Forecasts are then a long DataFrame, and backtests and trends a dictionary by series.
    """

    _task = FORECAST

    def __init__(
        self,
        horizons: "int | Sequence[int] | None" = None,
        *,
        method: str = "auto",
        seed: int = 0,
        lags: int | None = None,
        base_step: "int | Sequence[int] | None" = None,
        hidden: "int | Sequence[int] | None" = None,
        trajectories: int | None = None,
        period: int | None = None,
        coverage: float | None = None,
        series: "int | str | Sequence[int | str] | None" = None,
        column: "int | str | Sequence[int | str] | None" = None,
        inputs: "int | str | Sequence[int | str] | None" = None,
        timed: bool | None = None,
        epochs: int | None = None,
        stopping: str | None = None,
        learning_rate: "float | Sequence[float] | None" = None,
        momentum: "float | Sequence[float] | None" = None,
        target_rmse: float | None = None,
        start_range: float | None = None,
        direct_links: bool | None = None,
        comm: "Intracomm | None" = None,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def fit(self, series: Any, y: None = None, *, test: Any = None) -> Self:
        """A `test` series is scored, and chooses the paper's winners. `y` is there for scikit-learn's sake."""
        if y is not None:
            raise InputError("Forecaster.fit takes one series: put further inputs in columns beside it")
        self._many: ManySeries | None = None
        with self._driver() as driver:
            deck = self._deck()
            if is_collection(deck.data):
                if test is not None:
                    raise InputError("many series take no test: fit them, and then call score or backtest")
                return self._adopt_many(
                    ManySeries.fitted(LabelledCollection.of(series, deck.data, {}), _unscored(deck), driver)
                )
            read = series_in_memory(as_tables(series), deck.data)
            record = read.record
            held_out = None if test is None else series_in_memory(as_tables(test), deck.data, read).record
            fitted = fit_series(record, horizons_for(len(record), deck.fit), _unscored(deck), driver, held_out).final
        notes = read.notes + report.glitch_notes(fitted.model, record) + fitted.summary.get("notes", [])
        summary = fitted.summary | {"notes": notes}
        if held_out and len(held_out) >= fitted.model.reach + fitted.model.horizons[0]:
            summary["test"] = Backtest.of(fitted.model, held_out, 0, deck.fit.coverage).table()
        self._adopt(replace(fitted, summary=summary), read)
        self._calendar = Calendar.of(series, read)
        return self

    def update(self, points: Any) -> Self:
        """Train on from the present weights, with the `points` that follow those seen: at their stamps, if any."""
        check_is_fitted(self)
        if self._deck().fit.method != self._method:
            raise InputError(f"the model was fitted with method = {self._method}: update it with the same")
        deck = _unscored(self._deck())
        with self._driver() as driver:
            if many := self._many:
                longer = many.seen.followed_by(many.read(points, deck.data, follows=True))
                return self._adopt_many(ManySeries.fitted(longer, deck, driver, many))
            series, earlier = self._continued_by(points), SeriesForecaster(self._fitted, self._seen)
            self._adopt(fit_series(series.record, self.model_.horizons, deck, driver, None, earlier).final, series)
        return self

    @overload
    def predict(self, series: NDArray[Any] | list[float]) -> NDArray[np.float64]: ...
    @overload
    def predict(self, series: object = None) -> Any: ...
    def predict(self, series: Any = None) -> Any:
        """For each horizon h, the value h steps after the last row of the series: by default, the fitted one.

        That of a pandas or xarray series is one too, and continues its dates or its index.
        """
        if many := self._of_many():
            return many.predicted(many.read(series, self._deck().data), self.horizons_, self._coverage(None))
        read = self._series(series)
        return self._as_given(self.model_.forecast_after(read.record), series, read)

    @overload
    def predict_interval(
        self, series: NDArray[Any] | list[float], coverage: float | None = None
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
    @overload
    def predict_interval(self, series: object = None, coverage: float | None = None) -> tuple[Any, Any]: ...
    def predict_interval(self, series: Any = None, coverage: float | None = None) -> tuple[Any, Any]:
        """The lower and upper ends around `predict`."""
        if many := self._of_many():
            table = many.predicted(many.read(series, self._deck().data), self.horizons_, self._coverage(coverage))
            lower, upper = (
                table.assign(value=table[end]).drop(columns=["lower", "upper"]) for end in ("lower", "upper")
            )
            return lower, upper
        read = self._series(series)
        lower, upper = self.model_.interval(self.model_.forecast_after(read.record), self._coverage(coverage))
        return self._as_given(lower, series, read), self._as_given(upper, series, read)

    def score(self, points: Any, y: None = None) -> float:
        """Minus the RMSE on the `points` that follow those seen, as a mean over the horizons: higher is better."""
        if many := self._of_many():
            longer = many.seen.followed_by(many.read(points, self._deck().data, follows=True))
            backtests = list(many.backtests(longer, None, self._coverage(None)).values())
        else:
            record, seen = self._continued_by(points).record, len(self._seen.record)
            backtests = [Backtest.of(self.model_, record, seen, self._coverage(None))]
        return -float(np.mean([row["rmse"] for each in backtests for row in each.table() if "rmse" in row]))

    def backtest(self, series: Any, start: int = 0, coverage: float | None = None) -> Any:
        """The forecasts from series[:t] for each t from `start` on, beside truth and baselines; horizons ascend."""
        if start < 0:
            raise InputError(f"start = {start}: expected a number of rows from the beginning")
        if many := self._of_many():
            return many.backtests(many.read(series, self._deck().data), start, self._coverage(coverage))
        return Backtest.of(self.model_, self._series(series).record, start, self._coverage(coverage))

    def trend(self, series: Any = None) -> Summary:
        """The verdict "reversed" on a series, by default the fitted one; and, if it is true, where and how."""
        if is_collection(data := self._deck().data):
            many = self._of_many() if series is None else None
            given = many.seen if many else LabelledCollection.of(series, data, {})
            return {given.labels.get(k, k): report.trend_summary(each) for k, each in given.collection.members.items()}
        if series is None:
            return report.trend_summary(self._series(None))
        data = replace(data, inputs=())
        is_vector = getattr(series, "ndim", None) == 1
        return report.trend_summary(
            series_in_memory(as_tables(series), replace(data, column=None) if is_vector else data)
        )

    def describe(self) -> str:
        if many := self._of_many():
            return readable_collection(many.forecaster)
        return report.readable_forecaster(self._fitted, self._seen.columns, self._deck().fit.method == "paper")

    def _of_many(self) -> ManySeries | None:
        check_is_fitted(self)
        return self._many

    def _adopt_many(self, many: ManySeries) -> Self:
        asked = self._deck().fit.horizons
        self.horizons_ = np.array(many.forecaster.horizons if asked is None else as_tuple(asked))
        self.summary_, self.left_out_ = many.summary, many.seen.collection.refused
        self._many, self._method = many, self._deck().fit.method
        return self

    def _adopt(self, fitted: FittedForecaster, seen: Series) -> None:
        asked = self._deck().fit.horizons
        self.horizons_ = np.array(fitted.model.horizons if asked is None else as_tuple(asked))
        self.model_, self.summary_, self.details_ = fitted.model, fitted.summary, fitted.details
        self._fitted, self._seen, self._method = fitted, seen, self._deck().fit.method
        self._order = np.searchsorted(fitted.model.horizons, self.horizons_)

    def _series(self, series: Any) -> Series:
        check_is_fitted(self)
        return self._seen if series is None else series_in_memory(as_tables(series), self._deck().data, self._seen)

    def _continued_by(self, points: Any) -> Series:
        table = [points] if np.isscalar(points) else as_tables(points)
        return self._seen.followed_by(series_in_memory(table, self._deck().data, self._seen, follows=True))

    def _as_given(self, values: np.ndarray, given: Any, series: Series) -> Any:
        """In the order of `horizons_`, and with labels if the series was given with any."""
        calendar = self._calendar if given is None else Calendar.of(given, series)
        return calendar.labelled(values[self._order], series, self.horizons_) if calendar else values[self._order]

    def _coverage(self, coverage: float | None) -> float:
        return self._deck().fit.coverage if coverage is None else checked("fit.coverage", coverage)

    def _stored(self) -> tuple[Tree, Summary]:
        if self._many:
            return self._many.stored(self._coverage(None))
        series, model = self._seen, model_tree(self._fitted, self._seen)
        values = np.full(len(self.model_.horizons), np.nan)
        with suppress(InputError):  # the series may end in a long hole, and the model is worth saving all the same
            values = self.model_.forecast_after(series.record)
        forecast, ahead = report.outlook(self.model_, series, values, self._coverage(None))
        contents = {"model": model, **report.series_groups(series), "forecast": forecast, **self.details_}
        return contents, report.facts(series) | self.summary_ | ahead

    def _restore(self, file: h5py.File) -> None:
        self._many = None
        if "collection" in file:
            forecaster = CollectionForecaster.read(file)
            left_out = read_tree(file["left_out"]) if "left_out" in file else {"series": (), "cause": ()}
            refused = {str(name): str(cause) for name, cause in zip(left_out["series"], left_out["cause"], strict=True)}
            collection = SeriesCollection(forecaster.series, refused, stored_summary(file)["data"])
            self._adopt_many(ManySeries(forecaster, LabelledCollection(collection)))
            return
        stored = StoredForecaster.read(file)
        details = {name: read_tree(file[name]) for name in ("candidates", "curves") if name in file}
        self._adopt(replace(stored.fitted, summary=stored_summary(file), details=details), stored.series)
        self._calendar = None


def _unscored(deck: Deck) -> Deck:
    """A fit in Python has no backtest of its own: there is a method for that."""
    return replace(deck, fit=replace(deck.fit, backtest=0.0))
