"""What an identification's result holds and says."""

from hpcgcnn.io.axes import space_of
from hpcgcnn.io.hdf5 import Tree
from hpcgcnn.io.results import Summary
from hpcgcnn.lattice.footage import Footage
from hpcgcnn.lattice.law import Law
from hpcgcnn.lattice.model import LatticeModel
from hpcgcnn.lattice.scoring import horizon_errors, pooled
from hpcgcnn.report.arithmetic import network_equation
from hpcgcnn.settings.sections import Deck
from hpcgcnn.training.fitted import Fitted

HORIZON = 10
COMPARED = ("model", "last_frame", "linear")


def assess(footage: Footage, model: LatticeModel, fitted: Fitted, deck: Deck) -> tuple[Tree, Summary]:
    """The groups of the result file, and its summary."""
    law, held_out = model.law, footage.split(deck.fit.holdout)[1]
    laws = [fitted.judged, Law.last_frame(footage.channels, law.boundary), model.linear]
    errors = dict(zip(COMPARED, pooled(horizon_errors(laws, held_out, HORIZON)), strict=True))
    summary = {
        "method": deck.fit.method,
        "units": law.network.n_units,
        "radius": max(law.stencil.reach),
        "lags": law.stencil.lags,
        "boundary": law.boundary.kinds,
        **fitted.summary,
        "held_out_rmse": [
            {"steps": step + 1} | {name: errors[name][step] for name in COMPARED}
            for step in range(len(errors["model"]))
        ],
    }
    return {"model": model.tree(), "held_out": errors, **fitted.details}, summary


def readable_law(contents: Tree) -> str:
    """The law in the groups of a result file."""
    model = LatticeModel.from_tree(contents["model"])
    names = [
        f"{model.channel_names[channel]}[t-{lag}, {', '.join(map('{}{:+}'.format, space_of(model.axes), offset))}]"
        for lag, channel, offset in model.law.stencil.taps
    ]
    return network_equation(model.law.network, names, model.channel_names[: model.law.stencil.channels])
