"""python -m benchmarks.accuracy.coverage: are eq. 27's monomials found, and do their error bars hold the truth?"""

import itertools

import numpy as np

import hpcgcnn
from benchmarks.accuracy import eq27
from hpcgcnn.report.text import as_text

FILMS = 60
BARS = 1.96  # standard errors that should hold the truth in 95% of films
CORNERS = ["u[t,y-1,x-1]", "u[t,y-1,x+1]", "u[t,y+1,x-1]", "u[t,y+1,x+1]"]
TRUTH = {
    "1": 1.0,
    "u[t,y,x]**2": -0.96,
    **{f"u[t,{side}]**2": -0.112 for side in ("y-1,x", "y+1,x", "y,x-1", "y,x+1")},
    **{f"{corner}**2": -0.012 for corner in CORNERS},
    **{f"{a}*{b}": -0.024 for a, b in itertools.combinations(CORNERS, 2)},
}


def main() -> None:
    errors, bars = [], []
    for seed in range(FILMS):
        film = eq27.noisy_film(np.random.default_rng(seed))[:, 0]
        found = hpcgcnn.GCNN(boundary="periodic", samples=eq27.SAMPLES).fit(film).report_.get("monomials", {})
        names = list(found.get("names", ()))
        if set(names) == set(TRUTH):
            order = [names.index(name) for name in TRUTH]
            errors.append(found["coefficients"][0, order] - list(TRUTH.values()))
            bars.append(found["standard_errors"][0, order])
    rows = [
        {"monomial": name, "rms_error": np.hypot.reduce(error) / len(error) ** 0.5, "mean_bar": bar.mean()}
        | {"covered": np.mean(np.abs(error) <= BARS * bar), "worst_error": np.abs(error).max()}
        for name, error, bar in zip(TRUTH, np.transpose(errors), np.transpose(bars), strict=False)
    ]
    print(as_text({"films": FILMS, "films_with_exactly_these_monomials": len(errors), "coefficients": rows}))


if __name__ == "__main__":
    main()
