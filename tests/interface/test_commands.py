import json
import os
import pty
import termios
import tomllib

import h5py
import numpy as np
import pytest

import hpcgcnn
from hpcgcnn import kernels
from tests import reference

QUICK = "fit.method=paper", "fit.max_units=5", "fit.iterations=20"
FAILING_RANK = """
import sys
from mpi4py import MPI
from hpcgcnn.cli import main
from hpcgcnn.optimize.swarm import Swarms

if MPI.COMM_WORLD.rank == int(sys.argv.pop(1)):
    Swarms.advance = lambda self: 1 / 0
main()
"""
WITHOUT_MPI = {"MPI4PY_LIBMPI": "no-such-library.so"}


@pytest.fixture
def film(tmp_path):
    frames = reference.iterate(reference.eq27, np.random.default_rng(0).random((21, 18)), 15)
    np.save(tmp_path / "film.npy", frames)
    return frames


@pytest.mark.parametrize("ranks", [None, 3])
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["film.npy", "fit.radus=2"], ["fit.radus", "fit.radius"]),
        (["film.npy", "fit.particles=0"], ["fit.particles", ">= 2"]),
        (["absent.npy"], ["absent.npy", "does not exist"]),
        (["cut.npy"], ["cut.npy", "truncated"]),
        (["one.npy"], ["one.npy", "one frame"]),
        (["nan.npy"], ["nan.npy", "NaN"]),
        (["film.npy", "--ovewrite"], ["--ovewrite"]),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(cli, tmp_path, film, ranks, arguments, words):
    (tmp_path / "cut.npy").write_bytes((tmp_path / "film.npy").read_bytes()[:-100])
    np.save(tmp_path / "one.npy", film[:1])
    np.save(tmp_path / "nan.npy", film * np.nan)
    before = set(tmp_path.iterdir())
    ended = cli("identify", *arguments, ranks=ranks, code=2)
    (message,) = (ended.stdout + ended.stderr).splitlines()
    assert all(word in message for word in words) and set(tmp_path.iterdir()) == before


@pytest.mark.parametrize("rank", [0, 2])
def test_an_exception_on_one_rank_ends_the_job(python, tmp_path, film, rank):
    ended = python(
        "-c", FAILING_RANK, rank, "identify", "film.npy", *QUICK, "-o", "a.h5", ranks=3, code=None, timeout=40
    )
    assert ended.returncode not in (0, 2, 75) and not (tmp_path / "a.h5").exists()
    assert f"rank {rank}: " in ended.stderr and ended.stderr.count("ZeroDivisionError") == 1


def test_nothing_is_replaced_without_overwrite(cli, tmp_path, film):
    (tmp_path / "a.h5").write_text("precious")
    assert "--overwrite" in cli("identify", "film.npy", *QUICK, "-o", "a.h5", ranks=2, code=2).stderr
    cli("identify", "absent.npy", "-o", "a.h5", "--overwrite", code=2)
    cli("identify", "film.npy", "-o", "a.h5", "--resume", code=2)
    assert (tmp_path / "a.h5").read_text() == "precious"
    assert "data.path" in cli("identify", "film.npy", "-o", "film.npy", "--overwrite", code=2).stderr
    cli("identify", "film.npy", *QUICK, "-o", "a.h5", "--overwrite")
    assert h5py.is_hdf5(tmp_path / "a.h5")


def test_commands_and_python_agree(cli, tmp_path, film):
    cli("identify", "film.npy", *QUICK, "lattice.boundary=reflect", "-o", "law.h5", ranks=2)
    model = hpcgcnn.GCNN(method="paper", max_units=5, iterations=20, boundary="reflect").fit(film)
    np.testing.assert_array_equal(hpcgcnn.load(tmp_path / "law.h5").predict(film, 4), model.predict(film, 4))

    cli("predict", "law.h5", "film.npy", "run.steps=4", "-o", "ahead.h5", ranks=3)
    cli("simulate", "law.h5", "lattice.initial=film.npy", "run.steps=4", "-o", "run.h5")
    for name in ("ahead.h5", "run.h5"):
        with h5py.File(tmp_path / name) as file:
            np.testing.assert_array_equal(file["frames"], [film[-1], *model.predict(film, 4)])
    assert hpcgcnn.load(tmp_path / "run.h5").equation().splitlines()[-1] in model.equation()

    np.save(tmp_path / "short.npy", film[:5])
    scores = [json.loads(cli("score", "law.h5", "short.npy", "run.steps=2", "--json", ranks=n).stdout) for n in (1, 4)]
    second = np.array([model.predict(film[:t], 2)[1] - film[t + 1] for t in (1, 2, 3)])
    assert scores[0] == scores[1] and scores[0]["rmse"][1]["model"] == pytest.approx(np.sqrt(np.mean(second**2)))
    assert scores[0]["rmse"][0]["last_frame"] == pytest.approx(np.sqrt(np.mean(np.diff(film[:4], axis=0) ** 2)))

    shown = json.loads(cli("show", "law.h5", "--json").stdout)
    assert (shown["units"], shown["model"], shown["provenance"]["ranks"]) == (model.n_units_, model.equation(), 2)

    np.save(tmp_path / "far.npy", film + 5)
    assert "outside the range" in cli("predict", "law.h5", "far.npy").stdout
    assert "not a result" in cli("show", "film.npy", code=2).stderr


