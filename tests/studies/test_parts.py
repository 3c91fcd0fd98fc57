import math
import shutil
import tracemalloc
from fractions import Fraction

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpcgcnn.errors import InputError
from hpcgcnn.settings.deck import resolve
from hpcgcnn.studies.digests import differing, digests
from hpcgcnn.studies.launchers import chosen_launcher
from hpcgcnn.studies.measuring import Measurement
from hpcgcnn.studies.speed_up import Point, base_of, figures_of, serial_fraction
from hpcgcnn.studies.workload import Workload, workload_of
from tests.conftest import ROOT

STORED = ROOT / "tests/stored/0.1"


def point(ranks, *times, size=1, shared=False):
    return Point(ranks, size, runs=[Measurement(ranks, 1, shared, time, time, {}) for time in times])


@given(st.floats(0, 1), st.integers(1, 64), st.integers(1, 4096))
def test_the_serial_fraction_of_amdahls_times_is_recovered(serial, base, more):
    def seconds(ranks):
        return serial + (1 - serial) / ranks

    assert serial_fraction(seconds(base) / seconds(base + more), base + more, base) == pytest.approx(serial, abs=1e-9)


def test_figures_are_relative_to_the_fewest_ranks_with_cores_of_their_own():
    points = [point(1), point(2, 5, shared=True), point(4, 12, 10, 11), point(8, 5.5, 11, 6.875)]
    figures = figures_of(points[3], base_of(points))
    assert [figures[name] for name in ("speed_up_min", "speed_up", "speed_up_max", "efficiency")] == [1, 1.6, 2, 0.8]
    assert figures_of(points[1], base_of(points))["speed_up"] is None


def test_a_weak_study_scales_its_speed_up_by_the_work():
    figures = figures_of(point(4, 12.5, size=400), point(1, 10, size=100))
    assert (figures["speed_up"], figures["efficiency"]) == (3.2, 0.8)
    assert figures["serial_fraction"] == pytest.approx((1 / 3.2 - 1 / 4) / (1 - 1 / 4))


@given(st.lists(st.integers(100, 999), min_size=1, max_size=3), st.integers(1, 12), st.integers(0, 4096))
def test_cells_grow_with_the_ranks(shape, base, more):
    grown = Workload("lattice.shape", "cells", tuple(shape)).grown(Fraction(base + more, base))
    assert math.prod(grown) == pytest.approx(math.prod(shape) * (base + more) / base, rel=0.01)


def test_each_task_grows_what_its_ranks_share():
    def setting(**values):
        return workload_of(resolve({key.replace("__", "."): value for key, value in values.items()})).setting(
            Fraction(4)
        )

    assert setting(task="simulate", law__name="wei-billings") == "lattice.shape=[256, 256]"
    assert setting(task="identify", fit__method="paper") == "fit.restarts=40"
    assert setting(task="approximate", fit__trajectories=3) == "fit.trajectories=12"
    assert setting(task="forecast") == "fit.trajectories=32"
    with pytest.raises(InputError, match="initial_weights"):
        setting(task="approximate", fit__initial_weights="earlier.h5")


def digests_of(path):
    with h5py.File(path) as file:
        return digests(file)


def test_one_bit_of_a_dataset_or_an_attribute_is_noticed(tmp_path):
    with h5py.File(shutil.copy(STORED / "identify.h5", tmp_path / "a.h5"), "r+") as file:
        file.attrs["ranks"] = 64
        file["model/bias"][0] = np.nextafter(file["model/bias"][0], 9)
        file["model"].attrs["fixed_value"] = -0.0
    found = differing(digests_of(STORED / "identify.h5"), digests_of(tmp_path / "a.h5"))
    assert found == ["/model/bias", "/model:fixed_value"]


def test_a_large_result_is_compared_in_little_memory(tmp_path):
    with h5py.File(shutil.copy(STORED / "simulate.h5", tmp_path / "a.h5"), "r+") as file:
        file.create_dataset("large", (1, 4000, 4000), float, chunks=(1, 32, 4000))
    tracemalloc.start()
    before = digests_of(tmp_path / "a.h5")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    with h5py.File(tmp_path / "a.h5", "r+") as file:
        file["large"][-1, -1, -1] = 1
    assert peak < 30e6 and differing(before, digests_of(tmp_path / "a.h5")) == ["/large"]


def test_steps_take_the_fewest_nodes_of_the_job(monkeypatch, tmp_path):
    (srun := tmp_path / "srun").write_text("#!/bin/sh\n")
    srun.chmod(0o755)
    monkeypatch.setattr("hpcgcnn.studies.launchers.library", lambda: "MPICH")
    for name, value in {"PATH": tmp_path, "SLURM_TASKS_PER_NODE": "64(x3),32", "SLURM_MPI_TYPE": "pmi2"}.items():
        monkeypatch.setenv(name, str(value))
    launcher = chosen_launcher(None, 224)
    assert [launcher.command(ranks)[1] for ranks in (1, 64, 65, 224)] == [f"--nodes={n}" for n in (1, 1, 2, 4)]
    with pytest.raises(InputError, match="has 224 tasks"):
        chosen_launcher(None, 225)
