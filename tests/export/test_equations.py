import numpy as np
import pytest

import hpcgcnn
from hpcgcnn.io.results import open_result
from hpcgcnn.tasks.stored_model import overview
from tests.export.results import command, module, simulated
from tests.export.test_latex import latex

Y, X = np.meshgrid(np.arange(12) * np.pi / 6, np.arange(16) * np.pi / 8, indexing="ij")
WAVES = np.array([np.sin(X) * np.cos(Y), np.cos(X - 0.1) * np.cos(Y)])
COAST = np.where((X[0, 5] == X) & (Y < 3), np.nan, WAVES)
FLOW = "inverse_laplacian(u_y)*u_x - inverse_laplacian(u_x)*u_y - u_xxxx/9 + sin(y - t) - mean(u**2)"


@pytest.mark.parametrize(
    ("law", "start", "settings", "options"),
    [
        ({"u_t": FLOW}, WAVES[0], (), {}),
        ({"u_tt": "u_xx + u_yy - u_t/(2 + u**2)"}, WAVES, ("lattice.boundary=reflect",), {"boundary": "reflect"}),
        (
            {"np_t": "np_xx + np_xy/3 - np*at", "at_t": "np - at_y"},
            COAST,
            ('lattice.ends.y=[1, "edge"]',),
            {"ends": {"y": [1, "edge"]}},
        ),
    ],
)
def test_an_exported_equation_runs_as_ours(tmp_path, law, start, settings, options):
    np.save(tmp_path / "start.npy", start)
    text = "; ".join(f"{left} = {right}" for left, right in law.items())
    steps = "data.dx=0.8", "data.dt=0.2", "run.steps=1", f"lattice.initial={tmp_path / 'start.npy'}"
    predict = module(simulated(tmp_path, text, *steps, *settings), tmp_path)["predict"]
    for ours, theirs in ({"dx": 0.8, "dt": 0.2}, {}), ({"dx": 0.6, "dt": 0.1},) * 2:
        expected = hpcgcnn.simulate(law, start, 2, **ours, **options)[1:]
        np.testing.assert_allclose(predict(start, 2, **theirs), expected, atol=2e-4)


def test_an_equation_is_shown_typeset_and_drawn(tmp_path):
    result = simulated(tmp_path, "c_t = 0.5*c_xx - c*inverse_laplacian(c_x)", "lattice.shape=16", "run.steps=3")
    assert r"{c_{t}} &= 0.5\,{c_{xx}} - {c}\,\nabla^{-2}({c_{x}})" in latex(result, tmp_path)
    with open_result(result) as file:
        assert overview(file)["equation"] == ["c_t = 0.5*c_xx - c*inverse_laplacian(c_x)"]
    assert command("plot", result, "-o", tmp_path / "figures") == 0
    assert list((tmp_path / "figures").glob("*.png"))
