"""What an identification's result holds and says."""

import math
from typing import Any

import numpy as np

from hpcgcnn.boxes import cells_in
from hpcgcnn.data.dataset import Dataset
from hpcgcnn.identify.identification import Identification
from hpcgcnn.io.axes import space_of
from hpcgcnn.io.labels import cf_tree
from hpcgcnn.io.laws import LatticeModel
from hpcgcnn.io.results import Summary
from hpcgcnn.io.trees import Tree
from hpcgcnn.report.climate import LongRun
from hpcgcnn.report.coefficients import ExaminedCells, expansion_text, expansion_tree
from hpcgcnn.report.equation import equation
from hpcgcnn.report.rates import rates_text
from hpcgcnn.report.trust import Noise, Skill, Trust
from hpcgcnn.settings.sections import Deck
from hpcgcnn.simulation.initial import ASSIMILATED
from hpcgcnn.validation.validator import Case, forecast

EXAMPLE_STEPS = (1, 5, 10, 20)
STEPS_OF_A_LINE = 100  # a 1-D field is drawn against time, and needs every step
EXAMPLE_VALUES = 2**19


def result_of(found: Identification, deck: Deck, account: dict[str, Any]) -> tuple[Tree, Summary]:
    """The groups of the result file, and its summary: the law, and how far it can be trusted."""
    model, law, dataset, held_out = (
        found.model,
        found.model.law,
        found.dataset,
        found.dataset.split(deck.fit.holdout)[1],
    )
    if found.noise is None and found.noise_bound is not None:
        noise = Noise(found.noise_bound, measured=False)
    elif found.noise is None:
        from hpcgcnn.identify.noise import estimate_noise  # here, because it brings SciPy with it

        noise = Noise(estimate_noise(law, dataset, deck.seed), measured=False)
    else:
        noise = Noise(found.noise, measured=True)
    run = LongRun.of(law, dataset, found.noise, deck.seed)
    trust = Trust(Skill.of(found.validated, model.linear, held_out), run, noise)
    summary = {
        "data": account,
        "method": deck.fit.method,
        "axes": model.axes,
        "recordings": len({clip.recording for clip in dataset.clips}),
        "units": law.n_units,
        "radius": max(law.stencil.reach),
        "lags": law.stencil.lags,
        "boundary": law.boundary.kinds,
        **found.summary,
        **trust.summary(model.channel_names),
    }
    contents = {"model": model.tree(), **found.details, **trust.tree(space_of(model.axes))}
    is_polynomial_map = law.levels is None and law.rate is None
    if is_polynomial_map and (cells := ExaminedCells.of(dataset, law, found.summary["samples"], deck.seed)):
        contents["monomials"] = expansion_tree(model, cells, found.has_free_weights, deck.seed)
    if example := _example(found, held_out, True) or _example(found, dataset, False):
        contents["example"] = example
    return contents, summary


def _example(found: Identification, dataset: Dataset, is_held_out: bool) -> Tree | None:
    """True and predicted frames of the longest run of steps, which a result keeps for its figures."""
    model, law, space = found.model, found.validated, space_of(found.model.axes)
    wanted = np.arange(1, STEPS_OF_A_LINE + 1) if len(space) == 1 else np.array(EXAMPLE_STEPS)
    runs = ((steps, dataset.origins(law.stencil.lags, steps)) for steps in range(wanted[-1], 0, -1))
    steps, origins = next((run for run in runs if len(run[1])), (0, np.zeros(0)))
    if not steps:
        return None
    index, time = origins[origins[:, 0] == origins[-1, 0]][0]
    clip, history, horizons = (
        dataset.clips[index],
        min(time, max(ASSIMILATED, law.stencil.lags)),
        np.unique(np.minimum(wanted, steps)),
    )
    case = Case.of(clip.between(time - history, time + steps), history, law.boundary)
    if not (start := case.start(dataset.channels)).any():
        return None
    truth = np.where(start, clip.values[time - 1 + horizons, : dataset.channels], np.nan)
    margins = np.minimum(np.multiply(law.stencil.reach, clip.cut) * steps, np.array(clip.shape) // 3)
    stride = _stride(np.subtract(clip.shape, 2 * margins), EXAMPLE_VALUES // (len(horizons) * dataset.channels))
    box = tuple(slice(margin, size - margin, stride) for margin, size in zip(margins, clip.shape, strict=True))
    frames = {"true": cells_in(truth, box), "predicted": cells_in(forecast(law, case)[horizons - 1], box)}
    cells = {letter: np.r_[along] for letter, along in zip(space, box, strict=True)}
    places = {letter: place.taken(cells[letter]) for letter, place in clip.places.items()}
    return {
        "space": space,
        "held_out": is_held_out,
        **frames,
        **{f"{name}:axes": " ".join(["horizon", "channel", *space]) for name in frames},
        "horizon": horizons,
        "channel": np.array(model.channel_names[: dataset.channels]),
        **{letter: corner + cells[letter] for letter, corner in zip(space, clip.corner, strict=False)},
        **cf_tree(list(frames), model.units, "horizon", clip.stamps and clip.stamps.taken(time - 1 + horizons), places),
    }


def _stride(shape: np.ndarray, most_cells: int) -> int:
    stride = 1
    while math.prod(math.ceil(size / stride) for size in shape) > max(most_cells, 1):
        stride += 1
    return stride


def readable_law(contents: Tree) -> str:
    """The equation in the groups of a result file, with its coefficients' standard errors where it has them."""
    model = LatticeModel.from_tree(contents["model"])
    parts = [equation(model)]
    if "monomials" in contents:
        parts.append(expansion_text(contents["monomials"], model))
    if model.law.rate and "pde" in contents:
        parts.append(rates_text(model, contents["pde"]))
    return "\n\n".join(parts)
