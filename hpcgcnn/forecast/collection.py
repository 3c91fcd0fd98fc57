"""Many series at once: reading them from one table, dealing them to the ranks, and storing their forecasters."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

import h5py
import numpy as np

from hpcgcnn.errors import DivergenceError, InputError
from hpcgcnn.forecast.fitting import Fits, SeriesForecaster, fit_series, horizons_for, model_tree
from hpcgcnn.forecast.model import FittedForecaster, ForecastModel
from hpcgcnn.forecast.policy import POLICY
from hpcgcnn.forecast.reading import Series, joined, series_of, tables_in, trimmed
from hpcgcnn.forecast.record import Record
from hpcgcnn.forecast.shared import SharedNetworks, SharedPatterns, shared_networks
from hpcgcnn.io.results import Summary, model_group, open_result, stored_deck
from hpcgcnn.io.tables import Table
from hpcgcnn.io.tables.numerals import BLANK, IN_DOUBT, NO_NUMBER
from hpcgcnn.io.trees import Tree, read_array, read_tree
from hpcgcnn.parallel.packing import pack, unpack
from hpcgcnn.running.driver import Driver
from hpcgcnn.settings.deck import as_tuple
from hpcgcnn.settings.sections import Data, Deck

T = TypeVar("T")
KIND = "forecasters"
BATCH_ROWS, SERIES_ROWS = 1000, 100  # in a piece of work, where each series counts as so many more than it has


def is_collection(data: Data) -> bool:
    return data.series is not None or len(as_tuple(data.column or 0)) > 1


@dataclass(frozen=True, eq=False)
class SeriesCollection:
    members: dict[str, Series]
    refused: dict[str, str]  # why each of the others cannot be used
    understood: Summary = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def contents(self) -> Summary:
        """What a fit depends on, and so what may not change before it is resumed."""
        return {name: series.contents for name, series in self.members.items()}


def read_collection(data: Data, fitted: Mapping[str, Series]) -> SeriesCollection:
    if data.path is None:
        raise InputError("many series are read from data.path")
    return collection_of(tables_in(data), data, fitted, partial(trimmed, data=data))


def collection_of(
    tables: Iterable[Table],
    data: Data,
    fitted: Mapping[str, Series],
    finish: Callable[[Series], Series] = lambda series: series,
    follows: bool = False,
) -> SeriesCollection:
    """The series of long or wide tables. One that is in several has a recording in each.

    `fitted` are a model's own series, and `follows` is as in `series_of`.
    """
    parts: dict[str, list[tuple[Table, Data]]] = defaultdict(list)
    understood: Summary = {}
    notes: list[str] = []
    for table in tables:
        columns, notes = _measured(table, data), notes + table.notes
        for name, rows, column in split(table, data):
            parts[name].append((replace(table.part(rows), notes=[]), replace(data, column=column)))
        understood = understood or table.understood(
            columns, "by data.column" if data.column is not None else "as the only measurement", []
        )
    members, refused = {}, {}
    for name, own in parts.items():
        try:
            read = [series_of(_with_own_faults(table), how, fitted.get(name), follows) for table, how in own]
            members[name] = finish(joined(read))
        except InputError as cause:
            refused[name] = str(cause)
    return SeriesCollection(members, refused, understood, notes)


def split(table: Table, data: Data) -> Iterator[tuple[str, np.ndarray | slice, int]]:
    """Each series' name, rows and column, in the order of the table."""
    columns = _measured(table, data)
    if data.series is None:
        yield from ((table.label(column), slice(None), column) for column in columns)
        return
    rows = defaultdict(list)
    for row, labels in enumerate(zip(*map(table.text, table.indices(data.series, "data.series")), strict=True)):
        rows[labels].append(row)
    for labels, own in rows.items():
        for column in columns:
            yield "/".join([*labels, *[table.label(column)] * (len(columns) > 1)]), np.array(own), column


def _measured(table: Table, data: Data) -> list[int]:
    if data.column is not None:
        return list(dict.fromkeys(table.indices(data.column, "data.column")))
    labels = table.indices(data.series or (), "data.series")
    return [replace(table, time_columns=(*table.time_columns, *labels)).only_series()]


def _with_own_faults(part: Table) -> Table:
    """A word among the numbers spoils only the series that it is in."""
    faults = list(part.faults)
    for column in (k for k, fault in enumerate(faults) if fault and k in part.texts and IN_DOUBT not in fault):
        cells, unread = part.texts[column], np.flatnonzero(np.isnan(part.values[:, column])).tolist()
        row = next((row for row in unread if not BLANK.fullmatch(cells[row])), None)
        faults[column] = "" if row is None else f"{part.place(row)}, {part.label(column)}: {cells[row]!r} {NO_NUMBER}"
    return replace(part, faults=faults)


