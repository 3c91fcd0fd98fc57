import os
import resource
import signal
import time
from contextlib import suppress

import h5py
import numpy as np
import psutil
import pytest

import hpcgcnn
from tests import reference
from tests.simulation.test_ranks import contents

SIMULATION = "simulate", "wei-billings", "lattice.shape=[67,45]", "output.every=5", "diagnostics.correlation=1"
LONG = *SIMULATION, "run.steps=3000", "diagnostics.lyapunov=true"
IDENTIFICATION = "identify", "film.npy", "fit.method=paper", "fit.max_units=25", "fit.iterations=20", "fit.restarts=3"


def started(python, *arguments, **options):
    """The running command, once its first checkpoint is on disk."""
    process = python.start("-m", "hpcgcnn", *arguments, "run.checkpoint_every=0", "-o", "cut.h5", "--resume", **options)
    checkpoint = python.folder / "cut.h5.work/checkpoint.h5"
    before = checkpoint.exists() and checkpoint.stat().st_mtime_ns
    while process.poll() is None and (checkpoint.exists() and checkpoint.stat().st_mtime_ns) == before:
        time.sleep(0.001)
    return process


def kill(process):
    if process.poll() is None:
        for victim in [*psutil.Process(process.pid).children(recursive=True), process]:
            with suppress(ProcessLookupError):  # a rank may go with its launcher
                os.kill(victim.pid, signal.SIGKILL)
    process.communicate(timeout=60)


@pytest.mark.parametrize("writers", [1, 2])
def test_a_killed_simulation_resumes_to_the_same_bits(cli, python, tmp_path, writers):
    command = *LONG, f"output.writers={writers}"
    cli(*command, "-o", "whole.h5")
    for ranks, delay in (2, 0.013), (3, 0.04), (None, 0.027):
        process = started(python, *command, ranks=ranks)
        time.sleep(delay)
        kill(process)
    assert not (tmp_path / "cut.h5").exists()
    cli(*command, "-o", "cut.h5", "--resume", ranks=2)
    np.testing.assert_equal(contents(tmp_path / "cut.h5"), contents(tmp_path / "whole.h5"))
    with h5py.File(tmp_path / "cut.h5") as file:
        assert file.attrs["resumed_from_step"] > 0
    assert not (tmp_path / "cut.h5.work").exists()


def test_a_killed_identification_resumes_to_the_same_model(cli, python, tmp_path):
    np.save(tmp_path / "film.npy", reference.iterate(reference.eq27, np.random.default_rng(0).random((20, 20)), 12))
    cli(*IDENTIFICATION, "-o", "whole.h5")
    for ranks, delay in (2, 0.02), (None, 0.03):
        process = started(python, *IDENTIFICATION, ranks=ranks)
        time.sleep(delay)
        kill(process)
    if not (tmp_path / "cut.h5").exists():
        np.save(tmp_path / "film.npy", 2 * np.load(tmp_path / "film.npy"))
        assert "data or the model has changed" in cli(*IDENTIFICATION, "-o", "cut.h5", "--resume", code=2).stderr
        np.save(tmp_path / "film.npy", np.load(tmp_path / "film.npy") / 2)
    cli(*IDENTIFICATION, "-o", "cut.h5", "--resume", ranks=4)
    np.save(tmp_path / "film.npy", np.load(tmp_path / "film.npy")[1:])
    assert "data or the model has changed" in cli(*IDENTIFICATION, "-o", "cut.h5", "--resume", code=2).stderr
    whole, cut = (hpcgcnn.load(tmp_path / name) for name in ("whole.h5", "cut.h5"))
    assert cut.model_.law.equations == whole.model_.law.equations


@pytest.mark.parametrize(("number", "ranks"), [(signal.SIGUSR1, 2), (signal.SIGINT, None), (signal.SIGTERM, None)])
def test_a_signal_stops_at_a_checkpoint(python, number, ranks):
    process = started(python, *SIMULATION, "run.steps=100000", ranks=ranks)
    process.send_signal(number)
    message = process.communicate(timeout=60)[1]
    assert process.returncode == 75 and message.count(f"stopped on {number.name}") == 1


