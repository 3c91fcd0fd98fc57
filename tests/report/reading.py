"""Reads a printed law as Python, with nothing of hpcgcnn's."""

import numpy as np

from hpcgcnn.model.network import Network
from tests.reference import FUNCTIONS


def run_as_python(text, **variables):
    names = {"tanh": np.tanh, "clip": np.clip, "where": np.where, "fold": FUNCTIONS["fold"], **variables}
    names |= {name: getattr(np, name) for name in ("sin", "cos", "exp", "log", "sqrt", "maximum")}
    exec(text, names)
    return names


def random_network(rng, inputs, outputs, activations):
    units = len(activations)
    shapes = [(outputs,), (outputs, inputs), (units,), (units, inputs), (outputs, units)]
    return Network(*(rng.normal(size=shape) for shape in shapes), np.array(activations, np.uint8))


class Periodic:
    """A channel's frames, indexed as in a printed law with t, y and x at zero: u[t-1,y,x+1] is a whole frame."""

    def __init__(self, frames):
        self.frames, self.following = frames, None

    def __getitem__(self, index):
        time, *offset = index
        return np.roll(self.frames[time - 1], np.negative(offset), range(len(offset)))

    def __setitem__(self, index, value):
        assert index == (1,) + (0,) * (self.frames.ndim - 1)
        self.following = np.broadcast_to(value, self.frames.shape[1:])


def step_by_text(text, past, names):
    """The frame that follows `past`, (time, channel, *space), under a printed law."""
    channels = {name: Periodic(past[:, index]) for index, name in enumerate(names)}
    run_as_python(text, t=0, z=0, y=0, x=0, **channels)
    return np.array([channel.following for channel in channels.values() if channel.following is not None])
