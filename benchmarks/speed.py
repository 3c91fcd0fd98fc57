"""Our swarm and lattice kernels beside the fastest peers, through the Python interface, on one core.

python -m benchmarks.speed [swarm] [network] [eq27]
"""

from benchmarks.timing import Run, side_by_side  # isort: skip
from benchmarks import report  # isort: skip

import sys
import warnings
from functools import partial

import numpy as np
from threadpoolctl import threadpool_info

import hpcgcnn
from benchmarks import speed_peers
from benchmarks.laws import model_of, random_network
from hpcgcnn import kernels
from hpcgcnn.model.network import Activation
from hpcgcnn.model.stencil import Stencil

PARTICLES, RESTARTS = 100, 10
PEER_ITERATIONS = 500
DGEMM_SIDE = 1500


def _compare(work: str, unit: str, times: dict[str, float], amounts: dict[str, float]) -> dict[str, float]:
    rates = {name: amount / times[name] / 1e6 for name, amount in amounts.items()}
    fastest = max(rate for name, rate in rates.items() if not name.startswith("hpcgcnn"))
    for name, rate in rates.items():
        report(work=work, tool=name, rate=rate, unit=f"M {unit}/s", over_fastest_peer=rate / fastest)
    return rates


def _swarm_fit(samples: int, inputs: int, units: int, iterations: int, precision: str) -> tuple[Run, float]:
    """A whole fit, and the particle-samples of its moves."""
    rng = np.random.default_rng(0)
    x, y = rng.uniform(-1, 1, (samples, inputs)), rng.normal(size=samples)
    settings = {"max_units": units, "iterations": iterations, "precision": precision}
    fit = partial(hpcgcnn.GCNNRegressor(method="paper", swarm_tolerance=0, **settings).fit, x, y)
    return fit, samples * PARTICLES * RESTARTS * iterations * units


def swarm() -> None:
    rng = np.random.default_rng(0)
    runs = speed_peers.swarms(rng.uniform(-1, 1, (2000, 9)), rng.normal(size=2000), PARTICLES, PEER_ITERATIONS)
    amounts: dict[str, float] = dict.fromkeys(runs, 2000 * PARTICLES * PEER_ITERATIONS)
    for precision in ("float64", "float32"):
        runs[f"hpcgcnn {precision}"], amounts[f"hpcgcnn {precision}"] = _swarm_fit(2000, 9, 4, 500, precision)
    _compare("swarm", "particle-samples", side_by_side(runs), amounts)

    for precision in ("float64", "float32"):
        sizes = [(2000, 9, 500), (2000, 3, 500), (2000, 25, 200), (2000, 75, 100), (200_000, 9, 20)]
        fits = {size: _swarm_fit(size[0], size[1], 1, size[2], precision) for size in sizes}
        times = side_by_side({str(size): fit for size, (fit, _) in fits.items()})
        flops = {size: 2 * (size[1] + 2) * amount / times[str(size)] / 1e9 for size, (_, amount) in fits.items()}
        for (samples, inputs, _), rate in flops.items():
            share = rate / flops[sizes[0]]
            report(work="swarm", precision=precision, samples=samples, inputs=inputs, gflops=rate, share=share)


def network(side: int = 1024, steps: int = 40, units: int = 31) -> None:
    stencil, start = Stencil.box((1, 1)), np.random.default_rng(0).random((side, side))
    model = model_of(net := random_network(Activation.SATURATING, units, stencil), stencil)
    runs = speed_peers.network_steppers(start, steps, np.c_[net.thresholds, net.weights], net.output_weights[0])
    runs["hpcgcnn"] = partial(hpcgcnn.simulate, model, start, steps, every=steps)
    matrix = np.random.default_rng(0).random((DGEMM_SIDE, DGEMM_SIDE))
    times = side_by_side(runs | {"dgemm": lambda: matrix @ matrix}, 5)
    rates = _compare("network", "cell updates", times, dict.fromkeys(runs, side * side * steps))
    ours, dgemm = rates["hpcgcnn"] * 20 * units / 1e3, 2 * DGEMM_SIDE**3 / times["dgemm"] / 1e9
    blas = next(pool.get("architecture") for pool in threadpool_info() if pool["user_api"] == "blas")
    report(work="network", gflops=ours, dgemm_gflops=dgemm, dgemm_kernel=blas, share=ours / dgemm)


def eq27(side: int = 4096, steps: int = 128) -> None:
    start = np.random.default_rng(0).random((side, side))
    runs = speed_peers.eq27_steppers(start, steps // 4)  # their rate does not depend on the steps
    amounts = dict.fromkeys(runs, side * side * steps / 4) | {"hpcgcnn": side * side * steps}
    runs["hpcgcnn"] = partial(hpcgcnn.simulate, "wei-billings", start, steps, every=steps)
    _compare("eq27", "cell updates", side_by_side(runs), amounts)


if __name__ == "__main__":
    warnings.simplefilter("ignore", hpcgcnn.RangeWarning)
    report(variant=kernels.variant())
    for name in sys.argv[1:] or ("swarm", "network", "eq27"):
        {"swarm": swarm, "network": network, "eq27": eq27}[name]()
