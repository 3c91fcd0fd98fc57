import json
from dataclasses import replace

import h5py
import numpy as np
import pytest

import hpcgcnn
from benchmarks.accuracy.eq27 import orbit
from hpcgcnn.data.dataset import Dataset
from hpcgcnn.io.results import as_json
from hpcgcnn.model.boundary import Boundary
from hpcgcnn.model.law import Law
from hpcgcnn.model.network import Activation, Network
from hpcgcnn.report.climate import Climate
from hpcgcnn.report.identification import readable_law
from hpcgcnn.report.text import as_text
from hpcgcnn.simulation.rollout import rollout
from hpcgcnn.validation.stability import MOST_CELLS
from tests.report.laws import eq27_law, in_other_units, periodic, report_on

pytestmark = pytest.mark.filterwarnings("error")

LOGISTIC_NETWORK = Network.of_units(Activation.SQUARE, 0, np.eye(3), [-0.1, -1.75, -0.1]) + Network.linear(1, [0] * 3)
LOGISTIC = periodic(LOGISTIC_NETWORK, (1,))
CHAOS = rollout(LOGISTIC, np.random.default_rng(0).random((1, 1, 400)), 300)[100:]
ALL_KEPT = "keeps the data's mean, standard deviation, rate of change and spectrum"


def said(summary):
    return " ".join(summary["trust"])


def noisy(film, level):
    return film + np.random.default_rng(1).normal(0, level, film.shape)


def test_errors_are_those_of_plain_rollouts():
    film = noisy(orbit(np.random.default_rng(0).random((20, 20)), 51), 0.01)
    found = report_on(eq27_law(), film)[0]["held_out"]
    truth = np.array([film[start : start + 9] for start in range(41, 43)])
    ahead = np.array([orbit(film[start - 1, 0], 10)[1:] for start in range(41, 43)])
    for name, predicted in (("model", ahead), ("last_frame", film[40:42, None])):
        np.testing.assert_allclose(found[name], np.sqrt(np.mean((predicted - truth) ** 2, (0, 2, 3, 4))))
    np.testing.assert_allclose(found["spread"], film[41:].std())


def test_less_noise_leaves_chaos_predictable_for_longer_and_the_true_law_keeps_its_statistics():
    summaries = [report_on(LOGISTIC, noisy(CHAOS, level), level)[1] for level in (1e-3, 1e-5, 0)]
    steps = [summary["useful_steps"] for summary in summaries]
    assert 10 < steps[0] < steps[1] <= steps[2] == 33
    assert f"useful for {steps[0]} steps" in said(summaries[0]) and "at least 33 steps" in said(summaries[2])
    assert all(ALL_KEPT in said(summary) and "no better" not in said(summary) for summary in summaries)


def test_a_law_of_pure_noise_predicts_nothing():
    _, summary = report_on(periodic(Network.linear(0, [0, 0, 0]), (1,)), noisy(np.zeros((40, 1, 100)), 1))
    assert "predicts nothing" in said(summary)
    assert summary["useful_steps"] == 0


def test_a_random_walk_is_no_better_predicted_than_by_the_last_frame():
    walk = noisy(np.zeros((100, 1, 100)), 1).cumsum(axis=0)
    _, summary = report_on(Law.last_frame(1, Boundary.periodic(1)), walk)
    assert "no better than the last frame" in said(summary)
    assert summary["long_run_against_data"][0]["pace_ratio"] == 0


def test_a_divergence_names_its_step():
    contents, summary = report_on(periodic(Network.linear(0, [0, 16, 0]), (1,)), 1 + np.abs(CHAOS) / 2)
    assert "diverges at step 256" in said(summary)  # 16**256 is the first power past the largest float
    assert contents["long_run"]["finite_steps"] == 255


def test_a_run_that_grows_huge_but_stays_finite_keeps_nothing():
    _, summary = report_on(periodic(Network.linear(0, [0.1, 1.7, 0.1]), (1,)), CHAOS)
    assert "keeps none" in said(summary)


def test_a_field_that_is_itself_decaying_is_not_blamed_on_the_law():
    law = periodic(Network.linear(0, [0.2, 0.59, 0.2]), (1,))
    _, summary = report_on(law, rollout(law, CHAOS, 50))
    assert "not their standard" in said(summary) or "keeps none" in said(summary)
    assert "drifts the same way in its" in said(summary)


def test_noise_is_measured_under_the_right_law_and_only_bounded_under_a_rough_one():
    film = noisy(CHAOS[:30, 0], 0.003)
    assert hpcgcnn.GCNN(boundary="periodic").fit(film).summary_["noise"] == pytest.approx([0.003], rel=0.1)
    rough = hpcgcnn.GCNN(method="paper", max_units=3, restarts=1).fit(film)
    assert "noise" not in rough.summary_
    assert rough.summary_["noise_at_most"][0] > 0.003


