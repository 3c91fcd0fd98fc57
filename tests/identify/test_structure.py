"""Given a film and nothing else, the search finds the law that made it."""

import numpy as np
import pytest

from benchmarks.accuracy import eq27
from hpcgcnn import GCNN
from hpcgcnn.model.network import Activation
from tests.identify.films import burgers, iterate, laplacian, logistic, logistic_step, noisy, rmse, smooth


def assert_follows(model, frames, given, tolerance=1e-9):
    np.testing.assert_allclose(model.predict(frames[:given], len(frames) - given), frames[given:], atol=tolerance)


@pytest.mark.parametrize("seed", range(5))
def test_the_papers_example_from_2000_noisy_cells(seed):
    models = []

    def fit(film):
        models.append(GCNN(axes="tcyx", boundary="periodic", samples=2000).fit(film))
        return models[0].predict

    assert eq27.score_eq27(fit, seed)[0] < 0.0006
    summary = models[0].summary_
    assert (models[0].n_units_, summary["parameters"], summary["samples"]) == (3, 4, 2000)


@pytest.mark.parametrize(("kind", "padding"), [("periodic", "wrap"), ("reflect", "reflect"), ("edge", "edge")])
def test_the_boundary_is_found(kind, padding):
    frames = iterate(lambda u: logistic_step(u, padding), logistic()[0], 40)
    model = GCNN().fit(frames[:32])
    assert model.boundary_ == (kind,) and model.summary_["symmetries"] == "mirror in x"
    assert_follows(model, frames, 32)


def test_a_law_of_second_order_in_time():
    def step(pair):
        return np.array([2 * pair[0] - pair[1] + 0.2 * laplacian(pair[0]) - 0.05 * pair[0] ** 3, pair[0]])

    frames = iterate(step, np.array([smooth(0, 80, 5)] * 2), 60)[:, 0]
    model = GCNN().fit(frames[:45])
    assert (model.radius_, model.lags_, model.n_units_) == (1, 2, 1)
    assert_follows(model, frames, 45)


def test_two_channels_in_three_dimensions():
    def step(state):
        u, v = state
        return state + 0.1 * np.array([laplacian(u) + u - u**3 - v, 0.3 * u * (1 + 0.2 * v) - 0.2 * v])

    frames = iterate(step, np.array([smooth(seed, (7, 7, 7), 2) for seed in (0, 1)]) / 2, 16)
    assert_follows(GCNN(axes="tczyx").fit(frames[:12]), frames, 12)


def test_a_drift_faster_than_the_usual_reach_has_no_mirror():
    frames = iterate(lambda u: 0.95 * np.roll(u, 7) + 0.05 * np.roll(u, 8), smooth(0, 300, 1), 24)
    model = GCNN(boundary="periodic").fit(frames[:20])
    assert (model.radius_, model.n_units_, model.summary_["symmetries"]) == (8, 0, "none")
    assert_follows(model, frames, 20)


def test_pursuit_finds_a_law_that_no_polynomial_is():
    def step(u):
        return 0.2 * u + np.tanh(1.3 * np.roll(u, 1) - 1.6 * np.roll(u, -1) - 0.7 * u + 0.1)

    frames = iterate(step, smooth(0, 80, 1), 40)
    model = GCNN(boundary="periodic").fit(frames[:32])
    assert [unit.function for unit in model.model_.law.units] == [Activation.TANH]
    assert_follows(model, frames, 32)


@pytest.mark.parametrize("rule", [30, 32, 110])
def test_elementary_automata_are_exact_even_if_they_die_out(rule):
    def run(seed):
        start = np.random.default_rng(seed).integers(0, 2, 120)
        return iterate(lambda u: rule >> (4 * np.roll(u, 1) + 2 * u + np.roll(u, -1)) & 1, start, 30)

    assert_follows(GCNN(boundary="periodic").fit(run(0)), run(1), 1, tolerance=0)


def test_an_automaton_with_a_random_rule_of_seven_cells():
    rng = np.random.default_rng(0)
    table = rng.integers(0, 2, 128)

    def run():
        return iterate(lambda u: table[sum(np.roll(u, k - 3) << k for k in range(7))], rng.integers(0, 2, 2000), 6)

    assert_follows(GCNN(boundary="periodic").fit(run()), run(), 1, tolerance=0)


