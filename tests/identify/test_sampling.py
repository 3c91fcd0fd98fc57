from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpcgcnn.data import excerpt
from hpcgcnn.data.dataset import Dataset
from hpcgcnn.data.excerpt import read_dataset
from hpcgcnn.data.samples import Samples
from hpcgcnn.io.films.opening import film_of_arrays
from hpcgcnn.model.boundary import Boundary
from hpcgcnn.settings.sections import Data
from hpcgcnn.validation.validator import Validator
from tests import reference
from tests.simulation.laws import random_case


def all_pairs(dataset, stencil, boundary):
    samples = Samples.draw(dataset, stencil, boundary, 10**6, np.random.default_rng(0))
    return samples, *samples.pairs(stencil, boundary)


@given(st.integers(0, 2**32), st.booleans())
def test_pairs_obey_the_law_that_made_the_film(seed, knows_boundary):
    law, past, drive = random_case(seed, longest=(40, 12, 6))
    past, stencil = past[[0] * 3 + list(range(len(past)))][-3:], law.stencil
    drive = None if drive is None else drive[np.minimum(np.arange(9), len(drive) - 1)]
    frames = np.concatenate([past[:-1], reference.law_orbit(law, past, 6, drive)])
    dataset = Dataset.of_arrays(frames if drive is None else np.concatenate([frames, drive], 1), channels=past.shape[1])
    dataset = replace(dataset, steps=dataset.steps[2:])
    samples, x, y = all_pairs(dataset, stencil, law.boundary if knows_boundary else Boundary.open(stencil.dimensions))
    for terms, expected in zip(law.equations, y, strict=True):
        found = reference.total(terms, dict(zip(stencil.taps, x, strict=True)))
        np.testing.assert_allclose(found, expected, atol=1e-13, equal_nan=False)
    assert not knows_boundary or len(samples) + samples.dropped == 6 * frames[0, 0].size
    assert Validator(dataset, law.boundary, 3, [1, 3]).errors(law).by_channel.max() < 1e-13


def test_no_lag_reaches_across_recordings_and_missing_values_are_counted():
    ramps = [
        np.arange(start, start + length, dtype=float)[:, None, None] + np.zeros(5)
        for start, length in ((0, 4), (100, 7))
    ]
    ramps[1][3, 0, 2] = np.nan
    dataset = Dataset.of_arrays(*ramps)
    samples, x, y = all_pairs(dataset, dataset.stencil(1, 2), Boundary.periodic(1))
    assert (samples.dropped, len(samples)) == (1 + 2 * 3, 7 * 5 - 7)
    np.testing.assert_array_equal((y - x).T, np.tile([1, 1, 1, 2, 2, 2], (len(samples), 1)))


def test_samples_never_reach_before_a_recording_or_past_an_open_end():
    frames = np.random.default_rng(0).random((4, 1, 6))
    dataset = Dataset.of_arrays(frames)
    samples = Samples(dataset, np.array([[0, 1, 3], [0, 2, 0], [0, 2, 3]]))
    values = samples.gather(dataset.stencil(1, 2), Boundary(("edge",)).known())
    assert np.isfinite(values).all(axis=0).tolist() == [False, False, True]
    np.testing.assert_array_equal(values[:, 2], [*frames[1, 0, 2:5], *frames[0, 0, 2:5], frames[2, 0, 3]])


def test_only_isolated_extremes_are_wild():
    pulse = np.exp(-(np.linspace(-30, 30, 400) ** 2) / np.arange(1, 21)[:, None, None])
    assert Dataset.of_arrays(pulse).without_wild_values()[1] == 0
    pulse[5, 0, 7] = 1e4
    cleaned, count = Dataset.of_arrays(pulse).without_wild_values()
    assert count == 1 and np.argwhere(np.isnan(cleaned.clips[0].values)).tolist() == [[5, 0, 7]]


def test_of_several_recordings_the_last_are_held_out_whole():
    held_out = Dataset.of_arrays(*np.zeros((10, 6, 1, 3))).split(0.2)[1]
    assert held_out.steps.tolist() == [[clip, time] for clip in (8, 9) for time in range(1, 6)]


@pytest.mark.parametrize(("lengths", "held"), [([101], 20), ([3], 1), ([2], 0), ([2] * 50, 10), ([11, 41], 10)])
def test_the_split_holds_out_the_last_share_of_the_steps(lengths, held):
    parts = Dataset.of_arrays(*(np.zeros((length, 1, 3)) for length in lengths)).split(0.2)
    steps = [len(part.steps) for part in parts]
    assert steps == [sum(lengths) - len(lengths) - held, held]


@pytest.mark.parametrize("shape", [(30, 200, 300), (3000, 12, 12), (4, 100_000)])
def test_a_large_film_gives_a_bounded_excerpt_with_held_out_frames(monkeypatch, shape):
    monkeypatch.setattr(excerpt, "MOST_VALUES", 100_000)
    film = np.broadcast_to(np.arange(shape[0], dtype=float).reshape(-1, *[1] * (len(shape) - 1)), shape)
    dataset = read_dataset(film_of_arrays(film, None, Data()), 0)
    assert 50_000 < sum(clip.values.size for clip in dataset.clips) <= 100_000
    training, held_out = ([dataset.clips[c].values[t].max() for c, t in part.steps] for part in dataset.split(0.2))
    assert max(training) < min(held_out)


@pytest.mark.parametrize("background", [np.nan, 0.0])
def test_an_excerpt_finds_a_small_lively_region(background):
    frames = np.full((24, 800, 800), background, np.float32)
    frames[:, 700:760, 20:80] = 1 + np.random.default_rng(0).random((24, 60, 60))
    clips = read_dataset(film_of_arrays(frames, None, Data()), seed=0).clips
    assert 24 * 60 * 60 <= sum(np.count_nonzero(clip.values >= 1) for clip in clips) <= 2 * 24 * 60 * 60


def test_an_excerpt_of_many_recordings_has_their_beginnings_and_their_ends(monkeypatch):
    monkeypatch.setattr(excerpt, "MOST_VALUES", 10 * 50 * 8)
    films = list(np.random.default_rng(0).random((10, 100, 8)))
    dataset = read_dataset(film_of_arrays(films, None, Data(axes="tx")), 0)
    for part in dataset.split(0.2):
        assert {dataset.clips[clip].start for clip in part.steps[:, 0]} >= {0, 50}
