"""A command loses no file that is not its own."""

import os
import shutil
import stat
import threading
from pathlib import Path

import h5py
import numpy as np
import pytest

from hpcgcnn.errors import InputError
from hpcgcnn.io.hdf5 import whole_file
from hpcgcnn.io.outputs import Mode, Outputs
from hpcgcnn.io.publishing import published
from hpcgcnn.settings.deck import resolve
from tests.export.results import RELEASES, command

STORED = RELEASES[-1]
SHARDED = "simulate", "kaneko", "lattice.shape=[6,5]", "run.steps=2", "output.writers=2"
QUICK_FIT = "fit.method=paper", "fit.max_units=1", "fit.iterations=2", "fit.restarts=1"


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture
def refused(capsys):
    def check(cause, *arguments):
        before = files()
        assert command(*arguments) == 2 and cause in capsys.readouterr().err
        assert files() == before

    return check


@pytest.mark.parametrize("option", [(), ("--overwrite",), ("--resume",)])
def test_a_result_under_the_name_of_the_early_one_is_kept(refused, option):
    shutil.copy(STORED / "approximate.h5", "fit.early.h5")
    refused("early result", "approximate", STORED / "table.csv", "-o", "fit.h5", *option)
    assert command("predict", "fit.early.h5", STORED / "table.csv", "-o", "fit.h5", *option) == 0
    assert Path("fit.early.h5").read_bytes() == (STORED / "approximate.h5").read_bytes()


def test_an_early_result_is_not_lost_to_the_run_that_reads_it(refused):
    with h5py.File(shutil.copy(STORED / "approximate-paper.h5", "fit.early.h5"), "r+") as file:
        file.attrs["early_result_of"] = "fit.h5"
    start = "fit.initial_weights=fit.early.h5"
    refused("read as fit.initial_weights", "approximate", STORED / "table.csv", start, "-o", "fit.h5")


def test_resume_replaces_only_a_picture_of_its_own(refused):
    fit = "identify", STORED / "film.npy", *QUICK_FIT, "output.picture=true", "-o", "law.h5"
    Path("law.png").write_text("mine")
    refused("law.png exists", *fit)
    refused("law.png exists", *fit, "--resume")
    assert command(*fit, "--overwrite") == 0
    assert command(*fit, "--overwrite", "run.walltime=0.001") == 75
    drawn = Path("law.png").stat().st_ino
    assert command(*fit, "--resume") == 0 and Path("law.png").stat().st_ino != drawn


@pytest.mark.parametrize(
    ("data", "result"),
    [("d", "d/r0.h5"), ("d/r*", "d/r0.h5"), ("d", "hard.h5"), ("d", "soft.h5"), ("links", "d/r0.h5")],
)
def test_no_name_lets_a_result_replace_a_recording(refused, data, result):
    for folder in "d", "links":
        Path(folder).mkdir()
    for index in range(2):
        with h5py.File(f"d/r{index}.h5", "w") as file:
            file["u"] = np.load(STORED / "film.npy")[index:]
    Path("hard.h5").hardlink_to("d/r0.h5")
    Path("soft.h5").symlink_to("d/r0.h5")
    Path("links/a.h5").symlink_to("../d/r0.h5")
    refused("read as data.path", "identify", data, "-o", result, "--overwrite")


def test_a_result_among_its_data_can_be_replaced():
    Path("d").mkdir()
    shutil.copy(STORED / "film.npy", "d")
    for _ in range(2):
        assert command("identify", "d", *QUICK_FIT, "-o", "d/law.h5", "--overwrite") == 0


def test_a_table_in_a_folder_a_deck_and_a_frame_are_inputs_too(refused):
    Path("d").mkdir()
    shutil.copy(STORED / "series.csv", "d")
    refused("read as data.path", "forecast", "d", "-o", "d/series.csv", "--overwrite")
    Path("deck.toml").write_text('task = "simulate"\nlaw.name = "kaneko"')
    refused("read as the deck", "run", "deck.toml", "-o", "deck.toml", "--overwrite")
    Path("d/1.png").write_text("a frame")
    refused("read as data.path", "identify", "d/*.png", "output.picture=true", "-o", "d/1.h5", "--overwrite")


def test_shards_outlive_all_but_the_replacing_of_their_result(refused):
    assert command(*SHARDED, "-o", "a.h5") == 0
    shards = sorted(Path().glob("a.shard-*"))
    shutil.copy("a.h5", "copy.h5")
    for result in "a.h5", shards[0]:
        refused("read as lattice.initial", *SHARDED, "lattice.initial=copy.h5", "-o", result, "--overwrite")
    shutil.copy("a.h5", "a.bak")
    assert command(*SHARDED, "-o", "a.bak", "--overwrite") == 0 and all(path.exists() for path in shards)
    assert command(*SHARDED, "-o", "a.h5", "--overwrite") == 0 and not any(path.exists() for path in shards)


def test_a_study_and_a_collection_keep_their_inputs(refused):
    Path("study/scaling-ranks-1").mkdir(parents=True)
    shutil.copy(STORED / "film.npy", "study/scaling-ranks-1")
    Path("deck.toml").write_text('task = "identify"\ndata.path = "study/scaling-ranks-1/film.npy"')
    study = "scaling", "deck.toml", "--ranks=1", "--launcher=true", "-o", "study", "--overwrite"
    refused("read as data.path", *study)
    shutil.copy(STORED / "identify.h5", "law.csv")
    refused("read as a result", "collect", "law.csv", "-o", "law.csv", "--overwrite")


@pytest.mark.parametrize("finishes", [True, False])
def test_a_job_that_waits_for_another_sees_what_it_left(finishes):
    deck = resolve({"task": "simulate", "law.name": "kaneko", "output.path": str(Path("a.h5").absolute())})
    first, second = Outputs(deck, Mode.NEW), Outputs(deck, Mode.NEW)
    first.claim()

    def end():
        if finishes:
            first.result.write_text("whole")
        first.workspace.release(keep_checkpoint=False)

    threading.Timer(0.1, end).start()
    if finishes:
        with pytest.raises(InputError, match=r"a\.h5 exists"):
            second.claim()
    else:
        second.claim()
        assert (second.workspace.folder / "lock").exists()
    second.workspace.release(keep_checkpoint=False)
    assert not second.workspace.folder.exists()


def test_a_folder_is_synced_once_it_holds_the_new_name(monkeypatch):
    seen = []

    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            seen.append(os.listdir(descriptor))  # noqa: PTH208

    monkeypatch.setattr(os, "fsync", fsync)
    with published(Path("a.csv"), False), whole_file(Path("b.h5")):
        pass
    assert command(*SHARDED, "-o", "c.h5") == 0 and command(*SHARDED[:-1], "-o", "d.h5") == 0
    assert "b.h5" in seen[0] and "a.csv" in seen[1] and "d.h5" in seen[-1]
    assert [sum(name.startswith("c.") and name.endswith(".h5") for name in each) for each in seen[2:5]] == [1, 2, 3]


def test_resume_refuses_a_prediction_for_another_table(refused):
    predict = "predict", STORED / "approximate.h5", shutil.copy(STORED / "table.csv", "t.csv"), "-o", "p.h5", "--resume"
    assert command(*predict) == 0 and command(*predict) == 0
    Path("t.csv").write_text("".join(Path("t.csv").read_text().splitlines(True)[:-1]))
    refused("has changed", *predict)
    with h5py.File("p.h5", "r+") as file:
        file.attrs["hpcgcnn_version"] = "0.1.0"
    refused("only hpcgcnn 0.1.0 can tell", *predict)
