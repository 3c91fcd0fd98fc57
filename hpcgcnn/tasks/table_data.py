"""Which columns of a user's table are the inputs and the target."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from hpcgcnn.approximate.examples import Examples, surface
from hpcgcnn.approximate.model import TableColumns
from hpcgcnn.errors import InputError
from hpcgcnn.io.quantities import Quantity
from hpcgcnn.io.results import Summary
from hpcgcnn.io.tables import Table, read_table
from hpcgcnn.settings.deck import as_tuple, require_unset
from hpcgcnn.settings.sections import Data, Deck


@dataclass(frozen=True, eq=False)
class TableDataset:
    training: Examples
    test: Examples | None
    overall: Examples | None
    columns: TableColumns
    notes: list[str]
    understood: Summary
    quantities: list[Quantity] = field(default_factory=list)  # the inputs and then the targets, if they have names


def _default_target(table: Table, choices: list[int]) -> tuple[int, str]:
    """The column named target; or y among columns named x; or else the last. And which of those it is."""
    names = [table.names[k].lower() for k in choices]
    if "target" in names:
        return choices[names.index("target")], "by its name"
    if "y" in names and all(re.fullmatch(r"y|x_?\d*", name) for name in names):
        return choices[names.index("y")], "by its name"
    return choices[-1], "as the last column of numbers; data.column names another"


def _columns_to_fit(table: Table, data: Data) -> tuple[TableColumns, Summary]:
    numeric = table.numeric_columns()
    inputs = None if data.inputs is None else table.indices(data.inputs, "data.inputs")
    others = [k for k in numeric if k not in (inputs or ())]
    targets = [] if data.column is None else table.indices(data.column, "data.column")
    reason = "by data.column"
    if others and not targets:
        target, reason = _default_target(table, others)
        targets = [target]
    inputs = [k for k in numeric if k not in targets] if inputs is None else inputs
    if not inputs or not targets:
        raise InputError(
            f"{table.source} needs a column to predict (data.column) and another to predict it from (data.inputs). "
            f"Its columns of numbers: {table.listing(numeric) or 'none'}"
        )
    if len({*inputs, *targets}) < len(inputs) + len(targets):
        raise InputError("data.inputs and data.column name the same column twice")
    names = [table.names[k] for k in inputs + targets]
    names = names if all(names) and len(set(names)) == len(names) else []
    reading = list(as_tuple(data.missing)), data.decimal
    columns = TableColumns(names[: len(inputs)], names[len(inputs) :], inputs, targets, len(table.names), *reading)
    return columns, table.understood(targets, reason, inputs)


def of_test(data: Data) -> Data:
    """The settings for data.test, which has the sheet or array of data.path if it is the same kind of file."""
    is_alike = Path(str(data.test)).suffix in {Path(path).suffix for path in as_tuple(data.path or ())}
    return replace(data, path=data.test, variable=data.variable if is_alike else None)


def read_like(path: str | tuple[str, ...], columns: TableColumns, data: Data) -> Table:
    """Another table, read as the model's own was unless `data` says otherwise."""
    missing = tuple(columns.missing) if data.missing == () else data.missing
    return read_table(path, replace(data, missing=missing, decimal=data.decimal or columns.decimal))


def _inputs_by_place(table: Table, columns: TableColumns, data: Data, count: int) -> list[int]:
    """In a table laid out as the model's own; or in one of its inputs and targets alone, or of its inputs alone."""
    targets = [] if data.column is None else table.indices(data.column, "data.column")
    found, own = [k for k in table.numeric_columns() if k not in targets], columns.feature_columns
    if columns.table_width == len(table.names) and set(own) <= set(found):
        return own
    if own and not targets and len(found) == len(places := sorted(own + columns.target_columns)):
        return [found[places.index(k)] for k in own]
    if len(found) == count + 1 and not targets:
        found.remove(_default_target(table, found)[0])
    return found


def inputs_in(table: Table, columns: TableColumns, data: Data, count: int) -> list[int]:
    """A model's `count` inputs in another table: as the user says, or by name, or by place."""
    if data.inputs is not None:
        found = table.indices(data.inputs, "data.inputs")
    elif columns.feature_names and any(table.names):
        found = table.indices(columns.feature_names, "an input of the model")
    else:
        found = _inputs_by_place(table, columns, data, count)
    if len(found) != count:
        raise InputError(f"the model has {count} inputs, and {table.source} gives {len(found)}. Set data.inputs")
    return found


