"""`identify`: a film in, its law out."""

import math
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np

from hpcgcnn.boxes import whole
from hpcgcnn.data.excerpt import read_dataset
from hpcgcnn.errors import InputError
from hpcgcnn.identify.identification import FitInput, identify
from hpcgcnn.io.axes import SPACE
from hpcgcnn.io.films.account import account_of
from hpcgcnn.io.films.opening import film_of_arrays, open_film
from hpcgcnn.io.films.recording import Film
from hpcgcnn.io.laws import NOT_OF_THE_LAW
from hpcgcnn.io.results import Summary
from hpcgcnn.io.trees import read_groups
from hpcgcnn.parallel.clock import Phase
from hpcgcnn.parallel.world import World
from hpcgcnn.report.identification import readable_law, result_of
from hpcgcnn.running.resources import BASE_BYTES, byte_size, require_memory
from hpcgcnn.settings.deck import as_tuple, require_unset
from hpcgcnn.settings.sections import Deck
from hpcgcnn.simulation.choice import ChosenLaw, read_model
from hpcgcnn.simulation.drawing import draw
from hpcgcnn.simulation.initial import require_drive
from hpcgcnn.simulation.rollout import orbit
from hpcgcnn.streams import stream
from hpcgcnn.tasks.run import Run
from hpcgcnn.validation.baselines import Comparison

SOURCE_SHAPE = (100, 100)
DATASET_COPIES = 5  # that a fit holds at its peak
SAMPLE_COPIES = 4


def _generated(deck: Deck) -> Film:
    """The film of a built-in law or of `law.equation` from a random start, with noise on every frame."""
    chosen = ChosenLaw.of(replace(deck.law, name=deck.data.source), World(), "data.source")
    shape = as_tuple(deck.lattice.shape or SOURCE_SHAPE)
    chosen = chosen.spaced(deck, SPACE[-len(shape) :])
    law, frame = chosen.on(shape, deck.lattice), (len(chosen.channel_names), *shape)
    require_memory(
        World(), 16 * (deck.run.steps + 2) * math.prod(frame), "data.source, with lattice.shape and run.steps,"
    )
    start = np.empty((1, *frame))
    draw(start[0], whole(shape), shape, deck.seed)
    frames = orbit(law, start, deck.run.steps)
    frames += stream(deck.seed, "noise").normal(0, deck.data.noise, frames.shape)
    axes = f"{'tc' if frame[0] > 1 else 't'}{SPACE[-len(shape) :]}"
    return film_of_arrays(frames if frame[0] > 1 else frames[:, 0], None, deck.data, lambda *_: axes, "data.source")


def _fit_input(deck: Deck, world: World) -> tuple[FitInput, float]:
    """What every rank needs of the film, and roughly the bytes that a rank's arrays will take."""
    if [deck.data.path, deck.data.source, deck.law.equation].count(None) != 2:
        raise InputError("set one of data.path and data.source, or law.equation to film that")
    require_unset(deck, ("law.model", "lattice.initial"), "identify")
    if deck.data.path is not None:
        require_unset(deck, ("data.noise", "law.parameters", "lattice.shape"), "a film from data.path")
    given = world.from_root(
        lambda: FitInput.of(open_film(deck.data) if deck.data.path else _generated(deck), deck), FitInput
    )
    fit, values = deck.fit, sum(clip.values.size for clip in given.dataset.clips)
    inputs, samples = len(given.dataset.stencil(fit.radius or 1, fit.lags or 1)), min(fit.samples or 0, values)
    needed = 8 * (DATASET_COPIES * values + samples * (SAMPLE_COPIES * inputs + fit.max_units / world.size))
    needed += 8 * SAMPLE_COPIES * fit.restarts * fit.particles * inputs
    require_memory(world, needed, "this fit, with its fit.samples, fit.radius and fit.particles,")
    return given, needed


def check(deck: Deck, world: World) -> Summary:
    given, needed = _fit_input(deck, world)
    clips = given.dataset.clips
    return {
        "data": given.account,
        "axes": given.axes,
        "channels": given.channel_names,
        "frames_read": sum(len(clip.values) for clip in clips),
        "cells_read": clips[0].shape,
        "ranks": world.size,
        "memory_per_rank": byte_size(BASE_BYTES + needed),
    }


def execute(run: Run) -> Summary:
    deck, picture = run.deck, run.outputs.picture
    given, _ = _fit_input(deck, run.world)
    found = identify(given, deck, run.driver(given.fingerprint))
    contents, summary = run.world.on_root(lambda: result_of(found, deck, given.account), Phase.SERIAL) or ({}, {})
    run.publish(contents, summary)
    if picture is None:
        return summary
    return summary | {"picture": str(picture) if run.world.on_root(lambda: _draw(run, picture)) else None}


def _draw(run: Run, picture: Path) -> bool:
    from hpcgcnn.figures.prediction import write_picture  # only one rank loads matplotlib

    run.outputs.require_picture_free()  # another may have written it meanwhile
    return write_picture(run.path, picture)


def predict(run: Run) -> Summary:
    from hpcgcnn.tasks.simulate import execute

    return execute(run)


def score(deck: Deck, world: World) -> Summary:
    """Rank 0 reads as much of the film as a fit would, and validates the law on it."""
    assert deck.law.model is not None
    model = read_model(deck.law.model, world).overridden(deck.lattice)
    chosen, law = ChosenLaw.fitted(model, deck.law.model), model.law

    def scored() -> Summary:
        film = chosen.suited(open_film(deck.data, chosen.guess_axes), deck.data.allow_unlike)
        lags, most = law.stencil.lags, max(deck.run.steps, 1)
        dataset = read_dataset(film, deck.seed, lags + most)
        require_drive(law, dataset.drive_channels, 0, 0)
        steps = next((n for n in range(min(most, len(dataset.steps)), 0, -1) if len(dataset.origins(lags, n))), 1)
        if (comparison := Comparison.of(law, model.linear, dataset, steps)) is None:
            raise InputError(f"{deck.data.path} is too short: scoring this law needs {lags + 1} frames in a row")
        account = account_of(film, (clip.values[:, : dataset.channels] for clip in dataset.clips))
        return {"data": account, "origins": comparison.origins, "rmse": comparison.rows(every_step=True)}

    return world.from_root(scored, Summary)


def describe(file: h5py.File) -> str:
    return readable_law(read_groups(file, NOT_OF_THE_LAW))
