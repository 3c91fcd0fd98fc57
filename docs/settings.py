"""Prints docs/settings.md from the declarations: `python -m docs.settings > docs/settings.md`."""

import itertools
import json

from hpcgcnn.settings.deck import SETTINGS, Setting, choices_of
from hpcgcnn.settings.declare import EVERY_TASK

INTRODUCTION = """\
# Settings

A setting has one name: `radius` under `[fit]` in a deck, `fit.radius=2` on the command line, `radius=2` in Python.

- A deck is TOML, and its paths start from its own folder.
- `KEY=VALUE` overrides a deck. The value is TOML, or else plain text; its paths start from the working directory.
  Quote a list for the shell: `'lattice.shape=[512, 512]'`.
- An unknown key, a key of another task and a value out of range are refused, with exit code 2.
- A setting with no default is chosen from the data, or is not used.
- `hpcgcnn check DECK` prints every value that a run would use, as a deck.
- A default such as "paper: `8`" holds under that method or task.

## A first deck

    hpcgcnn init identify film.npy fit.radius=1 > first.toml
    hpcgcnn run first.toml

`hpcgcnn init TASK [DATA] [KEY=VALUE ...]` sets the few keys that matter, and has the task's others in comments, with
their defaults. Its first lines say how `DATA` was understood. Without `DATA`, it uses a built-in source.

- `DATA` is written as it was typed, so keep the deck in the working directory.
- For `simulate`, `DATA` is a built-in law, the result of `identify`, or a frame to start from.
- Where the data leaves a choice, such as among several columns, the first lines list it. Set that key in the deck, or
  pass it to `init`.

`input_decks/` has more: a quickstart, a large lattice, and the experiments of [both papers](methods.md).
"""


def row(key: str, declared: Setting) -> str:
    declaration = declared.declaration
    defaults = [] if declared.default in (None, ()) or key == "task" else [f"`{json.dumps(declared.default)}`"]
    defaults += [f"{case}: `{json.dumps(value)}`" for case, value in declaration.defaults.items()]
    tasks = "all" if declaration.tasks == EVERY_TASK else ", ".join(declaration.tasks)
    choices = [f"`{choice}`" for choice in choices_of(declared.kind)]
    meaning = declaration.description + (f". One of {', '.join(choices)}" if choices else "")
    return f"| `{key}` | {'; '.join(defaults)} | {tasks} | {meaning} |"


def page() -> str:
    lines = [INTRODUCTION]
    for section, keys in itertools.groupby(SETTINGS, lambda key: key.rpartition(".")[0]):
        lines += [f"## {section or 'Top level'}\n", "| Key | Default | Tasks | Meaning |", "|---|---|---|---|"]
        lines += [*(row(key, SETTINGS[key]) for key in keys), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    print(page(), end="")