def test_walltime_stops_and_a_checkpoint_is_guarded(cli, tmp_path):
    command = *SIMULATION, "run.steps=20", "-o", "cut.h5"
    assert "run.walltime" in cli(*command, "run.walltime=0.01", code=75).stderr
    assert "holds a checkpoint" in cli(*command, code=2).stderr
    assert "seed was 0, and is now 1" in cli(*command, "seed=1", "--resume", code=2).stderr
    assert "fit.radius" in cli(*command, "fit.radius=1", "--overwrite", code=2).stderr
    assert (tmp_path / "cut.h5.work/checkpoint.h5").exists()
    cli(*command, "--resume")
    assert len(contents(tmp_path / "cut.h5")["frames"]) == 5


@pytest.mark.parametrize(
    ("settings", "steps", "resumed"),
    [([], 10, 10), (["diagnostics.lyapunov=true", "output.writers=2"], 13, 13), (["output.stride=2"], 10, 0)],
)
def test_resume_extends_a_finished_run(cli, tmp_path, settings, steps, resumed):
    command = *SIMULATION, *settings
    cli(*command, "run.steps=30", "-o", "whole.h5")
    cli(*command, f"run.steps={steps}", "-o", "cut.h5", "--resume")
    assert "lattice.boundary" in cli(*command, "lattice.boundary=edge", "-o", "cut.h5", "--resume", code=2).stderr
    cli(*command, "run.steps=30", "-o", "cut.h5", "--resume", ranks=3)
    np.testing.assert_equal(contents(tmp_path / "cut.h5"), contents(tmp_path / "whole.h5"))
    with h5py.File(tmp_path / "cut.h5") as file:
        assert file.attrs["resumed_from_step"] == resumed
    written = (tmp_path / "cut.h5").stat().st_mtime_ns
    assert "steps: 30" in cli(*command, "run.steps=30", "-o", "cut.h5", "--resume").stdout
    assert (tmp_path / "cut.h5").stat().st_mtime_ns == written
    assert "run.steps is 20" in cli(*command, "run.steps=20", "-o", "cut.h5", "--resume", code=2).stderr
    assert len(list(tmp_path.glob("cut.shard-*"))) == 2 * ("output.writers=2" in settings)


@pytest.mark.parametrize(("limit", "every"), [(3_000, 600), (30_000, 0), (2_000_000, 600)])
def test_a_failed_write_leaves_the_checkpoint_usable(cli, tmp_path, limit, every):
    def limit_files():  # writes past the limit fail as they do on a full disk
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    command = *SIMULATION, "run.steps=600", "-o", "cut.h5"
    cli(*command, "run.walltime=0.01", code=75)
    options = {"preexec_fn": limit_files, "env": {"HPCGCNN_SERIAL": "1", "PYTHONDONTWRITEBYTECODE": "1"}}
    message = cli(*command, f"run.checkpoint_every={every}", "--resume", code=1, **options).stderr
    errors = [line for line in message.splitlines() if not line.startswith("[")]
    assert len(errors) == 1 and "cannot write" in errors[0] and "File too large" in errors[0]
    cli(*command, "--resume")
    frames = contents(tmp_path / "cut.h5")["frames"]
    np.testing.assert_array_equal(frames, hpcgcnn.simulate("wei-billings", frames[0], 600, every=5))


def test_a_moved_folder_resumes_but_not_onto_another_runs_frames(cli, tmp_path):
    (tmp_path / "old").mkdir()
    np.save(tmp_path / "old/start.npy", np.random.default_rng(0).random((9, 9)))

    def simulate(folder, *settings, **options):
        return cli(
            "simulate", "kaneko", f"lattice.initial={folder}/start.npy", "-o", f"{folder}/a.h5", *settings, **options
        )

    simulate("old", "run.steps=5")
    (tmp_path / "old").rename(tmp_path / "new")
    simulate("new", "run.steps=9", "run.walltime=0.01", "--resume", code=75)
    cli("simulate", "kaneko", "lattice.shape=[9,9]", "run.steps=5", "-o", "other.h5")
    (tmp_path / "other.h5").replace(tmp_path / "new/a.h5")
    assert "no longer holds the frames" in simulate("new", "run.steps=9", "--resume", code=2).stderr
