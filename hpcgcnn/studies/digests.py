"""Whether results are the same, bit for bit. Each is read once, in slabs, and only its digests are kept."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np

from hpcgcnn.boxes import slabs, whole
from hpcgcnn.io.frames import require_shards
from hpcgcnn.io.results import stored_summary
from hpcgcnn.io.scales import SCALE_ATTRIBUTES

Digests = dict[str, str]  # by the name of a dataset, an attribute or an entry of the summary
# These tell how a run went, and not what it found. So do the root's attributes.
VARYING_MEMBERS = ("timing", "shards")
VARYING_IN_SUMMARY = ("blocks", "steps_per_sweep", "million_cell_updates_a_second")


def _digest(shape: tuple[int, ...], pieces: Iterator[Any]) -> str:
    digest = hashlib.sha256(repr(shape).encode())
    for piece in pieces:
        array = np.ascontiguousarray(piece)
        digest.update(array.dtype.str.encode())
        digest.update(repr(array.tolist()).encode() if array.dtype == object else array.view(np.uint8).data)
    return digest.hexdigest()


def _digests_of(member: h5py.Group | h5py.Dataset) -> Iterator[tuple[str, str]]:
    if isinstance(member, h5py.Dataset):
        yield member.name, _digest(member.shape, (member[slab] for slab in slabs(whole(member.shape))))
    else:
        for inner in member.values():
            yield from _digests_of(inner)
    for name in member.attrs:
        if name not in SCALE_ATTRIBUTES:
            value = member.attrs[name]
            yield f"{member.name}:{name}", _digest(np.shape(value), iter([value]))


def digests(file: h5py.File) -> Digests:
    require_shards(file)
    found = dict(pair for name in file if name not in VARYING_MEMBERS for pair in _digests_of(file[name]))
    entries = {name: value for name, value in stored_summary(file).items() if name not in VARYING_IN_SUMMARY}
    return found | {f"the summary's {name}": json.dumps(value) for name, value in entries.items()}


def differing(first: Digests, second: Digests) -> list[str]:
    return [name for name in first | second if first.get(name) != second.get(name)]
