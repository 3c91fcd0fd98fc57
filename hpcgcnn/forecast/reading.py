"""From the `data` settings, or from a table, to a series."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.forecast.generators import GENERATORS
from hpcgcnn.forecast.record import Record
from hpcgcnn.forecast.timeline import NUMBER, Timeline, continued, on_even_steps
from hpcgcnn.io.folders import files_named
from hpcgcnn.io.quantities import Quantity
from hpcgcnn.io.results import Summary
from hpcgcnn.io.tables import SUFFIXES, TEXT_SUFFIXES, Table, read_table
from hpcgcnn.io.tables.numbered import speaks_of
from hpcgcnn.io.tables.times import along_time, as_numbers, without_times
from hpcgcnn.settings.deck import as_tuple, suggestion
from hpcgcnn.settings.sections import Data
from hpcgcnn.streams import stream

PLAIN_SUFFIXES = (*TEXT_SUFFIXES, ".npy")
MOST_COLUMNS = 200
SERIES_NAME = re.compile(r"(unique|series|item)[ _]?id|series", re.I)
MOSTLY = 0.9  # of the rows of one series have a time of their own


@dataclass(frozen=True)
class SeriesColumns:
    """Which columns of a table make the series. The one that is forecast comes first."""

    columns: list[str | int]  # each one's name, or else its number
    places: list[int]
    width: int  # of the table

    def found_in(self, table: Table, part: slice) -> list[int]:
        """By name where both have names. Else by place: in a table like the first, or in one of these columns alone."""
        numeric = table.numeric_columns()
        if any(table.names) and all(isinstance(column, str) for column in self.columns):
            is_the_only_series = len(numeric) == len(self.columns) == 1 and self.columns[0] not in table.names
            return numeric if is_the_only_series else table.indices(self.columns[part], "a column of the model")
        if len(table.names) == self.width:
            return self.places[part]
        if len(numeric) == len(self.columns) and self.places == sorted(self.places):
            return numeric[part]
        raise InputError(
            f"{table.source} has {len(table.names)} columns, and the model reads {self.places} of {self.width}. "
            "Lay it out alike, or give both the same names"
        )


@dataclass(frozen=True, eq=False)
class Series:
    record: Record
    layout: SeriesColumns
    timeline: Timeline | None
    notes: list[str]
    units: list[str] = field(default_factory=list)  # of each column, where the file gives them apart from the names
    clock: Quantity | None = None  # what its times are, if they are numbers
    understood: Summary = field(default_factory=dict)
    stamps: np.ndarray | None = None  # the times as they were read, whose day and hour the timeline may leave out

    @property
    def contents(self) -> Summary:
        """What a fit depends on, and so what may not change before it is resumed."""
        return {name: vars(self)[name] for name in ("record", "layout", "timeline", "notes")}

    @property
    def quantities(self) -> list[Quantity]:
        names = [column if isinstance(column, str) else f"column {column}" for column in self.columns]
        return list(map(Quantity.of, names, self.units or [""] * len(names)))

    @property
    def columns(self) -> list[str | int]:
        return self.layout.columns

    def followed_by(self, later: "Series") -> "Series":
        if self.timeline is None:
            return replace(self, record=self.record.followed_by(later.record))
        record, timeline = continued(self.record, self.timeline, later.record, later.timeline)
        return replace(self, record=record, timeline=timeline)

    def part(self, start: int, stop: int) -> "Series":
        timeline = self.timeline and self.timeline.part(slice(start, stop))
        return replace(self, record=self.record.until(stop).since(start), timeline=timeline)


def _chosen(table: Table, data: Data, fitted: SeriesColumns | None) -> list[int]:
    """The table's data.column, and then its data.inputs. Those that are not set are a fitted model's, if given."""
    if data.column is not None:
        target = table.indices(data.column, "data.column")
    else:
        target = fitted.found_in(table, slice(1)) if fitted else [table.only_series()]
    if len(target) != 1:
        raise InputError(f"data.column names {len(target)} columns. Forecast one, and list the others in data.inputs")
    if data.inputs is not None:
        inputs = table.indices(data.inputs, "data.inputs")
    else:
        inputs = fitted.found_in(table, slice(1, None)) if fitted and len(fitted.columns) > 1 else []
    return list(dict.fromkeys(target + inputs))


def _require_one_series(table: Table) -> None:
    """Refuse a long table: one in which the labels in a column, or in several, tell apart rows that share a time."""
    rows, times = len(table.values), table.times
    if times is None:  # a count that starts again stands in for the time
        steps = np.diff(table.values, axis=0)
        counts = np.flatnonzero(((steps == 1).sum(0) > rows / 2) & (steps < 0).any(0))
        times = table.values[:, counts[0]] if len(counts) else np.arange(rows)
    are_shared = len(np.unique(times)) <= MOSTLY * rows
    labels = {}
    for k, name in enumerate(table.names):
        may_be = are_shared and (table.times is not None or table.faults[k] or name.lower().endswith("id"))
        if (may_be or SERIES_NAME.fullmatch(name)) and k not in table.time_columns and not speaks_of(name):
            labels[k] = np.unique(table.text(k), return_inverse=True)[1]
    singly = [[k] for k in sorted(labels, key=lambda k: not table.faults[k]) if 0 < labels[k].max() < rows / 3]
    for columns in [*singly, *itertools.accumulate(singly)]:
        series = list(zip(*(labels[k] for k in columns), strict=True))
        if len(set(zip(series, times.tolist(), strict=True))) > MOSTLY * rows and len(set(series)) <= rows / 3:
            names = " and ".join(map(table.label, columns))
            raise InputError(
                f"{table.source} holds {len(set(series))} series, told apart by {names}. Set data.series to that"
            )


def series_of(table: Table, data: Data, fitted: Series | None = None, follows: bool = False) -> Series:
    """The one series in a table.

    `fitted` is a model's own, whose columns and time step this one is to have; and which it continues, if it `follows`.
    """
    if data.timed and data.series is None:
        _require_one_series(table)
    chosen = _chosen(table, data, fitted.layout if fitted else None)
    if len(chosen) > MOST_COLUMNS:
        raise InputError(f"data.inputs: {len(chosen)} columns, where at most {MOST_COLUMNS} are accepted")
    values, layout = table.take(chosen), SeriesColumns([table.names[k] or k for k in chosen], chosen, len(table.names))
    if np.isnan(values[:, 0]).all():
        raise InputError(f"{table.source}: every value of {table.label(chosen[0])} is missing")
    notes, own_times = list(table.notes), fitted.timeline if fitted else None
    if fitted and isinstance(own := fitted.columns[0], str) and table.names[chosen[0]] not in ("", own):
        notes.append(f"The model was fitted to {own}, and is applied to {layout.columns[0]}.")
    table = as_numbers(table) if own_times and own_times.unit == NUMBER else table
    reason = "by data.column" if data.column is not None else "as the model's" if fitted else "as the only series"
    units, understood = [table.units.get(k, "") for k in chosen], table.understood(chosen[:1], reason, chosen[1:])
    if table.times is None or chosen[0] in table.time_columns:
        return Series(Record.of(values), layout, None, notes, units, None, understood)
    record, timeline, more = on_even_steps(table, values, own_times, follows and bool(own_times))
    clock = table.quantity(table.time_columns[0], "time") if len(table.time_columns) == 1 else Quantity.of("time")
    understood |= {"time_from": ", ".join(map(table.label, table.time_columns))} if table.time_columns else {}
    if "time_zone" in understood and not timeline.is_round_the_clock:
        understood["time_zone"] = "the local clock is kept"
    return Series(record, layout, timeline, notes + more, units, clock, understood, table.times)


def joined(recordings: list[Series]) -> Series:
    """One after another, with a break between each and the next."""
    if len(recordings) == 1:
        return recordings[0]
    if len({series.record.n_columns for series in recordings}) > 1:
        raise InputError("the recordings have different numbers of columns")
    record, timelines = Record.joined([series.record for series in recordings]), [s.timeline for s in recordings]
    timeline, known = None, [line for line in timelines if line]
    if len(known) == len(timelines) and len({(line.unit, str(line.slots)) for line in known}) == 1:
        if not np.allclose([line.step for line in known], known[-1].step, rtol=0.05, atol=0):
            raise InputError("the recordings have different time steps")
        timeline = replace(known[-1], ticks=np.concatenate([line.ticks for line in known]))
    first, last, notes = recordings[0], recordings[-1], [note for series in recordings for note in series.notes]
    sums = {key: sum(series.understood[key] for series in recordings) for key in ("rows", "missing_cells")}
    files = {"file": f"{first.understood['file']} to {last.understood['file']}"} if "file" in first.understood else {}
    understood = first.understood | files | sums | {"recordings": len(recordings)}
    return replace(first, record=record, timeline=timeline, notes=notes, understood=understood, stamps=last.stamps)


def read_series(data: Data, seed: int, fitted: Series | None = None) -> Series:
    if (data.path is None) == (data.source is None):
        raise InputError("set one of data.path and data.source")
    if data.path is None:
        return trimmed(_generated(data, seed), data)
    return trimmed(joined([series_of(table, data, fitted) for table in tables_in(data, fitted)]), data)


def tables_in(data: Data, fitted: Series | None = None) -> Iterator[Table]:
    return (_table(str(file), data, fitted) for file in _files(data.path or ()))


def trimmed(series: Series, data: Data) -> Series:
    """From data.skip on, and without the rows before the first value and after the last."""
    observed = np.flatnonzero(~np.isnan(series.record.target[: data.length]))
    observed = observed[observed >= data.skip]
    if not len(observed):
        raise InputError(f"data.skip = {data.skip} and data.length leave none of the {len(series.record)} points")
    return series.part(observed[0], observed[-1] + 1)


def _files(patterns: str | tuple[str, ...]) -> list[Path]:
    """In a folder, workbooks and the like count only if there is nothing plainer: they often hold notes."""
    files, folders = files_named("data.path", patterns, SUFFIXES), set(map(Path, as_tuple(patterns)))
    plain = {file.parent for file in files if file.suffix.lower() in PLAIN_SUFFIXES} & folders
    files = [file for file in files if file.parent not in plain or file.suffix.lower() in PLAIN_SUFFIXES]
    return [file for file in files if not file.name.startswith("~$")] or files  # Excel's lock files


def _table(path: str, data: Data, fitted: Series | None) -> Table:
    table = read_table(path, data, data.timed)
    if len(table.values) == 1 and len(table.names) > 1 and not any(table.names + table.faults):  # all on one line
        return Table(table.source, [""], table.values.T, [""], table.notes, facts=table.facts)
    if not data.timed:
        return without_times(table)
    wanted = as_tuple(data.column) if data.column is not None else fitted.columns[:1] if fitted else ()
    names = {name.lower() for name in table.names}
    is_a_column = any(str(each).lower() in names or (isinstance(each, int) and not fitted) for each in wanted)
    return table if is_a_column else along_time(table, data)


def _generated(data: Data, seed: int) -> Series:
    name = str(data.source).lower().replace("_", "-")
    if name not in GENERATORS:
        known = ", ".join(GENERATORS)
        raise InputError(f"data.source = {data.source!r}: expected one of {known}{suggestion(name, GENERATORS)}")
    values = GENERATORS[name](data.length) if data.length else GENERATORS[name]()
    noise = stream(seed, "noise").normal(0, data.noise, len(values))
    understood = {"source": name, "rows": len(values), "column": "x", "type": "float64", "missing_cells": 0}
    return Series(Record.of(values + noise), SeriesColumns(["x"], [0], 1), None, [], understood=understood)