def test_life():
    def step(u):
        block = sum(np.roll(u, (a, b), (0, 1)) for a in (-1, 0, 1) for b in (-1, 0, 1))
        return (block == 3) | ((block == 4) & (u == 1))

    seen, unseen = (iterate(lambda u: step(u) * 1, (smooth(seed, (40, 40), 1) > 0) * 1, 20) for seed in (0, 1))
    model = GCNN(boundary="periodic").fit(seen)
    assert model.n_units_ <= 8
    assert_follows(model, unseen, 1, tolerance=0)


@pytest.mark.parametrize("blank", [[], [8, 21]])
def test_a_driven_field(blank):
    drive = np.random.default_rng(0).normal(size=(40, 50))
    frames = [np.zeros(50)]
    for force in drive[:-1]:
        frames.append(0.5 * frames[-1] + 0.2 * np.roll(frames[-1], 1) + 0.1 * force * (1 + frames[-1]))
    frames = np.array(frames)
    recorded = drive[:30].copy()
    recorded[blank] = np.nan
    model = GCNN().fit(frames[:30], drive=recorded)
    np.testing.assert_allclose(model.predict(frames[:30], 10, drive=drive), frames[30:], atol=1e-10)


def test_a_smooth_field_is_forecast_closely_and_stays_near_the_data():
    frames = burgers(frames=60, cells=96)
    model = GCNN(boundary="periodic").fit(frames[:50])
    run = model.predict(frames[:50], 1000)
    assert rmse(run[9], frames[59]) < 1e-4 * rmse(frames[49], frames[59])
    assert np.abs(run).max() < 2 * np.abs(frames).max()


def test_a_noisy_wave_is_forecast_with_less_error_than_its_noise():
    clean = iterate(lambda u: 0.1 * u + 0.9 * np.roll(u, 1), smooth(0, 200, 30), 50)
    frames = noisy(clean, 0.1)
    model = GCNN(boundary="periodic", form="map").fit(frames[:45])
    assert rmse(model.predict(frames[:45], 5)[-1], clean[-1]) < 0.04


@pytest.mark.parametrize("activation", ["saturating", "tanh", "square", "cube"])
def test_given_settings_are_kept(activation):
    frames = logistic()
    model = GCNN(activation=activation, radius=1, lags=1, max_units=12, boundary="periodic").fit(frames)
    law = model.model_.law
    assert {unit.function.label for unit in law.units} == {activation} - {"square", "cube"}
    assert max(len(term.factors) for term in law.terms) == (2 if activation in ("square", "cube") else 1)
    assert model.n_units_ <= 12 and (model.radius_, model.lags_) == (1, 1)
    assert rmse(model.predict(frames[:-1])[0], frames[-1]) < 0.1 * frames.std()


def forced(seed, shape, frames, step):
    rng = np.random.default_rng(seed)
    return iterate(lambda u: step(u) + rng.normal(size=shape), np.zeros(shape), frames + 20)[20:]


def test_a_weak_drift_survives_the_search_for_symmetries():
    def step(u):
        return 0.9 * u + 0.1 * laplacian(u) + 0.025 * (np.roll(u, 1, 1) - np.roll(u, -1, 1))

    model = GCNN(boundary="periodic", radius=1, lags=1).fit(forced(0, (40, 40), 40, step))
    weights = model.coefficients_.set_index("term")["value"]
    assert weights["u[t,y,x-1]"] - weights["u[t,y,x+1]"] == pytest.approx(0.05, abs=0.02)


def test_ends_that_nothing_reaches_are_not_joined():
    blob = np.exp(-((np.arange(80) - 20.0) ** 2) / 8)
    frames = iterate(lambda u: 0.5 * u + 0.5 * np.pad(u, 1)[:-2], blob, 25)
    model = GCNN().fit(frames)
    assert model.lags_ == 1 and model.predict(frames, 200)[-1].sum() < 0.01 * blob.sum()


def test_a_damped_line_under_forcing_beats_the_last_frame():
    model = GCNN(radius=1, lags=1).fit(forced(1, (64,), 60, lambda u: 0.9 * u + 0.2 * laplacian(u)))
    errors = model.report_["held_out"]
    assert errors["model"][0] < min(1.05 * errors["linear"][0], 0.9 * errors["last_frame"][0])


def test_clean_diffusion_takes_one_lag_and_starts_from_one_frame():
    decay = np.exp(-2 * np.fft.rfftfreq(64) ** 2 * 4 * np.pi**2)
    films = [iterate(lambda u: np.fft.irfft(decay * np.fft.rfft(u)), smooth(seed, 64), 20) for seed in range(5)]
    model = GCNN(axes="tx", boundary="periodic").fit(films[:4])
    assert model.lags_ == 1 and rmse(model.predict(films[4][:1], 19), films[4][1:]) < 1e-4
