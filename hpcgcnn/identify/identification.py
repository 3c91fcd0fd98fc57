"""From a film to a model, by either method."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.identify import paper
from hpcgcnn.identify.fitted import Fitted
from hpcgcnn.io.films.account import account_of
from hpcgcnn.io.films.recording import Film
from hpcgcnn.io.labels import Units
from hpcgcnn.model.boundary import Boundary
from hpcgcnn.model.law import Law
from hpcgcnn.model.network import Network
from hpcgcnn.model.stencil import Stencil
from hpcgcnn.optimize.scaling import Scaling, unscaled
from hpcgcnn.running.driver import Driver
from hpcgcnn.settings.sections import Deck
from hpcgcnn.simulation.footage import Footage, clips_of
from hpcgcnn.simulation.model import LatticeModel
from hpcgcnn.simulation.sampling import choose_places, pairs_at
from hpcgcnn.simulation.scene import Scene
from hpcgcnn.simulation.scoring import horizon_errors, pooled
from hpcgcnn.streams import stream

MOST_INPUTS = 4096
BASELINE_SAMPLES = 20_000
BASELINE_RIDGES = (1e-14, 1e-10, 1e-7, 1e-5, 1e-3, 1e-1)  # as shares of an input's variance
BASELINE_STEPS, BASELINE_ORIGINS = 20, 2
FIELD_NAMES = "uvw"


@dataclass(frozen=True, eq=False)
class Evidence:
    """What every rank needs of a film."""

    footage: Footage
    axes: str
    channel_names: tuple[str, ...]
    dx: tuple[float, ...] | None
    dt: float | None
    units: Units
    scene: Scene
    account: dict[str, Any]

    @classmethod
    def of(cls, film: Film, deck: Deck) -> "Evidence":
        """Reads the film, and refuses settings that do not suit it."""
        clips = clips_of(film, deck.seed, deck.fit.lags or 1)
        footage = Footage(list(clips))
        Boundary.periodic(footage.dimensions).overridden(deck.lattice)
        radius, lags = deck.fit.radius or 0, deck.fit.lags or 1
        cells = (2 * radius + 1) ** sum(footage.stencil(1).reach)
        inputs = cells * lags * (footage.channels + footage.drive_channels)
        if inputs > MOST_INPUTS:
            raise InputError(
                f"fit.radius = {radius} and fit.lags = {lags} give {inputs} inputs; the limit is {MOST_INPUTS}"
            )
        if lags >= (longest := max(len(clip.frames) for clip in footage.clips)):
            raise InputError(f"fit.lags = {lags} needs at least {lags + 1} frames in a row, but the film has {longest}")
        channels, drives = footage.channels, footage.drive_channels
        names = film.channel_names or (FIELD_NAMES[:channels] if channels <= 3 else [f"u{c}" for c in range(channels)])
        drive_names = ["drive"] if drives == 1 else [f"drive{c}" for c in range(drives)]
        first, scene = film.recordings[0], Scene.of(film, clips, deck.fit.holdout)
        account = account_of(film, (clip.frames for clip in clips))
        return cls(footage, first.film_axes, (*names, *drive_names), film.dx, film.dt, first.units, scene, account)

    @property
    def fingerprint(self) -> object:
        """What --resume must find unchanged. The film may have been moved, or described anew."""
        return {name: getattr(self, name) for name in ("footage", "axes", "channel_names", "dx", "dt")}


def identify(evidence: Evidence, deck: Deck, driver: Driver) -> tuple[LatticeModel, Fitted]:
    footage = evidence.footage
    if deck.fit.method == "paper":
        fitted = paper.fit_law(footage, deck, driver)
    else:
        from hpcgcnn.identify import auto  # only this method needs SciPy

        fitted = auto.fit_law(footage, deck, driver)
    linear = linear_baseline(footage.split(deck.fit.holdout)[0], fitted.law, deck.seed)
    facts = evidence.axes, evidence.channel_names, *footage.limits(), evidence.dx, evidence.dt, evidence.units
    return LatticeModel(fitted.law, linear, *facts), fitted


def linear_baseline(footage: Footage, law: Law, seed: int) -> Law:
    """The linear law that reaches as far as `law` does, and at least to the nearest cells.

    Plain least squares often explodes when iterated, and a baseline that explodes flatters the model. So it is
    given the ridge with which it best follows the footage over several steps.
    """
    radii = np.maximum(law.stencil.reach, footage.stencil(1).reach).tolist()
    stencil = Stencil.box(radii, law.stencil.lags, footage.channels, footage.drive_channels)
    places = choose_places(footage, stencil, law.boundary, BASELINE_SAMPLES, stream(seed, "baseline"))
    if not len(places):
        return Law.last_frame(footage.channels, law.boundary, footage.drive_channels)
    x, y = pairs_at(footage, stencil, law.boundary, places)
    inputs, outputs = Scaling.to_unit_variance(x), Scaling.to_unit_variance(y)
    left, sizes, right = np.linalg.svd(inputs(x), full_matrices=False)
    projected = outputs(y).T @ left
    networks = [
        Network.linear(0.0, projected * sizes / (sizes**2 + ridge * len(x)) @ right) for ridge in BASELINE_RIDGES
    ]
    laws = [Law(stencil, unscaled(network, inputs, outputs), law.boundary) for network in networks]
    errors = pooled(horizon_errors(laws, footage, BASELINE_STEPS, BASELINE_ORIGINS))
    return laws[int(np.argmin(np.nansum(errors, 1)))]
