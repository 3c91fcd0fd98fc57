"""Random fields, in which a cell's value depends only on the seed and on the cell's place."""

from collections.abc import Sequence

import numpy as np

from hpcgcnn import kernels
from hpcgcnn.boxes import Box
from hpcgcnn.simulation.compiler import in_3d
from hpcgcnn.streams import stream, stream_keys


def as_frames(field: np.ndarray, dimensions: int) -> np.ndarray:
    """A view of (channel, *space) or (frame, channel, *space) as kernels take it: (frame, channel, z, y, x)."""
    leading = field.ndim - dimensions
    return field[(*[None] * (2 - leading), *[slice(None)] * leading, *[None] * (3 - dimensions))]


def draw(field: np.ndarray, box: Box, shape: Sequence[int], seed: int, purpose: str = "start") -> None:
    """Fill `field`, the (channel, *box) part of a lattice of `shape`, uniformly from [0, 1)."""
    if field.size:
        key, start = int(stream_keys(stream(seed, purpose), 1)[0]), [along.start for along in box]
        kernels.load("field", field.dtype.name).draw(as_frames(field, len(box)), key, in_3d(start, 0), in_3d(shape, 1))
