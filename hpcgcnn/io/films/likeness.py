"""Whether a film is like the one that a law was fitted on, and turning it to that one's order and direction."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.dates import SECONDS, SHORTEST_MONTH
from hpcgcnn.io.films.recording import Film, Recording
from hpcgcnn.io.films.sources import BY_LENGTHS
from hpcgcnn.io.labels import METRES, Units

SAME_STEP, SAME_MONTHS = 0.02, 0.11  # the share by which steps may differ: through rounding, or from 28 to 31 days
ROUNDED_STEP = 1e-6
SYNONYMS = {"kelvin": "k", "degk": "k", "celsius": "degc", "degcelsius": "degc", "percent": "%"}


@dataclass(frozen=True)
class FittedFilm:
    """What a law knows of its film. A step of None suits any film."""

    space: str
    channel_names: tuple[str, ...]
    units: Units
    dx: tuple[float, ...] | None
    dt: float | None

    def conform(self, film: Film, law: str, allow_unlike: bool = False) -> Film:
        """The film with its channels and axes in this one's order and direction; or a refusal."""
        # Without steps, the letters of a law's axes may be only a convention, which mere lengths do not overrule.
        is_by_place = self.dx is None and film.origin["axes_because"].startswith(BY_LENGTHS)
        film = film.matched(film.recordings[0].space if is_by_place else self.space, self.channel_names)
        space = film.recordings[0].space
        film = film.directed(dict(zip(space, self.units.space_directions, strict=False)))
        film = film.without_repeated_ends("".join(itertools.compress(space, self.units.repeated_ends)))
        for recording in () if allow_unlike else film.recordings:
            uneven = [] if any(self.units.overruled_steps[1:]) else _uneven(recording)
            if differences := [*self.differences(recording), *(f"its {letter} is uneven" for letter in uneven)]:
                raise InputError(
                    f"{recording.name} is unlike the film that {law} was fitted on: "
                    f"{'; '.join(dict.fromkeys(differences))}. Set data.allow_unlike = true to go on regardless"
                )
        return film

    def steps_of(self, recording: Recording) -> list[float | None]:
        """The recording's dt and each dx, in this film's units. None where it has none to set against this film's."""
        own, found = self.units, list[float | None]()
        axes = recording.stamps, *map(recording.places.get, recording.space)
        steps, units = (self.dt, *(self.dx or [None] * 3)), (own.time_units, *(own.space_units or [""] * 3))
        for letter, axis, step, unit, other in zip(
            f"t{recording.space}", axes, steps, units, own.overruled_steps or [0] * 4, strict=False
        ):
            if not (step and axis and axis.step) or (abs(axis.step) == other and letter not in recording.overruled):
                found.append(None)
                continue
            given, unit = axis.step_units.lower(), unit.lower()
            ratios = (sizes[given] / sizes[unit] for sizes in (SECONDS, METRES) if given in sizes and unit in sizes)
            size = abs(axis.step) * next(ratios, 1)
            found.append(step if math.isclose(size, step, rel_tol=ROUNDED_STEP) else size)
        return found

    def differences(self, recording: Recording) -> Iterator[str]:
        own, found = self.units, recording.units
        for kind, texts in {
            "quantity": (own.channel_long_names, found.channel_long_names),
            "unit": (own.channel_units, found.channel_units),
        }.items():
            for fitted, given in zip(*texts, strict=False):
                if fitted and given and _plain(fitted) != _plain(given):
                    yield f'its {kind} is "{given}", not "{fitted}"'
        axes = {"dt": recording.stamps} | {f"dx along {a}": recording.places.get(a) for a in recording.space}
        steps, units = (self.dt, *(self.dx or ())), (own.time_units, *(own.space_units or [""] * len(self.space)))
        for (name, axis), step, unit, other in zip(
            axes.items(), steps, units, own.overruled_steps or [0] * 4, strict=False
        ):
            if not (step and axis and axis.step):
                continue
            size, given = abs(axis.step), axis.step_units
            if not _is_same(size, given, step, unit) and not _is_same(size, "", other, ""):
                yield f"its {name} is {f'{size:g} {given}'.strip()}, not {f'{step:g} {unit}'.strip()}"


def _uneven(recording: Recording) -> list[str]:
    return [letter for letter, place in recording.places.items() if not place.is_grid]


def require_one_grid(film: Film) -> None:
    """Refuse to fit one stencil to cells of several sizes, or one map to steps of several lengths."""
    first = film.recordings[0]
    usual = FittedFilm(first.space, (), replace(first.units, channel_long_names=()), film.dx, film.dt)
    for recording in film.recordings:
        for letter in _uneven(recording):
            steps = np.abs(np.diff(recording.places[letter].values))
            raise InputError(
                f"{recording.name} is unevenly spaced along {letter}, in steps from {steps.min():.3g} to "
                f"{steps.max():.3g}. Interpolate it to an even grid, keep a part with data.crop or data.select, "
                "or set data.dx to take it as even"
            )
        for difference in usual.differences(recording):
            raise InputError(
                f"{recording.name} is unlike {first.name}: {difference}. Fit them apart, or set data.dx or data.dt "
                "to take their steps as equal"
            )


def _plain(text: str) -> str:
    """One spelling of "m/s", "m s-1" and "m s**-1"."""
    text = re.sub(r"/\s*([a-z]+)\^?(\d?)", lambda power: f"{power[1]}-{power[2] or 1}", text.lower())
    text = re.sub(r"[\s_*^.]", "", re.sub(r"degrees?|°", "deg", text))
    return SYNONYMS.get(text, text)


def _is_same(step: float, unit: str, other: float, other_unit: str) -> bool:
    for sizes in (SECONDS, METRES):
        if unit.lower() in sizes and other_unit.lower() in sizes:
            step, other = step * sizes[unit.lower()], other * sizes[other_unit.lower()]
            is_months = sizes is SECONDS and SHORTEST_MONTH <= min(step, other) < 2 * SHORTEST_MONTH
            return math.isclose(step, other, rel_tol=SAME_MONTHS if is_months else SAME_STEP)
    is_comparable = not (unit and other_unit) or len({_plain(each)[:4] for each in (unit, other_unit)}) == 1
    return is_comparable and math.isclose(step, other, rel_tol=SAME_STEP)
