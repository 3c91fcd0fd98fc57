"""What an identification's result holds and says."""

from typing import Any

import numpy as np

from hpcgcnn.identify.fitted import Fitted
from hpcgcnn.identify.identification import Evidence
from hpcgcnn.io.axes import space_of
from hpcgcnn.io.results import Summary
from hpcgcnn.io.trees import Tree
from hpcgcnn.report.equation import equation, input_names, output_names
from hpcgcnn.report.example import example_tree
from hpcgcnn.report.expansion import expansion_text, expansion_tree
from hpcgcnn.report.long_run import long_run
from hpcgcnn.report.monomials import is_polynomial
from hpcgcnn.report.sample import Sample
from hpcgcnn.report.skill import held_out_skill
from hpcgcnn.report.transport import transport_text, transport_tree
from hpcgcnn.report.trust import Noise, Trust
from hpcgcnn.settings.sections import Deck
from hpcgcnn.simulation.footage import Footage
from hpcgcnn.simulation.model import LatticeModel


def _readings(footage: Footage, model: LatticeModel, fitted_cells: int, seed: int) -> Tree:
    """The law's monomials and rates, where it has them. An automaton has neither."""
    law, readings = model.law, dict[str, Any]()
    wanted = law.levels is None and (is_polynomial(law.network) or (model.dx and model.dt))
    if wanted and (sample := Sample.of(footage, law, fitted_cells, seed)):
        if is_polynomial(law.network):
            readings["monomials"] = expansion_tree(law, sample, input_names(model), seed)
        if model.dx and model.dt:
            readings["transport"] = transport_tree(law, sample, model.dx, model.dt)
    return readings


def _noise(footage: Footage, fitted: Fitted, seed: int) -> Noise:
    if "noise" in fitted.summary:
        return Noise(np.array(fitted.summary["noise"], float), measured=True)
    from hpcgcnn.identify.noise import estimate_noise  # here, because it brings SciPy with it

    return Noise(estimate_noise(fitted.law, footage, seed), measured=False)


def result_of(evidence: Evidence, model: LatticeModel, fitted: Fitted, deck: Deck) -> tuple[Tree, Summary]:
    """The groups of the result file, and its summary."""
    contents, summary = assess(evidence.footage, model, fitted, deck)
    if example := example_tree(fitted.judged, model, evidence.footage, evidence.scene):
        contents = {**contents, "example": example}
    return contents, {"data": evidence.account, **summary}


def assess(footage: Footage, model: LatticeModel, fitted: Fitted, deck: Deck) -> tuple[Tree, Summary]:
    """The law, and how far it can be trusted."""
    law = model.law
    noise = _noise(footage, fitted, deck.seed)
    skill = held_out_skill(fitted.judged, model.linear, footage.split(deck.fit.holdout)[1])
    run = long_run(law, footage, noise.level if noise.measured else np.zeros(footage.channels), deck.seed)
    trust = Trust(skill, run, noise)
    summary = {
        "method": deck.fit.method,
        "axes": model.axes,
        "recordings": len({clip.recording for clip in footage.clips}),
        "units": law.network.n_units,
        "radius": max(law.stencil.reach),
        "lags": law.stencil.lags,
        "boundary": law.boundary.kinds,
        **fitted.summary,
        **trust.summary(model.channel_names),
    }
    readings = _readings(footage, model, fitted.summary["samples"], deck.seed)
    return {"model": model.tree(), **fitted.details, **trust.tree(space_of(model.axes)), **readings}, summary


def readable_law(contents: Tree) -> str:
    """The equation in the groups of a result file, with its monomials and rates where it has them."""
    model = LatticeModel.from_tree(contents["model"])
    parts = [equation(model)]
    if "monomials" in contents:
        parts.append(expansion_text(contents["monomials"], model.channel_names, output_names(model)))
    if "transport" in contents:
        parts.append(transport_text(contents["transport"], model.channel_names, space_of(model.axes)))
    return "\n\n".join(parts)
