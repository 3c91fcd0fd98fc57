import re
import warnings

import h5py
import numpy as np
import pytest
import xarray as xr

import hpcgcnn
from hpcgcnn.io.hdf5 import whole_file
from hpcgcnn.io.outputs import Outputs
from hpcgcnn.io.trees import read_tree, write_tree
from tests.export.results import STORED, command

MAKE = STORED.parent / "make.py"
ENGINES = ("netcdf4", "h5netcdf")


def dimensions(path):
    """Of each variable, by its path. Both engines must open every group, alone and in the tree, in silence."""
    found = {}
    for engine in ENGINES:
        with warnings.catch_warnings(action="error"), xr.open_datatree(path, engine=engine) as tree:
            for node in tree.load().subtree:
                with xr.open_dataset(path, group=node.path, engine=engine) as group:
                    for name, variable in group.variables.items():
                        assert found.setdefault(f"{node.path.rstrip('/')}/{name}", variable.dims) == variable.dims
    return found


def test_every_kind_of_result_has_named_dimensions(python, tmp_path):
    python(MAKE)
    results = {path.stem: dimensions(path) for path in tmp_path.glob("*.h5") if ".shard-" not in path.name}
    assert len(results) == 28
    for result, variables in results.items():
        for path, names in variables.items():
            assert not any(re.search(r"phony|_\d+$", name) for name in names), (result, path, names)
    manual = set(re.findall(r"\w+", " ".join(re.findall("`(.+?)`", (MAKE.parents[2] / "docs/files.md").read_text()))))
    stored = {name for variables in results.values() for path in variables for name in path.split("/")[1:]}
    assert {name for name in stored - manual if not name.isdigit()} == set()
    assert results["identify"]["/model/factors/weights"] == ("factor", "input")
    assert results["forecast"]["/backtest/truth"] == ("origins", "horizons")
    assert results["simulate"]["/diagnostics/mean"] == ("step",)
    assert results["simulate-shards"]["/frames"] == ("step", "channel", "y", "x")
    assert results["simulate-fitted"]["/restart/state"] == ("frame", "restart_y", "restart_x")
    with xr.open_dataset(tmp_path / "simulate-shards.h5", group="diagnostics") as diagnostics:
        assert diagnostics["mean"].step.values.tolist() == [0, 3, 6]

    hpcgcnn.load(tmp_path / "identify.h5").save(tmp_path / "again.h5")
    assert dimensions(tmp_path / "again.h5").items() <= results["identify"].items()


@pytest.mark.parametrize("inner", [0, 2, 3])
def test_a_tree_keeps_its_attributes_whatever_the_lengths(tmp_path, inner):
    tree = {
        "summary": "{}",
        "x:units": "km",
        "x": np.arange(3.0),
        "absent:units": "m",
        "field": np.ones((2, 3)),
        "field:axes": "lead x",
        "part": {"field": np.ones(inner), "field:axes": "x", "other": np.ones(5), "other:axes": "x"},
    }
    with whole_file(tmp_path / "a.h5") as file:
        write_tree(file, tree)
    with h5py.File(tmp_path / "a.h5") as file:
        del tree["absent:units"]
        np.testing.assert_equal(read_tree(file), tree)
    assert dimensions(tmp_path / "a.h5")["/field"] == ("lead", "x")


def test_an_early_result_has_named_dimensions(tmp_path, monkeypatch):
    monkeypatch.setattr(Outputs, "remove_early", lambda _: None)  # so that it outlives the run
    settings = "fit.trajectories=2", "fit.hidden=[2,3]", "fit.epochs=200"
    assert command("approximate", STORED / "table.csv", *settings, "-o", tmp_path / "a.h5") == 0
    assert dimensions(tmp_path / "a.early.h5").items() <= dimensions(tmp_path / "a.h5").items()
