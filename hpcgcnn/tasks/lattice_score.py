"""`score` for a lattice law: its errors on a film of any size, beside the baselines."""

from contextlib import closing

import numpy as np

from hpcgcnn.errors import DivergenceError, InputError
from hpcgcnn.io.films import open_film
from hpcgcnn.io.recording import Film
from hpcgcnn.io.results import Summary
from hpcgcnn.lattice.choice import ChosenLaw, read_model
from hpcgcnn.lattice.drawing import as_frames
from hpcgcnn.lattice.feed import Feed, begin_driven, fill_history, film_feeds
from hpcgcnn.lattice.law import Law
from hpcgcnn.lattice.rollout import require_drive
from hpcgcnn.lattice.scoring import spread_origins
from hpcgcnn.lattice.statistics import Moments
from hpcgcnn.lattice.stepper import Stepper
from hpcgcnn.parallel.decomposition import Decomposition
from hpcgcnn.parallel.world import World
from hpcgcnn.running.driver import Progress
from hpcgcnn.running.progress import ProgressDisplay
from hpcgcnn.settings.sections import Deck
from hpcgcnn.tasks.resources import require_memory


def score_on_film(deck: Deck, world: World) -> Summary:
    assert deck.law.model is not None
    model = read_model(deck.law.model, world).overridden(deck.lattice)
    chosen, stencil = ChosenLaw.fitted(model, deck.law.model), model.law.stencil

    def film() -> Film:
        opened = open_film(deck.data, chosen.guess_axes)
        chosen.require_suits(opened.recordings[0])
        return opened

    films, drives = film_feeds(world, film)
    origins, horizon = spread_origins(
        [range(stencil.lags, feed.outline.frames) for feed in films], max(deck.run.steps, 1)
    )
    if not origins:
        raise InputError(f"{deck.data.path} is too short: scoring this law needs {stencil.lags + 1} frames in a row")
    still = Law.last_frame(stencil.channels, model.law.boundary, stencil.drive_channels)
    laws = {"model": model.law, "last_frame": still, "linear": model.linear}
    trials = []
    with closing(ProgressDisplay()) as display:
        for index, origin in origins:
            drive = drives[index] if drives else None
            trials.append(_trial(list(laws.values()), films[index], drive, origin, horizon, deck, world))
            if world.is_root:
                display.show(trials, lambda: Progress("origins", len(trials), len(origins)))
    sizes, counts = np.moveaxis(np.array(trials), 1, 0)
    with np.errstate(invalid="ignore"):
        rmse = np.hypot.reduce(sizes, 0) / np.sqrt(counts.sum(0))
    rows = [{"steps": step + 1, **dict(zip(laws, errors, strict=True))} for step, errors in enumerate(rmse.tolist())]
    return {"origins": len(origins), "rmse": rows}


def _trial(
    laws: list[Law], film: Feed, drive: Feed | None, origin: int, horizon: int, deck: Deck, world: World
) -> np.ndarray:
    """From one origin: the root of the summed squared errors, and their count, each as (step, law)."""
    decomposition = Decomposition.of(film.outline.shape, world)
    steppers = [Stepper(law, decomposition, deck.run.precision) for law in laws]
    require_memory(
        world, 1.5 * sum(stepper.bytes for stepper in steppers), f"scoring on cells {list(decomposition.shape)}"
    )
    for law, stepper in zip(laws, steppers, strict=True):
        require_drive(law, *((drive.outline.channels, drive.outline.frames) if drive else (0, 0)), origin - 1 + horizon)
        stepper.allocate()
        fill_history(stepper, film, origin - 1)
    results = np.zeros((2, horizon, len(laws)))
    truth, error = (np.empty(steppers[0].field().shape) for _ in range(2))
    if not Moments.of(as_frames(steppers[0].field(), len(decomposition.shape)), world).count.all():
        return results  # nothing is known of the start
    for stepper in steppers:
        begin_driven(stepper, drive, origin - 1)
    for step in range(horizon):
        film.fill(decomposition, origin + step, truth)
        truth[np.isinf(truth)] = np.nan
        for index, stepper in enumerate(steppers):
            try:
                stepper.advance(step + 1 - stepper.step)
            except DivergenceError:
                results[:, step, index] = np.inf, 1
                continue
            moments = Moments.of(
                as_frames(np.subtract(stepper.field(), truth, out=error), len(decomposition.shape)), world
            )
            sizes = np.sqrt(moments.count) * np.hypot(moments.mean, np.sqrt(moments.spread) * moments.unit)
            results[:, step, index] = np.hypot.reduce(sizes[moments.count > 0], initial=0), moments.count.sum()
    return results
