"""`score` for a lattice law: its errors on a film of any size, beside the baselines."""

from contextlib import closing
from functools import partial

import numpy as np

from hpcgcnn.errors import DivergenceError, InputError
from hpcgcnn.io.films.opening import open_film
from hpcgcnn.io.results import Summary
from hpcgcnn.model.law import Law
from hpcgcnn.parallel.decomposition import Decomposition
from hpcgcnn.parallel.world import World
from hpcgcnn.running.job import Progress
from hpcgcnn.running.progress import ProgressDisplay
from hpcgcnn.running.resources import require_memory
from hpcgcnn.settings.sections import Deck
from hpcgcnn.simulation.choice import ChosenLaw, read_model
from hpcgcnn.simulation.drawing import as_frames
from hpcgcnn.simulation.feed import Feed, FilmFeeds, begin_driven, fill_history, require_drive_feed
from hpcgcnn.simulation.scoring import spread_origins
from hpcgcnn.simulation.statistics import Moments
from hpcgcnn.simulation.stepper import Stepper


def score_on_film(deck: Deck, world: World) -> Summary:
    assert deck.law.model is not None
    model = read_model(deck.law.model, world).overridden(deck.lattice)
    chosen, stencil = ChosenLaw.fitted(model, deck.law.model), model.law.stencil

    fed = FilmFeeds.of(world, lambda: chosen.suited(open_film(deck.data, chosen.guess_axes), deck.data.allow_unlike))
    films, drives = fed.recordings, fed.drives
    origins, horizon = spread_origins(
        [range(stencil.lags, feed.outline.frames) for feed in films], max(deck.run.steps, 1)
    )
    if not origins:
        raise InputError(f"{deck.data.path} is too short: scoring this law needs {stencil.lags + 1} frames in a row")
    still = Law.last_frame(stencil.channels, model.law.boundary, stencil.drive_channels)
    laws = {"model": model.law, "last_frame": still, "linear": model.linear}
    sizes, counts = results = np.zeros((2, len(origins), horizon, len(laws)))
    with closing(ProgressDisplay()) as display:
        for trial, (index, origin) in enumerate(origins):
            drive = drives[index] if drives else None
            for column, law in enumerate(laws.values()):  # one at a time, so that a rank holds one lattice
                stepper = Stepper(law, Decomposition.of(films[index].outline.shape, world), deck.run.precision)
                results[:, trial, :, column] = _errors(stepper, films[index], drive, origin, horizon)
            if world.is_root:
                display.show(results, partial(Progress, "origins", trial + 1, len(origins)))
    with np.errstate(invalid="ignore"):
        rmse = np.hypot.reduce(sizes, 0) / np.sqrt(counts.sum(0))
    rows = [{"steps": step + 1, **dict(zip(laws, errors, strict=True))} for step, errors in enumerate(rmse.tolist())]
    return {"data": fed.account, "origins": len(origins), "rmse": rows}


def _errors(stepper: Stepper, film: Feed, drive: Feed | None, origin: int, horizon: int) -> np.ndarray:
    """At each step from one origin: the root of the summed squared errors, and their count."""
    decomposition, results = stepper.decomposition, np.zeros((2, horizon))

    def moments_of(field: np.ndarray) -> Moments:
        return Moments.of(as_frames(field, len(decomposition.shape)), stepper.world)

    require_drive_feed(stepper.law, drive, origin - 1 + horizon)
    require_memory(stepper.world, stepper.bytes, f"scoring on cells {list(decomposition.shape)}")
    stepper.allocate()
    fill_history(stepper, film, origin - 1)
    if not moments_of(stepper.field()).count.all():
        return results  # nothing is known of the start
    begin_driven(stepper, drive, origin - 1)
    for step in range(horizon):
        try:
            stepper.advance(1)
        except DivergenceError:
            results[0, step:], results[1, step:] = np.inf, 1
            break
        error = stepper.spare()
        film.fill(decomposition, origin + step, error)
        error -= stepper.field()
        moments = moments_of(error)
        sizes = np.sqrt(moments.count) * np.hypot(moments.mean, np.sqrt(moments.spread) * moments.unit)
        results[:, step] = np.hypot.reduce(sizes[moments.count > 0], initial=0), moments.count.sum()
    return results
