"""A summary as text."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

INDENT = "  "
CAPITALS = {word.lower(): word for word in ("RMSE", "ESR", "ERR", "APRESS", "MPI", "Lyapunov")}


def _heading(key: str) -> str:
    return " ".join(CAPITALS.get(word, word) for word in key.split("_"))


def _cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float | np.floating):
        return f"{value:.4g}" if np.isfinite(value) else "-"
    if isinstance(value, list | tuple | np.ndarray):
        return ", ".join(map(_cell, value))
    return "-" if value is None else str(value)


def _table(rows: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    keys = list(dict.fromkeys(key for row in rows for key in row))
    lines = [[_heading(key) for key in keys], *([_cell(row.get(key)) for key in keys] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        yield "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip()


def _lines(summary: Mapping[str, Any]) -> Iterator[str]:
    for key, value in summary.items():
        items = value if isinstance(value, list | tuple) else ()
        if isinstance(value, Mapping):
            block = list(_lines(value))
        elif items and isinstance(items[0], Mapping):
            block = list(_table(items))
        elif items and all(isinstance(item, str) and " " in item for item in items):
            block = [f"- {sentence}" for sentence in items]
        elif isinstance(value, str) and "\n" in value:
            block = value.splitlines()
        else:
            if text := _cell(value):
                yield f"{_heading(key)}: {text}"
            continue
        yield f"{_heading(key)}:"
        yield from (f"{INDENT}{line}".rstrip() for line in block)


def as_text(summary: Mapping[str, Any]) -> str:
    """A line for each entry. Dictionaries nest, a list of them is a table, and a list of sentences is bulleted."""
    return "\n".join(_lines(summary))
