"""From the `data` settings, or from a table, to a series."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.films import files_named
from hpcgcnn.io.stamps import numbered_times
from hpcgcnn.io.tables import Table, read_table
from hpcgcnn.series.generators import GENERATORS
from hpcgcnn.series.record import Record
from hpcgcnn.series.timeline import Timeline, on_even_steps
from hpcgcnn.settings.deck import suggestion
from hpcgcnn.settings.sections import Data
from hpcgcnn.streams import stream

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".npy")  # of the files in a folder
MOST_COLUMNS = 200


@dataclass(frozen=True, eq=False)
class Series:
    record: Record
    columns: list[str | int]  # where each came from: its name, or else its number
    timeline: Timeline | None
    notes: list[str]

    def part(self, start: int, stop: int) -> "Series":
        timeline = self.timeline and self.timeline.part(slice(start, stop))
        return replace(self, record=self.record.until(stop).since(start), timeline=timeline)


def series_of(table: Table, data: Data, model_columns: Sequence[str | int] = ()) -> Series:
    """The table's data.column, and then its data.inputs. Those that are not set are a fitted model's, if given."""
    if data.column is None and (len(model_columns) > 1 or (model_columns and len(table.numeric_columns()) > 1)):
        data = replace(data, column=model_columns[0])
    if data.inputs is None and len(model_columns) > 1:
        data = replace(data, inputs=tuple(model_columns[1:]))
    chosen = [table.only_series()] if data.column is None else table.indices(data.column, "data.column")
    if len(chosen) != 1:
        raise InputError(f"data.column names {len(chosen)} columns. Forecast one, and list the others in data.inputs")
    chosen = list(dict.fromkeys(chosen + table.indices(() if data.inputs is None else data.inputs, "data.inputs")))
    if len(chosen) > MOST_COLUMNS:
        raise InputError(f"data.inputs: {len(chosen)} columns, where at most {MOST_COLUMNS} are accepted")
    values, columns = table.take(chosen), [table.names[column] or column for column in chosen]
    if np.isnan(values[:, 0]).all():
        raise InputError(f"{table.source}: every value of {table.label(chosen[0])} is missing")
    if table.times is None or chosen[0] in table.time_columns:
        return Series(Record.of(values), columns, None, table.notes)
    record, timeline, notes = on_even_steps(table.times, values, table.source)
    return Series(record, columns, timeline, table.notes + notes)


def joined(recordings: list[Series]) -> Series:
    """One after another, with a break between each and the next."""
    if len(recordings) == 1:
        return recordings[0]
    if len({series.record.n_columns for series in recordings}) > 1:
        raise InputError("the recordings have different numbers of columns")
    record, timelines = Record.joined([series.record for series in recordings]), [s.timeline for s in recordings]
    timeline, known = None, [line for line in timelines if line]
    if len(known) == len(timelines) and len({line.unit for line in known}) == 1:
        if not np.allclose([line.step for line in known], known[-1].step, rtol=0.05, atol=0):
            raise InputError("the recordings have different time steps")
        timeline = replace(known[-1], ticks=np.concatenate([line.ticks for line in known]))
    return Series(record, recordings[0].columns, timeline, [note for series in recordings for note in series.notes])


def read_series(data: Data, seed: int, model_columns: Sequence[str | int] = ()) -> Series:
    """From data.skip on, and without the rows before the first value and after the last."""
    if (data.path is None) == (data.source is None):
        raise InputError("set one of data.path and data.source")
    if data.path is None:
        series = _generated(data, seed)
    else:
        files = files_named("data.path", data.path, SUFFIXES)
        series = joined([series_of(_table(str(file), data), data, model_columns) for file in files])
    observed = np.flatnonzero(~np.isnan(series.record.target[: data.length]))
    observed = observed[observed >= data.skip]
    if not len(observed):
        raise InputError(f"data.skip = {data.skip} and data.length leave none of the {len(series.record)} points")
    return series.part(observed[0], observed[-1] + 1)


def _table(path: str, data: Data) -> Table:
    table = read_table(path, data, data.timed)
    # A column of times that is not followed is still no measurement.
    return table if data.timed else replace(table, time_columns=tuple(numbered_times(table.names, table.values)[1]))


def _generated(data: Data, seed: int) -> Series:
    name = str(data.source).lower().replace("_", "-")
    if name not in GENERATORS:
        known = ", ".join(GENERATORS)
        raise InputError(f"data.source = {data.source!r}: expected one of {known}{suggestion(name, GENERATORS)}")
    values = GENERATORS[name](data.length) if data.length else GENERATORS[name]()
    return Series(Record.of(values + stream(seed, "noise").normal(0, data.noise, len(values))), ["x"], None, [])
