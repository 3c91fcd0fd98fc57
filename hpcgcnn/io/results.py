"""Result files: the resolved deck, provenance, a summary, and networks."""

import json
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import h5py
import msgspec
import numpy as np

import hpcgcnn
from hpcgcnn import kernels
from hpcgcnn.errors import InputError
from hpcgcnn.io.failures import reading
from hpcgcnn.io.scales import axes_of
from hpcgcnn.io.trees import Tree, read_array
from hpcgcnn.io.virtual import ShardedFile
from hpcgcnn.model.network import Activation, Network
from hpcgcnn.settings.deck import as_toml, per_axis, resolve
from hpcgcnn.settings.parsing import parse_toml
from hpcgcnn.settings.sections import Deck

FORMAT_VERSION = 2
Summary = dict[str, Any]  # numbers, text, lists and dictionaries; a list of dictionaries is shown as a table


def as_json(summary: Summary) -> str:
    """Strict JSON, in which a number that is not finite is null."""
    return msgspec.json.format(msgspec.json.encode(summary, enc_hook=lambda array: array.tolist())).decode()


def header(deck: Deck, summary: Summary, ranks: int = 1) -> dict[str, Any]:
    """The root attributes of every file that we write."""
    return {
        "format_version": FORMAT_VERSION,
        "task": deck.task,
        "deck": as_toml(deck),
        "summary": as_json(summary),
        "hpcgcnn_version": hpcgcnn.__version__,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "ranks": ranks,
        "variant": kernels.variant(),
        "platform": f"{platform.system()} {platform.machine()}",
        "python_version": platform.python_version(),
        "numpy_version": np.__version__,
    }


def is_result(file: h5py.File) -> bool:
    return "format_version" in file.attrs and "deck" in file.attrs


def holds_no_frames(path: Path) -> bool:
    """Whether this is a result of ours, and not a simulation's frames."""
    with suppress(InputError), open_result(path) as file:
        return "frames" not in file
    return False


@contextmanager
def open_result(path: Path) -> Iterator[h5py.File]:
    if path.is_file() and not h5py.is_hdf5(path):
        raise InputError(f"{path} is not a result of hpcgcnn: it is not an HDF5 file")
    with reading(path), ShardedFile(path) as file:
        if not is_result(file):
            raise InputError(f"{path} is not a result of hpcgcnn")
        if file.attrs["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} has format {file.attrs['format_version']}, which needs a newer hpcgcnn")
        yield file


def stored_deck(file: h5py.File) -> Deck:
    return resolve(parse_toml(file.attrs["deck"]))


def stored_summary(file: h5py.File) -> Summary:
    return json.loads(file.attrs["summary"])


def stored_channels(file: h5py.File) -> list[str]:
    """The names of the channels of a simulation, or of a lattice law without its drive."""
    if "model" in file:
        return read_array(file["model/channel_names"]).tolist()[: len(file["model/low"])]
    return next((read_array(file[path]).tolist() for path in ("channel", "diagnostics/channel") if path in file), ["u"])


def stored_cells(frames: h5py.Dataset) -> dict[str, range]:
    """For each axis of space, the lattice's own numbers of the cells in `frames`. A very long axis stores none."""
    output = stored_deck(frames.file).output
    sizes = {axis: n for axis, n in zip(axes_of(frames), frames.shape, strict=True) if axis not in ("step", "channel")}
    spans = per_axis("output.region", output.region or ((0, 0),), len(sizes))
    layout = zip(sizes.items(), spans, per_axis("output.stride", output.stride, len(sizes)), strict=True)
    return {axis: range(start, start + size * stride, stride) for (axis, size), (start, _), stride in layout}


def model_group(file: h5py.File, *kinds: str) -> h5py.Group:
    """/model, whose attribute `kind` says what it is; it must be one of `kinds`, if any are given."""
    if "model" not in file:
        raise InputError(f"{file.filename} holds no fitted model: it is a result of {file.attrs['task']}")
    kind = file["model"].attrs["kind"]
    if kinds and kind not in kinds:
        raise InputError(f"{file.filename} holds a model of kind {kind}, where {' or '.join(kinds)} is needed")
    return file["model"]


def network_tree(network: Network) -> Tree:
    names = np.array([Activation(code).label for code in network.activations], str)
    return vars(network) | {"activations": names}


def network_from_tree(tree: Tree) -> Network:
    """The network in a stored tree. Its shapes are checked here, because kernels trust them."""
    (outputs, inputs), units = tree["direct"].shape, len(tree["activations"])
    shapes = {
        "bias": (outputs,),
        "direct": (outputs, inputs),
        "thresholds": (units,),
        "weights": (units, inputs),
        "output_weights": (outputs, units),
    }
    for name, shape in shapes.items():
        if tree[name].shape != shape or not np.isfinite(tree[name]).all():
            raise ValueError(f"the model's {name} must be finite and of shape {shape}")
    codes = np.array([Activation.named(name) for name in tree["activations"]], np.uint8)
    return Network(**{name: tree[name].astype(float) for name in shapes}, activations=codes)
