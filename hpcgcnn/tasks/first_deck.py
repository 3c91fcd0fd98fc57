"""`init`: a deck that runs as it is, with comments on its data and on every other setting."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from hpcgcnn.errors import InputError
from hpcgcnn.io.results import holds_no_frames
from hpcgcnn.model.builtin import BUILT_IN
from hpcgcnn.parallel.world import World
from hpcgcnn.report.text import as_text
from hpcgcnn.settings.deck import SETTINGS, Values, resolve
from hpcgcnn.settings.declare import APPROXIMATE, FORECAST, IDENTIFY, SIMULATE
from hpcgcnn.settings.parsing import RANDOM, anchored, overridden
from hpcgcnn.settings.template import comments, template
from hpcgcnn.tasks import task_named

WITHOUT_DATA: dict[str, Values] = {
    IDENTIFY: {"data.source": "wei-billings", "data.noise": 0.005, "lattice.shape": [64, 64], "run.steps": 60},
    SIMULATE: {"law.name": "wei-billings", "lattice.shape": [256, 256]},
    APPROXIMATE: {"data.source": "saddle"},
    FORECAST: {"data.source": "mackey-glass", "data.length": 1000},
}
SIMULATION = {"run.steps": 100, "output.every": 1}
HEADING = "Run this with: hpcgcnn run DECK.toml. A setting that is commented out shows its default, if it has one."
OWN_DATA = "It generates its data. For your own, print another with: hpcgcnn init {} FILE"
SOURCES = {"data.path", "data.source", "law.name", "law.model", "law.terms"}


def _source(task: str, data: str) -> Values:
    """A path stays as it was typed, which is right for a deck in the working directory."""
    if re.search("[\ud800-\udfff]", data):
        raise InputError(f"a deck is UTF-8, and the name {os.fsencode(data)!r} is not: rename the file")
    path = f"./{data}" if data == RANDOM else data
    if task != SIMULATE:
        return {"data.path": path}
    if data.lower() in BUILT_IN or not (Path(data).suffix or Path(data).exists()):
        return {"law.name": data}
    return {"law.model": path} if holds_no_frames(Path(data)) else {"law.name": "wei-billings", "lattice.initial": path}


def first_deck(task: str, data: str | None, settings: Sequence[str]) -> tuple[str, str | None]:
    """The deck; and, if its data leaves a choice that must be made before it runs, the message that says which."""
    values = {"task": task, "seed": 0, **(SIMULATION if task == SIMULATE else {"fit.method": "auto"})}
    if data is not None:
        values |= _source(task, data)
    elif SOURCES.isdisjoint(overridden({}, settings)):
        values |= WITHOUT_DATA[task]
    values = overridden(values, settings)
    deck, choice = resolve(anchored(values, Path())), None
    try:
        understood = as_text(task_named(task).check(deck, World()))
    except InputError as refusal:
        # A refusal that names a setting which is not yet set is one that the deck can answer.
        if not set(re.findall(r"\w+\.\w+", str(refusal))) & (SETTINGS.keys() - values.keys()):
            raise
        understood = choice = f"Before this deck runs: {refusal}"
    advice = [OWN_DATA.format(task)] if "data.source" in values else []
    heading = comments([HEADING, *advice, "", *understood.splitlines()])
    return f"{heading}\n\n{template(values)}", choice
