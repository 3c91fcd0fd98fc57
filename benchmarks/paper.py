"""The experiment of Wei & Billings at its full settings, and how well identified laws keep eq. 27's chaos.

python -m benchmarks.paper [RANKS]
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import hpcgcnn
from benchmarks import DECKS, report

DECK = DECKS / "wei_billings.toml"
CHAOS = ["lattice.shape=[128,128]", "run.steps=3000", "output.frames=false", "diagnostics.lyapunov=true"]
COUNTS = (1, 2, 5, 10, 20, 31, 50, 100, 200)


def run(folder: str, ranks: str, *arguments: object) -> dict:
    """A command's summary."""
    command, result = [sys.executable, "-m", "hpcgcnn"], Path(folder, "result.h5")
    arguments = *arguments, "-o", result, "--overwrite"
    subprocess.run(["mpiexec", "-n", ranks, *command, *map(str, arguments)], check=True, capture_output=True)
    return json.loads(subprocess.run([*command, "show", result, "--json"], check=True, capture_output=True).stdout)


def chaos(folder: str, ranks: str, law: object) -> dict:
    summary = run(folder, ranks, "simulate", law, *CHAOS, "diagnostics.transient=500")
    return {"lyapunov": summary["lyapunov_exponent"], "variance": summary["over_the_measured_steps"][0]["variance"]}


if __name__ == "__main__":
    ranks = sys.argv[1] if sys.argv[1:] else "2"
    truth = hpcgcnn.simulate("wei-billings", np.random.default_rng(1).random((128, 128)), 20)
    with tempfile.TemporaryDirectory() as folder:
        report(law="eq. 27", **chaos(folder, ranks, "wei-billings"))
        for method in ("paper", "auto"):
            seconds = run(folder, ranks, "run", DECK, f"fit.method={method}")["provenance"]["seconds"]
            path = Path(folder, "result.h5").rename(Path(folder, f"{method}.h5"))
            model = hpcgcnn.load(path)
            rmse = [np.sqrt(np.mean((model.predict(truth[20 - k], k)[-1] - truth[20]) ** 2)) for k in (1, 10)]
            report(law=method, units=model.n_units_, rmse_1_and_10=rmse, seconds=seconds, **chaos(folder, ranks, path))
            if method == "paper":
                esr, err, apress = (model.report_["curves"][name][0] for name in ("esr", "err", "apress"))
                for n in sorted({*COUNTS, model.n_units_}):
                    terms = {"err_sum": err[:n].sum(), "apress": apress[n - 1]} if n <= len(err) else {}
                    report(units=n, esr=esr[n], **terms)
