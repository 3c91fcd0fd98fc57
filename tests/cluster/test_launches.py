"""Launchers that match the MPI library, launchers that do not, and none at all."""

import os
import re
import sys

import h5py
import pytest

from tests.cluster.conftest import HERE, LIBRARIES
from tests.conftest import MPIEXEC

pytestmark = pytest.mark.cluster
SIMULATION = "simulate", "kaneko", "run.steps=2", "-o", "a.h5"
LAUNCHERS = {
    "hydra": (MPIEXEC, "-n", "2"),
    "mpirun": ("mpiexec.openmpi", "-n", "2"),
    **{plugin: ("srun", "--nodes=2", f"--mpi={plugin}") for plugin in ("none", "pmi2", "pmix")},
}
MATCHING = {"mpich": ("hydra", "pmi2"), "open-mpi": ("mpirun", "pmix")}
SPLIT = {"mpich": "none", "open-mpi": "hydra"}  # under the others, the library itself aborts


def ranks_of(result):
    with h5py.File(result) as file:
        return file.attrs["ranks"]


def on_terminal(plugin, *words):
    return "script", "-qec", f"srun --ntasks=2 --mpi={plugin} --pty {' '.join(words)}", "/dev/null"


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_launch_is_joined_or_writes_nothing(slurm, library, launcher):
    ended = slurm(*LAUNCHERS[launcher], "hpcgcnn", *SIMULATION, code=None)
    if launcher in MATCHING[library]:
        assert ended.returncode == 0 and ranks_of(slurm.folder / "a.h5") == 2
    else:
        assert ended.returncode and not list(slurm.folder.iterdir())
    if launcher == SPLIT[library]:
        (message,) = re.findall("hpcgcnn: .*", ended.stderr)
        assert f"srun --mpi={MATCHING[library][1]}" in message


@pytest.mark.parametrize(("nodes", "warnings"), [(1, 1), (2, 0)])
def test_ranks_on_one_core_of_one_node_are_warned_of(slurm, nodes, warnings):
    bound = "taskset", "-c", min(os.sched_getaffinity(0))
    ended = slurm("srun", f"--nodes={nodes}", "--ntasks=2", "--mpi=pmi2", *bound, "hpcgcnn", *SIMULATION)
    assert ended.stderr.count("2 ranks share 1 core on n") == warnings


def test_python_is_refused_a_split_world(slurm):
    script = (
        "import hpcgcnn; from mpi4py import MPI; hpcgcnn.simulate('kaneko', [0.1] * 9, steps=1, comm=MPI.COMM_WORLD)"
    )
    assert "joined none of them" in slurm(*LAUNCHERS["none"], sys.executable, "-c", script, code=1).stderr


def test_a_serial_run_works_in_a_batch_script_and_in_salloc(slurm, library):
    slurm.wait(slurm.submit("--ntasks=4", "--wrap", f"hpcgcnn {' '.join(SIMULATION)}"))
    assert ranks_of(slurm.folder / "a.h5") == 1
    slurm("salloc", "--ntasks=4", "hpcgcnn", *SIMULATION, "--overwrite")


@pytest.mark.parametrize("plugin", ["none", "pmi2"])
def test_a_batch_script_may_inherit_the_variables_of_a_step(slurm, plugin):
    submit = f'[ "$SLURM_PROCID" = 1 ] || sbatch --parsable --wrap "hpcgcnn {" ".join(SIMULATION)}"'
    slurm.wait(slurm("srun", "--ntasks=2", f"--mpi={plugin}", "bash", "-c", submit).stdout.strip())
    assert ranks_of(slurm.folder / "a.h5") == 1


@pytest.mark.parametrize(("name", "plugin"), [("mpich", "none"), ("mpich", "pmi2"), ("open-mpi", "pmix")])
def test_runs_at_an_interactive_prompt(slurm, name, plugin):
    (slurm.folder / "deck.toml").write_text('task = "simulate"\nlaw.name = "kaneko"\nrun.steps = 2')
    typed = (
        "hpcgcnn run deck.toml -o alone.h5",
        "srun --overlap --mpi=$(hpcgcnn srun-mpi) hpcgcnn run deck.toml -o step.h5 </dev/null",
        "hpcgcnn scaling deck.toml --repeats=1",
    )
    keys = f"{' && '.join(typed)}; exit\n"
    slurm(*on_terminal(plugin, "bash", "--norc"), typed=keys, env=LIBRARIES[name])
    assert [ranks_of(slurm.folder / result) for result in ("alone.h5", "step.h5")] == [1, 2]


def test_a_terminal_does_not_hide_a_launch(slurm):
    slurm(*on_terminal("none", "hpcgcnn", *SIMULATION), code=1)
    assert not list(slurm.folder.iterdir())
    slurm(*on_terminal("pmi2", "hpcgcnn", *SIMULATION))
    assert ranks_of(slurm.folder / "a.h5") == 2


def test_a_simulation_across_two_hosts_gives_the_serial_bits(cli, tmp_path):
    simulation = "simulate", "wei-billings", "lattice.shape=[300,200]", "run.steps=60", "output.every=20"
    cli(*simulation, "-o", "serial.h5")
    across = HERE / "two_hosts.sh", MPIEXEC, "-n", "4"
    printed = cli(*simulation, "output.writers=2", "-o", "hosts.h5", launcher=across).stdout
    assert int(printed.split()[-1]) > 60 * 200 * 8  # a row of halo for each step came over the link
    with h5py.File(tmp_path / "serial.h5") as serial, h5py.File(tmp_path / "hosts.h5") as file:
        assert file["frames"][...].tobytes() == serial["frames"][...].tobytes()
        assert (file.attrs["ranks"], file["timing"].attrs["nodes"]) == (4, 2)
