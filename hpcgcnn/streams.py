"""Random streams, keyed by what they are for and never by rank."""

import zlib

import numpy as np


def stream(seed: int, purpose: str, *indices: int) -> np.random.Generator:
    """The generator for one purpose, such as `stream(seed, "swarm", unit)`."""
    key = (zlib.crc32(purpose.encode()), *indices)
    return np.random.Generator(np.random.Philox(np.random.SeedSequence(seed, spawn_key=key)))


def stream_keys(generator: np.random.Generator, count: int) -> np.ndarray:
    """Keys for the counter-based streams that kernels draw from."""
    return generator.integers(0, 2**64, count, dtype=np.uint64)
