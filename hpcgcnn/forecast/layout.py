"""Which columns of a table make the series, and how a fitted model finds its own in another."""

from dataclasses import dataclass

from hpcgcnn.errors import InputError
from hpcgcnn.io.tables import Table


@dataclass(frozen=True)
class Layout:
    """The column that is forecast comes first."""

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
