"""The build's flags, and the pinned versions."""

import runpy
import subprocess
import sys
import tomllib
from unittest.mock import Mock

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.conftest import ROOT

TUNED = ["-march=native", "-ffast-math"]
FEATURES = ("SSE", "AVX", "FMA", "BMI", "SVE", "MATH")


def features(*flags):
    macros = subprocess.check_output(["cc", *flags, "-dM", "-E", "-x", "c", "/dev/null"], text=True, timeout=60)
    return {line for line in macros.splitlines() if any(feature in line for feature in FEATURES)}


def test_a_sites_compiler_flags_change_no_variant(monkeypatch):
    for module in ("setuptools", "Cython.Build"):  # only the build has them
        monkeypatch.setitem(sys.modules, module, Mock())
    build = runpy.run_path(ROOT / "setup.py")
    variants = build["VARIANT_FLAGS"].values()
    site = [*TUNED, *max(variants, key=len)]
    found = [features(*site, *build["FLAGS"], *flags) for flags in variants]
    assert found == [features(*build["FLAGS"], *flags) for flags in variants]
    assert not any("AVX" in macro for macro in found[0])


def test_all_that_the_tests_install_is_pinned_within_its_bounds():
    whole = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project, extras = whole["project"], whole["project"]["optional-dependencies"]
    tested = [line for extra, lines in extras.items() if extra not in ("bench", "grib") for line in lines]
    lines = (line.split("==") for line in (ROOT / "constraints.txt").read_text().splitlines() if "==" in line)
    pins = {canonicalize_name(name): version for name, version in lines}
    for needed in map(Requirement, [*whole["build-system"]["requires"], *project["dependencies"], *tested]):
        assert pins[canonicalize_name(needed.name)] in needed.specifier
