"""Differential equations from films that SciPy solved, or that are known in closed form."""

import numpy as np
import pytest

import hpcgcnn
from benchmarks.equations import System, deviations
from hpcgcnn import GCNN
from hpcgcnn.data.dataset import Dataset
from hpcgcnn.identify.pde_library import DefaultLibrary
from hpcgcnn.identify.pde_selection import TermSelector
from hpcgcnn.identify.weak_form import WeakForm, noise_of, patches_of
from hpcgcnn.model.law import expanded
from hpcgcnn.model.parsing import parse_terms
from hpcgcnn.optimize.subsets import best_subsets
from tests.identify.films import logistic, noisy

BURGERS = System(
    {"u_t": "-u*u_x + 0.2*u_xx"}, lambda d, u: [-u * d(u, "x") + 0.2 * d(u, "xx")], (96,), 0.15, 0.04, 50, (0.3,)
)


def fit(frames, **settings):
    return GCNN(axes="tcx", dx=BURGERS.dx, dt=BURGERS.dt, **settings).fit(frames)


@pytest.fixture(scope="module")
def burgers():
    return fit(BURGERS.noisy(0.1, 0))


def assert_true(model, equation, within):
    found = deviations(model, equation)
    assert found is not None, model.pde_
    assert (found < [within, 4]).all(), found


def test_burgers_is_found_through_noise_by_matching_trajectories(burgers):
    assert_true(burgers, BURGERS.equation, 0.03)
    assert burgers.report_["pde"]["matched"]
    assert burgers.boundary_ == ("periodic",)
    assert burgers.summary_["noise"] == pytest.approx([0.1 * BURGERS.film.std()], rel=0.1)


def test_a_saved_equation_shows_its_rates_and_its_figure(burgers, tmp_path, cli):
    burgers.save(tmp_path / "law.h5")
    loaded = hpcgcnn.load(tmp_path / "law.h5")
    assert loaded.pde_ == burgers.pde_
    assert loaded.coefficients_.equals(burgers.coefficients_)
    [line] = [line for line in loaded.equation().splitlines() if "diffusion along x" in line]
    assert "+/-" in line
    cli("plot", "law.h5")
    assert list(tmp_path.glob("law-figures/*terms*"))


def test_open_ends_a_mask_lone_gaps_and_two_recordings():
    frames = BURGERS.noisy(0.02, 1)[..., 10:]
    frames[..., 40:44] = np.nan
    frames[np.random.default_rng(0).random(frames.shape) < 0.005] = np.nan
    assert_true(fit([frames[:28], frames[28:]]), BURGERS.equation, 0.05)


def test_a_spot_that_recovers_gives_its_diffusion():
    time, (y, x) = np.arange(30.0)[:, None, None], np.indices((32, 32)) - 15.5
    frames = 1 - 9 / (9 + time) * np.exp(-(x**2 + y**2) / (2 * (9 + time)))
    assert_true(GCNN(axes="tyx").fit(noisy(frames, 0.01)), {"u_t": "0.5*u_xx + 0.5*u_yy"}, 0.03)


def test_waves_that_run_both_ways_are_of_second_order():
    time, x = 1e-3 * np.arange(60)[:, None], 2 * np.pi * np.arange(64) / 64
    frames = sum(np.cos(k * (x + speed * time) + k * k) for k in (1, 2, 3, 5) for speed in (70, -70))
    assert_true(GCNN(dx=x[1], dt=1e-3).fit(noisy(frames, 0.05)), {"u_tt": "4900*u_xx"}, 0.01)


def test_a_library_with_derivatives_is_a_pdes():
    model = fit(BURGERS.noisy(0.02, 2), library=["u", "u*u_x", "u_xx", "tanh(u)"], boundary="edge")
    assert_true(model, BURGERS.equation, 0.03)


@pytest.mark.parametrize("frames", [noisy(logistic(), 0.01), noisy(np.zeros((30, 40)), 1.0)], ids=["map", "noise"])
def test_no_pde_is_claimed_for(frames):
    model = GCNN().fit(frames)
    assert model.pde_ is None
    assert "differ too much" in model.summary_["nearest_pde"]


def test_a_pde_that_cannot_be_had_is_refused_with_the_cause():
    with pytest.raises(hpcgcnn.InputError, match="no stretch of 10 frames"):
        fit(BURGERS.film[:6], form="pde")
    with pytest.raises(hpcgcnn.InputError, match=r"fit\.lags has no effect on a PDE"):
        fit(BURGERS.film, form="pde", lags=2)


def test_the_best_subset_is_found_where_a_stand_in_misleads():
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(30, 200))
    target = columns[3] + columns[7] + columns[11]
    columns[0] = target + 0.3 * rng.normal(size=200)
    rows = np.vstack([columns, target + 0.01 * rng.normal(size=200)])
    subsets, best = best_subsets(np.corrcoef(rows), np.full(30, 0.1), 1e-6, 8)
    assert (subsets[1], subsets[best]) == ((0,), (3, 7, 11))


def test_a_film_of_vorticity_gives_navier_stokes_with_its_forcing():
    size, k = 32, np.fft.fftfreq(32, 1 / 32)
    squares, y = k[:, None] ** 2 + k**2, 2 * np.pi * np.arange(size)[:, None] / size

    def rates(d, u):
        stream = np.fft.ifft2(np.fft.fft2(u) / np.where(squares, -squares, np.inf)).real
        return [d(u, "x") * d(stream, "y") - d(u, "y") * d(stream, "x") + 0.05 * d(u, "xx+yy") + np.cos(2 * y)]

    flow = System({"u_t": ""}, rates, (size, size), 2 * np.pi / size, 0.08, 30, (0,), size=2, width=2)
    dataset, dx = Dataset.of_arrays(flow.noisy(0.01, 0)), (flow.dx,) * 2
    patches = patches_of(dataset, [True, True], (flow.dt, *dx))
    weak, library = WeakForm.of(patches, noise_of(patches), dataset.scaling.spread), DefaultLibrary(dataset, dx, True)
    [found] = TermSelector(weak, library.columns(), 12, np.random.default_rng(0)).select(1).terms.equations()
    true = "u_x*inverse_laplacian(u_y) - u_y*inverse_laplacian(u_x) + 0.05*(u_xx + u_yy) + cos(2*y)"
    [true] = parse_terms("", [true], "u", 1, "yx", derivatives=True)
    found, true = ({term.factors: term.coefficient for term in expanded(terms)} for terms in (found, true))
    assert found == pytest.approx(true, rel=0.02)


def test_the_deck_finds_the_same_equation_on_any_ranks(cli, decks, tmp_path):
    for ranks in (1, 2):
        cli("run", decks / "kuramoto.toml", "lattice.shape=[64]", "run.steps=120", "-o", f"{ranks}.h5", ranks=ranks)
    one, two = (hpcgcnn.load(tmp_path / f"{ranks}.h5") for ranks in (1, 2))
    assert one.coefficients_.equals(two.coefficients_)
    assert one.report_["pde"]["matched"]
    assert_true(one, {"u_t": "-u*u_x - u_xx - u_xxxx"}, 0.02)
