import os
import time

import h5py
import numpy as np
import pytest

from hpcgcnn.running.allocation import oversubscription, slurm_seconds_left


@pytest.mark.parametrize(
    ("masks", "expected"),
    [
        ([0b11, 0b11], None),
        ([0b01, 0b10], None),
        ([0b11, 0b11, 0b11], (3, 2)),
        ([0b0001, 0b0001, 0b1110], (2, 1)),
        ([0b01, 0b10, 0b11], (3, 2)),
    ],
)
def test_oversubscription(masks, expected):
    assert oversubscription(masks) == expected


def fake_squeue(folder, listing):
    (folder / "squeue").write_text(f"#!/bin/sh\nprintf '{listing}'\n")
    (folder / "squeue").chmod(0o755)
    return {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}", "SLURM_JOB_ID": "12"}


@pytest.mark.parametrize(
    ("listing", "seconds"),
    [("12 4:05\\n", 245), ("13 9:00\\n12 2:00:01\\n", 7201), ("12 1-00:00:30\\n", 86430), ("12 UNLIMITED\\n", None)],
)
def test_the_time_left_is_this_jobs(tmp_path, monkeypatch, listing, seconds):
    for name, value in fake_squeue(tmp_path, listing).items():
        monkeypatch.setenv(name, value)
    assert slurm_seconds_left() == seconds


def test_without_squeue_the_end_time_serves(tmp_path, monkeypatch):
    for name, value in {"PATH": tmp_path, "SLURM_JOB_ID": 12, "SLURM_JOB_END_TIME": int(time.time()) + 900}.items():
        monkeypatch.setenv(name, str(value))
    assert slurm_seconds_left() == pytest.approx(900, abs=60)


def test_a_run_stops_before_its_job_does(cli, tmp_path):
    stopped = cli("simulate", "kaneko", env=fake_squeue(tmp_path, "12 0:00\\n"), code=75)
    assert "before the SLURM job's time ran out" in stopped.stderr
    cli("simulate", "kaneko", "--resume")


def test_a_result_holds_its_phases_and_says_when_cores_are_shared(cli, tmp_path):
    arguments = "simulate", "kaneko", "lattice.shape=[64, 64]", "run.steps=10", "run.depth=1", "-o", "run.h5"
    one_core = {min(os.sched_getaffinity(0))}
    unbound = {"OMPI_MCA_hwloc_base_binding_policy": "none"}
    done = cli(*arguments, ranks=2, env=unbound, preexec_fn=lambda: os.sched_setaffinity(0, one_core))
    assert done.stderr.count("2 ranks share 1 core") == 1
    with h5py.File(tmp_path / "run.h5") as file:
        timing = dict(file["timing"].attrs)
    assert list(timing["phase"]) == ["kernel", "halo", "scatter_gather", "io", "serial"]
    assert (timing["shared_cores"], timing["nodes"]) == (1, 1)
    assert np.all(
        (timing["minimum"] > 0) & (timing["minimum"] <= timing["mean"]) & (timing["mean"] <= timing["maximum"])
    )
    assert timing["minimum"].sum() <= timing["seconds"] <= timing["maximum"].sum()
    # In each step a row goes to each side and one comes from it, and one count is summed.
    assert (timing["messages"][1], timing["bytes"][1]) == (10 * 5, 10 * (4 * 64 * 8 + 8))
