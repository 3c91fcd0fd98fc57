"""Known laws and their films, so that the report is tested apart from any fit."""

import numpy as np

from hpcgcnn.identify.fitted import Fitted
from hpcgcnn.identify.identification import linear_baseline
from hpcgcnn.model.boundary import Boundary
from hpcgcnn.model.law import Law
from hpcgcnn.model.network import Activation, Network
from hpcgcnn.model.stencil import Stencil
from hpcgcnn.report.identification import assess
from hpcgcnn.settings.deck import deck_of
from hpcgcnn.simulation.footage import Footage
from hpcgcnn.simulation.model import LatticeModel

CENTRE, SIDES, CORNERS = [4], [1, 3, 5, 7], [0, 2, 6, 8]


def periodic(network, radii, lags=1, drive_channels=0, levels=None):
    stencil = Stencil.box(radii, lags, network.n_outputs, drive_channels)
    return Law(stencil, network, Boundary.periodic(len(radii)), levels)


def eq27_law(constant=1.0, centre=-0.96, sides=-0.112, corners=-0.012):
    weights = np.vstack([np.eye(9)[CENTRE + SIDES], np.eye(9)[CORNERS].sum(0)])
    squares = Network.of_units(Activation.SQUARE, 0, weights, [centre, *[sides] * 4, corners])
    return periodic(squares + Network.linear(constant, np.zeros(9)), (1, 1))


def in_other_units(law, scale, offset):
    inputs, outputs = np.eye(law.network.n_inputs), np.eye(law.network.n_outputs)
    network = law.network.after(inputs / scale, -offset / scale).then(outputs * scale, offset)
    return Law(law.stencil, network, law.boundary)


def model_of(law, footage, dx=None, dt=None, names=None):
    names = names or (*"uvw"[: footage.channels], *"fg"[: footage.drive_channels])
    axes = "tc" + "zyx"[-footage.dimensions :]
    return LatticeModel(law, linear_baseline(footage, law, 0), axes, names, *footage.limits(), dx, dt)


def report_on(law, footage, noise=0.0, samples=2000, holdout=0.2, **facts):
    """The contents and the summary of a result in which `law` was found."""
    footage = footage if isinstance(footage, Footage) else Footage.of(footage)
    fitted = Fitted(law, law, {"samples": samples, "noise": [noise] * footage.channels}, {})
    return assess(footage, model_of(law, footage, **facts), fitted, deck_of("identify", holdout=holdout))
