import numpy as np

from hpcgcnn.model.boundary import KINDS, Boundary
from hpcgcnn.model.law import Law
from hpcgcnn.model.network import Network
from hpcgcnn.model.stencil import Stencil


def random_case(seed, longest=(300, 70, 20), steps=7):
    """A law with any of the features, a past to start from, and its drive."""
    rng = np.random.default_rng(seed)
    dimensions = int(rng.integers(1, 4))
    shape = tuple(rng.integers(1, (longest[dimensions - 1], 7)[rng.random() < 0.3] + 1, dimensions).tolist())
    lags, channels, drives = (int(n) for n in rng.integers([1, 1, 0], [4, 3, 2]))
    stencil = Stencil.box(rng.integers(0, 5 - dimensions, dimensions).tolist(), lags, channels, drives)
    units, inputs = int(rng.integers(0, 15)), len(stencil)
    kept = rng.random((units, inputs)) < rng.choice([0.15, 1])  # sparse networks run as coupled maps
    network = Network(
        rng.normal(0, 0.1, channels),
        rng.normal(0, 0.5 / inputs, (channels, inputs)) * rng.integers(2),
        rng.normal(0, 0.3, units),
        rng.normal(0, 1 / inputs, (units, inputs)) * kept,
        rng.normal(0, 0.4 / max(units, 1), (channels, units)),
        rng.integers(0, 4, units).astype(np.uint8),
    )
    law = Law(stencil, network, Boundary(tuple(rng.choice(KINDS, dimensions).tolist()), 0.25))
    past = rng.uniform(-1, 1, (int(rng.integers(1, 4)), channels, *shape))
    if rng.random() < 0.3:
        mask = rng.random(shape) < 0.2
        mask.flat[0] = False
        past[..., mask] = np.nan
    drive = rng.uniform(-1, 1, (rng.choice([1, len(past) + steps]), drives, *shape)) if drives else None
    return law, past, drive