def test_check_prints_a_deck_and_writes_nothing(cli, decks, tmp_path):
    printed = cli("check", decks / "wei_billings.toml", "seed=3", ranks=2).stdout
    resolved = tomllib.loads(printed)
    assert (resolved["seed"], resolved["fit"]["iterations"]) == (3, 500)
    assert "memory per rank" in printed and not list(tmp_path.iterdir())


def test_the_quickstart_draws_its_picture(cli, decks, tmp_path):
    assert "held out RMSE" in cli("run", decks / "quickstart.toml", *QUICK, ranks=2).stdout
    assert (tmp_path / "quickstart.png").read_bytes().startswith(b"\x89PNG")


def test_progress_is_lines_in_a_log_and_a_bar_on_a_terminal(python):
    script = """
import sys, time
from hpcgcnn.running import driver, progress
progress.QUIET_SECONDS = 0
if sys.argv[1:]:
    sys.stderr = open(sys.argv[1], "w")
driver.Driver(observers=[progress.ProgressDisplay()]).map(int, [int] * 3, "counting")
"""
    assert python("-c", script).stderr.endswith("counting: 1/3\n")
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    python("-c", script, os.ttyname(terminal))
    assert b"\rcounting:  33%|" in os.read(screen, 4096)


def test_info_names_the_variant(cli):
    assert f"variant: {kernels.variant()}" in cli("info").stdout
    last = kernels.runnable_variants()[-1]
    assert f"variant: {last}" in cli("info", env={"HPCGCNN_VARIANT": last}).stdout
    assert "HPCGCNN_VARIANT" in cli("info", env={"HPCGCNN_VARIANT": "mmx"}, code=2).stderr


def test_without_mpi_the_message_says_what_to_install(cli):
    assert "pip install mpich" in cli("simulate", "kaneko", "run.steps=1", env=WITHOUT_MPI).stderr
    assert cli("simulate", "kaneko", ranks=2, env=WITHOUT_MPI, code=1).stderr.count("pip install mpich") == 1


def test_a_launcher_that_does_not_match_the_library_is_caught(cli, tmp_path):
    split = {"SLURM_STEP_NUM_TASKS": "4"}
    assert "joined none of them" in cli("simulate", "kaneko", env=split, code=1).stderr
    assert not list(tmp_path.iterdir())
    cli("simulate", "kaneko", "run.steps=1", env=split | {"HPCGCNN_SERIAL": "1"})


def test_a_model_reads_new_data_by_its_names_and_as_it_read_its_own(cli, tmp_path):
    u, v = hpcgcnn.simulate("fitzhugh-nagumo", np.random.default_rng(0).random((2, 12, 12)), 9).transpose(1, 0, 2, 3)
    u[4, 5, 6] = -999
    np.savez(tmp_path / "film.npz", u=u, v=v)
    np.savez(tmp_path / "time_last.npz", u=u.transpose(1, 2, 0), v=v.transpose(1, 2, 0), t=np.arange(10))
    np.savez(tmp_path / "turned.npz", u=np.where(u == -999, np.inf, u).swapaxes(1, 2), v=v.swapaxes(1, 2))
    cli("identify", "film.npz", 'data.variable=["u","v"]', "data.missing=-999", *QUICK, "-o", "law.h5")
    cases = ["film.npz"], ["time_last.npz"], ["turned.npz", "data.axes=txy"]
    scores = [
        cli("score", "law.h5", *case, 'data.variable=["v","u"]', "run.steps=2", "--json").stdout for case in cases
    ]
    cli("identify", "time_last.npz", "data.variable=v", *QUICK, "-o", "timed.h5")
    refused = cli("score", "timed.h5", "time_last.npz", "data.variable=v", "data.dt=3", ranks=2, code=2).stderr
    assert refused.count("its dt is 3, not 1") == 1
    errors = [json.loads(score)["rmse"] for score in scores]
    assert errors[0] == errors[1] == errors[2] and errors[0][0]["model"] < 0.2
