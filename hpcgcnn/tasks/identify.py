"""`identify`: a film in, its law out."""

import math
from pathlib import Path

import h5py
import numpy as np

from hpcgcnn.boxes import whole
from hpcgcnn.errors import InputError
from hpcgcnn.identify.identification import Evidence, identify
from hpcgcnn.io.axes import SPACE
from hpcgcnn.io.films.opening import film_of_arrays, open_film
from hpcgcnn.io.films.recording import Film
from hpcgcnn.io.results import Summary
from hpcgcnn.io.trees import read_groups
from hpcgcnn.parallel.clock import Phase
from hpcgcnn.parallel.world import World
from hpcgcnn.report.identification import readable_law, result_of
from hpcgcnn.running.resources import BASE_BYTES, byte_size, require_memory
from hpcgcnn.settings.deck import as_tuple, require_unset
from hpcgcnn.settings.sections import Deck, LawChoice
from hpcgcnn.simulation.choice import ChosenLaw
from hpcgcnn.simulation.drawing import draw
from hpcgcnn.simulation.model import NOT_OF_THE_LAW
from hpcgcnn.simulation.rollout import orbit
from hpcgcnn.streams import stream
from hpcgcnn.tasks.run import Run

SOURCE_SHAPE = (100, 100)
FOOTAGE_COPIES = 5  # that a fit holds at its peak
SAMPLE_COPIES = 4


def _generated(deck: Deck) -> Film:
    """The film of a built-in law from a random start, with noise on every frame."""
    chosen = ChosenLaw.of(LawChoice(name=deck.data.source, parameters=deck.law.parameters), World(), "data.source")
    shape = as_tuple(deck.lattice.shape or SOURCE_SHAPE)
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


def _evidence(deck: Deck, world: World) -> tuple[Evidence, float]:
    """What every rank needs of the film, and roughly the bytes that a rank's arrays will take."""
    if (deck.data.path is None) == (deck.data.source is None):
        raise InputError("set one of data.path and data.source")
    require_unset(deck, ("law.model", "lattice.initial"), "identify")
    if deck.data.path is not None:
        require_unset(deck, ("data.noise", "law.parameters", "lattice.shape"), "a film from data.path")
    evidence = world.from_root(
        lambda: Evidence.of(open_film(deck.data) if deck.data.path else _generated(deck), deck), Evidence
    )
    fit, values = deck.fit, sum(clip.frames.size for clip in evidence.footage.clips)
    inputs, samples = len(evidence.footage.stencil(fit.radius or 1, fit.lags or 1)), min(fit.samples or 0, values)
    needed = 8 * (FOOTAGE_COPIES * values + samples * (SAMPLE_COPIES * inputs + fit.max_units / world.size))
    needed += 8 * SAMPLE_COPIES * fit.restarts * fit.particles * inputs
    require_memory(world, needed, "this fit, with its fit.samples, fit.radius and fit.particles,")
    return evidence, needed


def check(deck: Deck, world: World) -> Summary:
    evidence, needed = _evidence(deck, world)
    clips = evidence.footage.clips
    return {
        "data": evidence.account,
        "axes": evidence.axes,
        "channels": evidence.channel_names,
        "frames_read": sum(len(clip.frames) for clip in clips),
        "cells_read": clips[0].frames.shape[2:],
        "ranks": world.size,
        "memory_per_rank": byte_size(BASE_BYTES + needed),
    }


def execute(run: Run) -> Summary:
    deck, picture = run.deck, run.outputs.picture
    evidence, _ = _evidence(deck, run.world)
    model, fitted = identify(evidence, deck, run.driver(evidence.fingerprint))
    contents, summary = run.world.on_root(lambda: result_of(evidence, model, fitted, deck), Phase.SERIAL) or ({}, {})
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
    from hpcgcnn.tasks.lattice_score import score_on_film

    return score_on_film(deck, world)


def describe(file: h5py.File) -> str:
    return readable_law(read_groups(file, NOT_OF_THE_LAW))