def targets_in(table: Table, columns: TableColumns, data: Data, inputs: list[int], count: int) -> list[int]:
    if data.column is not None:
        found = table.indices(data.column, "data.column")
    elif columns.target_names and any(table.names):
        found = table.indices(columns.target_names, "the target of the model")
    elif columns.table_width == len(table.names) and inputs == columns.feature_columns:
        found = columns.target_columns
    else:
        found = [k for k in table.numeric_columns() if k not in inputs]
    if len(found) != count:
        raise InputError(f"the model predicts {count} columns, and {table.source} gives {len(found)}. Set data.column")
    return found


def _complete_rows(table: Table, inputs: list[int], targets: list[int]) -> tuple[Examples, list[str]]:
    """The rows that lack no value, and notes on what was left out."""
    examples = Examples(table.take(inputs), table.take(targets))
    gaps = np.isnan(np.column_stack([examples.x, examples.y]))
    complete, worst = ~gaps.any(1), table.label([*inputs, *targets][gaps.sum(0).argmax()])
    if not complete.any():
        raise InputError(f"every row of {table.source} lacks a value, most often in {worst}")
    note = f"{(~complete).sum()} of the {len(complete)} rows of {table.source} lack a value, most often in {worst}."
    return examples[complete], table.notes + ([] if complete.all() else [f"{note} They were left out."])


def read_examples(
    path: str | tuple[str, ...], columns: TableColumns, data: Data, shape: tuple[int, int]
) -> tuple[Examples, Summary, list[str]]:
    """New points for a model of `shape` (inputs, outputs), how their table was understood, and notes on them."""
    table = read_like(path, columns, data)
    inputs = inputs_in(table, columns, data, shape[0])
    targets = targets_in(table, columns, data, inputs, shape[1])
    if set(inputs) & set(targets):
        raise InputError(f"a column of {table.source} is both an input and a target. Set data.inputs and data.column")
    examples, notes = _complete_rows(table, inputs, targets)
    understood = table.understood(targets, "as the model's" if data.column is None else "by data.column", inputs)
    return examples, understood, notes + matching_notes(table, columns, data, inputs)


def matching_notes(table: Table, columns: TableColumns, data: Data, inputs: list[int]) -> list[str]:
    """Which columns were taken, where only the model or only the table has names."""
    if data.inputs is not None or bool(columns.feature_names) == any(table.names):
        return []
    return [f"The inputs were found in {table.source} by place, in columns {table.listing(inputs)}."]


def read_points(deck: Deck) -> TableDataset:
    data = deck.data
    if (data.path is None) == (data.source is None):
        raise InputError("set one of data.path and data.source")
    test = overall = None
    notes: list[str] = []
    quantities: list[Quantity] = []
    require_unset(deck, ["law.model"], "approximate")
    if data.path is None:
        require_unset(deck, ["data.variable", "data.column", "data.inputs"], "a surface from data.source")
        training, test, overall = surface(data, deck.seed)
        columns = TableColumns(["x", "y"], ["z"], [0, 1], [2], 3, list(as_tuple(data.missing)), data.decimal)
        understood = {"source": data.source, "rows": len(training), "column": "z", "inputs": ["x", "y"]}
        understood |= {"type": "float64", "missing_cells": 0}
    else:
        require_unset(deck, ["data.noise", "data.spacing"], "a table from data.path")
        table = read_table(data.path, data)
        columns, understood = _columns_to_fit(table, data)
        if columns.feature_names:
            quantities = list(map(table.quantity, columns.feature_columns + columns.target_columns))
        training, notes = _complete_rows(table, columns.feature_columns, columns.target_columns)
        numeric = set(table.numeric_columns())
        unused = [k for k, name in enumerate(table.names) if name.strip(",;") and k not in numeric]
        if unused and data.inputs is None:
            notes.append(f"These columns do not hold numbers, and were left out: {table.listing(unused)}.")
    if data.test is not None:
        test, _, more = read_examples(
            data.test,
            columns,
            Data(variable=of_test(data).variable, header=data.header),
            (training.x.shape[1], training.y.shape[1]),
        )
        overall, notes = overall or training + test, notes + more
    return TableDataset(training, test, overall, columns, notes, understood, quantities)
