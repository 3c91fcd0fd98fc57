import json
import shutil

import h5py
import numpy as np
import pytest
import xarray

import hpcgcnn
from tests import reference
from tests.simulation.test_ranks import MEASURE_ALL, contents

SMALL = "simulate", "wei-billings", "lattice.shape=[23,31]", "run.steps=12"


def test_a_result_has_the_frames_that_python_gives_and_opens_in_xarray(cli, tmp_path):
    cli(*SMALL, "output.every=4", "output.compression=gzip", "-o", "a.h5")
    with xarray.open_dataset(tmp_path / "a.h5", engine="h5netcdf") as result:
        frames = result["frames"]
        assert frames.dims == ("step", "y", "x") and result["step"].values.tolist() == [0, 4, 8, 12]
        assert result.attrs["resumed_from_step"] == 0 and result.attrs["format_version"] == 2
        np.testing.assert_array_equal(frames, hpcgcnn.simulate("wei-billings", frames[0].values, 12, every=4))
        assert 0 <= frames[0].min() < 0.01 and 0.99 < frames[0].max() < 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.h5"]


@pytest.mark.parametrize("boundary", ["periodic", "edge"])
def test_diagnostics_agree_with_numpy(cli, tmp_path, boundary):
    start = np.random.default_rng(0).random((2, 23, 131))
    start[:, 3:6, 4] = np.nan
    np.save(tmp_path / "start.npy", start)
    settings = "lattice.initial=start.npy", f"lattice.boundary={boundary}", "run.steps=3", *MEASURE_ALL
    cli("simulate", "fitzhugh-nagumo", *settings, "-o", "a.h5", ranks=3)
    found = contents(tmp_path / "a.h5")
    frames = found["frames"]
    np.testing.assert_array_equal(np.isnan(frames[-1]), np.isnan(start))
    for name, statistic in {
        "mean": np.nanmean,
        "variance": np.nanvar,
        "minimum": np.nanmin,
        "maximum": np.nanmax,
    }.items():
        np.testing.assert_allclose(found[name], statistic(frames, (2, 3)), rtol=0, atol=1e-14)
    field = frames[2, 1]
    counts, edges = np.histogram(field[~np.isnan(field)], 7)
    np.testing.assert_array_equal(found["histogram"][2, 1], counts)
    np.testing.assert_allclose(found["histogram_edges"][2, 1], edges)
    anomaly, kinds = field - np.nanmean(field), ["periodic" if boundary == "periodic" else "fixed"] * 2
    expected = [
        [np.nanmean(anomaly * reference.shifted(anomaly, d * unit, kinds, np.nan)) / np.nanvar(field) for d in range(5)]
        for unit in np.eye(2, dtype=int)
    ]
    np.testing.assert_allclose(found["correlation"][2, 1], expected, rtol=0, atol=1e-13)


def test_the_uncoupled_logistic_map_has_the_exponent_ln_2(cli):
    law = "kaneko", "law.parameters.a=2", "law.parameters.epsilon=0", "lattice.shape=[16]"
    cli("simulate", *law, "run.steps=100000", "diagnostics.lyapunov=true", "-o", "a.h5")
    assert json.loads(cli("show", "a.h5", "--json").stdout)["lyapunov_exponent"] == pytest.approx(np.log(2), abs=0.01)


def test_a_region_a_stride_and_diagnostics_alone(cli, tmp_path):
    cli(*SMALL, "-o", "all.h5")
    cli(*SMALL, "output.region=[[2,9],[5,31]]", "output.stride=[3,4]", "-o", "part.h5", ranks=4)
    cli(*SMALL, "output.frames=false", "-o", "none.h5")
    whole = contents(tmp_path / "all.h5")
    with h5py.File(tmp_path / "part.h5") as part, h5py.File(tmp_path / "none.h5") as none:
        np.testing.assert_array_equal(part["frames"], whole["frames"][:, 2:9:3, 5:31:4])
        assert part["y"][...].tolist() == [2, 5, 8]
        assert "frames" not in none and "state" not in none["restart"]
        np.testing.assert_array_equal(none["diagnostics/variance"], whole["variance"])


