"""The model or law in a result, whichever kind it is."""

from dataclasses import dataclass, replace
from typing import Self

import h5py

from hpcgcnn.approximate.model import TableModel
from hpcgcnn.errors import InputError
from hpcgcnn.forecast.fitting import StoredForecaster
from hpcgcnn.forecast.model import KIND as FORECASTER
from hpcgcnn.io.axes import SPACE, space_of
from hpcgcnn.io.frames import FRAMES
from hpcgcnn.io.laws import KIND, LatticeModel
from hpcgcnn.io.results import stored_deck, stored_summary
from hpcgcnn.io.scales import axes_of
from hpcgcnn.io.trees import Tree, read_tree
from hpcgcnn.model.law import Law
from hpcgcnn.parallel.world import World
from hpcgcnn.settings.declare import SIMULATE
from hpcgcnn.simulation.choice import ChosenLaw


@dataclass(frozen=True, eq=False)
class StoredLaw:
    law: Law  # under the boundary that a simulation ran with
    channel_names: tuple[str, ...]  # of the field, and then of the drive
    space: str
    model: LatticeModel | None  # if it was fitted
    monomials: Tree | None

    @classmethod
    def read(cls, file: h5py.File) -> Self:
        deck = stored_deck(file)
        model = LatticeModel.stored_in(file) if "model" in file else None
        if model:
            if deck.task == SIMULATE:
                chosen = ChosenLaw.fitted(model).spaced(deck, space_of(model.axes), _steps(file))
                model = replace(model, law=chosen.on(stored_summary(file)["cells"], deck.lattice))
            monomials = read_tree(file["monomials"]) if "monomials/factors" in file else None
            return cls(model.law, model.channel_names, space_of(model.axes), model, monomials)
        chosen, shape = ChosenLaw.of(deck.law, World()), stored_summary(file)["cells"]
        space = stored_summary(file).get("axes") or "".join(
            (axes_of(file[FRAMES]) if FRAMES in file else SPACE)[-len(shape) :]
        )
        law = chosen.spaced(deck, space, _steps(file)).on(shape, deck.lattice)
        names = (*chosen.channel_names, *["drive"] * law.stencil.drive_channels)
        return cls(law, names, space, None, None)


def _steps(file: h5py.File) -> list[float]:
    """The dt and each dx that a differential equation ran on."""
    summary = stored_summary(file)
    return [summary["dt"], *summary["dx"]] if "order_in_time" in summary else []


Subject = StoredLaw | TableModel | StoredForecaster


def subject_of(file: h5py.File) -> Subject:
    if "model" not in file and file.attrs["task"] != SIMULATE:
        raise InputError(f"{file.filename} holds forecasts, but no model. Export {stored_deck(file).law.model}")
    if "collection" in file:
        raise InputError(f"{file.filename} holds the forecasters of many series. Fit one alone to export its model")
    kind = file["model"].attrs["kind"] if "model" in file else KIND
    if kind == KIND:
        return StoredLaw.read(file)
    return StoredForecaster.read(file) if kind == FORECASTER else TableModel.stored_in(file)


def series_names(forecaster: StoredForecaster) -> list[str]:
    return [column if isinstance(column, str) else f"x{column}" for column in forecaster.series.columns]
