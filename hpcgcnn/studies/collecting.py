"""Many results as one table: the settings in which they differ, and their headline figures."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py

from hpcgcnn.errors import InputError
from hpcgcnn.io.failures import reading
from hpcgcnn.io.outputs import EARLY_MARK
from hpcgcnn.io.results import Summary, open_result, stored_summary
from hpcgcnn.settings.parsing import parse_toml
from hpcgcnn.studies.rows import Row

HEADLINES = (
    *("units", "hidden", "useful_steps", "training_rmse", "cross_validated_rmse", "test_rmse", "overall_rmse"),
    *("steps", "diverged_at_step", "lyapunov_exponent", "million_cell_updates_a_second"),
)
# Tables of the summary: what tells their rows apart, and the name of each column that is a headline.
HEADLINE_TABLES = {
    "held_out_rmse": ("steps", {"model": "held_out_rmse"}),
    "validation": ("horizon", {"rmse": "validation_rmse"}),
    "backtest": ("horizon", {"rmse": "backtest_rmse"}),
    "test": ("horizon", {"rmse": "test_rmse"}),
    "over_the_measured_steps": ("channel", {"mean": "mean", "variance": "variance"}),
}
IGNORED_SETTING = "output.path"


def _headlines(summary: Summary) -> Iterator[tuple[str, Any]]:
    yield from ((name, summary[name]) for name in HEADLINES if name in summary)
    for table, (key, columns) in HEADLINE_TABLES.items():
        for row in summary.get(table, ()):
            yield from ((f"{name}_{row[key]}", row[column]) for column, name in columns.items() if column in row)
    for target, part in summary.get("targets", {}).items():
        yield from ((f"{name}_{target}", value) for name, value in _headlines(part))


def _is_companion(path: Path) -> bool:
    """A shard or an early result, which `*.h5` matches beside the result that it belongs to."""
    if not (path.is_file() and h5py.is_hdf5(path)):
        return False
    with reading(path), h5py.File(path) as file:
        return "shard" in file.attrs or EARLY_MARK in file.attrs


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _read(path: Path) -> tuple[Row, Row]:
    with open_result(path) as file:
        provenance = {name: file.attrs[name].item() for name in ("ranks", "seconds") if name in file.attrs}
        return dict(_flat(parse_toml(file.attrs["deck"]))), dict(_headlines(stored_summary(file))) | provenance


def _order(value: Any) -> tuple[int, Any]:
    """Sorts settings of any type, and numbers by size."""
    if isinstance(value, list):
        return 2, [_order(item) for item in value]
    return (0, value) if isinstance(value, int | float) else (1, str(value))


def collected(named: Sequence[Path]) -> list[Row]:
    """A row for each result, or for each in a folder, in the order of the settings that differ."""
    listed = (path for name in named for path in (sorted(name.glob("*.h5")) if name.is_dir() else [name]))
    results = {path: _read(path) for path in listed if not _is_companion(path)}
    if not results:
        raise InputError(f"there is no finished result in {', '.join(map(str, named))}")
    decks = [deck for deck, _ in results.values()]
    keys = dict.fromkeys(key for deck in decks for key in deck if key != IGNORED_SETTING)
    peer = {deck.get("task"): deck for deck in decks}  # to lack another task's setting is not to differ in it
    varied = ["task"] * (len(peer) > 1)
    varied += [key for key in keys if any(deck.get(key) != peer[deck.get("task")].get(key) for deck in decks)]
    ordered = sorted(results.items(), key=lambda item: [_order(item[1][0].get(key)) for key in varied])
    return [
        {"result": str(path)} | {key: _cell(deck.get(key)) for key in varied} | figures
        for path, (deck, figures) in ordered
    ]


def _cell(value: Any) -> Any:
    return str(value) if isinstance(value, list) else value
