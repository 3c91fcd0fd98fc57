"""A real SLURM on this machine.

apt-get install --no-install-recommends slurm-wlm munge libpmix-dev openmpi-bin iproute2
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from tests.conftest import OPEN_MPI, ROOT, SEARCH_PATH

HERE = Path(__file__).parent
LIBRARIES = {"mpich": {}, "open-mpi": {"MPI4PY_LIBMPI": "libmpi.so.40"}}
COMMAND = """#!/bin/bash
[ -n "$PACE" ] && [ "$1" = run ] && exec {python} {paced} "$@"
exec {python} -m hpcgcnn "$@"
"""


@pytest.fixture(scope="session")
def cluster_folder():
    missing = [tool for tool in ("slurmctld", "munged", "mpiexec.openmpi", "ip") if not shutil.which(tool)]
    assert os.geteuid() == 0 and not missing, f"needs root, and lacks {missing}. {__doc__}"
    with tempfile.TemporaryDirectory(prefix="hpcgcnn-slurm-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        (command := folder / "hpcgcnn").write_text(
            COMMAND.format(python=shlex.quote(sys.executable), paced=shlex.quote(str(HERE / "paced.py")))
        )
        command.chmod(0o755)
        try:
            subprocess.run([HERE / "slurm.sh", folder, "start"], check=True, timeout=60)
            yield folder
        finally:
            subprocess.run([HERE / "slurm.sh", folder, "stop"], timeout=90)


class Slurm:
    """Runs commands on the cluster's login node, in a test's folder."""

    def __init__(self, cluster, folder):
        self.prefix, self.folder = [HERE / "slurm.sh", cluster, "run"], folder
        self.env = os.environ | OPEN_MPI | {"PYTHONPATH": str(ROOT), "PATH": f"{cluster}{os.pathsep}{SEARCH_PATH}"}

    def __call__(self, *words, code=0, env=None, typed=""):
        command = [*self.prefix, *map(str, words)]
        ended = subprocess.run(
            command,
            cwd=self.folder,
            env=self.env | (env or {}),
            input=typed,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert code is None or ended.returncode == code, f"exit {ended.returncode}\n{ended.stdout}\n{ended.stderr}"
        return ended

    def submit(self, *words, env=None):
        return self("sbatch", "--parsable", "--partition=debug", "--account=tests", *words, env=env).stdout.strip()

    def log(self, job):
        return "".join(path.read_text() for path in sorted(self.folder.glob(f"slurm-{job}[._]*")))

    def wait(self, job, code=0):
        """The fields of the job's record, once it has ended with that exit code."""
        while self("squeue", "--noheader", f"--jobs={job}").stdout:
            time.sleep(0.5)
        record = self("scontrol", "show", "job", job).stdout
        assert set(re.findall(r"\bExitCode=(\S+)", record)) == {f"{code}:0"}, record + self.log(job)
        return dict(re.findall(r"(\w+)=(\S*)", record))


@pytest.fixture
def slurm(cluster_folder, tmp_path):
    (folder := tmp_path / "a folder's name").mkdir()  # that unquoted arguments would not survive
    yield (cluster := Slurm(cluster_folder, folder))
    cluster("scancel", "--partition=debug")


@pytest.fixture(params=LIBRARIES)
def library(request, slurm):
    slurm.env |= LIBRARIES[request.param]
    return request.param
