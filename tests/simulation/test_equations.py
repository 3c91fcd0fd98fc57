import h5py
import numpy as np
import pytest
import xarray
from scipy.integrate import solve_ivp

import hpcgcnn
from hpcgcnn.errors import DivergenceError, InputError
from hpcgcnn.io.labels import Units
from hpcgcnn.io.laws import LatticeModel
from hpcgcnn.model.boundary import Boundary
from hpcgcnn.model.law import Law, Rate
from hpcgcnn.model.parsing import parse_terms
from hpcgcnn.report.equation import equation, pde_of
from hpcgcnn.simulation.rollout import rollout
from tests.simulation.test_ranks import MEASURE_ALL, contents

KS = {"u_t": "-u*u_x - u_xx - u_xxxx"}
X = np.arange(128) * 40 / 128
DX = X[1]
ON_EVERY_WORLD = """
import numpy as np
from mpi4py import MPI
import hpcgcnn

rng = np.random.default_rng(0)
coast, drive = rng.random((11, 9)), rng.random((3, 5, 4, 7))
coast[3:6, 4] = coast[0, 0] = np.nan
flow = {"u_t": "inverse_laplacian(u_y)*u_x - inverse_laplacian(u_x)*u_y + .1*u_xx + u_xyy + sin(y - t) - mean(u**2)"}
cases = [
    ({"u_t": "-u*u_x - u_xx - u_xxxx"}, rng.random(37), {}),
    (flow, rng.random((14, 11)), {}),
    (flow, rng.random((2, 3)), {}),
    (flow, rng.random((190, 170)) / 100, {"tolerance": 0.01}),
    ({"u_t": "v_xx + v_zz - u*v_y + drive_y", "v_t": "-u_xx"}, rng.random((2, 5, 4, 7)), {"drive": drive}),
    ({"u_t": "u_xx + u_yy + u - u**2"}, np.pad([[1.0]], 5), {}),
    ({"u_tt": "u_xx + u_yy - sin(u) - .1*u_t"}, rng.random((2, 9, 8)), {}),
    ({"u_t": "u_xx + u_xy + u_yy - u*u_x + mean(u**2)*x"}, coast, {"boundary": ["periodic", "reflect"]}),
    ({"u_t": "-9*u_xxxx - u_x"}, rng.random(3), {"ends": {"x": [1, "edge"]}}),
    ({"u_t": "-u_y*z"}, rng.random((4, 13, 3)), {"boundary": "fixed"}),
]
for size in 3, 4:
    comm = MPI.COMM_WORLD.Split(MPI.COMM_WORLD.rank // size)
    for law, start, options in cases:
        frames = hpcgcnn.simulate(law, start, 2, dt=0.1, comm=comm, **options)
        if comm.size > 1 and not comm.rank:
            np.testing.assert_array_equal(frames, hpcgcnn.simulate(law, start, 2, dt=0.1, **options), err_msg=str(law))
"""


def assert_near(frames, expected, share=1e-3):
    assert np.abs(frames - expected).max() < share * np.ptp(expected)


def fitted(texts, space="x", dx=DX, dt=0.5, order=1, names=("u",)):
    rate, boundary = Rate(order, (dx,) * len(space), dt), Boundary.periodic(len(space))
    law = Law.of(parse_terms("", texts, names, len(names), space, True), boundary, 0, rate)
    limits = np.full(len(names), -9.0), np.full(len(names), 9.0)
    units = Units(space_units=("m",) * len(space), time_units="seconds")
    return LatticeModel(law, Law.last_frame(len(names), boundary), f"t{space}", names, *limits, rate.dx, dt, units)


def solved(rate, start, times):
    """By SciPy, with Fourier derivatives: `rate` gets a function that takes them."""
    waves = np.meshgrid(*(2j * np.pi * np.fft.fftfreq(n, 40 / n) for n in start.shape), indexing="ij")

    def flat(time, values):
        return rate(values.reshape(start.shape), lambda u, symbol: np.fft.ifftn(symbol(*waves) * np.fft.fftn(u)).real)

    found = solve_ivp(lambda *at: flat(*at).ravel(), (0, times[-1]), start.ravel(), t_eval=times, rtol=1e-8, atol=1e-10)
    return found.y.T.reshape(-1, *start.shape)


def test_kuramoto_sivashinsky_agrees_with_scipy_and_follows_the_tolerance():
    start = np.cos(X[::2] * np.pi / 20) + np.sin(X[::2] * np.pi / 5) / 2
    expected = solved(lambda u, d: -d(u**2 / 2, lambda k: k) - d(u, lambda k: k**2 + k**4), start, np.arange(6.0))
    assert_near(hpcgcnn.simulate(KS, start, 5, dx=2 * DX, dt=1), expected)
    fine = np.fft.irfft(np.fft.rfft(start), 128) * 2
    loose, usual, tight = (hpcgcnn.simulate(KS, fine, 5, dx=DX, dt=1, tolerance=each) for each in (1e-2, None, 1e-9))
    assert 0 < np.abs(usual - tight).max() < np.abs(loose - tight).max() / 10


