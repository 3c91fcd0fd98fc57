"""Reads a printed law as Python, with nothing of hpcgcnn's."""

import numpy as np

from hpcgcnn.network import Network


def run_as_python(text, **variables):
    names = {"tanh": np.tanh, "clip": np.clip, **variables}
    exec(text, names)
    return names


def random_network(rng, inputs, outputs, activations):
    units = len(activations)
    shapes = [(outputs,), (outputs, inputs), (units,), (units, inputs), (outputs, units)]
    return Network(*(rng.normal(size=shape) for shape in shapes), np.array(activations, np.uint8))
