"""From dotted keys and their values to a checked, complete deck, and back."""

import dataclasses
import difflib
import functools
import os
import typing
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import tomli_w

from hpcgcnn.boxes import Box, whole
from hpcgcnn.errors import InputError
from hpcgcnn.settings.declare import EVERY_TASK, Declaration
from hpcgcnn.settings.sections import Deck

Values = dict[str, Any]  # by dotted key
SHOWN_CHARACTERS = 80


@dataclass(frozen=True)
class Setting:
    kind: Any
    default: Any
    declaration: Declaration

    def default_for(self, task: str, method: str) -> Any:
        special = self.declaration.defaults
        return next((special[case] for case in (f"{task}/{method}", method, task) if case in special), self.default)


def _declared(section: type, prefix: str = "") -> Iterator[tuple[str, Setting]]:
    kinds = typing.get_type_hints(section, include_extras=True)
    for field in dataclasses.fields(section):
        if field.metadata:
            yield prefix + field.name, Setting(kinds[field.name], field.default, field.metadata["declaration"])
        else:
            yield from _declared(kinds[field.name], f"{field.name}.")


SETTINGS = dict(_declared(Deck))
SECTIONS = {name: kind for name, kind in typing.get_type_hints(Deck).items() if name not in SETTINGS}


def suggestion(word: str, known: Iterable[str]) -> str:
    """ "; did you mean ...?" if `word` is close to a known one."""
    known = list(known)
    elsewhere = [name for name in known if name.rpartition(".")[2] == word.lower().rpartition(".")[2]]
    close = elsewhere or difflib.get_close_matches(word.lower(), known, 1, 0.7)
    return f"; did you mean {close[0]}?" if close else ""


def as_tuple(value: Any) -> tuple[Any, ...]:
    """A setting that takes one value or a list."""
    return value if isinstance(value, tuple) else (value,)


def per_axis(key: str, value: Any, dimensions: int) -> tuple[Any, ...]:
    """A setting that is given once for all axes, or once for each."""
    values = as_tuple(value)
    if len(values) not in (1, dimensions):
        raise InputError(f"{key} has {len(values)} values, but the lattice is {dimensions}-D")
    return values * (dimensions // len(values))


def region_of(key: str, spans: tuple[tuple[int, int], ...] | None, shape: tuple[int, ...]) -> Box:
    """The cells that a setting of [start, stop] for each axis names: all of them, if it is not set."""
    if spans is None:
        return whole(shape)
    box = tuple(slice(*span) for span in per_axis(key, spans, len(shape)))
    if any(not along.start < along.stop <= size for along, size in zip(box, shape, strict=True)):
        raise InputError(f"{key} = {[list(span) for span in spans]} is not a region of cells {list(shape)}")
    return box


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, range):
        return list(value)
    raise TypeError(f"a {type(value).__name__} is not a value that a setting takes")


def choices_of(kind: Any) -> list[str]:
    if typing.get_origin(kind) is typing.Literal:
        return list(typing.get_args(kind))
    return list(dict.fromkeys(choice for part in typing.get_args(kind) for choice in choices_of(part)))


def convert(key: str, value: object, kind: Any) -> Any:
    """`value` as the type `kind`, or an error that names `key`. A choice may be spelt in any letter case."""
    choices = choices_of(kind)
    try:
        plain = msgspec.to_builtins(value, enc_hook=_plain)
        return msgspec.convert(plain.lower() if choices and isinstance(plain, str) else plain, kind)
    except (msgspec.ValidationError, TypeError) as error:
        cause = f"expected one of {', '.join(choices)}" if choices else str(error).replace("`", "").replace("$", key)
        cause = cause.replace(" | null", "")
        raise InputError(f"{key} = {repr(value)[:SHOWN_CHARACTERS]}: {cause[0].lower()}{cause[1:]}") from None


