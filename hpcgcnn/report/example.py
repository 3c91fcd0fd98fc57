"""True and predicted frames of the held-out film, which a result keeps for its figures."""

import math
from dataclasses import replace

import numpy as np

from hpcgcnn.boxes import cells_in
from hpcgcnn.io.axes import space_of
from hpcgcnn.io.labels import cf_tree
from hpcgcnn.io.trees import Tree
from hpcgcnn.model.law import Law
from hpcgcnn.simulation.footage import Footage
from hpcgcnn.simulation.model import LatticeModel
from hpcgcnn.simulation.scene import Scene
from hpcgcnn.simulation.scoring import forecasts

HORIZONS = (1, 5, 10, 20)
STEPS_OF_A_LINE = 100  # a 1-D field is drawn against time, and needs every step
MOST_VALUES = 2**19


def example_tree(judged: Law, model: LatticeModel, footage: Footage, scene: Scene) -> Tree | None:
    """None if nothing is known of the frame that the prediction would start from."""
    clip, space = replace(footage.clips[scene.clip], first=scene.first), space_of(model.axes)
    wanted = np.arange(1, STEPS_OF_A_LINE + 1) if len(space) == 1 else np.array(HORIZONS)
    for truth, (predicted,) in forecasts([judged], Footage([clip]), wanted[-1], origins=1):
        horizons, shape = np.unique(np.minimum(wanted, len(truth))), truth.shape[2:]
        stride = _stride(shape, MOST_VALUES // (len(horizons) * footage.channels))
        margins = np.subtract(clip.frames.shape[2:], shape) // 2
        cells = {a: margin + np.arange(0, size, stride) for a, margin, size in zip(space, margins, shape, strict=True)}
        frames = {
            name: cells_in(values, (slice(None, None, stride),) * len(space))[horizons - 1]
            for name, values in {"true": truth, "predicted": predicted}.items()
        }
        time = scene.stamps and scene.stamps.taken(max(clip.first, judged.stencil.lags) - 1 + horizons)
        places = {letter: place.taken(cells[letter]) for letter, place in scene.places.items()}
        return {
            "space": space,
            "held_out": scene.is_held_out,
            **frames,
            **{f"{name}:axes": " ".join(["horizon", "channel", *space]) for name in frames},
            "horizon": horizons,
            "channel": np.array(model.channel_names[: footage.channels]),
            **{letter: corner + cells[letter] for letter, corner in zip(space, scene.corner, strict=True)},
            **cf_tree(list(frames), model.units, "horizon", time, places),
        }
    return None


def _stride(shape: tuple[int, ...], most_cells: int) -> int:
    stride = 1
    while math.prod(math.ceil(size / stride) for size in shape) > max(most_cells, 1):
        stride += 1
    return stride
