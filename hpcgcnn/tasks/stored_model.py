"""What `predict`, `score` and `show` take from a result."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py

from hpcgcnn.errors import InputError
from hpcgcnn.io.folders import files_named
from hpcgcnn.io.formats import SUFFIXES, arrays_in
from hpcgcnn.io.frames import keeps_state, require_shards
from hpcgcnn.io.results import Summary, model_group, open_result, stored_deck, stored_summary
from hpcgcnn.io.tables import workbooks
from hpcgcnn.io.trees import read_tree
from hpcgcnn.io.variables import chosen_names
from hpcgcnn.parallel.world import World
from hpcgcnn.running.timing import timing_rows
from hpcgcnn.settings.deck import Values, as_tuple, values_of
from hpcgcnn.settings.declare import FORECAST, IDENTIFY
from hpcgcnn.settings.parsing import anchored
from hpcgcnn.tasks import TASK_OF_MODEL, task_named

PROVENANCE = ("hpcgcnn_version", "created", "ranks", "variant", "seconds")
INHERITED = {
    IDENTIFY: ("data.missing", "data.bin", "data.scale", "data.offset"),
    FORECAST: ("fit.coverage",),
}  # from a fit, by predict and score


def applied_to(model: Path, data: str, world: World) -> Values:
    """The settings for applying a stored model to data."""

    def read() -> Values:
        with open_result(model) as file:
            task = TASK_OF_MODEL[model_group(file, *TASK_OF_MODEL).attrs["kind"]]
            fitted = values_of(stored_deck(file))
        reading = {key: fitted[key] for key in INHERITED.get(task, ()) if key in fitted}
        if Path(data).is_file() and keeps_state(Path(data)):  # a simulation is in the law's units already
            reading = {key: value for key, value in reading.items() if key not in ("data.scale", "data.offset")}
        if (variable := fitted.get("data.variable")) and _holds(data, variable):
            reading["data.variable"] = variable
        return anchored({"task": task, "law.model": str(model), "data.path": data, **reading}, Path())

    return world.from_root(read, Values)


def _holds(data: str, variable: Any) -> bool:
    """Whether the data's first file has this sheet or these arrays. If it is unreadable, the task will say so."""
    with suppress(InputError, OSError):
        path = files_named("data.path", data, (*SUFFIXES, *workbooks.SUFFIXES))[0]
        if not path.is_file():  # a pipe can be read only once
            return False
        if workbooks.is_workbook(path):
            return workbooks.has_sheet(path, as_tuple(variable)[0])
        arrays = arrays_in(path)
        return "" not in arrays and bool(chosen_names(arrays, variable, "data.variable", data))
    return False


def overview(file: h5py.File) -> Summary:
    """A run's summary, its model in readable form, and its provenance."""
    require_shards(file)
    summary = stored_summary(file) | {"task": file.attrs["task"]}
    if "model" in file:
        summary["model"] = task_named(TASK_OF_MODEL[file["model"].attrs["kind"]]).describe(file)
    if "timing" in file:
        summary["seconds_by_phase"] = timing_rows(read_tree(file["timing"]))
    return summary | {"provenance": {name: file.attrs[name] for name in PROVENANCE if name in file.attrs}}
