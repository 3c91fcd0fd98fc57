"""A forecaster in a result file, with the series that it was fitted to."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import h5py
import msgspec

from hpcgcnn.forecast.designs import Design
from hpcgcnn.forecast.fitted import Fitted
from hpcgcnn.forecast.model import KIND, ForecastModel
from hpcgcnn.forecast.reading import Series, SeriesColumns
from hpcgcnn.forecast.record import Record
from hpcgcnn.forecast.timeline import Timeline
from hpcgcnn.io.results import model_group, open_result, stored_deck
from hpcgcnn.io.trees import Tree, read_tree
from hpcgcnn.settings.sections import Deck


@dataclass(frozen=True, eq=False)
class Stored:
    model: ForecastModel
    designs: list[Design]
    searched: int
    series: Series  # the rows that were fitted
    deck: Deck

    @property
    def fitted(self) -> Fitted:
        return Fitted(self.model, self.designs, self.searched)

    @classmethod
    def read(cls, file: h5py.File) -> Self:
        tree = read_tree(model_group(file, KIND))
        designs = msgspec.json.decode(tree["designs"], type=list[Design])
        layout = msgspec.json.decode(tree["layout"], type=SeriesColumns)
        record = Record(file["series/values"][...], file["series/starts"][...]).until(tree["points"])
        series = Series(record, layout, Timeline(**tree["timeline"]) if "timeline" in tree else None, [])
        return cls(ForecastModel.from_tree(tree), designs, tree["searched"], series, stored_deck(file))

    @classmethod
    def at(cls, path: str) -> Self:
        with open_result(Path(path)) as file:
            return cls.read(file)


def model_tree(fitted: Fitted, series: Series) -> Tree:
    """The group /model, of a fit to `series`, which /series begins with."""
    designs, layout = (msgspec.json.encode(value).decode() for value in (fitted.designs, series.layout))
    seen = {"layout": layout, "timeline": series.timeline and vars(series.timeline), "points": len(series.record)}
    return {**fitted.model.tree(), "designs": designs, "searched": fitted.searched, **seen}
