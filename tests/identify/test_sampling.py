import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpcgcnn.io.films.opening import film_of_arrays
from hpcgcnn.model.boundary import Boundary
from hpcgcnn.settings.sections import Data
from hpcgcnn.simulation import excerpt
from hpcgcnn.simulation.footage import Clip, Footage, footage_of
from hpcgcnn.simulation.sampling import choose_places, pairs_at
from hpcgcnn.simulation.scoring import horizon_errors
from tests import reference
from tests.lattice.laws import random_case


def all_pairs(footage, stencil, boundary):
    places = choose_places(footage, stencil, boundary, 10**6, np.random.default_rng(0))
    return places, *pairs_at(footage, stencil, boundary, places)


@given(st.integers(0, 2**32), st.booleans())
def test_pairs_obey_the_law_that_made_the_film(seed, knows_boundary):
    law, past, drive = random_case(seed, longest=(40, 12, 6))
    past = past[[0] * 3 + list(range(len(past)))][-3:]
    drive = None if drive is None else drive[np.minimum(np.arange(9), len(drive) - 1)]
    frames = np.concatenate([past[:-1], reference.law_orbit(law, past, 6, drive)])
    footage = Footage([Clip(frames, drive, (False,) * law.stencil.dimensions, first=3)])
    places, x, y = all_pairs(footage, law.stencil, law.boundary if knows_boundary else None)
    np.testing.assert_allclose(law.network(x), y, atol=1e-13, equal_nan=False)
    assert not knows_boundary or len(places) + places.dropped == 6 * frames[0, 0].size
    assert horizon_errors([law], footage, 3).max() < 1e-13


def test_no_lag_reaches_across_recordings_and_missing_values_are_counted():
    ramps = [
        np.arange(start, start + length, dtype=float)[:, None, None] + np.zeros(5)
        for start, length in ((0, 4), (100, 7))
    ]
    ramps[1][3, 0, 2] = np.nan
    footage = Footage.of(*ramps)
    places, x, y = all_pairs(footage, footage.stencil(1, 2), Boundary.periodic(1))
    assert (places.dropped, len(places)) == (1 + 2 * 3, 7 * 5 - 7)
    np.testing.assert_array_equal(y - x, np.tile([1, 1, 1, 2, 2, 2], (len(x), 1)))


@pytest.mark.parametrize(("lengths", "held"), [([101], 20), ([3], 1), ([2], 0), ([2] * 50, 10), ([11, 41], 10)])
def test_the_split_holds_out_the_last_share_of_the_steps(lengths, held):
    parts = Footage.of(*(np.zeros((length, 1, 3)) for length in lengths)).split(0.2)
    steps = [sum(len(clip.frames) - clip.first for clip in part.clips) for part in parts]
    assert steps == [sum(lengths) - len(lengths) - held, held]


@pytest.mark.parametrize("shape", [(30, 200, 300), (3000, 12, 12), (4, 100_000)])
def test_a_large_film_gives_a_bounded_excerpt_with_held_out_frames(monkeypatch, shape):
    monkeypatch.setattr(excerpt, "MOST_VALUES", 100_000)
    film = np.broadcast_to(np.arange(shape[0], dtype=float).reshape(-1, *[1] * (len(shape) - 1)), shape)
    footage = footage_of(film_of_arrays(film, None, Data()), 0)
    assert 50_000 < sum(clip.frames.size for clip in footage.clips) <= 100_000
    training, held_out = footage.split(0.2)
    assert max(c.frames.max() for c in training.clips) < min(c.frames[c.first :].min() for c in held_out.clips)


@pytest.mark.parametrize("background", [np.nan, 0.0])
def test_an_excerpt_finds_a_small_lively_region(background):
    frames = np.full((24, 800, 800), background, np.float32)
    frames[:, 700:760, 20:80] = 1 + np.random.default_rng(0).random((24, 60, 60))
    clips = footage_of(film_of_arrays(frames, None, Data()), seed=0).clips
    assert 24 * 60 * 60 <= sum(np.count_nonzero(clip.frames >= 1) for clip in clips) <= 2 * 24 * 60 * 60
