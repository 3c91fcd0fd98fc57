"""What the variables of a launcher tell."""

import os

import pytest

from hpcgcnn.errors import HpcgcnnError
from hpcgcnn.parallel import launch
from hpcgcnn.studies import launchers


@pytest.fixture
def environment(monkeypatch):
    def replace(variables):
        monkeypatch.setattr(os, "environ", dict(pair.split("=") for pair in variables.split()))

    return replace


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ("", (0, 1)),
        ("SLURM_PROCID=0 SLURM_NTASKS=8", (0, 1)),
        ("SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=8 PMIX_RANK=2", (2, 8)),
        ("SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 PMI_RANK=2 PMI_SIZE=4 MPI_LOCALNRANKS=4", (2, 4)),
        ("OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=3 PMIX_RANK=1", (1, 3)),
        ("PALS_RANKID=0 PALS_LOCAL_SIZE=4 SLURM_PROCID=0", (0, 4)),
        ("PALS_RANKID=6 PALS_LOCAL_SIZE=4", (6, 7)),
        ("PMIX_RANK=3", (3, 4)),
    ],
)
def test_a_process_knows_its_place_and_passes_it_to_no_launch_of_its_own(environment, variables, expected):
    environment(variables)
    assert launch.launched() == expected
    environment(" ".join(map("=".join, launchers.ranks_environment().items())))
    assert launch.launched() == (0, 1)


@pytest.mark.parametrize(
    ("variables", "speaks"), [("PMIX_RANK=1", True), ("PMIX_RANK=2", False), ("PMI_RANK=1 PMI_SIZE=2", False)]
)
def test_the_second_process_refuses_aloud_if_the_first_cannot_know(environment, monkeypatch, capsys, variables, speaks):
    environment(variables)
    monkeypatch.setattr(launch, "library", lambda: None)
    monkeypatch.setattr(launch, "SPEAKING_SECONDS", 0)
    with pytest.raises(HpcgcnnError, match="several processes, but no MPI library"):
        launch.all_ranks()
    assert ("no MPI library" in capsys.readouterr().err) == speaks


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ("", "pmix"),
        ("SLURM_MPI_TYPE=pmi2 SLURM_JOB_ID=7", "pmi2"),
        ("SLURM_MPI_TYPE=none SLURM_STEP_ID=0", "pmix"),
        ("SLURM_MPI_TYPE=pmi2 SLURM_STEP_NUM_TASKS=1", "pmix"),
        ("SLURM_MPI_TYPE=pmix_v4 SLURM_STEP_ID=0", "pmix_v4"),
    ],
)
def test_the_plugin_that_srun_hands_down_is_not_the_users_choice(environment, monkeypatch, variables, expected):
    environment(variables)
    monkeypatch.setattr(launch, "library_details", lambda: "Open MPI v5.0.11")
    monkeypatch.setattr(launchers, "_answer", lambda *_: "none pmi2 pmix")
    assert launchers.srun_plugin() == expected
