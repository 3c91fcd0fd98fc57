"""A picture of a true field, its prediction and the error."""

from pathlib import Path

import numpy as np

from hpcgcnn.io.hdf5 import writing
from hpcgcnn.lattice.footage import Footage
from hpcgcnn.lattice.law import Law
from hpcgcnn.lattice.scoring import forecasts

STEPS = 10


def draw_prediction(path: Path, law: Law, footage: Footage, channel_names: tuple[str, ...]) -> None:
    """A row for each channel: the last frame of a short prediction; its middle layer in 3-D, and all of it in 1-D."""
    from matplotlib.figure import Figure

    for truth, (predicted,) in forecasts([law], footage, STEPS, origins=1):
        figure = Figure(figsize=(12, 3.6 * footage.channels), layout="constrained")
        for channel, row in enumerate(figure.subplots(footage.channels, 3, squeeze=False)):
            true, guess = (_plane(frames[:, channel]) for frames in (truth, predicted))
            guess = np.where(np.isfinite(guess), guess, np.nan)
            low, high = np.fmin.reduce(true, None), np.fmax.reduce(true, None)
            worst = np.fmax.reduce(np.abs(guess - true), None)
            panels = [
                (f"true {channel_names[channel]}", true, "viridis", low, high),
                (f"predicted, {len(truth)} steps ahead", guess, "viridis", low, high),
                ("error", guess - true, "RdBu_r", -worst, worst),
            ]
            for axes, (title, values, colours, least, most) in zip(row, panels, strict=True):
                aspect = "auto" if footage.dimensions == 1 else "equal"
                figure.colorbar(axes.imshow(values, colours, vmin=least, vmax=most, aspect=aspect), shrink=0.85)
                axes.set_title(title, parse_math=False)
        with writing(path):
            figure.savefig(path, dpi=110)


def _plane(frames: np.ndarray) -> np.ndarray:
    return frames if frames.ndim == 2 else frames[-1] if frames.ndim == 3 else frames[-1, frames.shape[1] // 2]
