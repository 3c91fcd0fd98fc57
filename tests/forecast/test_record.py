import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from hpcgcnn.forecast import generators
from hpcgcnn.forecast.record import Record, evenly_thinned, inverse_log, log_transform

LAGS, OWN = np.arange(4), np.zeros(4, int)
holed = st.lists(st.one_of(st.floats(-9, 9), st.just(np.nan)), min_size=2, max_size=30).map(np.array)


@given(holed, st.data())
def test_a_window_is_what_the_rows_up_to_its_origin_give(values, data):
    origin = np.array([data.draw(st.integers(0, len(values) - 1))])
    whole, past = Record.of(values), Record.of(values[: origin[0] + 1])
    np.testing.assert_array_equal(whole.windows(origin, LAGS, OWN), past.windows(origin, LAGS, OWN))


def test_a_hole_is_bridged_once_closed_and_carried_until_then():
    record = Record.of(np.array([1, np.nan, np.nan, 4]))
    np.testing.assert_array_equal(record.windows(np.array([2, 3]), LAGS[:3], OWN[:3]), [[1, 1, 1], [4, 3, 2]])


def test_no_lag_and_no_horizon_reaches_across_a_break():
    record = Record.of(np.array([1.0, 2, 3]), np.array([10.0, 20, 30]))
    assert record.origins(1).tolist() == [0, 1, 3, 4]
    assert record.windows(np.array([4]), LAGS, OWN).tolist() == [[20, 10, 10, 10]]
    assert record.filled_share(np.array([4]), LAGS, OWN) == 0.5


def test_a_hole_is_not_bridged_from_another_recording():
    record = Record.of(np.array([1.0, 2, 3]), np.array([np.nan, np.nan, 30]))
    assert record.windows(np.array([5]), LAGS, OWN).tolist() == [[30] * 4]


@given(st.integers(0, 500), st.integers(1, 200))
def test_thinning_keeps_distinct_rows_in_order(count, limit):
    rows = evenly_thinned(np.arange(count), limit)
    assert len(rows) == min(count, limit)
    assert (np.diff(rows) > 0).all()


def test_thinning_visits_every_point_of_a_season():
    assert len(set(evenly_thinned(np.arange(2400), 100) % 24)) == 24


@given(st.floats(-5, 5), st.sampled_from([0.0, 0.5, 8.0]))
def test_unbending_undoes_bending(value, strength):
    assert inverse_log(log_transform(np.array(value), strength), strength) == pytest.approx(value, abs=1e-12)


@pytest.mark.parametrize("t", [1, 210, 211, 515])
def test_the_trend_series_follow_the_printed_formula(t):
    terms = [int(1000 * np.sin(t / scale) ** 2) for scale in (2, 20, 30, 300)]
    assert generators.trend()[t - 1] == pytest.approx(sum(terms) / 1000)
    sign = 1 if t <= 210 else -1
    assert generators.trend_reversal()[t - 1] == pytest.approx((sum(terms[:3]) + sign * terms[3]) / 1000)


def test_mackey_glass_agrees_with_an_adaptive_solver():
    def rate(t, x):  # for 30 < t < 60, the delayed value is the first decay
        delayed = 1.2 * np.exp(-0.1 * (t - 30))
        return 0.2 * delayed / (1 + delayed**10) - 0.1 * x

    times = np.arange(300, 600) / 10
    exact = solve_ivp(rate, (30, 60), [1.2 * np.exp(-3)], t_eval=times, rtol=1e-9).y[0]
    np.testing.assert_allclose(generators.mackey_glass(600)[300:], exact, atol=0.005)
