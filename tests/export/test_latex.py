import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import hpcgcnn
from hpcgcnn.export.formats import export
from hpcgcnn.model.builtin import BUILT_IN
from tests.export.results import AWKWARD_NAMES, STORED, module, simulated

needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
AS_PYTHON = (
    (r"\\\\\n&\\quad\{\}|\\\\$|&", ""),
    (r"\{([uv])\^\{t\}_\{y([+-]\d)?,x([+-]\d)?\}\}", r"cell('\1', 0\2, 0\3)"),
    (r"\{([uv])\^\{t\+1\}_\{y,x\}\}", r"next_\1"),
    (r"\\times10\^\{(-?\d+)\}", r"e\1"),
    (r"\^\{(\d)\}", r"**\1"),
    (r"([hs])_\{(\d+)\}", r"\1\2"),
    (r"\\operatorname\{(\w+)\}", r"\1"),
    (r"\\,", "*"),
)


def latex(result, folder):
    export(result, folder / "a.tex", overwrite=True)
    return (folder / "a.tex").read_text("ascii")


def compiled(folder):
    """The number of pages. Nothing may pass the margin."""
    run = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "a.tex"]
    log = subprocess.run(run, cwd=folder, capture_output=True, text=True, errors="replace", timeout=60).stdout
    assert "Output written" in log and "Overfull" not in log, log
    return int(re.search(r"\((\d+) page", log)[1])


def evaluated(source, frame):
    """The next frame, by the equations as they are printed."""
    text = "\n".join(re.findall(r"begin\{align\*\}\n(.*?)\n\\end", source, re.S))
    for pattern, replacement in AS_PYTHON:
        text = re.sub(pattern, replacement, text, flags=re.M)
    fields = dict(zip("uv", frame.reshape(-1, *frame.shape[-2:]), strict=False))
    names = {
        "cell": lambda name, y, x: np.roll(fields[name], (-y, -x), (0, 1)),
        "sat": lambda z: z.clip(-1, 1),
        "fold": lambda z: np.where(z > 1, 2 - z, np.where(z < -1, -2 - z, z)),
    }
    for line in sorted(text.splitlines(), key=lambda line: line.startswith("next")):
        exec(line, names)
    return np.reshape([names[f"next_{name}"] for name in fields], frame.shape)


@pytest.mark.parametrize("law", [*BUILT_IN, STORED / "identify.h5", STORED / "identify-paper.h5"])
def test_the_printed_equations_are_the_law(tmp_path, law):
    result = simulated(tmp_path, law, "lattice.shape=[5,6]", "run.steps=1") if law in BUILT_IN else law
    frame = np.random.default_rng(0).random((2, 5, 6) if law == "fitzhugh-nagumo" else (5, 6))
    expected = module(result, tmp_path)["step"](frame)
    for form in latex(result, tmp_path).split("Multiplied out"):
        np.testing.assert_allclose(evaluated(form, frame), expected, 0, 1e-7)


@needs_latex
@pytest.mark.parametrize("name", ["identify", "identify-paper", "simulate-shards", "approximate", "forecast"])
def test_each_kind_compiles(tmp_path, name):
    latex(STORED / f"{name}.h5", tmp_path)
    assert compiled(tmp_path)


@needs_latex
def test_a_long_model_with_awkward_names_breaks_across_pages(tmp_path):
    names = [*AWKWARD_NAMES, "h", "^^5cbye", "clip", "tanh", "pressure"]
    x = pd.DataFrame(np.random.default_rng(0).random((30, len(names))) * 1e-7, columns=names)
    hpcgcnn.MLPRegressor(method="paper", trajectories=1, hidden=60, epochs=1).fit(x, x["h"]).save(tmp_path / "a.h5")
    assert r"\input" not in latex(tmp_path / "a.h5", tmp_path)
    assert compiled(tmp_path) > 3
