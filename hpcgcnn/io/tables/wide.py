"""Tables whose time runs along their rows, as offices of statistics publish them."""

import re
from dataclasses import replace

import numpy as np

from hpcgcnn.io.tables import stamps
from hpcgcnn.io.tables.table import Table
from hpcgcnn.io.tables.times import with_times
from hpcgcnn.settings.sections import Data

YEAR = re.compile(r"(1[7-9]|2[01])\d\d")


def along_time(table: Table, data: Data) -> Table:
    """A table whose time runs along its rows, turned so that it runs down; any other as it is."""
    return _months_in_turn(table) or (None if table.time_columns else _transposed(table, data)) or table


def _months_in_turn(table: Table) -> Table | None:
    """From a row for each year, with a column for each month or quarter."""
    named, years = {name[:3].lower(): k for k, name in reversed(list(enumerate(table.names)))}, table.values[:, 0]
    for seasons in stamps.MONTHS.split("|"), ["q1", "q2", "q3", "q4"]:
        if set(seasons) <= set(named) and all(YEAR.fullmatch(f"{year:g}") for year in years):
            months = (12 * (years[:, None] - 1970) + np.arange(0, 12, 12 // len(seasons))).astype("datetime64[M]")
            values = table.take([named[season] for season in seasons]).reshape(-1, 1)
            facts = table.facts | {"time_read_as": "a row for each year"}
            return Table(table.source, [""], values, [""], table.notes, months.ravel().astype("M8[us]"), facts=facts)
    return None


def _transposed(table: Table, data: Data) -> Table | None:
    """From a row for each series, with a column for each year or date."""
    dated = [k for k, name in enumerate(table.names) if stamps.is_date(name) or YEAR.fullmatch(name)]
    labels = [k for k in range(min(dated, default=0)) if table.faults[k]]
    if not labels or len(dated) <= max(2, len(table.numeric_columns()) / 2):
        return None
    names = table.text(max(labels, key=lambda k: len(set(table.text(k))))).tolist()
    times = np.array([table.names[k] for k in dated], object)
    years = np.array([text if text.isdigit() else "nan" for text in times], float)
    values, faults = np.c_[years, table.take(dated).T], ["it holds dates" * bool(np.isnan(years).any())]
    facts = table.facts | {"read_as": f"{table.facts['read_as']}; a row for each series"}
    turned = Table(table.source, ["time", *names], values, faults + [""] * len(names), table.notes, facts=facts)
    return with_times(replace(turned, texts={0: times}), data)
