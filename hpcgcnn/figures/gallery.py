"""Which figures suit a result."""

from collections.abc import Iterator

import h5py

from hpcgcnn.figures.forecasts import forecast_plates
from hpcgcnn.figures.labels import channels_of
from hpcgcnn.figures.plate import Plate
from hpcgcnn.figures.prediction import prediction_plates
from hpcgcnn.figures.selection import selection_plates
from hpcgcnn.figures.simulation import simulation_plates
from hpcgcnn.figures.tables import table_plates
from hpcgcnn.figures.templates import template_plates
from hpcgcnn.figures.tiles import Tile
from hpcgcnn.figures.trust import trust_plates
from hpcgcnn.io.results import model_group
from hpcgcnn.io.trees import read_tree
from hpcgcnn.report.equation import as_printed
from hpcgcnn.simulation.model import KIND, LatticeModel


def _law_plates(file: h5py.File) -> Iterator[Plate]:
    model, channels = LatticeModel.from_tree(read_tree(file["model"])), channels_of(file)
    yield from prediction_plates(file)
    yield from trust_plates(file, channels)
    yield from selection_plates(file, channels)
    yield from template_plates(as_printed(model)[0], Tile.of_law(model), list(model.channel_names[: len(channels)]))


def plates(file: h5py.File) -> Iterator[Plate]:
    """One at a time, so that only one figure is in memory. Call it inside `styled`."""
    if "diagnostics" in file:
        return simulation_plates(file)
    if "forecast" in file:
        return forecast_plates(file)
    return _law_plates(file) if model_group(file).attrs["kind"] == KIND else table_plates(file)
