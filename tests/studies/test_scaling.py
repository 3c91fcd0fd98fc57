import csv
import json
import shlex
import signal
import time

import h5py
import psutil
import pytest

from tests.conftest import MPIEXEC

DECK = 'task = "simulate"\nlaw.name = "wei-billings"\nlattice.shape = [48, 40]\nrun.steps = 6\n'
FILES = {"scaling.csv", "scaling-runs.csv", "scaling.png", "scaling.log", "scaling-resolved.toml"}


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(autouse=True)
def deck(tmp_path):
    (tmp_path / "deck.toml").write_text(DECK)


def meddling(tmp_path, at_two):
    """The option for a launcher that runs a line of shell first, if it is asked for two processes."""
    script = tmp_path / "launcher"
    script.write_text(f'#!/bin/bash\nif [ "$2" = 2 ]; then {at_two}; fi\nexec {shlex.quote(MPIEXEC)} "$@"\n')
    script.chmod(0o755)
    return f"--launcher={shlex.quote(str(script))}"


def test_a_strong_study_gives_its_figures_and_keeps_no_result(cli, tmp_path):
    one_core = {"preexec_fn": lambda: psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[:1])}
    unbound = {"OMPI_MCA_hwloc_base_binding_policy": "none"}
    command = "scaling", "deck.toml", "output.writers=2", "--ranks", "2,1", "--repeats", "2"
    printed = cli(*command, env=unbound, **one_core).stdout
    assert "results identical: yes" in printed and "With 2 ranks the cores were oversubscribed" in printed
    assert {path.name for path in (tmp_path / "deck-strong").iterdir()} == FILES
    one, two = rows_of(tmp_path / "deck-strong/scaling.csv")
    times = [float(run["seconds"]) for run in rows_of(tmp_path / "deck-strong/scaling-runs.csv")[:2]]
    assert [float(one[f"seconds{end}"]) for end in ("_min", "", "_max")] == [min(times), sum(times) / 2, max(times)]
    assert (one["shared_cores"], one["speed_up"], float(one["halo_messages"])) == ("0", "1.0", 0)
    assert (two["shared_cores"], two["speed_up"], two["efficiency"], two["serial_fraction"]) == ("1", "", "", "")
    assert float(two["halo_messages"]) > 0
    assert "--overwrite" in cli(*command, code=2).stderr


def test_a_weak_study_need_not_begin_at_one_rank(cli, tmp_path):
    printed = cli("scaling", "deck.toml", "--ranks=2,3", "--weak", "--repeats=1", "--keep", "--json", "-o", "w").stdout
    summary = json.loads(printed)
    assert "cells" in summary["study"] and [point["cells"] for point in summary["points"]] == [1920, 2880]
    with h5py.File(tmp_path / "w/scaling-ranks-3/result.h5") as file:
        assert file["frames"][0].size == 2880 and file.attrs["ranks"] == 3


def test_results_that_differ_between_ranks_are_named(cli, tmp_path):
    launcher = meddling(tmp_path, 'set -- "$@" seed=1')
    ended = cli("scaling", "deck.toml", "--ranks=1,2", "--repeats=1", launcher, code=1)
    assert "ranks = 2 differs" in ended.stderr and "/frames" in ended.stderr
    assert [row["identical"] for row in rows_of(tmp_path / "deck-strong/scaling.csv")] == ["1", "0"]


def test_a_failed_number_of_ranks_leaves_the_others(cli, tmp_path):
    launcher = meddling(tmp_path, "echo the node is down; exit 9")
    assert "the node is down" in cli("scaling", "deck.toml", "--ranks=1,2,3", "--repeats=1", launcher, code=1).stderr
    rows = rows_of(tmp_path / "deck-strong/scaling.csv")
    assert [(row["failed"], bool(row["seconds"])) for row in rows] == [("0", True), ("1", False), ("0", True)]


def test_an_interrupted_study_keeps_its_times_and_ends_its_ranks(python, tmp_path):
    launcher = meddling(tmp_path, 'set -- "$@" run.steps=2000000000 output.every=2000000000 run.walltime=60')
    process = python.start("-m", "hpcgcnn", "scaling", "deck.toml", "--ranks=1,2", launcher)
    folder = tmp_path / "deck-strong"
    while process.poll() is None and not ((folder / "scaling.csv").exists() and (folder / "scaling.work").exists()):
        time.sleep(0.02)
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGTERM)
    assert "interrupted" in process.communicate(timeout=60)[1] and process.returncode == 1
    assert not psutil.wait_procs(children, timeout=10)[1]
    assert {path.name for path in folder.iterdir()} == FILES
    assert [row["ranks"] for row in rows_of(folder / "scaling.csv")] == ["1"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--ranks=1,0"], "positive whole numbers"),
        (["--ranks=100000"], "over the limit"),
        (["--launcher=no-such-launcher"], "no such command"),
        (["--weak", "lattice.initial=start.npy"], "cannot grow the cells: lattice.initial"),
        (["--ranks=1", "law.name=nonesuch"], "nonesuch"),
    ],
)
def test_a_bad_study_is_refused_and_may_be_tried_again(cli, tmp_path, arguments, cause):
    assert cause in cli("scaling", "deck.toml", *arguments, code=2).stderr
    assert {path.name for path in tmp_path.glob("*/*")} <= {"scaling.log"}
