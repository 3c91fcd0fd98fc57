"""What a simulation starts from: its law, its lattice, its first frames and its drive."""

import hashlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from hpcgcnn.boxes import Box, slabs, whole
from hpcgcnn.data.excerpt import MOST_VALUES
from hpcgcnn.errors import InputError, changed_input
from hpcgcnn.io.axes import SPACE, space_of
from hpcgcnn.io.films.account import account_of
from hpcgcnn.io.films.opening import open_drive, open_film
from hpcgcnn.io.films.recording import Film, Recording
from hpcgcnn.io.frames import RESTART_STATE, keeps_state
from hpcgcnn.io.labels import Coordinate, cf_tree
from hpcgcnn.io.results import open_result, stored_summary
from hpcgcnn.io.scales import MOST_COORDINATES
from hpcgcnn.io.trees import Tree
from hpcgcnn.model.law import Law
from hpcgcnn.parallel.world import World
from hpcgcnn.settings.deck import as_tuple, require_unset
from hpcgcnn.settings.parsing import RANDOM
from hpcgcnn.settings.sections import Deck
from hpcgcnn.simulation.choice import ChosenLaw
from hpcgcnn.simulation.drawing import draw
from hpcgcnn.simulation.initial import FilmShape, FramesOnFile, InitialCondition, frames_read
from hpcgcnn.simulation.stepper import Stepper

DEFAULT_SIDE, DEFAULT_DIMENSIONS = 128, 2
EXAMINED_SLABS = 16


@dataclass(frozen=True)
class Start:
    chosen: ChosenLaw
    law: Law
    shape: tuple[int, ...]
    axes: str  # the names of the axes of space
    film: FramesOnFile | None  # None for a random start
    drive: FramesOnFile | None
    seed: int
    account: dict[str, Any]
    opened: Film | None  # on rank 0
    has_rates: bool  # whether the film is the last state of a u_tt equation: the rates, and then the frame

    @classmethod
    def of(cls, deck: Deck, world: World) -> Self:
        chosen = ChosenLaw.of(deck.law, world)
        if deck.data.path is None and deck.lattice.initial == RANDOM:
            if deck.data.drive is None:
                require_unset(deck, ("data.crop", "data.bin", "data.variable", "data.drive_variable"), "a random start")
            dimensions = chosen.dimensions or chosen.usual_dimensions or DEFAULT_DIMENSIONS
            shape, has_rates = as_tuple(deck.lattice.shape or (DEFAULT_SIDE,) * dimensions), False
            chosen = chosen.spaced(deck, SPACE[-len(shape) :])
            film, opened, drive = None, None, _last_of(world, lambda: _drive_alone(deck, shape))
            law, axes = chosen.on(shape, deck.lattice), SPACE[-len(shape) :]
            source = "a random start" + ", at rest" * (law.stencil.lags > 1)
            account = {"source": source, "channels": len(chosen.channel_names), "cells": list(shape)}
        else:
            opened, own, has_rates = world.on_root(lambda: _initial_film(deck, chosen)) or (None, [], False)
            own, has_rates = world.broadcast((own, has_rates), tuple[list[float | None], bool])
            film = _last_of(world, lambda: opened.recordings if opened else [])
            drive = _last_of(world, lambda: opened.drives if opened else [])
            assert film is not None
            axes, account = world.from_root(lambda: _described(opened), tuple[str, dict[str, Any]])
            chosen = chosen.spaced(deck, axes, own)
            shape, law = film.shape.cells, chosen.on(film.shape.cells, deck.lattice)
        axes = space_of(chosen.model.axes) if chosen.model else axes
        start = cls(chosen, law, shape, axes, film, drive, deck.seed, account, opened, has_rates)
        if has_rates and law.stencil.lags > 1 and not law.rate:
            raise InputError("the start is the last state of a u_tt equation, but the law is a map of several frames")
        start.initial.require_steps(law, deck.run.steps)
        return start

    @property
    def initial(self) -> InitialCondition:
        return InitialCondition(self.film, self.drive, self.has_rates)

    def labels(self, dataset: str, steps: np.ndarray, cells: Box) -> Tree:
        """The times, places and units of these frames: the film's, and else the law's. Only rank 0 calls this."""
        (dx, dt), last = self.chosen.steps, self.opened.recordings[-1] if self.opened else None
        units, places, time = self.chosen.units, {}, None
        is_listed = max(len(range(along.stop)[along]) for along in cells) <= MOST_COORDINATES
        for axis, step in enumerate(dx or () if is_listed else ()):
            places[self.axes[axis]] = units.place(axis, step).taken(np.r_[cells[axis]])
        if last is not None and is_listed:
            places |= {self.axes[last.space.index(letter)]: own for letter, own in last.positions(cells).items()}
        if (self.chosen.model or dt) and self.opened:  # a built-in law's step has nothing to do with the film's
            time = self.opened.later_stamps(steps, dt, units.time_units)
        elif dt:
            time = Coordinate.even(dt, units.time_units).taken(steps)
        return cf_tree([dataset], last.units if last and any(last.units.channel_units) else units, "step", time, places)

    def consumed(self, steps: int, world: World) -> str:
        """A hash of all that so many steps read of the film and the drive. The drive's later frames may change."""
        now = self.initial.now
        first = now + 1 - frames_read(self.law)
        driven = range(first, now + steps) if self.initial.drive_moves else range(1)
        parts = (self.film, range(first, now + 1)), (self.drive, driven)
        return world.from_root(
            lambda: hashlib.sha256(b"".join(each.digest(times) for each, times in parts if each)).hexdigest(), str
        )

    def require_consumed(self, consumed: str, steps: int, world: World, result: Path) -> None:
        if consumed != self.consumed(steps, world):
            raise changed_input(result, "the start or the drive")

    def fill(self, stepper: Stepper) -> None:
        """Give the stepper step 0. A random start is uniform over a fitted law's range, or else over [0, 1)."""
        if self.film is not None:
            self.initial.fill(stepper)
            return
        draw(stepper.field(), stepper.decomposition.box, self.shape, self.seed)
        if model := self.chosen.model:
            for plane, low, high in zip(stepper.field(), model.low.tolist(), model.high.tolist(), strict=True):
                if model.law.levels:
                    np.round(plane, out=plane)
                plane *= high - low
                plane += low
        for lag in range(2, stepper.program.lags + 1):
            stepper.field(lag)[...] = stepper.field()