def for_each(
    kind: Any, function: Callable[[str], T], members: Mapping[str, Series], driver: Driver, label: str
) -> tuple[dict[str, T], dict[str, str]]:
    """The function's result, of type `kind`, for each series' name; and the cause for each that it refused."""

    def batch(names: list[str]) -> tuple[dict[str, T], dict[str, str]]:
        done, refused = {}, {}
        for name in names:
            try:
                done[name] = function(name)
            except (InputError, DivergenceError) as cause:
                refused[name] = str(cause)
        return done, refused

    batches, rows = defaultdict(list), 0
    for name, series in members.items():
        batches[rows // BATCH_ROWS].append(name)
        rows += len(series.record) + SERIES_ROWS
    costs = [max(len(members[name].record) for name in names) for names in batches.values()]
    work = [partial(batch, names) for names in batches.values()]
    results = driver.map(tuple[dict[str, kind], dict[str, str]], work, label, costs=costs)
    refused = {name: cause for _, part in results for name, cause in part.items()}
    return {name: each for part, _ in results for name, each in part.items()}, refused


def require_some(done: Mapping[str, object], refused: Mapping[str, str]) -> None:
    if not done:
        first = "".join(f". Series {name}: {cause}" for name, cause in list(refused.items())[:1])
        raise InputError(f"none of the {len(refused)} series can be used{first}")


@dataclass(frozen=True, eq=False)
class CollectionForecaster:
    members: dict[str, SeriesForecaster]
    shared: SharedNetworks | None

    @property
    def horizons(self) -> tuple[int, ...]:
        return next(iter(self.members.values())).fitted.model.horizons

    @property
    def series(self) -> dict[str, Series]:
        return {name: member.series for name, member in self.members.items()}

    def model(self, name: str) -> ForecastModel:
        if name not in self.members:
            raise InputError("the model was not fitted to it")
        return replace(self.members[name].fitted.model, shared=self.shared)

    def tree(self) -> Tree:
        """The group /model. A group for each of 10,000 series would take minutes, so their trees are packed."""
        packed = [
            pack({**model_tree(each.fitted, each.series), **vars(each.series.record)}) for each in self.members.values()
        ]
        return {
            "kind": KIND,
            "names": np.array(list(self.members)),
            "ends": np.cumsum(list(map(len, packed))),
            "packed": np.frombuffer(b"".join(packed), np.uint8),
            "shared": self.shared and self.shared.tree(),
        }

    @classmethod
    def read(cls, file: h5py.File) -> Self:
        group, members = model_group(file, KIND), {}
        parts = np.split(group["packed"][...], group["ends"][:-1])
        for name, part in zip(read_array(group["names"]).tolist(), parts, strict=True):
            tree = unpack(part.tobytes(), dict)
            members[name] = SeriesForecaster.from_tree(tree, Record(tree["values"], tree["starts"]))
        return cls(members, SharedNetworks.from_tree(read_tree(group["shared"])) if "shared" in group else None)

    @classmethod
    def at(cls, path: str) -> tuple[Self, Deck]:
        with open_result(Path(path)) as file:
            return cls.read(file), stored_deck(file)


@dataclass(frozen=True, eq=False)
class CollectionFits:
    """As `Fits`. A series that is too short for a backtest is not among the `scored`."""

    final: CollectionForecaster
    scored: CollectionForecaster
    refused: dict[str, str]


def fit_collection(
    collection: SeriesCollection, deck: Deck, driver: Driver, earlier: CollectionForecaster | None = None
) -> CollectionFits:
    """Each series is fitted, or updated, on one rank. Then networks learn from all of them what their fits miss."""
    members = collection.members
    require_some(members, collection.refused)
    usual_length = deck.data.train or int(np.median([len(series.record) for series in members.values()]))
    horizons = earlier.horizons if earlier else horizons_for(usual_length, deck.fit)

    def fit(name: str) -> Fits:
        fits = fit_series(
            members[name].record, horizons, deck, Driver(), None, earlier.members.get(name) if earlier else None
        )
        final, scored = (each and replace(each, summary={}, details={}) for each in (fits.final, fits.scored))
        return fits._replace(final=final or fits.final, scored=scored)

    fits, refused = for_each(Fits, fit, members, driver, "series")
    require_some(fits, refused := collection.refused | refused)

    def seen(fitted: FittedForecaster, name: str, rows: int | None) -> SeriesForecaster:
        return SeriesForecaster(fitted, members[name].part(0, rows or len(members[name].record)))

    final = _with_shared({name: seen(each.final, name, deck.data.train) for name, each in fits.items()}, deck, driver)
    scored = {name: seen(each.scored, name, each.seen) for name, each in fits.items() if each.scored}
    if deck.data.train or earlier:
        shared = final.shared if deck.data.train or not earlier else earlier.shared
        return CollectionFits(final, CollectionForecaster(scored, shared), refused)
    return CollectionFits(final, _with_shared(scored, deck, driver), refused)


def _with_shared(members: dict[str, SeriesForecaster], deck: Deck, driver: Driver) -> CollectionForecaster:
    fit = deck.fit
    if (
        len(members) < POLICY.fewest_series
        or fit.method == "paper"
        or fit.lags
        or fit.base_step
        or fit.hidden is not None
    ):
        return CollectionForecaster(members, None)
    ((period, _),) = Counter(member.fitted.model.period for member in members.values()).most_common(1)
    first = next(iter(members.values())).fitted.model
    lags = int(np.clip(max(3 * period, first.horizons[-1]), *POLICY.shared_lags))
    most = int(np.clip(POLICY.most_shared_patterns // len(members), *POLICY.patterns_per_series))

    def patterns(name: str) -> SharedPatterns:
        model = members[name].fitted.model
        record = model.usual.cleaned(members[name].series.record)
        origins = record.origins(model.horizons[0], min(lags, len(record) // 3))[-most:]
        if not len(origins):
            raise InputError("it is too short to teach anything")
        return SharedPatterns.of(model.situations(record, origins, lags), record, origins, model.horizons)

    series = {name: member.series for name, member in members.items()}
    found, _ = for_each(SharedPatterns, patterns, series, driver, "patterns")
    return CollectionForecaster(members, shared_networks(list(found.values()), lags, deck.seed, driver))