def test_vorticity_agrees_with_scipy():
    y, x = np.meshgrid(X[::4], X[::4], indexing="ij")
    start = np.sin(x * np.pi / 20) * np.cos(y * np.pi / 10) + np.cos((x + y) * np.pi / 20) / 2

    def rate(u, d):
        stream = d(u, lambda ky, kx: 1 / np.where(ky**2 + kx**2, ky**2 + kx**2, np.inf))
        flow = d(stream, lambda ky, kx: ky) * d(u, lambda ky, kx: kx) - d(stream, lambda ky, kx: kx) * d(
            u, lambda ky, kx: ky
        )
        return flow + d(u, lambda ky, kx: ky**2 + kx**2) / 2 + np.sin(y * np.pi / 20) - u * np.mean(u**2)

    law = "inverse_laplacian(u_y)*u_x - inverse_laplacian(u_x)*u_y + nu*(u_xx + u_yy) + sin(pi*y/20) - u*mean(u**2)"
    frames = hpcgcnn.simulate({"u_t": law}, start, 3, dx=4 * DX, dt=1, parameters={"nu": 0.5})
    assert_near(frames, solved(rate, start, np.arange(4.0)))


def pulse(time):
    return np.exp(-((X - 15 - time) ** 2) / 4)


@pytest.mark.parametrize("boundary", ["periodic", "edge", "fixed"])
@pytest.mark.parametrize(
    ("law", "solution", "history"),
    [
        ({"u_t": "-6*u*u_x - u_xxx"}, lambda t: 0.5 / np.cosh((X - 18 - t) / 2) ** 2, 1),
        (
            {"v_t": "u_xx/2 + (u**2 + v**2)*u", "u_t": "-v_xx/2 - (u**2 + v**2)*v"},
            lambda t: np.outer([np.cos(t / 2), np.sin(t / 2)], 1 / np.cosh(X - 20)),
            1,
        ),
        ({"u_tt": "u_xx"}, pulse, 2),
        ({"u_tt": "u_xx"}, lambda t: pulse(t) + pulse(-t), 1),
        ({"u_t": "-2*t*u_x"}, lambda t: pulse(t**2), 1),
    ],
)
def test_known_solutions(law, solution, history, boundary):
    start = np.array([solution(time) for time in (-0.5, 0.0)[-history:]])
    frames = hpcgcnn.simulate(law, start, 3, boundary, dx=DX, dt=0.5)
    assert_near(frames, np.array([solution(time / 2) for time in range(4)]))


@pytest.mark.parametrize(
    ("options", "mode"),
    [
        ({"boundary": "edge"}, (np.pi / 40, np.pi / 80 + np.pi / 2)),
        ({"boundary": "reflect"}, (np.pi / 39, np.pi / 2)),
        ({"boundary": "fixed", "fixed_value": 3}, (np.pi / 41, np.pi / 41)),
        ({"ends": {"x": [3, "edge"]}}, (np.pi / 81, np.pi / 81)),
    ],
)
def test_stiff_diffusion_between_ends(options, mode):
    wave, phase = mode
    shape = np.sin(wave * np.arange(40) + phase)
    frames = hpcgcnn.simulate({"u_t": "u_xx"}, 3 + shape, 2, dt=100, **options)
    assert_near(frames, 3 + np.exp(-100 * wave**2 * np.arange(3))[:, None] * shape)


def test_each_channel_has_its_own_ends():
    ends = {"x": [0, 9], "v": {"x": ["edge", 2]}}
    last = hpcgcnn.simulate({"u_t": "u_xx", "v_t": "v_xx"}, np.zeros((2, 8)), 1, dt=500, ends=ends)[-1]
    np.testing.assert_allclose(last, [np.arange(1, 9), np.full(8, 2)], atol=1e-3)


def test_a_pulse_leaves_by_an_open_end_and_does_not_come_back():
    assert np.abs(hpcgcnn.simulate({"u_t": "-u_x"}, pulse(15), 2, "edge", dx=DX, dt=10)[-1]).max() < 1e-4


def test_a_front_on_a_periodic_lattice_invades_at_its_own_speed():
    seed = 1.0 * (np.abs(np.arange(300) - 150) < 5)
    frames = hpcgcnn.simulate({"u_t": "u_xx + u*(1 - u)"}, seed, 5, dt=10)
    assert np.abs(frames[-1, :10]).max() < 1e-9
    assert (frames[5].sum() - frames[4].sum()) / 20 == pytest.approx(2 - 1.5 / 45, abs=0.01)  # Bramson's


@pytest.mark.parametrize("ends", [None, [1, "reflect"], ["reflect", 0], ["edge", -1]])
def test_a_wall_one_cell_thick_acts_as_an_edge(ends):
    law, start = {"u_t": "u_xx + u_xy/2 - u_yyyy - u*u_x/9"}, np.random.default_rng(0).random((7, 12))
    start[:, 7] = np.nan
    options = {"steps": 2, "dt": 0.1, "boundary": ["periodic", "edge"], "ends": ends and {"y": ends}}
    frames = hpcgcnn.simulate(law, start, **options)
    assert np.isnan(frames[..., 7]).all()
    assert_near(frames[..., :7], hpcgcnn.simulate(law, start[:, :7], **options), 1e-5)


