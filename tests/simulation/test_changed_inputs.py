"""--resume must notice a change to any value that the run has read, and to no other."""

import shutil

import h5py
import numpy as np
import pytest

from hpcgcnn.boxes import slabs
from hpcgcnn.simulation import initial, simulation
from tests.export.results import RELEASES, command
from tests.export.test_stored import deck_beside, read

DRIVEN = "simulate", "chua-yang", "law.parameters.B=[[1]]", "lattice.shape=[6,7]", "data.drive=drive.npy"


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def nudged(values, index):
    values = values.copy()
    values[index] += 0.01
    return values


def test_only_the_frames_of_a_drive_that_are_still_to_come_may_change(capsys):
    drive = np.random.default_rng(0).random((20, 6, 7))
    np.save("drive.npy", drive[:12])
    assert command(*DRIVEN, "run.steps=10", "-o", "a.h5") == 0
    for frame, steps in (0, 12), (6, 10), (9, 12):
        np.save("drive.npy", nudged(drive, (frame, 5, 6)))
        assert command(*DRIVEN, f"run.steps={steps}", "-o", "a.h5", "--resume") == 2
        assert "the start or the drive has changed" in capsys.readouterr().err
    np.save("drive.npy", nudged(drive, 10))
    assert command(*DRIVEN, "run.steps=20", "-o", "a.h5", "--resume") == 0
    assert command(*DRIVEN, "run.steps=20", "-o", "b.h5") == 0
    np.testing.assert_array_equal(read("a.h5", "frames"), read("b.h5", "frames"))
    assert read("a.h5", "frames").shape[0] == 21 and command(*DRIVEN, "run.steps=20", "-o", "a.h5", "--resume") == 0


def test_a_checkpoint_knows_the_drive_up_to_its_step(capsys, monkeypatch):
    monkeypatch.setattr(simulation, "MOST_SWEEPS", 6)
    drive, stopping = np.random.default_rng(1).random((20, 6, 7)), (*DRIVEN, "run.steps=20", "-o", "a.h5", "--resume")
    np.save("drive.npy", drive)
    for _ in range(2):  # the first stops at step 0
        assert command(*stopping, "run.walltime=0.001") == 75
    assert "steps: 6/20" in capsys.readouterr().err
    np.save("drive.npy", nudged(drive, (5, 0, 0)))
    assert command(*stopping) == 2
    np.save("drive.npy", nudged(drive, 6))
    assert command(*stopping) == 0 and command(*DRIVEN, "run.steps=20", "-o", "b.h5") == 0
    np.testing.assert_array_equal(read("a.h5", "frames"), read("b.h5", "frames"))


def test_every_slab_of_a_start_counts_whatever_their_size(monkeypatch):
    start = np.random.default_rng(2).random((2, 40, 5))
    again = "simulate", "fitzhugh-nagumo", "lattice.initial=start.npy", "run.steps=1", "output.stride=5", "-o", "a.h5"
    np.save("start.npy", start)
    assert command(*again) == 0
    monkeypatch.setattr(initial, "slabs", lambda box: slabs(box, 5))
    assert command(*again, "--resume") == 0
    for row in 1, 22, 39:
        np.save("start.npy", nudged(start, (row % 2, row, 3)))
        assert command(*again, "--resume") == 2


@pytest.mark.parametrize("stop", [(), ("run.walltime=0.001",)])
def test_another_fitted_law_is_refused(stop, capsys):
    shutil.copy(RELEASES[0] / "identify.h5", "law.h5")
    run = "simulate", "law.h5", "lattice.shape=[6,7]", "-o", "a.h5", "--resume"
    assert command(*run, "run.steps=3", *stop) == (75 if stop else 0)
    shutil.copy(RELEASES[0] / "identify-paper.h5", "law.h5")
    assert command(*run, "run.steps=5") == 2 and "model has changed" in capsys.readouterr().err
    shutil.copy(RELEASES[0] / "identify.h5", "law.h5")
    assert command(*run, "run.steps=5") == 0


@pytest.mark.parametrize(
    ("result", "name", "index", "code"),
    [
        ("simulate-start", "film.npy", (-1, 3, 3), 2),
        ("simulate-start", "film.npy", -2, 0),
        ("predict-driven", "drive.npy", 2, 2),
        ("predict-driven", "drive.npy", 3, 0),
    ],
)
def test_a_result_with_no_hash_is_checked_against_its_frames(tmp_path, result, name, index, code):
    deck = deck_beside(RELEASES[1] / f"{result}.h5", tmp_path)
    index = len(np.load("driven.npy")) - 1 + index if name == "drive.npy" else index
    np.save(name, nudged(np.load(name), index))
    assert command("run", deck, "run.steps=8", "--resume") == code
    with h5py.File(f"{result}.h5") as file:
        assert ("consumed" in file["restart"].attrs) == (code == 0)