def checked(key: str, value: object) -> Any:
    if key in SECTIONS:
        raise InputError(f"{key} is a section, not a setting")
    if key not in SETTINGS:
        raise InputError(f"unknown setting {key}{suggestion(key, SETTINGS)}")
    return convert(key, value, SETTINGS[key].kind)


def resolve(values: Mapping[str, Any]) -> Deck:
    """The deck that has these values, and the defaults of its task and method for the rest. None is no value."""
    given = {key: checked(key, value) for key, value in values.items() if value is not None}
    if "task" not in given:
        raise InputError(f"task is not set: expected one of {', '.join(EVERY_TASK)}")
    task, method = given["task"], given.get("fit.method", SETTINGS["fit.method"].default)
    for key in given:
        tasks = SETTINGS[key].declaration.tasks
        if task not in tasks:
            raise InputError(f"{key} is a setting of {' and '.join(tasks)}, and has no effect on {task}")
    fields = {section: dict(defaults) for section, defaults in _defaults(task, method).items()}
    for key, value in given.items():
        section, _, name = key.rpartition(".")
        fields[section][name] = value
    return Deck(**fields[""], **{section: kind(**fields[section]) for section, kind in SECTIONS.items()})


@functools.cache
def _defaults(task: str, method: str) -> dict[str, Values]:
    fields: dict[str, Values] = {section: {} for section in ("", *SECTIONS)}
    for key, declared in SETTINGS.items():
        section, _, name = key.rpartition(".")
        fields[section][name] = declared.default_for(task, method)
    return fields


@functools.cache
def _keys_by_name(task: str) -> dict[str, str]:
    """Where two sections use a name, the first one declared has it."""
    return {key.rpartition(".")[2]: key for key, each in reversed(SETTINGS.items()) if task in each.declaration.tasks}


def deck_of(task: str, **arguments: object) -> Deck:
    """The deck for Python arguments, which are named as the last part of their key: `radius` for fit.radius."""
    keys = _keys_by_name(task)
    return resolve({"task": task} | {keys.get(name, name): value for name, value in arguments.items()})


def values_of(deck: Deck) -> Values:
    """The settings that apply to the deck's task and have a value, as plain lists, numbers and text."""
    values = {
        key: functools.reduce(getattr, key.split("."), deck)
        for key, declared in SETTINGS.items()
        if deck.task in declared.declaration.tasks
    }
    return msgspec.to_builtins({key: value for key, value in values.items() if value is not None})


def as_toml(deck: Deck) -> str:
    nested: Values = {}
    for key, value in values_of(deck).items():
        section, _, name = key.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[name] = value
    return tomli_w.dumps(nested)


def no_effect_notes(deck: Deck, names: Iterable[str], case: str) -> list[str]:
    """On each of these settings of `fit` that is set. They are not refused, so that one deck serves either method."""
    return [
        f"fit.{name} has no effect on {case}."
        for name in names
        if getattr(deck.fit, name) != SETTINGS[f"fit.{name}"].default_for(deck.task, deck.fit.method)
    ]


def require_unset(deck: Deck, keys: Iterable[str], case: str) -> None:
    """Refuse settings that would be ignored."""
    values = values_of(deck)
    for key in keys:
        if values.get(key) != SETTINGS[key].default:
            raise InputError(f"{key} has no effect on {case}")


def require_unchanged(earlier: Deck, now: Deck, source: object) -> None:
    """Refuse to continue, under one deck, a run that began under another. Files may move, but keep their names."""
    before, after = values_of(earlier), values_of(now)
    for key, declared in SETTINGS.items():
        pair: list[Any] = [values.get(key) for values in (before, after)]
        if declared.declaration.is_path:
            pair = [value and [Path(name).name for name in np.ravel(value)] for value in pair]
        if not declared.declaration.may_change and pair[0] != pair[1]:
            was, has = (repr(values.get(key, "unset"))[:SHOWN_CHARACTERS] for values in (before, after))
            raise InputError(f"cannot resume from {source}: {key} was {was}, and is now {has}")
