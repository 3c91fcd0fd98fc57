from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hpcgcnn
from hpcgcnn.io.laws import law_from_tree, law_tree
from hpcgcnn.model.boundary import KINDS, Boundary
from hpcgcnn.model.law import Evaluation, Function, Law, Operator, Term, Unit
from hpcgcnn.model.network import Activation, Network
from hpcgcnn.model.stencil import Stencil, Tap
from hpcgcnn.simulation import blocking
from hpcgcnn.simulation.rollout import orbit, rollout
from tests import reference
from tests.simulation.laws import random_case, random_network

SEEDS = st.integers(0, 2**32)


def assert_close(frames, expected, tolerance=1e-13):
    np.testing.assert_allclose(frames, expected, rtol=0, atol=tolerance)


@settings(max_examples=150)
@given(SEEDS)
def test_any_law_agrees_with_numpy(seed):
    law, past, drive = random_case(seed)
    expected = reference.law_orbit(law, past, 3, drive)
    assert_close(orbit(law, past, 3, drive=drive), expected)
    assert_close(orbit(law, past, 3, drive=drive, precision="float32"), expected, 1e-5)


@given(SEEDS)
def test_a_network_is_the_same_function_as_a_law(seed):
    rng, stencil = np.random.default_rng(seed), Stencil.box([1], 2, 2)
    network, x = random_network(rng, stencil), rng.normal(size=(len(stencil), 5))
    at, law = Evaluation(stencil.taps, x), Law.of_network(stencil, network, Boundary.periodic(1))
    assert_close([at.total(terms) for terms in law.equations], reference.network(network, x.T).T)


@given(SEEDS)
def test_a_laws_slopes_match_finite_differences(seed):
    law, rng = random_case(seed)[0], np.random.default_rng(0)
    x, step = rng.uniform(-1, 1, (2, len(law.stencil), 5)) * [[[1]], [[1e-7]]]
    ahead, behind = (
        reference.total(law.equations[0], dict(zip(law.stencil.taps, x + s, strict=True))) for s in (step, -step)
    )
    assert_close((Evaluation(law.stencil.taps, x).slopes(law.equations[0]) * step).sum(0), (ahead - behind) / 2)


@given(SEEDS)
def test_a_law_is_stored_whole(seed):
    law = random_case(seed)[0]
    again = law_from_tree(law_tree(law))
    assert (again.stencil, again.equations, again.boundary) == (law.stencil, law.equations, law.boundary)
    assert law.starter is None or again.starter.equations == law.starter.equations


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize("name", ["exp", "log", "sqrt", "sin", "cos"])
def test_elementary_functions_are_within_a_few_ulp(name, precision):
    span = np.geomspace(1e-30, 1e30, 20_001) if name in ("log", "sqrt") else np.linspace(-80, 80, 20_001)
    unit, x = Unit(Function[name.upper()], Operator.sum_of(Tap(1, 0, (0,)))), span.astype(precision)
    found = orbit(Law.of([(Term(1.0, (unit,)),)], Boundary.periodic(1)), x[None, None], 1, precision=precision)[1, 0]
    exact = getattr(np, name)(x.astype(np.longdouble))
    scale = np.maximum(np.abs(exact), name in ("sin", "cos", "log"))
    assert (np.abs(found - exact) <= 4 * np.finfo(precision).eps * scale).all()


@pytest.mark.parametrize(("name", "value"), [("exp", 800.0), ("log", -1.0), ("log", 0.0), ("sqrt", -1.0)])
def test_a_function_outside_its_domain_diverges(name, value):
    law = Law.of(
        [(Term(1.0, (Unit(Function[name.upper()], Operator.sum_of(Tap(1, 0, (0,)))),)),)], Boundary.periodic(1)
    )
    assert np.isinf(rollout(law, np.full((1, 1, 3), value), 1)).all()


