"""What is too large for one MPI message, or for MessagePack, with both limits made small."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays, scalar_dtypes

from hpcgcnn.parallel import packing
from hpcgcnn.parallel.packing import pack, unpack

ON_RANKS = """
from functools import partial
import numpy as np
from mpi4py import MPI
from numpy.testing import assert_equal
from hpcgcnn.parallel import packing, world as module
from hpcgcnn.parallel.decomposition import Decomposition
from hpcgcnn.parallel.failure import joined
from hpcgcnn.parallel.halo import Halo
from hpcgcnn.parallel.slabs import assemble, scatter
from hpcgcnn.running.driver import Driver

LIMIT = module.MESSAGE_BYTES = packing.MOST_INLINE_BYTES = 52

class Limited(MPI.Intracomm):
    '''Refuses a larger buffer, as MPI does at 2 GiB.'''

def limited(name):
    def method(self, *arguments, **options):
        buffers = [each[0] if isinstance(each, tuple) else each for each in arguments]
        assert max(getattr(buffer, "nbytes", 0) for buffer in buffers) <= LIMIT, name
        used.add(name)
        return getattr(MPI.Intracomm, name)(self, *arguments, **options)
    return method

used, calls = set(), "Ibcast Iscatterv Igatherv Iallgatherv Iallgather Iallreduce Isend Irecv".split()
for name in calls:
    setattr(Limited, name, limited(name))

def of(rank, *shape):
    return np.random.default_rng(rank).random(shape)

with joined(Limited(MPI.COMM_WORLD)) as world:
    rank, ranks = world.rank, range(world.size)
    assert_equal(world.broadcast(of(rank, 9, 7), np.ndarray, source=1), of(1, 9, 7))
    uneven = [of(each, 40 * each) for each in ranks]
    assert_equal(world.allgather(uneven[rank], np.ndarray), uneven)
    assert_equal(world.gather(uneven[rank], np.ndarray), uneven if world.is_root else [])
    alike = np.array([of(each, 5, 6) for each in ranks])
    assert_equal(world.stack(alike[rank]), alike)
    assert_equal(world.maximum(alike[rank].T), alike.max(0).T)
    assert_equal(world.total(alike[rank] > 0.5), (alike > 0.5).sum(0))

    rows = {"wide": of(0, 11, 9), "number": np.arange(11, dtype="i2")}
    for counts in np.array([[4, 0, 7], [0, 10, 1], [0, 0, 0]]):
        sent, start = {name: array[: counts.sum()] for name, array in rows.items()}, counts[:rank].sum()
        mine = world.scatter(sent if world.is_root else None, counts)
        assert_equal(mine, {name: array[start : start + counts[rank]] for name, array in rows.items()})
        assert_equal(world.gather_rows(mine, counts), {name: a[: len(a) * world.is_root] for name, a in sent.items()})

    work = [partial(of, k, 30) for k in range(7)]
    assert_equal(Driver(world).map(np.ndarray, work, ""), [piece() for piece in work])

    lattice, cut = of(0, 1, 30, 11), Decomposition(world, ((0, 9, 20, 30), (0, 11)))
    own = cut.box[0]
    block = np.zeros((1, own.stop - own.start + 4, 11))
    scatter(cut, lambda slab: lattice[:, *slab], block[:, 2:-2])
    halo = Halo(cut, (True, True), (2, 2), block, (own.start - 2, 0), 1)
    halo.start([0]), halo.progress(), halo.finish([0])
    assert_equal(block, lattice.take(range(own.start - 2, own.stop + 2), 1, mode="wrap"))
    assert_equal(assemble(cut, block[:, 2:-2]), lattice)
    assert used == set(calls)
"""


@dataclass
class Labelled:
    name: str
    parts: list[np.ndarray]


def test_every_operation_sends_in_pieces(python):
    python("-c", ON_RANKS, ranks=3, timeout=60)


@given(st.lists(arrays(scalar_dtypes(), array_shapes(min_dims=0, min_side=0)), max_size=4), st.integers(0, 40))
def test_arrays_over_the_limit_are_packed_whole(parts, limit):
    parts = [part.T for part in parts]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "MOST_INLINE_BYTES", limit)
        packed = pack(Labelled("é", parts))
    assert (packed[0] == packing.APPENDIX_MARK) == any(part.nbytes > limit for part in parts)
    found = unpack(packed, Labelled)
    assert found.name == "é"
    assert [(a.dtype, a.shape, a.tobytes()) for a in found.parts] == [(a.dtype, a.shape, a.tobytes()) for a in parts]
    assert all(part.flags.writeable and part.flags.c_contiguous for part in found.parts)


def test_packed_bytes_are_those_whose_digests_release_0_2_stored():
    value = Labelled("a", [np.arange(6.0).reshape(2, 3).T, np.array(True)]), {"b": np.float32(0.5)}, None, b"c"
    assert hashlib.sha256(pack(value)).hexdigest() == "665d305e0ce1b273acaec79baba6c6e836b3f8eada9fca4124b242d3586dd3f2"
