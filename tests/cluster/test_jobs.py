"""Each script of jobs/, under SLURM."""

import h5py
import pytest

from tests.conftest import ROOT
from tests.studies.test_scaling import rows_of

pytestmark = pytest.mark.cluster
JOBS = ROOT / "jobs"
STEPS = 100
DECK = f"""
task = "simulate"
law.name = "wei-billings"
lattice.shape = [400, 360]
run.steps = {STEPS}
output.every = 20
diagnostics.every = 1
"""


@pytest.fixture
def deck(slurm):
    (path := slurm.folder / "my deck.toml").write_text(DECK)
    return path


def assert_serial_bits(slurm, deck, result, *settings):
    slurm("hpcgcnn", "run", deck, *settings, "-o", "serial.h5", "--overwrite")
    with h5py.File(slurm.folder / "serial.h5") as serial, h5py.File(slurm.folder / result) as file:
        for name in ("frames", "diagnostics/mean", "diagnostics/variance"):
            assert file[name][...].tobytes() == serial[name][...].tobytes()
        return dict(file.attrs) | {"nodes": file["timing"].attrs["nodes"]}


@pytest.mark.parametrize("script", ["once.slurm", "run.slurm"])
def test_a_deck_runs_on_two_nodes(slurm, library, deck, script):
    setting = "lattice.shape=[90, 70]"
    slurm.wait(slurm.submit("--nodes=2", "--ntasks-per-node=2", JOBS / script, deck, setting, "-o", "my result.h5"))
    attributes = assert_serial_bits(slurm, deck, "my result.h5", setting)
    assert (attributes["ranks"], attributes["nodes"]) == (4, 2)


def test_a_failure_is_not_requeued(slurm, deck):
    job = slurm.submit("--ntasks=2", JOBS / "run.slurm", deck, "run.stepz=1")
    assert slurm.wait(job, code=2)["Restarts"] == "0"
    assert slurm.log(job).count("unknown setting") == 1


@pytest.mark.timeout(400)
def test_simulations_that_outlive_the_time_limit_end_with_the_same_bits(slurm, deck):
    """Three jobs at once, of 70 s each, in a limit of a minute."""
    options, pace = ("--time=1", "--nodes=2", "--ntasks=2"), {"PACE": str(70 / STEPS)}
    signalled = slurm.submit(*options, JOBS / "run.slurm", deck, "-o", "signalled.h5", env=pace)
    # This signal is harmless, which leaves the job's time limit as the only reason to stop.
    budgeted = slurm.submit(*options, "--signal=CONT@1", JOBS / "run.slurm", deck, "-o", "budgeted.h5", env=pace)
    once = slurm.submit(*options, JOBS / "once.slurm", deck, "-o", "once.h5", env=pace)
    assert slurm.wait(once, code=75)["Restarts"] == "0"
    slurm.wait(slurm.submit("--ntasks=1", JOBS / "once.slurm", deck, "-o", "once.h5", "--resume"))
    for job in (signalled, budgeted):
        assert int(slurm.wait(job)["Restarts"]) >= 1
    assert "stopped on SIGUSR1" in slurm.log(signalled)
    assert "stopped before" in slurm.log(budgeted)
    for result in ("signalled.h5", "budgeted.h5", "once.h5"):
        assert 0 < assert_serial_bits(slurm, deck, result)["resumed_from_step"] <= STEPS


def test_a_job_that_gets_nowhere_stops_requeueing(slurm, deck):
    """One loses its checkpoint at each launch, as on a node's own disk. The other takes one step each time."""
    (forgetful := slurm.folder / "bin").mkdir()
    command = slurm("bash", "-c", "command -v hpcgcnn").stdout.strip()
    (forgetful / "hpcgcnn").write_text(f'#!/bin/bash\nrm -rf lost.h5.work\nexec {command} "$@"\n')
    (forgetful / "hpcgcnn").chmod(0o755)
    arguments = JOBS / "run.slurm", deck, "run.walltime=0.001"
    stuck = slurm.submit(*arguments, "-o", "lost.h5", env={"PATH": f"{forgetful}:{slurm.env['PATH']}"})
    slow = slurm.submit(*arguments, "-o", "slow.h5", env={"HPCGCNN_MAX_REQUEUES": "3"})
    assert slurm.wait(stuck, code=75)["Restarts"] == "2" and "the same place" in slurm.log(stuck)
    assert slurm.wait(slow, code=75)["Restarts"] == "3" and "HPCGCNN_MAX_REQUEUES" in slurm.log(slow)


def test_a_sweep_is_collected_in_one_table(slurm, deck):
    sides = [64, 8, 16, 32, 128]  # more than the array has tasks
    shapes = [f"[{side}, 12]" for side in sides]
    slurm.wait(slurm.submit(JOBS / "sweep.slurm", deck, "lattice.shape", *shapes, "--", "run.steps=20"))
    slurm("hpcgcnn", "collect", "my deck-lattice.shape", "-o", "sweep.csv")
    rows = rows_of(slurm.folder / "sweep.csv")
    assert [(row["lattice.shape"], row["steps"]) for row in rows] == [(f"[{n}, 12]", "20") for n in sorted(sides)]
    assert_serial_bits(slurm, deck, rows[0]["result"], "lattice.shape=[8, 12]", "run.steps=20")


def test_a_strong_study_fills_one_node_before_the_next(slurm, library, deck):
    slurm.wait(slurm.submit("--nodes=2", JOBS / "strong.slurm", deck, "run.steps=20", "--repeats=1"))
    rows = rows_of(slurm.folder / "my deck-strong/scaling.csv")
    assert [(row["ranks"], row["nodes"], row["identical"]) for row in rows] == [
        (ranks, nodes, "1") for ranks, nodes in zip("1248", "1112", strict=True)
    ]


def test_a_weak_study_grows_the_cells(slurm, deck):
    options = "--nodes=2", "--ntasks-per-node=2"
    slurm.wait(
        slurm.submit(*options, JOBS / "weak.slurm", deck, "run.steps=5", "--ranks=2,3", "--repeats=1", "-o", "w")
    )
    rows = rows_of(slurm.folder / "w/scaling.csv")
    assert [(int(row["cells"]), int(row["nodes"])) for row in rows] == [(144_000, 1), (216_000, 2)]


def test_a_study_from_the_login_node_queues_each_run(slurm, deck):
    options = "--ranks=1,5", "--repeats=1", "--launcher=srun --partition=debug"
    assert "results identical: yes" in slurm("hpcgcnn", "scaling", deck, "run.steps=5", *options).stdout
