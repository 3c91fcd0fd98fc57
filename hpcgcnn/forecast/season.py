"""Finds a series' season in its spectrum."""

import numpy as np

from hpcgcnn.forecast.record import Record
from hpcgcnn.forecast.traits import ROUNDING

FEWEST_SEASONS = 3
SEASON_ROWS = 20_000
PADDING, NEIGHBOURS, HARMONICS = 8, 12, 12
HARMONIC_PRICE, SEASON_SCORE = 1.5, 1.3  # in log(1 + power / the power around); noise gives 0.6 for a harmonic
CALENDAR_PERIODS = (2, 4, 5, 6, 7, 12, 24, 26, 48, 52, 60, 96, 144, 168, 288, 365)  # likelier than their neighbours
CALENDAR_BONUS = 0.3
LENGTH_PRICE = 0.7
SKIRTS = 1e-3  # what the taper lets a peak leak, as a share of its power


def season(record: Record, longest: int) -> int:
    """The period whose first harmonics stand highest above the spectrum around them, or 0 if none stands out."""
    changes = np.diff(record.bridged_target()[-SEASON_ROWS:])
    periods = np.arange(2, min(longest, len(record) // FEWEST_SEASONS) + 1)
    if not len(periods) or not np.ptp(changes) > ROUNDING:
        return 0
    tapered = (changes - changes.mean()) * np.hanning(len(changes))
    power = np.abs(np.fft.rfft(tapered, PADDING * len(changes))) ** 2
    bins = np.pad(power[PADDING::PADDING], NEIGHBOURS, "reflect")
    around = np.median(np.lib.stride_tricks.sliding_window_view(bins, 2 * NEIGHBOURS + 1), 1) / np.log(2)
    frequencies = np.arange(1, HARMONICS + 1) / periods[:, None]
    places = np.minimum(frequencies, 0.5) * len(changes)
    floor = np.interp(places - 1, np.arange(len(around)), around) + SKIRTS * power.max()
    heights = np.log1p(np.interp(places * PADDING, np.arange(len(power)), power) / floor)
    scores = np.cumsum(np.where(frequencies <= 0.5, heights - HARMONIC_PRICE, 0), 1).max(1)
    # A long period has close harmonics, some of which catch the skirts of a shorter one's peak.
    priors = CALENDAR_BONUS * np.isin(periods, CALENDAR_PERIODS) - LENGTH_PRICE * np.log(periods)
    best = np.argmax(np.where(scores > SEASON_SCORE, scores + priors, -np.inf))
    return int(periods[best]) if scores[best] > SEASON_SCORE else 0
