"""Every reader of a sharded result gets all of its frames, or an error."""

import os
import resource
from contextlib import contextmanager

import h5py
import numpy as np
import pytest

import hpcgcnn
from hpcgcnn.errors import InputError
from hpcgcnn.figures.frames import FrameReader
from hpcgcnn.io.results import open_result
from hpcgcnn.studies.digests import differing, digests
from tests.export.results import command, simulated
from tests.export.test_stored import read


@contextmanager
def few_open_files():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 30, limits[1]))  # noqa: PTH208
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_more_shards_than_may_be_open(tmp_path):
    settings = "lattice.shape=[60,4]", "run.steps=3"
    plain = simulated(tmp_path, "kaneko", *settings, name="plain.h5")
    result, frames = simulated(tmp_path, "kaneko", *settings, "output.writers=60"), read(plain, "frames")
    with few_open_files():
        assert command("export", result, tmp_path / "a.npy") == 0
        with open_result(result) as file, open_result(plain) as other:
            reader = FrameReader(file)
            np.testing.assert_array_equal(reader.read(2, 0, reader.whole("yx", 100)), frames[2])
            assert "/frames" not in differing(digests(file), digests(other))
        del reader
        onward = simulated(tmp_path, "kaneko", f"lattice.initial={result}", "run.steps=2", name="onward.h5")
    with few_open_files():
        simulated(tmp_path, "kaneko", settings[0], "run.steps=5", "output.writers=60", "--resume")
    longer = hpcgcnn.simulate("kaneko", frames[0], 5)
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), frames)
    np.testing.assert_array_equal(read(onward, "frames"), longer[3:])
    np.testing.assert_array_equal(read(result, "frames"), longer)


def test_shards_are_indexed_as_an_array_is(tmp_path):
    result = simulated(tmp_path, "fitzhugh-nagumo", "lattice.shape=[11,5]", "run.steps=4", "output.writers=4")
    whole, random = read(result, "frames"), np.random.default_rng(0)

    def part(size):
        start, stop = random.integers(-size, size + 2, 2)
        return random.integers(-size, size) if random.random() < 0.3 else slice(start, stop, random.integers(1, 5))

    indices = [tuple(map(part, whole.shape))[: random.integers(5)] for _ in range(200)]
    with open_result(result) as file:
        frames = file["frames"]
        for index in (*indices, ..., -1, (..., 2), (1, ..., slice(1, None, 3), 0), (1, 1, 7, 2)):
            np.testing.assert_array_equal(frames[index], whole[index], strict=True)
        min(tmp_path.glob("*.shard-*")).unlink()
        with pytest.raises(InputError, match="shard-"):
            np.asarray(file["frames"])


@pytest.mark.parametrize("links_shards", [False, True])
def test_a_result_is_read_through_a_link(tmp_path, links_shards):
    result = simulated(tmp_path / "scratch", "kaneko", "lattice.shape=[6,5]", "run.steps=2", "output.writers=2")
    frames, link = read(result, "frames"), tmp_path / "link.h5"
    link.symlink_to(result)
    for number, shard in enumerate(list(result.parent.glob("*.shard-*")) * links_shards):
        (tmp_path / shard.name).symlink_to(shard.rename(shard.with_name(str(number))))
    assert command("show", link) == 0 and command("export", link, tmp_path / "a.npy") == 0
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), frames)
    with h5py.File(link) as file:
        np.testing.assert_array_equal(file["frames"], frames)
