"""Which columns of a user's table are the inputs and the target, and which hold categories or number the rows."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import compress, product
from pathlib import Path

import numpy as np

from hpcgcnn.approximate.columns import TableColumns, categories_in, is_free_text, labels_of
from hpcgcnn.approximate.examples import Examples, point_numbers, surface
from hpcgcnn.approximate.search import FEWEST_ROWS
from hpcgcnn.errors import InputError
from hpcgcnn.io.quantities import Quantity
from hpcgcnn.io.results import Summary
from hpcgcnn.io.tables import Table, numbered, read_table
from hpcgcnn.io.tables.stamps import is_stamp
from hpcgcnn.report.approximation import input_quantities
from hpcgcnn.settings.deck import as_tuple, require_unset
from hpcgcnn.settings.sections import Data, Deck

# Names in lower case, with a space between their words.
_ROW = "(row|record|serial|sample|run|case|test|id) ?"
IDENTIFIER = re.compile(rf"(.* )?id|row|({_ROW})?(id|no|nr|#|index|idx)|{_ROW}num(ber)?")
COORDINATE = re.compile(r"[xyzt] ?\d*|(.* )?(time|(year|month|week|day|hour|minute|second|step)s?)")
NEARLY_ALL = 0.9  # a few identifiers may repeat, and rows may be sorted in a few batches
# Neighbouring steps between sorted random values typically differ by half their sum; a smooth function's hardly do.
UNEVEN = 0.25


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


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _whole_numbers(values: np.ndarray) -> bool:
    return np.array_equal(values, values.round(), equal_nan=True)


def _identifiers(table: Table, numeric: list[int]) -> list[int]:
    """The columns that are named as identifiers, and give each distinct row a whole number of its own."""
    named = [k for k in numeric if IDENTIFIER.fullmatch(_words(table.names[k])) and _whole_numbers(table.values[:, k])]
    rows = point_numbers(table.values[:, numeric]).max() + 1 if named else 0
    return [k for k in named if len(np.unique(table.values[:, k])) > NEARLY_ALL * rows]


def _counted_dates(table: Table) -> list[int]:
    """Dates that a spreadsheet or Unix has saved as numbers are left out as written ones are."""
    read, columns = numbered.dates(table, day_first=True) or (None, [])
    return [k for k in columns if read and numbered.COUNTED in read.inferred and numbered.speaks_of(table.names[k])]


def _is_rank(values: np.ndarray, target: np.ndarray) -> bool:
    """Whether these values count the rows, in an order in which the target seems to have been sorted."""
    if not _whole_numbers(values):
        return False
    counts, rows = np.unique(values, return_index=True)
    if len(counts) < FEWEST_ROWS or np.nanmedian(np.diff(counts)) != 1:
        return False
    if len(counts) <= NEARLY_ALL * point_numbers(np.c_[values, target]).max():  # as on a grid's axis
        return False
    steps = np.diff(target[rows][~np.isnan(target[rows])])
    rises, falls, sums = (steps > 0).sum(), (steps < 0).sum(), abs(steps[1:]) + abs(steps[:-1])
    is_monotonic = max(rises, falls) > NEARLY_ALL * (rises + falls) and sums.any()
    return bool(is_monotonic and np.median(abs(np.diff(steps))[sums > 0] / sums[sums > 0]) > UNEVEN)


def _holds_categories(table: Table, column: int, numbers: list[int]) -> bool:
    """Whether a column of text sorts the rows into two or more kinds. Names, remarks and dates do not."""
    labels = labels_of(table.text(column))
    if numbers:
        points = point_numbers(table.values[:, numbers])
        if len(pairs := set(zip(points.tolist(), labels, strict=True))) == points.max() + 1:
            labels = [label for _, label in pairs]  # a name that repeats only where its row does is still a name
    counts = Counter(labels)
    are_dates = all(map(is_stamp, filter(None, counts)))
    return sum(count > 1 for count in counts.values()) > 1 and not is_free_text(labels) and not are_dates


def _default_inputs(table: Table, numbers: list[int], texts: list[int], targets: list[int]) -> list[int]:
    inputs = sorted(numbers + [k for k in texts if _holds_categories(table, k, numbers)])
    for column, target in product(numbers, targets) if len(inputs) > 1 else ():
        is_coordinate = table.quantity(column).units or COORDINATE.fullmatch(_words(table.names[column]))
        if not is_coordinate and _is_rank(table.values[:, column], table.values[:, target]):
            raise InputError(
                f"{table.source}: {table.label(column)} counts the rows in the order of {table.label(target)}. A row "
                "number would give the answer away. Set data.inputs: without it, or with it if it is a true input"
            )
    return inputs


def _categories(table: Table, inputs: list[int], targets: list[int], texts: list[int]) -> dict[int, list[str]]:
    """Of the rows that will be fitted."""
    complete = ~np.isnan(table.values[:, [k for k in inputs + targets if k not in texts]]).any(1)
    found = {}
    for feature, column in enumerate(inputs):
        if column in texts:
            labels, name = labels_of(table.text(column)), f"{table.source}: {table.label(column)}"
            if is_free_text(labels):
                raise InputError(f"{table.source}, {table.faults[column]}. Nor is it a category: few of them repeat")
            fitted = list(compress(labels, complete)) or labels
            found[feature] = categories_in(fitted, name, "Merge the rare ones, or set data.inputs without it")
    return found


def _columns_to_fit(table: Table, data: Data) -> tuple[TableColumns, Summary, list[str]]:
    """The columns, how they were understood, and notes on those that were left out."""
    numeric = table.numeric_columns()
    texts = [k for k, fault in enumerate(table.faults) if fault and k in table.texts and k not in numeric]
    identifiers = _identifiers(table, numeric) + _counted_dates(table)
    inputs = None if data.inputs is None else table.indices(data.inputs, "data.inputs")
    others = [k for k in numeric if k not in (inputs or ()) and k not in identifiers]
    targets = [] if data.column is None else table.indices(data.column, "data.column")
    reason, notes = "by data.column", []
    if others and not targets:
        target, reason = _default_target(table, others)
        targets = [target]
    if inputs is None:
        spare = [[k for k in columns if k not in targets] for columns in (others, texts, identifiers)]
        inputs = _default_inputs(table, spare[0], spare[1], targets) or spare[2]  # alone, 1 to n is the abscissa
        unused = [k for k, name in enumerate(table.names) if name.strip(",;") and k not in inputs + targets]
        note = f"These columns hold neither measurements nor categories, and were left out: {table.listing(unused)}."
        notes = [f"{note} data.inputs names the columns to use."] if unused else []
    if not inputs or not targets:
        raise InputError(
            f"{table.source} needs a column to predict (data.column) and another to predict it from (data.inputs). "
            f"Its columns of numbers: {table.listing(numeric) or 'none'}"
        )
    if len({*inputs, *targets}) < len(inputs) + len(targets):
        raise InputError("data.inputs and data.column name the same column twice")
    names = [table.names[k] for k in inputs + targets]
    names = names if all(names) and len(set(names)) == len(names) else []
    reading = list(as_tuple(data.missing)), data.decimal, _categories(table, inputs, targets, texts)
    columns = TableColumns(names[: len(inputs)], names[len(inputs) :], inputs, targets, len(table.names), *reading)
    return columns, understood(table, columns, targets, reason, inputs), notes


def understood(table: Table, columns: TableColumns, targets: list[int], reason: str, inputs: list[int]) -> Summary:
    """The part `data` of a summary, in which a label is not a missing number."""
    numbers = [k for feature, k in enumerate(inputs) if feature not in columns.categories]
    missing = table.understood(targets, reason, numbers)["missing_cells"]
    return table.understood(targets, reason, inputs) | {"missing_cells": missing}


def _features(table: Table, columns: TableColumns, inputs: list[int], rows: np.ndarray | slice) -> np.ndarray:
    """(row, feature), with the codes of the categories in these `rows`."""
    numbers = [feature for feature in range(len(inputs)) if feature not in columns.categories]
    features = np.zeros((len(table.values), len(inputs)))
    features[:, numbers] = table.take([inputs[feature] for feature in numbers])
    for feature in columns.categories:
        features[rows, feature] = columns.codes(feature, labels_of(table.text(inputs[feature])[rows]), table.source)
    return features


def encoded_inputs(table: Table, columns: TableColumns, inputs: list[int]) -> np.ndarray:
    """(row, input) for the network, with NaN where a value is missing."""
    return columns.encoded(_features(table, columns, inputs, slice(None)))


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
    texts = [k for k in table.texts if table.faults[k]] if columns.categories else []
    found, own = sorted({*table.numeric_columns(), *texts} - {*targets}), columns.feature_columns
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


def _complete_rows(
    table: Table, columns: TableColumns, inputs: list[int], targets: list[int]
) -> tuple[Examples, list[str]]:
    """The rows that lack no value, and notes on what was left out."""
    numbers = [k for feature, k in enumerate(inputs) if feature not in columns.categories]
    # A row that is left out anyway may have any label.
    is_needed = ~np.isnan(table.take(numbers + targets)).any(1)
    x, y = _features(table, columns, inputs, is_needed), table.take(targets)
    gaps = np.isnan(np.column_stack([x, y]))
    complete, worst = ~gaps.any(1), table.label([*inputs, *targets][gaps.sum(0).argmax()])
    if not complete.any():
        raise InputError(f"every row of {table.source} lacks a value, most often in {worst}")
    note = f"{(~complete).sum()} of the {len(complete)} rows of {table.source} lack a value, most often in {worst}."
    examples = Examples(columns.encoded(x[complete]), y[complete])
    return examples, table.notes + ([] if complete.all() else [f"{note} They were left out."])


def read_examples(
    path: str | tuple[str, ...], columns: TableColumns, data: Data, shape: tuple[int, int]
) -> tuple[Examples, Summary, list[str]]:
    """New points for a model of `shape` (features, targets), how their table was understood, and notes on them."""
    table = read_like(path, columns, data)
    inputs = inputs_in(table, columns, data, shape[0])
    targets = targets_in(table, columns, data, inputs, shape[1])
    if set(inputs) & set(targets):
        raise InputError(f"a column of {table.source} is both an input and a target. Set data.inputs and data.column")
    examples, notes = _complete_rows(table, columns, inputs, targets)
    reason = "as the model's" if data.column is None else "by data.column"
    summary = understood(table, columns, targets, reason, inputs)
    return examples, summary, notes + matching_notes(table, columns, data, inputs)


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
        summary = {"source": data.source, "rows": len(training), "column": "z", "inputs": ["x", "y"]}
        summary |= {"type": "float64", "missing_cells": 0}
    else:
        require_unset(deck, ["data.noise", "data.spacing"], "a table from data.path")
        table = read_table(data.path, data)
        columns, summary, left_out = _columns_to_fit(table, data)
        if columns.feature_names:
            quantities = input_quantities(
                columns, map(table.quantity, columns.feature_columns + columns.target_columns)
            )
        training, notes = _complete_rows(table, columns, columns.feature_columns, columns.target_columns)
        notes += left_out
    if data.test is not None:
        test, _, more = read_examples(
            data.test,
            columns,
            Data(variable=of_test(data).variable, header=data.header),
            (len(columns.feature_columns), len(columns.target_columns)),
        )
        overall, notes = overall or training + test, notes + more
    return TableDataset(training, test, overall, columns, notes, summary, quantities)
