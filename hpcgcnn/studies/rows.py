"""Tables as lists of dictionaries, and their files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hpcgcnn.io.publishing import published
from hpcgcnn.io.spreadsheet import write_csv

Row = dict[str, Any]


def write_rows(path: Path, rows: Sequence[Row], overwrite: bool = True) -> None:
    """As CSV. What a row lacks is left empty, and yes and no are 1 and 0."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = ([int(value) if isinstance(value, bool) else value for value in map(row.get, names)] for row in rows)
    with published(path, overwrite) as file:
        write_csv(file, [names, *cells])
