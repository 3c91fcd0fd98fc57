import inspect
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).resolve().parent.parent
SEARCH_PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
MPIEXEC = shutil.which(os.environ.get("MPIEXEC", "mpiexec"), path=SEARCH_PATH)
# Lets Open MPI start more ranks than cores, and as root; and leaves out its own notice of a non-zero exit.
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_orte_execute_quiet": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


def pytest_configure(config):
    config.addinivalue_line("markers", "parallel: launches MPI ranks. MPIEXEC and MPI4PY_LIBMPI name another MPI")
    config.addinivalue_line("markers", "cluster: needs root and SLURM, and runs only with -m cluster")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if config.option.markexpr != "cluster":
        items[:] = [item for item in items if not item.get_closest_marker("cluster")]
    for item in items:
        launches = "python" in item.fixturenames and "ranks" in inspect.getsource(item.function)
        if launches or item.path.parent.name == "parallel":
            item.add_marker("parallel")


class Launcher:
    """Runs Python in a test's folder, alone (ranks=None) or under mpiexec."""

    def __init__(self, folder):
        self.folder = folder

    def start(self, *arguments, ranks=None, env=None, launcher=(), **options):
        launcher = [MPIEXEC, "-n", str(ranks)] if ranks else launcher
        return subprocess.Popen(
            [*launcher, sys.executable, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | OPEN_MPI | {"PYTHONPATH": str(ROOT)} | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            **options,
        )

    def __call__(self, *arguments, code=0, timeout=120, **options):
        process = self.start(*arguments, **options)
        try:
            out, err = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
        assert code is None or process.returncode == code, f"exit {process.returncode}\n{out}\n{err}"
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)


@pytest.fixture
def python(tmp_path):
    return Launcher(tmp_path)


@pytest.fixture
def cli(python):
    """cli("run", deck, ranks=2, code=0) runs the command in tmp_path, and checks its exit code."""
    return lambda *arguments, **options: python("-m", "hpcgcnn", *arguments, **options)


@pytest.fixture
def decks():
    return ROOT / "input_decks"


@pytest.fixture
def public_data():
    if not os.environ.get("HPCGCNN_DATA"):
        pytest.skip("HPCGCNN_DATA does not name the public data sets")
    return Path(os.environ["HPCGCNN_DATA"])
