"""Starts from too few frames, and from noisy ones."""

from dataclasses import replace

import h5py
import numpy as np
import pytest

import hpcgcnn
from hpcgcnn.model.boundary import Boundary
from hpcgcnn.model.law import Law
from hpcgcnn.model.parsing import parse_terms
from hpcgcnn.simulation.rollout import rollout
from tests.identify.films import iterate, laplacian, logistic, noisy, rmse, smooth


def law_of(text):
    return Law.of(parse_terms("test", [text], ["u"], 1, "x"), Boundary.periodic(1))


DIFFUSION = law_of("0.8*u + 0.1*(u[x-1] + u[x+1])")
WAVE = law_of("1.2*u - u[t-1] + 0.4*(u[x-1] + u[x+1])")
CLEAN = iterate(lambda u: u + 0.1 * laplacian(u), smooth(0, 200), 16)


def test_a_law_without_a_starter_refuses_too_few_frames():
    with pytest.raises(hpcgcnn.InputError, match="reads the last 2 frames, but the start has 1"):
        rollout(WAVE, CLEAN[:1, None], 3)


def test_a_starter_takes_the_steps_that_lack_a_history():
    ahead = rollout(replace(WAVE, starter=DIFFUSION), CLEAN[:1, None], 2)[:, 0]
    np.testing.assert_allclose(ahead, [CLEAN[1], 2 * CLEAN[1] - CLEAN[0] + 0.4 * laplacian(CLEAN[1])], atol=1e-14)


def test_earlier_frames_clean_a_noisy_start_and_leave_a_clean_one():
    filtering, seen = replace(DIFFUSION, assimilates=True), noisy(CLEAN, 0.1)[:-1, None]
    assert rmse(rollout(filtering, seen, 1), CLEAN[-1]) < 0.5 * rmse(rollout(DIFFUSION, seen, 1), CLEAN[-1])
    unrelated = np.random.default_rng(0).permuted(CLEAN[:-2], axis=1).cumsum(axis=0)
    for past in CLEAN[:-1], np.vstack([unrelated, CLEAN[-2]]):
        np.testing.assert_allclose(rollout(filtering, past[:, None], 1)[0, 0], CLEAN[-1], atol=1e-14)


def test_a_cleaned_start_has_the_same_bits_on_ranks_across_a_restart_and_in_exported_code(cli, python, tmp_path):
    np.save(tmp_path / "film.npy", film := noisy(logistic(), 0.01))
    model = hpcgcnn.GCNN(boundary="periodic").fit(film)
    model.save(tmp_path / "law.h5")
    expected = model.predict(film, 6)
    assert model.lags_ == 1 and not np.array_equal(expected, model.predict(film[-1:], 6))
    cli("predict", "law.h5", "film.npy", "run.steps=3", "-o", "p.h5", ranks=3)
    cli("predict", "law.h5", "film.npy", "run.steps=6", "-o", "p.h5", "--resume")
    with h5py.File(tmp_path / "p.h5") as file:
        np.testing.assert_array_equal(file["frames"][1:], expected)
    cli("export", "law.h5", "law.py")
    python("-c", "import law, numpy; numpy.save('ahead.npy', law.predict(numpy.load('film.npy'), 6))")
    np.testing.assert_allclose(np.load(tmp_path / "ahead.npy"), expected, atol=1e-12)
