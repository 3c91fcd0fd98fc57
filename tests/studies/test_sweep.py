"""Which values the tasks of jobs/sweep.slurm run, with stand-ins for srun and hpcgcnn."""

import os
import subprocess

import pytest

from tests.conftest import ROOT

STAND_INS = 'srun() { echo "${5#seed=}"; }; hpcgcnn() { echo pmi2; }; source "$0"'


def swept(tasks, values):
    """The values that each task runs. For a list of tasks, SLURM gives a step of 1."""
    array = {"MIN": min(tasks), "MAX": max(tasks), "COUNT": len(tasks), "STEP": getattr(tasks, "step", 1)}
    command = ["bash", "-c", STAND_INS, ROOT / "jobs/sweep.slurm", "deck.toml", "seed", *map(str, range(1, values + 1))]

    def run(task):
        variables = {f"SLURM_ARRAY_TASK_{name}": str(value) for name, value in (array | {"ID": task}).items()}
        return list(map(int, subprocess.check_output(command, env=os.environ | variables, timeout=20).split()))

    return {task: run(task) for task in tasks}


@pytest.mark.parametrize("tasks", [range(1, 5), range(4), range(5, 8), range(2, 9, 3), range(3, 4), range(1, 13)])
def test_a_range_of_tasks_runs_each_value_once(tasks):
    ran = swept(tasks, 10)
    assert sorted(value for own in ran.values() for value in own) == list(range(1, 11))
    assert all(task in ran[task] for task in tasks if 1 <= task <= 10)


def test_a_list_of_tasks_runs_their_own_values():
    assert swept([2, 4], 4) == {2: [2], 4: [4]}


@pytest.mark.parametrize("first", [range(1, 7), range(6)])
@pytest.mark.parametrize("failed", [[1, 3], [2, 3], [1, 2, 5], [4]])
def test_failed_tasks_that_are_sent_again_do_all_their_work(first, failed):
    owed = {value for task, own in swept(first, 14).items() if task in failed for value in own}
    again = [value for own in swept(failed, 14).values() for value in own]
    assert owed <= set(again) and len(again) == len(set(again))