def test_a_drive_is_held_through_each_step():
    drive = np.sin(X * np.pi / 20) * np.arange(1, 4)[:, None]
    frames = hpcgcnn.simulate({"u_t": "drive_x"}, 0 * X, 3, dx=DX, drive=drive)
    assert_near(frames, np.cos(X * np.pi / 20) * np.pi / 20 * np.array([0, 1, 3, 6])[:, None])


@pytest.mark.parametrize("kind", ["periodic", "edge"])
def test_stacked_copies_are_independent(kind):
    law = fitted(["u_xx - u*u_x - u*mean(u**2) + sin(x)"], dx=1.0).law
    starts = np.random.default_rng(0).random((1, 1, 3, 16)) * [[1], [2], [3]]
    together = rollout(law.under(Boundary(("periodic", kind))), starts, 2)
    assert_near(together[:, :, 1], rollout(law.under(Boundary((kind,))), starts[:, :, 1], 2), 1e-4)


@pytest.mark.parametrize("boundary", ["periodic", "edge"])
def test_a_blow_up_names_its_step(boundary):
    with pytest.raises(DivergenceError, match="step 4"):
        hpcgcnn.simulate({"u_t": "u**2 + u_xx"}, np.ones(8), 9, boundary, dt=0.3)


def test_a_fitted_equation_is_stored_printed_and_run_at_any_resolution():
    model = LatticeModel.from_tree(fitted(["-u*u_x + 0.25*(u_xx + u)*(u + 2) - u*u_xx/4"]).tree())
    assert pde_of(model) == {"u_t": "0.5*u + 0.5*u_xx + 0.25*u**2 - u*u_x"}
    assert equation(model).startswith("u_t = 0.5*u + 0.5*u_xx + ")
    estimator, start = hpcgcnn.GCNN(), pulse(0) + 0.1
    estimator.model_ = model
    expected = hpcgcnn.simulate(pde_of(model), start, 4, dx=DX, dt=0.25)
    assert_near(hpcgcnn.simulate(estimator, start, 2), expected[::2], 1e-4)
    assert_near(hpcgcnn.simulate(estimator, start[::2], 4, dx=2 * DX, dt=0.25), expected[:, ::2])
    labelled = xarray.DataArray(start[::2], {"x": ("x", X[::2] / 1000, {"units": "km"})})
    assert_near(hpcgcnn.simulate(estimator, labelled, 2).values, expected[::2, ::2])


@pytest.mark.parametrize(
    ("law", "options", "cause"),
    [
        ({"u": "u_xx"}, {}, "left side"),
        ({"u_t": "u_xx", "v_tt": "u"}, {}, "all in u_t or all in u_tt"),
        ({"u_t": "u_t"}, {}, "derivative in time"),
        ({"u_t": "nu*u_xx"}, {}, "nu is not a channel"),
        ({"u_t": "u_q"}, {}, "a derivative is along"),
        ({"u_t": "__import__('os').getcwd()"}, {}, "has only numbers"),
        ({"u_t": "u"}, {"parameters": {"nu": 1}}, "not a parameter"),
        ({"u_t": "inverse_laplacian(u)"}, {"boundary": "edge"}, "periodic"),
        ({"u_t": "u_xx"}, {"ends": {"y": [0, 0]}}, "the axes are x"),
        ({"u_t": "u_xxxx"}, {"dx": 1e-90}, "too small"),
        ("kaneko", {"tolerance": 1e-3}, "no effect on a map"),
    ],
)
def test_refusals(law, options, cause):
    with pytest.raises(InputError, match=cause):
        hpcgcnn.simulate(law, np.ones(8), 1, **options)


def test_equations_give_the_serial_bits_on_several_ranks(python):
    python("-c", ON_EVERY_WORLD, ranks=4)


def test_a_run_is_extended_on_other_ranks_to_the_same_bits_and_can_start_another(cli, tmp_path):
    law = "simulate", "u_tt = u_xx + u_yy - sin(u)"
    command = *law, "lattice.shape=[12,10]", "data.dx=0.5", "data.dt=0.25", "output.every=2", *MEASURE_ALL
    cli(*command, "run.steps=8", "-o", "whole.h5")
    cli(*command, "run.steps=4", "-o", "cut.h5", ranks=2)
    cli(*law, "lattice.initial=cut.h5", "run.steps=4", "-o", "later.h5")
    cli(*command, "run.steps=8", "-o", "cut.h5", "--resume")
    whole = contents(tmp_path / "whole.h5")
    np.testing.assert_equal(contents(tmp_path / "cut.h5"), whole)
    with h5py.File(tmp_path / "later.h5") as file:
        np.testing.assert_array_equal(file["frames"][-1], whole["frames"][-1])
