import json

import pytest

PRELUDE = """
import json, time
from functools import partial
from mpi4py import MPI
from hpcgcnn.errors import InputError
from hpcgcnn.parallel.failure import joined
from hpcgcnn.running.driver import Driver

ran = []

def piece(number, seconds=0.0, error=None):
    ran.append(number)
    time.sleep(seconds)
    if error:
        raise error(f"piece {number}")
    return number * number

with joined(MPI.COMM_WORLD) as world:
    driver = Driver(world)
"""
REPORT = """
    everything = world.gather((found, ran), tuple)
    if world.is_root:
        print(json.dumps(everything))
"""


def launch(python, body, ranks):
    """What each rank found, and the pieces that each ran."""
    found, ran = zip(*json.loads(python("-c", PRELUDE + body + REPORT, ranks=ranks).stdout), strict=True)
    assert all(each == found[0] for each in found)
    return found[0], ran


@pytest.mark.parametrize("ranks", [1, 3, 7])
def test_each_piece_runs_once_and_every_rank_gets_all(python, ranks):
    body = "    found = [driver.map(int, [partial(piece, k) for k in range(n)], 'squares') for n in (0, 1, 5, 40)]"
    found, ran = launch(python, body, ranks)
    assert found == [[k * k for k in range(n)] for n in (0, 1, 5, 40)]
    assert sorted(k for own in ran for k in own) == sorted([0, *range(5), *range(40)])


def test_a_long_piece_holds_up_no_other(python):
    body = "    found = driver.map(int, [partial(piece, k, 3.0 * (k == 0)) for k in range(6)], 'squares')"
    assert launch(python, body, 2)[1] == ([0], [1, 2, 3, 4, 5])


@pytest.mark.parametrize(("ranks", "expected"), [(1, ([0, 7],)), (3, ([0], [7], [8]))])
def test_a_waiting_rank_works_ahead_and_its_failures_do_not_show(python, ranks, expected):
    body = """
    likely = [partial(piece, 7), partial(piece, 8, 0.0, ZeroDivisionError)]
    found = driver.map(int, [partial(piece, 0, 0.2)], "now", likely) + driver.map(int, [partial(piece, 7)], "later")"""
    assert launch(python, body, ranks) == ([0, 49], expected)


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_first_refusal_is_raised_everywhere(python, ranks):
    body = """
    work = [partial(piece, k, 0.3 * (k == 4), InputError if k in (4, 5) else None) for k in range(9)]
    try:
        driver.map(int, work, "refusing")
    except InputError as error:
        found = str(error)"""
    assert launch(python, body, ranks)[0] == "piece 4"
