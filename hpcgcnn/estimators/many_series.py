"""What a `Forecaster` does with a DataFrame of many series."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.estimators.series_labels import Calendar, as_tables
from hpcgcnn.forecast.collection import (
    CollectionForecaster,
    SeriesCollection,
    collection_of,
    fit_collection,
    for_each,
    require_some,
    split,
)
from hpcgcnn.forecast.memory import table_in_memory
from hpcgcnn.forecast.reading import Series
from hpcgcnn.forecast.validation import Backtest
from hpcgcnn.io.objects import is_dataframe
from hpcgcnn.io.results import Summary
from hpcgcnn.io.trees import Tree
from hpcgcnn.report import collections as report
from hpcgcnn.running.driver import Driver
from hpcgcnn.settings.deck import as_tuple
from hpcgcnn.settings.sections import Data, Deck


@dataclass(frozen=True, eq=False)
class LabelledCollection:
    """With each series' label and times as the DataFrame had them."""

    collection: SeriesCollection
    labels: dict[str, Any] = field(default_factory=dict)
    calendars: dict[str, Calendar | None] = field(default_factory=dict)

    @classmethod
    def of(cls, frame: Any, data: Data, fitted: dict[str, Series], follows: bool = False) -> Self:
        frame, keys = as_tables(frame), as_tuple(() if data.series is None else data.series)
        if is_dataframe(frame) and set(keys) & set(frame.index.names):
            frame = frame.reset_index()
        table = table_in_memory(frame, data)
        collection, labels, calendars = collection_of([table], data, fitted, follows=follows), {}, {}
        has_one_label = len(keys) == 1 and len(as_tuple(data.column or 0)) == 1 and is_dataframe(frame)
        given = frame.iloc[:, table.index(keys[0], "data.series")].to_numpy(object) if has_one_label else None
        for name, rows, _ in split(table, data):
            labels[name] = name if given is None else given[rows][0]
            if (series := collection.members.get(name)) and series.timeline:
                calendars[name] = Calendar.of(frame.iloc[rows], series)
        return cls(collection, labels, calendars)

    def followed_by(self, later: Self) -> "LabelledCollection":
        members, refused = self.collection.members | later.collection.members, dict(later.collection.refused)
        for name in self.collection.members.keys() & later.collection.members.keys():
            try:
                members[name] = self.collection.members[name].followed_by(members[name])
            except InputError as cause:
                members[name], refused[name] = self.collection.members[name], str(cause)
        _warn(dict(sorted(refused.items())))
        collection = replace(self.collection, members=members, refused={})
        return LabelledCollection(collection, later.labels | self.labels, later.calendars | self.calendars)


@dataclass(frozen=True, eq=False)
class ManySeries:
    forecaster: CollectionForecaster
    seen: LabelledCollection

    @classmethod
    def fitted(cls, seen: LabelledCollection, deck: Deck, driver: Driver, earlier: Self | None = None) -> Self:
        fits = fit_collection(seen.collection, deck, driver, earlier.forecaster if earlier else None)
        _warn(fits.refused)
        collection = replace(seen.collection, members=fits.final.series, refused=fits.refused)
        return cls(fits.final, replace(seen, collection=collection))

    @property
    def summary(self) -> Summary:
        collection, shared = self.seen.collection, self.forecaster.shared
        own = {"share_of_the_shared_networks": shared.share if shared else 0.0, "notes": collection.notes}
        return report.facts(collection, collection.refused) | own

    def read(self, frame: Any, data: Data, follows: bool = False) -> LabelledCollection:
        return self.seen if frame is None else LabelledCollection.of(frame, data, self.forecaster.series, follows)

    def predicted(self, given: LabelledCollection, horizons: np.ndarray, coverage: float) -> Any:
        """A long DataFrame, with the columns of the exported CSV."""
        import pandas as pd

        members, order = given.collection.members, np.searchsorted(self.forecaster.horizons, horizons)

        def forecast(name: str) -> np.ndarray:
            values = (model := self.forecaster.model(name)).forecast_after(members[name].record)
            return np.array([values, *model.interval(values, coverage)])[:, order]

        ahead = self._each(np.ndarray, forecast, given)
        labels = pd.Index([given.labels.get(name, name) for name in ahead])
        columns = {"series": labels.repeat(len(horizons)), "horizon": np.tile(horizons, len(ahead))}
        times = []
        for name in ahead:
            series, calendar = members[name], given.calendars.get(name)
            if calendar:
                times.append(calendar.following(series, horizons))
            elif series.timeline:
                times.append(pd.Index(series.timeline.stamps(len(series.record) - 1 + horizons)))
        columns |= {"time": times[0].append(times[1:])} if times else {}
        return pd.DataFrame(
            columns | dict(zip(("value", "lower", "upper"), np.hstack(list(ahead.values())), strict=True))
        )

    def backtests(self, given: LabelledCollection, start: int | None, coverage: float) -> dict[Any, Backtest]:
        """From row `start` on; or else on the rows after those that were fitted."""
        fitted, members = self.forecaster.series, given.collection.members

        def backtest(name: str) -> Backtest:
            model = self.forecaster.model(name)
            return Backtest.of(
                model, members[name].record, len(fitted[name].record) if start is None else start, coverage
            )

        return {given.labels.get(name, name): each for name, each in self._each(Backtest, backtest, given).items()}

    def stored(self, coverage: float) -> tuple[Tree, Summary]:
        ahead, refused = report.outlooks(self.forecaster, self.seen.collection, coverage, Driver())
        contents, summary = report.collection_result(
            self.forecaster, self.seen.collection, ahead, refused, {}, coverage
        )
        return contents | {"model": self.forecaster.tree()}, summary

    def _each(self, kind: Any, function: Any, given: LabelledCollection) -> dict[str, Any]:
        done, refused = for_each(kind, function, given.collection.members, Driver(), "series")
        require_some(done, refused | given.collection.refused)
        _warn(refused if given is self.seen else refused | given.collection.refused)
        return done


def _warn(refused: dict[str, str]) -> None:
    for name, cause in list(refused.items())[:1]:
        warnings.warn(f"{len(refused)} series were left out. The first is {name}: {cause}", stacklevel=2)