@settings(max_examples=100)
@given(SEEDS, st.sampled_from([2, 3, 7]), st.sampled_from([1, 2, 7]), st.sampled_from(["float64", "float32"]))
def test_depth_and_tiling_change_no_bit(seed, depth, every, precision):
    law, past, drive = random_case(seed, longest=(3000, 150, 30))
    expected = orbit(law, past, 7, 1, drive, precision=precision, depth=1)[::every]
    with pytest.MonkeyPatch.context() as patch:  # a tiny cache cuts even these lattices into many tiles
        patch.setattr(blocking, "cache_bytes", lambda: 20_000)
        patch.setattr(blocking, "OUTER_CACHE_BYTES", 40_000)
        patch.setattr(blocking, "DIRECT_ROW_BYTES", 256)
        patch.setattr(blocking, "ROW_BYTES", dict.fromkeys((1, 2, 3), 128))
        for tried in (1, depth):
            frames = orbit(law, past, 7, every, drive, precision=precision, depth=tried)
            np.testing.assert_array_equal(frames, expected)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(67, 45), (5, 3), (1, 1)])
def test_eq27(kind, shape):
    start, constants = np.random.default_rng(0).random(shape), {"a": 1.7, "c1": 0.2, "c2": 0.15}
    frames = hpcgcnn.simulate("wei-billings", start, 3, kind, fixed_value=0.3, parameters=constants)
    assert_close(
        frames, reference.iterate(lambda s: reference.eq27(s, **constants, kinds=[kind] * 2, fixed_value=0.3), start, 3)
    )


def kaneko(s):
    return 0.7 * (1 - 1.8 * s**2) + 0.3 * np.mean([1 - 1.8 * n**2 for n in reference.nearest(s)], 0)


def miller_huse(s):
    def f(x):
        return np.select([x < -1 / 3, x > 1 / 3], [-2 - 3 * x, 2 - 3 * x], 3 * x)

    return f(s) + 0.4 / s.ndim * sum(f(n) - f(s) for n in reference.nearest(s))


def fitzhugh_nagumo(state):
    (u, v), (lap_u, lap_v) = state, (sum(n - s for n in reference.nearest(s)) for s in state)
    return state + 0.04 * np.array([0.2 * lap_u + u - u**3 - v, 3 * lap_v + 1.5 * (u - 0.8 * v)])


@pytest.mark.parametrize("shape", [(101,), (19, 37), (6, 7, 11)])
@pytest.mark.parametrize("step", [kaneko, miller_huse, fitzhugh_nagumo])
def test_built_in_laws_in_each_dimension(step, shape):
    start = np.random.default_rng(1).uniform(-1, 1, (2, *shape) if step is fitzhugh_nagumo else shape)
    assert_close(hpcgcnn.simulate(step.__name__.replace("_", "-"), start, 3), reference.iterate(step, start, 3))


@pytest.mark.parametrize("name", ["wei-billings", "kaneko", "miller-huse", "chua-yang", "fitzhugh-nagumo"])
@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_built_in_defaults_stay_bounded(name, dimensions):
    shape = (12,) * (2 if name in ("wei-billings", "chua-yang") else dimensions)
    start = np.random.default_rng(0).random((2, *shape) if name == "fitzhugh-nagumo" else shape)
    assert np.abs(hpcgcnn.simulate(name, start, 2000, every=2000)).max() < 2


def test_chua_yang_templates_lie_as_written():
    from scipy.ndimage import correlate

    rng = np.random.default_rng(2)
    a, b, (start, image) = rng.normal(size=(3, 3)), rng.normal(size=(5, 3)), rng.uniform(-1, 1, (2, 20, 30))

    def step(y):
        return np.clip(0.1 + correlate(y, a, mode="nearest") + correlate(image, b, mode="nearest"), -1, 1)

    frames = hpcgcnn.simulate("chua-yang", start, 3, "edge", parameters={"A": a, "B": b, "threshold": 0.1}, drive=image)
    assert_close(frames, reference.iterate(step, start, 3))


def test_written_terms_with_lags_and_channels():
    terms = [
        {"coefficient": 0.1},
        {"coefficient": 0.5, "cells": [[-1], [2]]},
        {"coefficient": 0.25, "cells": [[2], [-1]]},
        {"coefficient": -0.3, "cells": [{"offset": [0], "channel": 1, "lag": 2}]},
        {"coefficient": 0.9, "cells": [[1], [1]], "channel": 1},
    ]
    past = np.random.default_rng(3).random((2, 2, 41))
    u = past[1, 0]
    expected = [0.1 + 0.75 * np.roll(u, 1) * np.roll(u, -2) - 0.3 * past[0, 1], 0.9 * np.roll(u, -1) ** 2]
    assert_close(hpcgcnn.simulate(None, past, 1, terms=terms), [past[1], expected])


