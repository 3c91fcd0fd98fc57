"""`hpcgcnn.simulate`: whole arrays in, whole arrays out."""

import math
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from hpcgcnn.errors import InputError, RangeWarning
from hpcgcnn.io.axes import as_given
from hpcgcnn.io.films.channels import PARTS
from hpcgcnn.io.films.opening import film_of_arrays, recordings_in
from hpcgcnn.io.films.recording import Film
from hpcgcnn.io.objects import is_array, is_dataframe, is_xarray
from hpcgcnn.parallel.decomposition import Decomposition
from hpcgcnn.parallel.failure import joined
from hpcgcnn.parallel.world import World
from hpcgcnn.running.driver import single_threaded
from hpcgcnn.running.resources import require_memory
from hpcgcnn.settings.deck import deck_of
from hpcgcnn.settings.declare import SIMULATE
from hpcgcnn.settings.sections import Deck
from hpcgcnn.simulation.choice import ChosenLaw
from hpcgcnn.simulation.drawing import as_frames
from hpcgcnn.simulation.initial import frames_read, require_drive
from hpcgcnn.simulation.rates.integrator import stepper_of
from hpcgcnn.simulation.rollout import orbit
from hpcgcnn.simulation.statistics import extremes

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

    from hpcgcnn.estimators.gcnn import GCNN

UNCHECKED_BYTES = 2**28  # below this, asking the system would be a noticeable share of the time


@single_threaded()
def simulate(
    law: "str | os.PathLike[str] | Mapping[str, str] | GCNN | None",
    initial: ArrayLike,
    steps: int = 100,
    boundary: str | Sequence[str] | None = None,
    every: int = 1,
    *,
    fixed_value: float | None = None,
    ends: Mapping[str, Any] | None = None,
    dx: float | Sequence[float] | None = None,
    dt: float | None = None,
    tolerance: float | None = None,
    parameters: Mapping[str, Any] | None = None,
    terms: Sequence[Mapping[str, Any]] | None = None,
    drive: ArrayLike | None = None,
    allow_unlike: bool = False,
    precision: str = "float64",
    depth: int | None = None,
    comm: "Intracomm | None" = None,
) -> Any:
    """`initial` and each `every`-th of the `steps` frames after it, stacked along a new first axis.

    `law` is a built-in name, a PDE such as {"u_t": "u_xx + u - u**3"}, a fitted GCNN, the path of a result that
    holds one, or None with `terms`. The other arguments are the settings of the same names. `initial` is one frame,
    with its channel first if the law has several; it may also be a film, whose last frames are used. NaN cells are
    masked. `drive` has a frame for each frame of `initial` and each step after it, or one frame that is held still.
    With `comm`, every rank passes the same arrays and gets the whole result. An xarray or a DataFrame comes back as
    one, with its labels.
    """
    with joined(comm) as world:
        source = {"model" if Path(law).suffix else "name": law} if isinstance(law, str | os.PathLike) else {}
        deck = deck_of(
            SIMULATE,
            steps=steps,
            boundary=boundary,
            every=every,
            fixed_value=fixed_value,
            ends=ends,
            dx=dx,
            dt=dt,
            tolerance=tolerance,
            equation=dict(law) if isinstance(law, Mapping) else None,
            parameters=parameters,
            terms=terms,
            precision=precision,
            depth=depth,
            **source,
        )
        if law is None or isinstance(law, str | os.PathLike | Mapping):
            chosen = ChosenLaw.of(deck.law, world)
        elif hasattr(law, "model_") and parameters is None and terms is None:
            chosen = ChosenLaw.fitted(law.model_)
        else:
            raise InputError("law must be a built-in name, a PDE, a path, or a fitted GCNN with no parameters or terms")
        start = initial if is_array(initial) else np.asarray(initial)  # a list here is not recordings
        if chosen.typed and isinstance(deck.data.dx, tuple) and len(deck.data.dx) > 1:
            chosen = replace(chosen, usual_dimensions=len(deck.data.dx))
        film = film_of_arrays(start, drive, deck.data, chosen.guess_axes, "initial")
        chosen, film = chosen.started(film, deck, allow_unlike)
        frames, axes = continued(chosen, film, deck, world), f"t{film.recordings[0].film_axes.replace('t', '')}"
        return as_input(start, film, frames, axes, np.arange(len(frames)) * deck.output.every, chosen)


def as_input(given: Any, film: Film, frames: np.ndarray, axes: str, steps: np.ndarray, chosen: ChosenLaw) -> Any:
    """The frames that come `steps` after a film, with these axes, as the kind of object that the film was given as."""
    last, original = film.recordings[-1], recordings_in(given)[-1]
    if last.repeated:
        frames = np.pad(frames, [(0, int(letter in last.repeated)) for letter in f"tc{last.space}"], "wrap")
    frames = np.flip(frames, tuple(2 + last.space.index(letter) for letter in last.reversed))
    if film.channel_names == tuple(PARTS) and last.array.dtype.kind == "c":
        frames, film = frames[:, :1] + 1j * frames[:, 1:], replace(film, channel_names=())
        axes = last.axes if axes == last.film_axes and "t" in last.axes else axes.replace("c", "")
    frames = as_given(frames, axes, last.space)
    if not (is_xarray(original) or is_dataframe(original)):
        return frames
    from hpcgcnn.io.films.labelled import labelled_like  # plain arrays need no xarray

    time = film.later_stamps(steps, chosen.steps[1], chosen.units.time_units) if chosen.model or chosen.rate else None
    return labelled_like(original, film, frames, axes, time, steps)


def continued(chosen: ChosenLaw, film: Film, deck: Deck, world: World) -> np.ndarray:
    """The film's last frame and those that follow it, as (time, channel, *space)."""
    recording = film.recordings[-1]
    law = chosen.on(recording.shape, deck.lattice)
    first, every = max(len(recording) - frames_read(law), 0), deck.output.every
    # The system grants more memory than it has, and kills the process that then uses it.
    frame_bytes = recording.channels * math.prod(recording.shape) * np.dtype(deck.run.precision).itemsize
    working = 2 * law.stencil.lags * frame_bytes
    working += stepper_of(law, Decomposition.of(recording.shape, world)).bytes if law.rate else 0
    needed = frame_bytes * (deck.run.steps // every + 1) + working
    if world.maximum(np.array([needed]))[0] > UNCHECKED_BYTES:
        require_memory(world, needed, f"keeping {deck.run.steps // every + 1} frames (steps // every + 1)")
    past, drive = recording.read(range(first, len(recording))), None
    for source in film.drives[-1:]:
        require_drive(law, source.channels, len(source), len(recording) - 1 + deck.run.steps // every * every)
        drive = source.read(range(min(first, len(source) - 1), len(source)))
    limits = []

    def watch(frames: np.ndarray) -> None:
        limits.append(extremes(as_frames(frames, len(recording.shape)), world))

    model, run = chosen.model, deck.run
    frames = orbit(
        law,
        past,
        run.steps,
        every,
        drive,
        world=world,
        precision=run.precision,
        depth=run.depth,
        watch=watch if model else None,
    )
    if model is not None:
        low, high = np.concatenate(limits, 1)
        if warning := model.range_warning(low, high, every):
            warnings.warn(warning, RangeWarning, stacklevel=4)
    return frames
