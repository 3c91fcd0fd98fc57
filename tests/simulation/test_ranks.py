import h5py
import numpy as np
import pytest

from hpcgcnn import kernels
from hpcgcnn.parallel.decomposition import rank_grid

# Every world of 2 to 7 ranks is cut out of one launch.
ON_EVERY_WORLD = """
import numpy as np
from mpi4py import MPI
from hpcgcnn.simulation.rollout import orbit
from hpcgcnn.parallel.failure import joined
from tests.simulation.laws import random_case
import hpcgcnn

with joined(MPI.COMM_WORLD) as everyone:
    for size in range(2, everyone.size + 1):
        comm = MPI.COMM_WORLD.Split(everyone.rank // size)
        with joined(comm) as world:
            for seed in range(12 * size, 12 * size + 12):
                law, past, drive = random_case(seed)
                frames = orbit(law, past, 7, 1, drive, world=world, depth=1 + seed % 4)
                np.testing.assert_array_equal(frames, orbit(law, past, 7, 1, drive), err_msg=f"seed {seed}")
        for shape in (67, 45), (5, 3), (700, 900):
            start = np.random.default_rng(0).random(shape)
            frames = hpcgcnn.simulate("wei-billings", start, 20, every=10, comm=comm)
            np.testing.assert_array_equal(frames, hpcgcnn.simulate("wei-billings", start, 20, every=10))
"""
DIGEST = """
import hashlib
from hpcgcnn.simulation.rollout import orbit
from tests.simulation.laws import random_case

cases = [(*random_case(seed), precision) for seed in range(40) for precision in ("float64", "float32")]
print(hashlib.sha256(b"".join((orbit(l, p, 5, 1, d, precision=f) + 0.0).tobytes() for l, p, d, f in cases)).hexdigest())
"""
MEASURE_ALL = ("diagnostics.histogram=7", "diagnostics.correlation=4", "diagnostics.lyapunov=true")


def contents(path):
    with h5py.File(path) as file:
        return {"frames": file["frames"][...]} | {name: rows[...] for name, rows in file["diagnostics"].items()}


def test_any_law_gives_the_serial_bits_on_2_to_7_ranks(python):
    python("-c", ON_EVERY_WORLD, ranks=7, timeout=200)


def test_every_variant_with_fma_gives_the_same_bits(python):
    variants = [name for name in kernels.runnable_variants() if name != "baseline"]
    if len(variants) < 2:
        pytest.skip("this CPU runs one such variant at most")
    assert len({python("-c", DIGEST, env={"HPCGCNN_VARIANT": name}).stdout for name in variants}) == 1


@pytest.mark.parametrize(
    ("shape", "boundary", "counts"),
    [("[67,45]", '["periodic","reflect"]', (2, 4, 6)), ("[5,3]", "periodic", (3, 5, 7))],
)
def test_frames_and_diagnostics_do_not_depend_on_ranks_or_depth(cli, tmp_path, shape, boundary, counts):
    command = "simulate", "wei-billings", f"lattice.shape={shape}", f"lattice.boundary={boundary}", *MEASURE_ALL
    command += "run.steps=24", "output.every=6", "diagnostics.every=4"
    cli(*command, "run.depth=1", "-o", "1.h5")
    for ranks in counts:
        cli(*command, f"run.depth={ranks // 2 + 1}", "-o", f"{ranks}.h5", ranks=ranks)
        np.testing.assert_equal(contents(tmp_path / f"{ranks}.h5"), contents(tmp_path / "1.h5"))


@pytest.mark.parametrize(
    ("shape", "ranks", "grid"),
    [((4096, 4096), 2, (2, 1)), ((512, 512, 512), 64, (8, 8, 1)), ((1000,), 7, (7,)), ((3, 5000), 6, (1, 6))],
)
def test_large_lattices_use_every_rank(shape, ranks, grid):
    assert rank_grid(shape, ranks) == grid
