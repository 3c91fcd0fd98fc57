"""Compiles each kernel of src_cython/ once for each instruction set and precision."""

import os
import platform
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

SOURCES = Path("src_cython")
GENERATED = Path("build/generated")
VARIANT_FLAGS = {
    "x86_64": {
        "baseline": [],
        "avx2": ["-mavx2", "-mfma"],
        "avx512": ["-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw", "-mfma"],
    },
    "aarch64": {"neon": []},
    "arm64": {"neon": []},
}.get(platform.machine(), {"baseline": []})
# Cluster modules put the build machine's instruction set in CFLAGS, or in Python's own flags. Ours come later, and win.
OLDEST_CPU = {
    "x86_64": ["-march=x86-64", "-mno-sse3"],  # the second undoes each later vector extension that was named singly
    "aarch64": ["-march=armv8-a"],
}.get(platform.machine(), [])
PRECISIONS = {"swarm": (64, 32), "lattice": (64, 32), "field": (64, 32), "descent": (64,), "products": (64,)}
FLAGS = [
    *OLDEST_CPU,
    "-O3",
    "-fno-fast-math",  # whatever CFLAGS says: NaN marks a masked cell, and sums keep their order
    "-g0",
    "-fno-wrapv",
    "-ffp-contract=off",  # fusing is explicit, so that every variant with FMA rounds alike
    "-fno-trapping-math",
    "-fno-ivopts",  # else each vector of a tile takes an index register of its own
    # Register tiles are inline functions of their size. They stay in registers only if inlined and wholly unrolled.
    "-DCYTHON_INLINE=inline __attribute__((always_inline))",
    "--param=max-completely-peeled-insns=2000",
]
DIRECTIVES = {"language_level": 3, "boundscheck": False, "wraparound": False, "cdivision": True}
HEADERS = [str(path) for path in SOURCES.glob("*.h")]


def translate(kernel: str) -> Path:
    """The C file that Cython makes of one kernel."""
    source = Extension(f"hpcgcnn.kernels._{kernel}", [str(SOURCES / f"{kernel}.pyx")])
    (translated,) = cythonize(
        [source], build_dir=str(GENERATED), include_path=[str(SOURCES)], compiler_directives=DIRECTIVES, quiet=True
    )
    return Path(translated.sources[0])


def compiled(kernel: str, c_file: Path, suffix: str, flags: list[str]) -> Extension:
    """One build of `c_file`, through a one-line source of its own so that no two builds share an object file."""
    name = f"_{kernel}_{suffix}"
    stub = c_file.with_name(f"{name}.c")
    if not stub.exists():
        stub.write_text(f'#include "{c_file.name}"\n')
    return Extension(
        f"hpcgcnn.kernels.{name}",
        [str(stub)],
        include_dirs=[str(SOURCES)],
        depends=[str(c_file), *HEADERS],
        define_macros=[(f"PyInit__{kernel}", f"PyInit_{name}")],
        extra_compile_args=[*FLAGS, *flags],
    )


def extensions() -> list[Extension]:
    variants = os.environ.get("HPCGCNN_BUILD_VARIANTS", ",".join(VARIANT_FLAGS)).split(",")
    found = [compiled("cpu", translate("cpu"), "features", [])]
    for kernel, precisions in PRECISIONS.items():
        c_file = translate(kernel)
        found += [
            compiled(kernel, c_file, f"{variant}_float{bits}", [*VARIANT_FLAGS[variant], f"-DREAL_BITS={bits}"])
            for variant in variants
            for bits in precisions
        ]
    return found


if __name__ == "__main__":
    setup(ext_modules=extensions(), options={"build_ext": {"parallel": min(os.cpu_count() or 1, 8)}})
