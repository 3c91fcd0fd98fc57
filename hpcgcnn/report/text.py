"""Text for people: users' names, wrapped lines, and a summary laid out as entries."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

INDENT = "  "
CAPITALS = {word.lower(): word for word in ("RMSE", "ESR", "ERR", "APRESS", "MPI", "Lyapunov")}
NAMED_BY_THE_USER = "targets"  # the keys under it
DIGITS, TIME_DIGITS = 4, 10
WIDTH = 110
UNBREAKABLE = "\0"  # stands for a space at which a line may not be wrapped


def symbol(name: str) -> str:
    """A user's name as it appears in arithmetic: on one line, and in backquotes unless it is one word."""
    shown = "".join(each if each.isprintable() and each != "`" else f"\\u{ord(each):04x}" for each in name)
    return name if name.isidentifier() else f"`{shown}`"


def numbered_names(letter: str, count: int, taken: Iterable[str], form: str = "{}{}") -> list[str]:
    """Such as h1, h2; with the letter repeated until no name of the user's is among them."""
    taken = set(taken)
    while not taken.isdisjoint(names := [form.format(letter, k + 1) for k in range(count)]):
        letter += letter[0]
    return names


def wrapped(line: str, indent: str = 2 * INDENT) -> str:
    lines = textwrap.wrap(line, WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
    return "\n".join(lines).replace(UNBREAKABLE, " ")


class Entry(NamedTuple):
    heading: str
    kind: Literal["value", "group", "table", "sentences", "lines"]
    body: Any  # text; entries; rows of cells, the header first; or a list of text


def rows_of(columns: Mapping[str, np.ndarray]) -> list[dict[str, Any]]:
    """Columns of one length, as a summary's table."""
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _heading(key: str) -> str:
    """In words, but for a setting's name."""
    return key if "." in key else " ".join(CAPITALS.get(word, word) for word in key.split("_"))


def _cell(value: Any, key: str = "") -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float | np.floating):
        return f"{value:.{TIME_DIGITS if key == 'time' else DIGITS}g}" if np.isfinite(value) else "-"
    if isinstance(value, list | tuple | np.ndarray):
        return ", ".join(map(_cell, value))
    return "-" if value is None else str(value)


def _table(rows: Sequence[Mapping[str, Any]]) -> list[list[str]]:
    keys = list(dict.fromkeys(key for row in rows for key in row))
    return [[_heading(key) for key in keys], *([_cell(row.get(key), key) for key in keys] for row in rows)]


def entries(summary: Mapping[str, Any], verbatim: bool = False) -> Iterator[Entry]:
    """Dictionaries nest, a list of them is a table, and a list of sentences is bulleted."""
    for key, value in summary.items():
        heading, items = key if verbatim else _heading(key), value if isinstance(value, list | tuple) else ()
        if isinstance(value, Mapping):
            yield Entry(heading, "group", list(entries(value, key == NAMED_BY_THE_USER and not verbatim)))
        elif items and isinstance(items[0], Mapping):
            yield Entry(heading, "table", _table(items))
        elif items and all(isinstance(item, str) and " " in item for item in items):
            yield Entry(heading, "sentences", items)
        elif isinstance(value, str) and "\n" in value:
            yield Entry(heading, "lines", value.splitlines())
        elif text := _cell(value, key):
            yield Entry(heading, "value", text)


def _block(entry: Entry) -> list[str]:
    if entry.kind == "group":
        return [line for member in entry.body for line in _lines(member)]
    if entry.kind == "table":
        widths = [max(map(len, column)) for column in zip(*entry.body, strict=True)]
        return ["  ".join(map(str.ljust, row, widths)) for row in entry.body]
    return [f"- {sentence}" for sentence in entry.body] if entry.kind == "sentences" else entry.body


def _lines(entry: Entry) -> list[str]:
    if entry.kind == "value":
        return [f"{entry.heading}: {entry.body}"]
    return [f"{entry.heading}:", *(f"{INDENT}{line}".rstrip() for line in _block(entry))]


def as_text(summary: Mapping[str, Any]) -> str:
    return "\n".join(line for entry in entries(summary) for line in _lines(entry))
