"""Series like the thesis's, steady or reversed, and how often each verdict says "reversed"."""

from typing import Any

import numpy as np

from hpcgcnn import Forecaster
from hpcgcnn.forecast import paper
from hpcgcnn.forecast.generators import FIRST_REVERSED, TREND_LENGTH, TREND_SCALES, trend_terms
from hpcgcnn.forecast.record import Record
from hpcgcnn.running.driver import Driver
from hpcgcnn.settings.deck import deck_of

COUNTS = {"steady": 100, "jump": 50, "turn": 50}
SCALE_FACTOR, MOST_NOISE, LATEST_REVERSAL = 1.5, 0.05, 350
SIGNATURE = deck_of("forecast", method="paper", base_step=[1, 2], epochs=100_000, trajectories=1)


def generated(kind: str, random: np.random.Generator) -> np.ndarray:
    """The trend jumps to its negative, as in the thesis; or turns, by a change in the sign of its slope."""
    terms = trend_terms(TREND_LENGTH, TREND_SCALES * SCALE_FACTOR ** random.uniform(-1, 1, len(TREND_SCALES)))
    later = terms[-1, random.integers(FIRST_REVERSED - 1, LATEST_REVERSAL + 1) :]
    later[:] = {"steady": later, "jump": -later, "turn": 2 * later[0] - later}[kind]
    series = terms.sum(0)
    return series + random.normal(0, random.uniform(0, MOST_NOISE) * series.std(), len(series))


def by_signature(series: np.ndarray) -> bool:
    record = Record.of(series)
    fitted = paper.fit(record, FIRST_REVERSED - 1, record, (10,), SIGNATURE, Driver())
    return bool(fitted.summary["signature"]["reversed"])


def study(with_signature: bool, seed: int) -> list[dict[str, Any]]:
    random, rows = np.random.default_rng(seed), []
    for kind, count in COUNTS.items():
        series = [generated(kind, random) for _ in range(count)]
        verdicts = list(map(Forecaster().trend, series))
        row = {"kind": kind, "series": count, "verdict": np.mean([each["reversed"] for each in verdicts])}
        row["smallest_turn"] = np.median([each["smallest_turn"] for each in verdicts if not each["reversed"]] or np.nan)
        rows.append(row | ({"signature": np.mean(list(map(by_signature, series)))} if with_signature else {}))
    return rows
