"""The figures of a table's model: from `approximate`, from `predict`, or saved by an estimator."""

from collections.abc import Iterator

import h5py
import numpy as np

from hpcgcnn.approximate.model import candidates_group
from hpcgcnn.figures.labels import columns_of, texts
from hpcgcnn.figures.plate import MOST_CHANNELS, Plate, left_out, numbered, sentences
from hpcgcnn.figures.selection import selection_plates
from hpcgcnn.figures.surfaces import Fit, Points, surface_plates
from hpcgcnn.figures.templates import template_plates
from hpcgcnn.figures.tiles import Tile
from hpcgcnn.figures.trajectories import trajectory_plate
from hpcgcnn.io.results import network_from_tree
from hpcgcnn.io.trees import read_tree

MOST_POINTS, MOST_VALUES = 20_000, 2**22  # of a set


def _rows(x: h5py.Dataset) -> slice:
    """A stride that is prime to the count is unlikely to follow the lines of a grid."""
    stride = -(-len(x) // min(MOST_POINTS, MOST_VALUES // x.shape[1])) or 1
    while np.gcd(stride, len(x)) > 1 and stride > 1:
        stride += 1
    return slice(None, None, stride)


def _sets(file: h5py.File, output: int) -> tuple[dict[str, Points], int]:
    """The points, and the longest stride at which they were read."""
    if "inputs" in file:
        rows = _rows(file["inputs"])
        x = file["inputs"][rows]
        predicted = file["prediction"][rows].reshape(len(x), -1)[:, output]
        known = ~np.isnan(predicted)
        return {"predicted": Points(x[known], predicted[known], None)} if known.any() else {}, rows.step
    sets, stride = {}, 1
    for name in (name for name in ("training", "test", "overall") if f"points/{name}" in file):
        group = file["points"][name]
        rows = _rows(group["x"])
        true, stride = group["y"][rows, output], max(stride, rows.step)
        sets[name] = Points(group["x"][rows], true, group["predicted"][rows, output] - true)
    return sets, stride


def _names(model: h5py.Group, dataset: str, letter: str, count: int) -> list[str]:
    if dataset in model:
        return texts(model[dataset])
    return [letter] if (letter, count) == ("y", 1) else [f"{letter}{index}" for index in range(count)]


def table_plates(file: h5py.File) -> Iterator[Plate]:
    model = file["model"]
    network = network_from_tree(read_tree(model))
    names = _names(model, "feature_names", "x", network.n_inputs) + _names(
        model, "target_names", "y", network.n_outputs
    )
    columns = columns_of(file, names)
    inputs, targets = columns[: network.n_inputs], columns[network.n_inputs :]
    if "baselines" not in model:  # GCNNRegressor keeps no range to draw the function over
        yield from selection_plates(file, targets)
        yield from template_plates(network, Tile.of_table([each.name for each in inputs]), names[network.n_inputs :])
        return
    for output, target in enumerate(shown := targets[:MOST_CHANNELS]):
        suffix, (sets, stride) = numbered("", output, len(shown)), _sets(file, output)
        if "inputs" not in file and candidates_group(output) in file:
            yield trajectory_plate(file[candidates_group(output)], target, f"trajectories{suffix}")
        seen = np.vstack([model["baselines/low"], model["baselines/high"], *(points.x for points in sets.values())])
        notes = sentences(stride > 1 and f"One point in {stride:,} is drawn.", left_out(len(targets), "targets"))
        own = network.then(np.eye(network.n_outputs)[[output]])
        yield from surface_plates(Fit(own, inputs, target, sets, seen.min(axis=0), seen.max(axis=0), notes), suffix)
