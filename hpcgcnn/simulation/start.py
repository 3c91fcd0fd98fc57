"""What a simulation starts from: its law, its lattice, its first frames and its drive."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from hpcgcnn.boxes import Box
from hpcgcnn.errors import InputError, changed_input
from hpcgcnn.io.axes import SPACE, space_of
from hpcgcnn.io.films.opening import open_drive, open_film
from hpcgcnn.io.films.recording import Film, Recording
from hpcgcnn.io.frames import RESTART_STATE, keeps_state
from hpcgcnn.io.labels import Coordinate, Units, cf_tree
from hpcgcnn.io.scales import MOST_COORDINATES
from hpcgcnn.io.trees import Tree
from hpcgcnn.model.law import AnyLaw
from hpcgcnn.parallel.world import World
from hpcgcnn.settings.deck import as_tuple, require_unset
from hpcgcnn.settings.parsing import RANDOM
from hpcgcnn.settings.sections import Deck
from hpcgcnn.simulation.choice import ChosenLaw
from hpcgcnn.simulation.drawing import draw
from hpcgcnn.simulation.feed import Feed, FilmFeeds, begin_driven, feeds, fill_history, require_drive_feed
from hpcgcnn.simulation.stepper import Stepper

DEFAULT_SIDE, DEFAULT_DIMENSIONS = 128, 2


@dataclass(frozen=True)
class Start:
    chosen: ChosenLaw
    law: AnyLaw
    shape: tuple[int, ...]
    film: Feed | None  # None for a random start
    drive: Feed | None
    seed: int
    account: dict[str, Any]
    opened: Film | None  # on rank 0

    @classmethod
    def of(cls, deck: Deck, world: World) -> Self:
        chosen = ChosenLaw.of(deck.law, world)
        if deck.data.path is None and deck.lattice.initial == RANDOM:
            if deck.data.drive is None:
                require_unset(deck, ("data.crop", "data.bin", "data.variable", "data.drive_variable"), "a random start")
            shape = as_tuple(deck.lattice.shape or (DEFAULT_SIDE,) * (chosen.dimensions or DEFAULT_DIMENSIONS))
            film, opened, drives = None, None, feeds(world, lambda: _drive_alone(deck, shape))
            account = {"source": "a random start", "channels": len(chosen.channel_names), "cells": list(shape)}
        else:
            fed = FilmFeeds.of(world, lambda: _initial_film(deck, chosen))
            film, opened, drives, account = fed.recordings[-1], fed.film, fed.drives, fed.account
            shape = film.outline.shape
        drive = drives[-1] if drives else None
        for feed in filter(None, (film, drive)):
            feed.hashes = True
        start = cls(chosen, chosen.on(shape, deck.lattice), shape, film, drive, deck.seed, account, opened)
        require_drive_feed(start.law, start.drive, start.now + deck.run.steps)
        return start

    @property
    def now(self) -> int:
        """The frame of the film, and of the drive, that is step 0."""
        return self.film.outline.frames - 1 if self.film else 0

    @property
    def axes(self) -> str:
        """The names of the axes of space."""
        if self.chosen.model:
            return space_of(self.chosen.model.axes)
        return self.film.outline.space if self.film else SPACE[-len(self.shape) :]

    def labels(self, dataset: str, steps: np.ndarray, cells: Box) -> Tree:
        """The times, places and units of these frames: the film's, and else the law's. Only rank 0 calls this."""
        model, last = self.chosen.model, self.opened.recordings[-1] if self.opened else None
        units, places, time = model.units if model else Units(), {}, None
        is_listed = max(len(range(along.stop)[along]) for along in cells) <= MOST_COORDINATES
        for axis, step in enumerate(model.dx or () if model and is_listed else ()):
            places[self.axes[axis]] = units.place(axis, step).taken(np.r_[cells[axis]])
        if last is not None and is_listed:
            places |= {self.axes[last.space.index(letter)]: own for letter, own in last.positions(cells).items()}
        if model and self.opened:  # a built-in law's step has nothing to do with the film's
            time = self.opened.later_stamps(steps, model.dt, units.time_units)
        elif model and model.dt:
            time = Coordinate.even(model.dt, units.time_units).taken(steps)
        return cf_tree([dataset], last.units if last and any(last.units.channel_units) else units, "step", time, places)

    def consumed(self, steps: int, world: World) -> str:
        """A hash of all that so many steps read of the film and the drive. The drive's later frames may change."""
        first = self.now + 1 - self.law.stencil.lags
        driven = range(first, self.now + steps) if self.drive and self.drive.outline.frames > 1 else range(1)
        parts = (self.film, range(first, self.now + 1)), (self.drive, driven)
        return world.from_root(
            lambda: hashlib.sha256(b"".join(feed.digest(times) for feed, times in parts if feed)).hexdigest(), str
        )

    def require_consumed(self, consumed: str, steps: int, world: World, result: Path) -> None:
        if consumed != self.consumed(steps, world):
            raise changed_input(result, "the start or the drive")

    def fill(self, stepper: Stepper) -> None:
        """Give the stepper step 0. A random start is uniform over a fitted law's range, or else over [0, 1)."""
        if self.film is not None:
            fill_history(stepper, self.film, self.now)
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

    def begin(self, stepper: Stepper, step: int) -> None:
        begin_driven(stepper, self.drive, self.now, step)


def _initial_film(deck: Deck, chosen: ChosenLaw) -> Film:
    if deck.data.path is not None and deck.lattice.initial != RANDOM:
        raise InputError("lattice.initial and data.path both name a start: set one")
    shape = deck.lattice.shape and as_tuple(deck.lattice.shape)
    if shape and chosen.dimensions is None:
        chosen = replace(chosen, dimensions=len(shape))
    key = "lattice.initial" if deck.data.path is None else "data.path"
    data = replace(deck.data, path=deck.data.path or deck.lattice.initial)
    if data.variable is None and data.drive is None and isinstance(data.path, str) and keeps_state(Path(data.path)):
        data = replace(data, variable=RESTART_STATE)  # its frames may be steps apart, or end early
    film = chosen.suited(open_film(data, chosen.guess_axes, key), data.allow_unlike)
    recording = film.recordings[-1]
    if shape and shape != recording.shape:
        raise InputError(f"lattice.shape is {list(shape)}, but {recording.name} has cells {list(recording.shape)}")
    return film


def _drive_alone(deck: Deck, shape: tuple[int, ...]) -> list[Recording]:
    drives = open_drive(deck.data, SPACE[-len(shape) :])
    for drive in drives[-1:]:
        if drive.shape != shape:
            raise InputError(
                f"data.drive: {drive.name} has cells {list(drive.shape)}, but lattice.shape is {list(shape)}"
            )
    return drives
