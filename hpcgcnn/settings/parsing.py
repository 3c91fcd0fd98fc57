"""Settings as users write them: TOML decks, and KEY=VALUE arguments."""

import os
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hpcgcnn.errors import InputError
from hpcgcnn.settings.deck import SECTIONS, SETTINGS, Values, checked

MAX_DECK_BYTES = 16 * 2**20
RANDOM = "random"  # the one value of a path setting that is not a path


def parse_toml(text: str) -> Values:
    values: Values = {}
    for name, value in tomllib.loads(text).items():
        if isinstance(value, dict) and (value or name in SECTIONS):
            values |= {f"{name}.{key}": inner for key, inner in value.items()}
        else:
            values[name] = value
    return values


def anchored(values: Values, folder: Path) -> Values:
    """The values, with each path made absolute from `folder`."""

    def absolute(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [absolute(item) for item in value]
        if not isinstance(value, str) or value == RANDOM:
            return value
        return os.path.realpath(folder / os.path.expanduser(value))  # noqa: PTH111  # Path's raises for ~nobody

    paths = [key for key in values if key in SETTINGS and SETTINGS[key].declaration.is_path]
    return values | {key: absolute(values[key]) for key in paths}


def read_deck(path: Path) -> Values:
    try:
        if path.stat().st_size > MAX_DECK_BYTES:
            raise InputError(f"{path} is over {MAX_DECK_BYTES >> 20} MiB: too large for a deck")
        return anchored(parse_toml(path.read_text("utf-8-sig")), path.parent)
    except OSError as error:
        raise InputError(f"cannot read the deck {path}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not a TOML deck in UTF-8: {error}") from None


def _value(key: str, text: str) -> Any:
    """The text as TOML; or else, or where the setting takes only text, as it stands."""
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
    if key in SETTINGS and not isinstance(value, list | dict):
        for reading in (value, text):
            try:
                checked(key, reading)
            except InputError:
                continue
            return reading
    return value


def overridden(values: Values, arguments: Iterable[str]) -> Values:
    """The values after KEY=VALUE arguments, whose paths are relative to the working directory."""
    values = dict(values)
    for argument in arguments:
        key, equals, text = (part.strip() for part in argument.partition("="))
        if not equals:
            raise InputError(f"expected KEY=VALUE, such as fit.radius=2, but got {argument!r}")
        table, _, entry = key.rpartition(".")
        if table in ("law.parameters", "law.equation", "lattice.ends", "data.select") and isinstance(
            entries := values.get(table, {}), dict
        ):
            values[table] = entries | {entry: _value(key, text)}
        else:
            values |= anchored({key: _value(key, text)}, Path())
    return values
