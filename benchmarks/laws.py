"""Networks of a chosen size, as fitted models. Their weights are random, and small enough to stay bounded."""

import numpy as np

import hpcgcnn
from hpcgcnn.io.laws import LatticeModel
from hpcgcnn.model.boundary import Boundary
from hpcgcnn.model.law import Law
from hpcgcnn.model.network import Activation, Network
from hpcgcnn.model.stencil import Stencil


def random_network(activation: Activation, units: int, stencil: Stencil) -> Network:
    rng = np.random.default_rng(0)
    weights = rng.normal(0, 1 / len(stencil), (units, len(stencil)))
    thresholds, output_weights = rng.normal(0, 0.5, units), rng.normal(0, 1 / units, (stencil.channels, units))
    return Network.of_units(activation, thresholds, weights, output_weights)


def model_of(network: Network, stencil: Stencil) -> hpcgcnn.GCNN:
    law, channels = Law.of_network(stencil, network, Boundary.periodic(stencil.dimensions)), stencil.channels
    axes = "t" + "c" * (channels > 1) + "zyx"[-stencil.dimensions :]
    model = hpcgcnn.GCNN()
    model.model_ = LatticeModel(law, law, axes, tuple("uvw"[:channels]), -np.ones(channels), np.ones(channels))
    return model
