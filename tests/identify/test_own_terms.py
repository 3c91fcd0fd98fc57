"""fit.library, and the table of coefficients."""

import numpy as np
import pytest

import hpcgcnn
from tests.identify.films import iterate, laplacian, logistic, noisy, rmse

START = np.random.default_rng(0).uniform(0.5, 2.5, 80)


def values_of(model):
    return dict(zip(model.coefficients_["term"], model.coefficients_["value"], strict=True))


def test_only_the_terms_that_the_film_needs_are_kept(tmp_path):
    frames = iterate(lambda u: 0.3 * u + 2 * np.sin(u) ** 2 + 0.1 * np.roll(u, 1) / (1 + u), START, 12)
    terms = ["1", "u", "u**2", "sin(u)**2", "exp(-u)", "u[t,x-1] / (1 + u)", "u[t,x+1]"]
    model = hpcgcnn.GCNN(library=terms, boundary="periodic").fit(frames)
    np.testing.assert_allclose(sorted(model.coefficients_["value"]), [0.1, 0.3, 2], rtol=1e-9)
    model.save(tmp_path / "law.h5")
    loaded = hpcgcnn.load(tmp_path / "law.h5")
    assert values_of(loaded) == values_of(model) and rmse(loaded.predict(frames[:-1])[0], frames[-1]) < 1e-9


def test_an_earlier_frame_and_a_sum_of_cells():
    frames = [START, START]
    for _ in range(20):
        frames.append(2 * frames[-1] - frames[-2] + 0.4 * laplacian(frames[-1]))
    model = hpcgcnn.GCNN(library=["u", "u[t-1]", "u[x-1] + u[x+1]"], boundary="periodic").fit(np.array(frames))
    expected = {"u[t,x]": 1.2, "u[t-1,x]": -1, "u[t,x-1]": 0.4, "u[t,x+1]": 0.4}
    assert values_of(model) == pytest.approx(expected)


def test_standard_errors_cover_the_truth():
    table = hpcgcnn.GCNN(boundary="periodic").fit(noisy(logistic(), 0.005)).coefficients_.set_index("term")
    truth = {"1": 1, "u[t,x-1]**2": -0.18, "u[t,x]**2": -1.44, "u[t,x+1]**2": -0.18}
    assert set(table.index) == set(truth) and list(table) == ["equation", "value", "standard_error"]
    for term, value in truth.items():
        assert abs(table["value"][term] - value) < 4 * table["standard_error"][term] < 0.01


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("open('made', 'w')", "a term has only"),
        ("u.real", "a term has only"),
        ("q", "q is not one of the channels"),
        ("u[t+1]", "newest frame"),
        ("u[y-1]", "a cell is written as"),
        ("u**u", "exponent"),
        ("u +", "syntax"),
        ("log(u)", "not finite"),
    ],
)
def test_a_bad_term_is_named_and_not_evaluated(term, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(hpcgcnn.InputError, match=f"fit.library.*{message}"):
        hpcgcnn.GCNN(library=["u", term]).fit(logistic())
    assert not list(tmp_path.iterdir())
