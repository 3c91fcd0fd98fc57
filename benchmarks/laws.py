"""Networks of a chosen size, as fitted models. Their weights are random, and small enough to stay bounded."""

import numpy as np

import hpcgcnn
from hpcgcnn.model.boundary import Boundary
from hpcgcnn.model.law import Law
from hpcgcnn.model.network import Activation, Network
from hpcgcnn.model.stencil import Stencil
from hpcgcnn.simulation.model import LatticeModel


def network_model(
    activation: Activation, units: int, dimensions: int = 2, radius: int = 1, channels: int = 1
) -> hpcgcnn.GCNN:
    rng, stencil = np.random.default_rng(0), Stencil.box([radius] * dimensions, 1, channels)
    weights = rng.normal(0, 1 / len(stencil), (units, len(stencil)))
    network = Network.of_units(
        activation, rng.normal(0, 0.5, units), weights, rng.normal(0, 1 / units, (channels, units))
    )
    law = Law(stencil, network, Boundary.periodic(dimensions))
    axes = "t" + "c" * (channels > 1) + "zyx"[-dimensions:]
    model = hpcgcnn.GCNN()
    model.model_ = LatticeModel(law, law, axes, tuple("uvw"[:channels]), -np.ones(channels), np.ones(channels))
    return model
