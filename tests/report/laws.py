"""Known laws and their films, so that the report is tested apart from any fit."""

from dataclasses import replace

import numpy as np

from hpcgcnn.data.dataset import Dataset
from hpcgcnn.identify.identification import Identification
from hpcgcnn.io.laws import LatticeModel
from hpcgcnn.model.boundary import Boundary
from hpcgcnn.model.law import Law
from hpcgcnn.model.network import Activation, Network
from hpcgcnn.model.stencil import Stencil
from hpcgcnn.report.identification import result_of
from hpcgcnn.settings.deck import deck_of
from hpcgcnn.validation.baselines import linear_baseline

CENTRE, SIDES, CORNERS = [4], [1, 3, 5, 7], [0, 2, 6, 8]


def periodic(network, radii, lags=1, drive_channels=0, levels=None):
    stencil = Stencil.box(radii, lags, network.n_outputs, drive_channels)
    return replace(Law.of_network(stencil, network, Boundary.periodic(len(radii))), levels=levels)


def eq27_law(scale=1, offset=0):
    weights = np.vstack([np.eye(9)[CENTRE + SIDES], np.eye(9)[CORNERS].sum(0)])
    squares = Network.of_units(Activation.SQUARE, 0, weights, [-0.96, *[-0.112] * 4, -0.012])
    return periodic(in_other_units(squares + Network.linear(1, np.zeros(9)), scale, offset), (1, 1))


def in_other_units(network, scale, offset):
    inputs, outputs = np.eye(network.n_inputs), np.eye(network.n_outputs)
    return network.after(inputs / scale, -offset / scale).then(outputs * scale, offset)


def model_of(law, dataset, dx=None, dt=None, names=None):
    names = names or (*"uvw"[: dataset.channels], *"fg"[: dataset.drive_channels])
    axes = "tc" + "zyx"[-dataset.dimensions :]
    return LatticeModel(law, linear_baseline(dataset, law, 0), axes, names, *dataset.limits(), dx, dt)


def report_on(law, dataset, noise=0.0, samples=2000, holdout=0.2, **facts):
    """The contents and the summary of a result in which `law` was found."""
    dataset = dataset if isinstance(dataset, Dataset) else Dataset.of_arrays(dataset)
    model, noise = model_of(law, dataset, **facts), np.full(dataset.channels, noise)
    found = Identification(model, law, dataset, {"samples": samples}, {}, noise=noise)
    return result_of(found, deck_of("identify", holdout=holdout), {})
