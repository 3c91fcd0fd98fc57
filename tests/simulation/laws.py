from dataclasses import replace

import numpy as np

from hpcgcnn.model.boundary import KINDS, Boundary
from hpcgcnn.model.law import Function, Law, Operator, Term, Unit
from hpcgcnn.model.network import Network
from hpcgcnn.model.stencil import Stencil

OF_POSITIVES = (Function.RECIPROCAL, Function.SQRT, Function.LOG)

LOCAL_FUNCTIONS = tuple(function for function in Function if function.is_local)


def random_network(rng, stencil):
    units, inputs, channels = int(rng.integers(0, 15)), len(stencil), stencil.channels
    kept = rng.random((units, inputs)) < rng.choice([0.15, 1])  # sparse networks run as coupled maps
    return Network(
        rng.normal(0, 0.1, channels),
        rng.normal(0, 0.5 / inputs, (channels, inputs)) * rng.integers(2),
        rng.normal(0, 0.3, units),
        rng.normal(0, 1 / inputs, (units, inputs)) * kept,
        rng.normal(0, 0.4 / max(units, 1), (channels, units)),
        rng.integers(0, 4, units).astype(np.uint8),
    )


def random_equations(rng, stencil, functions):
    """Products of cells, stencils and functions of both, of which some are shared and some nested."""
    taps = stencil.taps

    def operator(shift):
        weights = np.zeros(len(taps))
        weights[rng.integers(len(taps), size=3)] = rng.uniform(-0.3, 0.3, 3)
        return Operator.weighted(taps, weights, shift)

    def terms(count):
        products = (rng.integers(len(factors), size=rng.integers(5)) for _ in range(count))
        return tuple(Term(rng.uniform(-0.5, 0.5) / count, tuple(factors[k] for k in each)) for each in products)

    factors = [Operator.sum_of(taps[k]) for k in rng.integers(len(taps), size=3)] + [operator(0.0), operator(0.1)]
    for function in map(Function, rng.choice(functions, 3)):
        nonlinear = tuple(term for term in terms(int(rng.integers(3))) if not term.is_linear)
        factors.append(Unit(function, operator(1.7 if function in OF_POSITIVES else -0.1), nonlinear))
    return [terms(int(rng.integers(1, 14))) for _ in range(stencil.channels)]


def random_case(seed, longest=(300, 70, 20), steps=7, functions=LOCAL_FUNCTIONS):
    """A law with any of the features, a past to start from, and its drive."""
    rng = np.random.default_rng(seed)
    dimensions = int(rng.integers(1, 4))
    shape = tuple(rng.integers(1, (longest[dimensions - 1], 7)[rng.random() < 0.3] + 1, dimensions).tolist())
    lags, channels, drives = (int(n) for n in rng.integers([1, 1, 0], [4, 3, 2]))
    boundary = Boundary(tuple(rng.choice(KINDS, dimensions).tolist()), 0.25)

    def law_of(lags):
        stencil = Stencil.box(rng.integers(0, 5 - dimensions, dimensions).tolist(), lags, channels, drives)
        if rng.random() < 0.5:
            return Law.of_network(stencil, random_network(rng, stencil), boundary)
        return Law.of(random_equations(rng, stencil, functions), boundary, drives)

    law = replace(law_of(lags), starter=law_of(1) if lags > 1 else None)
    past = rng.uniform(-1, 1, (int(rng.integers(1, 4)), channels, *shape))
    if rng.random() < 0.3:
        mask = rng.random(shape) < 0.2
        mask.flat[0] = False
        past[..., mask] = np.nan
    drive = rng.uniform(-1, 1, (rng.choice([1, len(past) + steps]), drives, *shape)) if drives else None
    return law, past, drive
