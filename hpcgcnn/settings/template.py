"""A commented deck to start from, made from the settings' declarations."""

import itertools
import textwrap
from collections.abc import Iterable
from typing import Any

import tomli_w

from hpcgcnn.settings.deck import SETTINGS, Values, choices_of

WIDTH = 110


def comments(lines: Iterable[str]) -> str:
    """Whatever the lines hold, none of it leaves the comment."""
    printable = ("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line) for line in lines)
    return "\n".join(f"# {line}".rstrip() for line in printable)


def _toml(value: Any) -> str:
    """On one line."""
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_toml(key)} = {_toml(item)}' for key, item in value.items())} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    return tomli_w.dumps({"value": value}).removeprefix("value = ").removesuffix("\n")


def _entry(key: str, values: Values) -> str:
    declared, name = SETTINGS[key], key.rpartition(".")[2]
    choices = [f'"{choice}"' for choice in choices_of(declared.kind)]
    meaning = declared.declaration.description + (f". One of {', '.join(choices)}" if choices else "")
    method = str(values.get("fit.method", SETTINGS["fit.method"].default))
    default, for_paper = (declared.default_for(values["task"], each) for each in (method, "paper"))
    if for_paper != default and values["task"] in SETTINGS["fit.method"].declaration.tasks:
        meaning += f'. With method "paper", {for_paper} by default'
    if key in values:
        setting = f"{name} = {_toml(values[key])}"
    else:
        setting = f"# {name} =" if default is None else f"# {name} = {_toml(default)}"
    return f"{textwrap.fill(meaning, WIDTH, initial_indent='## ', subsequent_indent='## ')}\n{setting}"


def template(values: Values) -> str:
    """The values, and in comments their task's other settings. Within a section, those that are set come first."""
    keys = [key for key, declared in SETTINGS.items() if values["task"] in declared.declaration.tasks]
    parts = []
    for section, members in itertools.groupby(keys, lambda key: key.rpartition(".")[0]):
        entries = [_entry(key, values) for key in sorted(members, key=lambda key: key not in values)]
        parts.append(f"[{section}]\n" * bool(section) + "\n".join(entries))
    return "\n\n".join(parts)