def test_shards_read_as_one_array_and_a_missing_or_foreign_one_is_refused(cli, tmp_path):
    cli(*SMALL, "-o", "one.h5")
    cli(*SMALL, "output.writers=3", "-o", "first/100%.h5", ranks=2)
    cli(*SMALL, "output.writers=3", "seed=1", "-o", "other.h5")
    moved = shutil.move(tmp_path / "first", tmp_path / "moved")
    np.testing.assert_equal(contents(moved / "100%.h5"), contents(tmp_path / "one.h5"))

    shard = sorted(moved.glob("*.shard-*"))[1]
    shard.unlink()
    assert np.isnan(contents(moved / "100%.h5")["frames"][:, 7:15]).all()
    assert f"{shard.name}, which is missing" in cli("show", "moved/100%.h5", code=2).stderr
    shutil.copy(sorted(tmp_path.glob("other.shard-*"))[1], shard)
    assert "foreign" in cli("identify", "moved/100%.h5", code=2).stderr

    cli(*SMALL, "-o", "other.h5", "--overwrite")
    assert not list(tmp_path.glob("other.shard-*"))


def test_a_divergence_keeps_the_frames_before_it(cli, tmp_path):
    message = cli(*SMALL[:3], "law.parameters.a=4", "-o", "a.h5", ranks=2, code=3).stderr
    with h5py.File(tmp_path / "a.h5") as file, np.errstate(all="ignore"):
        frames = file["frames"][...]
        assert np.isfinite(frames).all() and not np.isfinite(reference.eq27(frames[-1], a=4)).all()
        assert message.count(f"at step {len(frames)}.") == 1 and file.attrs["diverged_at_step"] == len(frames)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["lattice.shape=[3000000,3000000]"], "needs 144 TB of memory"),
        (["lattice.shape=[1000,1000]", "run.steps=1000000000", "diagnostics.every=1000000"], "PB of disk"),
        (["lattice.shape=[9,9,9]"], "is 2-D"),
        (["output.region=[[0,500],[0,5]]"], "output.region"),
    ],
)
def test_a_run_that_cannot_work_is_refused_before_it_starts(cli, tmp_path, settings, message):
    assert message in cli("simulate", "wei-billings", *settings, code=2).stderr
    assert not list(tmp_path.iterdir())


def test_the_large_deck_runs_at_a_small_size(cli, decks, tmp_path):
    assert "memory per rank" in cli("check", decks / "large_lattice.toml", "lattice.shape=[96,96]").stdout
    cli("run", decks / "large_lattice.toml", "lattice.shape=[96,96]", ranks=2)
    assert contents(tmp_path / "large_lattice.h5")["histogram"].sum(1).tolist() == [96 * 96] * 3


def test_extending_a_copy_leaves_the_originals_shards(cli, tmp_path):
    cli(*SMALL, "output.writers=2", "-o", "original.h5")
    shutil.copy(tmp_path / "original.h5", tmp_path / "copy.h5")
    cli(*SMALL, "output.writers=2", "run.steps=15", "-o", "copy.h5", "--resume")
    np.testing.assert_array_equal(
        contents(tmp_path / "original.h5")["frames"], contents(tmp_path / "copy.h5")["frames"][:13]
    )


def test_a_result_as_a_start_goes_on_from_its_last_step(cli, tmp_path):
    cli(
        "simulate",
        "kaneko",
        "lattice.shape=9",
        "run.steps=25",
        "output.every=10",
        "diagnostics.lyapunov=true",
        "-o",
        "a.h5",
    )
    cli("simulate", "kaneko", "lattice.initial=a.h5", "run.steps=5", "-o", "b.h5")
    first = contents(tmp_path / "a.h5")["frames"][0]
    np.testing.assert_array_equal(contents(tmp_path / "b.h5")["frames"], hpcgcnn.simulate("kaneko", first, 30)[25:])


def test_a_hole_in_the_drive_keeps_the_steps_before_it_and_can_be_mended(cli, tmp_path):
    drive = np.random.default_rng(0).random((12, 6, 7))
    command = (
        "simulate",
        "chua-yang",
        "law.parameters.B=[[1]]",
        "lattice.shape=[6,7]",
        "data.drive=drive.npy",
        "run.steps=12",
    )
    np.save(tmp_path / "drive.npy", np.where(np.arange(12)[:, None, None] == 9, np.nan, drive))
    assert "at step 9" in cli(*command, "-o", "a.h5", ranks=2, code=2).stderr
    np.save(tmp_path / "drive.npy", -drive)
    assert "has changed" in cli(*command, "-o", "a.h5", "--resume", code=2).stderr
    np.save(tmp_path / "drive.npy", drive)
    cli(*command, "-o", "a.h5", "--resume")
    frames = contents(tmp_path / "a.h5")["frames"]
    np.testing.assert_array_equal(
        frames, hpcgcnn.simulate("chua-yang", frames[0], 12, parameters={"B": [[1]]}, drive=drive)
    )