def test_the_statistics_of_a_travelling_wave():
    def climate(waves, amplitude, mean):
        phases = 2 * np.pi * waves * (np.arange(64) - np.arange(2)[:, None, None, None]) / 64
        return Climate.of(mean + amplitude * np.sin(phases), Boundary.periodic(1))

    expected = [0.5 * 2**0.5, 3, 3 * np.sin(np.pi * 2 / 64) / np.sin(np.pi * 8 / 64), -2]
    np.testing.assert_allclose(climate(2, 3, 0.5).against(climate(8, 1, 0))[:, 0], expected)


@pytest.mark.parametrize("scale", [2.0**-600, 2.0**600])
def test_units_change_no_finding(scale):
    film = noisy(CHAOS, 1e-3)
    plain = report_on(periodic(in_other_units(LOGISTIC_NETWORK, 2, 0), (1,)), 2 * film, 2e-3)[1]
    scaled = report_on(periodic(in_other_units(LOGISTIC_NETWORK, scale, 0), (1,)), film * scale, 1e-3 * scale)[1]
    for key in ("trust", "useful_steps", "long_run_against_data"):
        assert scaled[key] == plain[key]


def test_a_driven_law_is_run_with_the_recorded_drive():
    drive = noisy(np.zeros((200, 1, 200)), 1)
    law = periodic(Network.linear(0, [0.5, 1]), (0,), drive_channels=1)
    frames = np.concatenate([drive[:1], rollout(law, drive[:1], 199, drive)])
    _, summary = report_on(law, Dataset.of_arrays(np.hstack([frames, drive]), channels=1))
    assert summary["held_out_rmse"][-1]["model"] < 1e-12
    assert ALL_KEPT in said(summary)


def test_a_large_lattice_is_run_on_a_patch_that_has_cells():
    film = rollout(LOGISTIC, np.random.default_rng(0).random((1, 1, 50_000)), 70)[50:]
    film[..., :30_000] = np.nan
    contents, summary = report_on(LOGISTIC, film)
    assert contents["long_run"]["shape"].prod() <= MOST_CELLS
    assert ALL_KEPT in said(summary)


def awkward_dataset():
    def with_nan(index):
        film = CHAOS[:30, :, :50].copy()
        film[index] = np.nan
        return Dataset.of_arrays(film)

    film = CHAOS[:30, :, :50]
    holes = with_nan(np.s_[3:27:4, :, ::3]).clips[0].values
    return {
        "two frames": Dataset.of_arrays(film[:2]),
        "three frames": Dataset.of_arrays(film[:3]),
        "one cell": Dataset.of_arrays(CHAOS[..., :1]),
        "two cells": Dataset.of_arrays(CHAOS[..., :2]),
        "constant": Dataset.of_arrays(np.full((10, 1, 20), 0.3)),
        "zero": Dataset.of_arrays(np.zeros((10, 1, 20))),
        "constant channel": Dataset.of_arrays(np.concatenate([film, np.full_like(film, 7)], 1)),
        "mask": with_nan(np.s_[..., 10:20]),
        "last frame missing": with_nan(-1),
        "held-out frames missing": with_nan(np.s_[20:]),
        "every other frame missing": with_nan(np.s_[::2]),
        "recordings": Dataset.of_arrays(film, film[:2, :, :9], film[:7, :, :20]),
        "cut": Dataset.of([replace(Dataset.of_arrays(film).clips[0], cut=(True,))], 1),
        "drive with holes": Dataset.of_arrays(np.hstack([film, holes]), channels=1),
    }


@pytest.mark.parametrize("holdout", [0, 0.2])
@pytest.mark.parametrize("case", awkward_dataset())
def test_awkward_films_get_a_short_report(case, holdout):
    dataset = awkward_dataset()[case]
    weights = np.kron(np.eye(dataset.channels, dataset.channels + dataset.drive_channels), [0.1, 0.8, 0.1])
    law = periodic(Network.linear(0, weights), (1,), drive_channels=dataset.drive_channels)
    contents, summary = report_on(law, dataset, holdout=holdout, dx=(1.0,), dt=1.0)
    assert json.loads(as_json(summary))["trust"] == summary["trust"]
    assert len(as_text(summary).splitlines()) < 30
    assert "nan" not in readable_law(contents) + said(summary)
    untested = not holdout or case in ("two frames", "constant", "zero") or "other" in case
    assert ("untested" in said(summary)) == untested


def test_the_report_is_the_same_on_any_number_of_ranks(cli, tmp_path):
    np.save(tmp_path / "film.npy", noisy(CHAOS[:40, 0], 1e-3))
    settings = [
        "fit.method=paper",
        "fit.activation=square",
        "fit.max_units=4",
        "fit.iterations=20",
        "data.dx=1",
        "data.dt=1",
    ]
    found = []
    for ranks in (1, 3):
        cli("identify", "film.npy", *settings, "-o", f"{ranks}.h5", ranks=ranks)
        with h5py.File(tmp_path / f"{ranks}.h5") as file:
            names = ("held_out/model", "long_run/data/spectrum_x", "monomials/standard_errors")
            found.append([json.loads(file.attrs["summary"])["trust"], *(file[name][...].tolist() for name in names)])
    assert found[0] == found[1]
