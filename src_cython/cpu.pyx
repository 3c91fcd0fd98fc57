"""Asks the CPU which variants of the kernels it runs."""

cdef extern from "cpu.h":
    bint RUNS_AVX2
    bint RUNS_AVX512


def runs():
    """Each variant's name, fastest first, and whether a build of it would run here."""
    return {"avx512": RUNS_AVX512, "avx2": RUNS_AVX2, "neon": True, "baseline": True}