def test_levels_make_an_automaton():
    """Rule 90 as a polynomial, with an error that snapping must remove."""
    weights = Network.of_units(Activation.SQUARE, 0.01, [[1, 0, -1]], [1.05])
    law = replace(Law.of_network(Stencil.box([1]), weights, Boundary.periodic(1)), levels=(0.0, 1.0))
    start = np.random.default_rng(0).integers(0, 2, 77)
    expected = reference.iterate(lambda s: np.roll(s, 1) ^ np.roll(s, -1), start, 50)
    np.testing.assert_array_equal(orbit(law, start[None, None], 50)[:, 0], expected)


@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_tanh_is_within_four_ulp(precision):
    x = np.concatenate([np.linspace(-25, 25, 20_001), np.geomspace(1e-30, 1e3, 20_000)]).astype(precision)
    law = Law.of_network(Stencil.box([0]), Network.of_units(Activation.TANH, 0, [[1]], [1]), Boundary.periodic(1))
    exact = np.tanh(x.astype(np.longdouble))
    errors = np.abs(orbit(law, x[None, None], 1, precision=precision)[1, 0] - exact)
    assert (errors <= 4 * np.spacing(np.abs(exact).astype(precision))).all()


@pytest.mark.parametrize("depth", [1, 4, 64])
def test_a_divergence_names_its_step(depth):
    start = np.full(50, 0.9)
    with np.errstate(all="ignore"):
        first_bad = np.isfinite(reference.iterate(lambda s: 1 - 3 * s**2, start, 30)).all(1).argmin()
    with pytest.raises(hpcgcnn.DivergenceError, match=f"step {first_bad}$"):
        hpcgcnn.simulate("kaneko", start, 30, parameters={"a": 3, "epsilon": 0}, depth=depth)


def test_a_rollout_is_infinite_from_its_divergence_on():
    law = Law.of_network(Stencil.box([0]), Network.linear(0, [[1e100]]), Boundary.periodic(1))
    np.testing.assert_allclose(rollout(law, np.ones((1, 1, 3)), 5)[:, 0, 0], [1e100, 1e200, 1e300, np.inf, np.inf])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"law": "wei-bilings"}, "did you mean wei-billings"),
        ({"initial": np.zeros(5)}, r"has shape \(5,\)"),
        ({"initial": np.full((4, 4), np.nan)}, "missing"),
        ({"initial": np.full((4, 4), np.inf)}, "infinite"),
        ({"initial": np.zeros((0, 4))}, "empty"),
        ({"steps": -1}, "run.steps"),
        ({"steps": 10**12}, "needs 128 TB of memory"),
        ({"boundary": "wrap"}, "lattice.boundary"),
        ({"boundary": ["edge"] * 3}, "lattice.boundary has 3 values"),
        ({"parameters": {"b": 1}}, "law.parameters.b"),
        ({"parameters": {"a": np.nan}}, "law.parameters.a"),
        ({"drive": np.zeros((4, 4))}, "data.drive"),
        ({"law": "chua-yang", "parameters": {"A": [[1, 2], [3, 4]]}}, "must be odd"),
        ({"law": "chua-yang", "parameters": {"B": [[1]]}, "drive": np.zeros((2, 4, 4))}, "has 2 frames"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(hpcgcnn.InputError, match=message):
        hpcgcnn.simulate(**{"law": "wei-billings", "initial": np.zeros((4, 4)), "steps": 3} | arguments)


def test_no_frame_that_is_kept_is_infinite():
    """The overflow here leaves the lattice within one sweep."""
    with pytest.raises(hpcgcnn.DivergenceError, match=r"step 4$"):
        hpcgcnn.simulate(None, np.ones(6), 16, "fixed", 2, terms=[{"coefficient": 1e100, "cells": [[-1]]}])