def _last_of(world: World, recordings: Callable[[], list[Recording]]) -> FramesOnFile | None:
    """Rank 0 opens the recordings."""
    opened = next(reversed(world.on_root(recordings) or []), None)
    shape = None if opened is None else FilmShape(len(opened), opened.channels, opened.shape)
    shape = world.broadcast(shape, FilmShape | None)
    return FramesOnFile(opened, shape) if shape else None


def _described(film: Film | None) -> tuple[str, dict[str, Any]]:
    assert film is not None
    return film.recordings[-1].space, account_of(film, _examined(film))


def _examined(film: Film) -> Iterator[np.ndarray]:
    """Where missing cells are counted: in all of a small film, and else in some of its last frame."""
    if sum(len(each) * each.channels * math.prod(each.shape) for each in film.recordings) <= MOST_VALUES:
        return (each.read(range(len(each))) for each in film.recordings)
    last = film.recordings[-1]
    boxes = list(slabs(whole(last.shape)))
    return (last.read(range(len(last) - 1, len(last)), box) for box in boxes[:: math.ceil(len(boxes) / EXAMINED_SLABS)])


def _initial_film(deck: Deck, chosen: ChosenLaw) -> tuple[Film, list[float | None], bool]:
    """With the dt and each dx that it gives a differential equation, and `Start.has_rates`."""
    if deck.data.path is not None and deck.lattice.initial != RANDOM:
        raise InputError("lattice.initial and data.path both name a start: set one")
    shape = deck.lattice.shape and as_tuple(deck.lattice.shape)
    if shape and chosen.dimensions is None:
        chosen = replace(chosen, dimensions=len(shape))
    key = "lattice.initial" if deck.data.path is None else "data.path"
    data = replace(deck.data, path=deck.data.path or deck.lattice.initial)
    earlier = {}
    if data.variable is None and data.drive is None and isinstance(data.path, str) and keeps_state(Path(data.path)):
        with open_result(Path(data.path)) as file:
            earlier = stored_summary(file)
        data = replace(data, variable=RESTART_STATE)  # its frames may be steps apart, or end early
        data = replace(data, dx=data.dx or tuple(earlier.get("dx", ())) or None, dt=data.dt or earlier.get("dt"))
    chosen, film = chosen.started(open_film(data, chosen.guess_axes, key), replace(deck, data=data), data.allow_unlike)
    recording = film.recordings[-1]
    if shape and shape != recording.shape:
        raise InputError(f"lattice.shape is {list(shape)}, but {recording.name} has cells {list(recording.shape)}")
    dx, dt = chosen.steps
    return film, [dt, *(dx or [None] * len(recording.shape))], earlier.get("order_in_time") == 2


def _drive_alone(deck: Deck, shape: tuple[int, ...]) -> list[Recording]:
    drives = open_drive(deck.data, SPACE[-len(shape) :])
    for drive in drives[-1:]:
        if drive.shape != shape:
            raise InputError(
                f"data.drive: {drive.name} has cells {list(drive.shape)}, but lattice.shape is {list(shape)}"
            )
    return drives
