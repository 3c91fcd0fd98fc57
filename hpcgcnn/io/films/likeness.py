"""Whether a film is like the one that a law was fitted on, and turning it to that one's order and direction."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import h5py

from hpcgcnn.errors import InputError
from hpcgcnn.io.dates import SECONDS, SHORTEST_MONTH
from hpcgcnn.io.films.recording import Film
from hpcgcnn.io.labels import METRES, Units
from hpcgcnn.io.results import stored_deck

SAME_STEP, SAME_MONTHS = 0.02, 0.11  # the share by which steps may differ: through rounding, or from 28 to 31 days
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
        film = film.matched(self.space, self.channel_names)
        directions = dict(zip(film.recordings[0].space, self.units.space_directions, strict=False))
        film = film.directed(directions)
        if not allow_unlike and (differences := list(dict.fromkeys(self._differences(film)))):
            raise InputError(
                f"{film.recordings[0].name} is unlike the film that {law} was fitted on: {'; '.join(differences)}. "
                "Set data.allow_unlike = true to apply the law all the same"
            )
        return film

    def _differences(self, film: Film) -> Iterator[str]:
        own, found = self.units, film.recordings[0].units
        for kind, texts in {
            "quantity": (own.channel_long_names, found.channel_long_names),
            "unit": (own.channel_units, found.channel_units),
        }.items():
            for fitted, given in zip(*texts, strict=False):
                if fitted and given and _plain(fitted) != _plain(given):
                    yield f'its {kind} is "{given}", not "{fitted}"'
        count = len(self.space)
        names = ["dt", *(f"dx along {letter}" for letter in film.recordings[0].space)]
        fitted_steps = zip(
            (self.dt, *(self.dx or [0] * count)), (own.time_units, *(own.space_units or [""] * count)), strict=True
        )
        steps = zip((film.dt, *(film.dx or [0] * count)), (found.time_units, *found.space_units), strict=True)
        overruled = own.overruled_steps or [0] * len(names)
        for name, (fitted_step, unit), (step, given), other in zip(names, fitted_steps, steps, overruled, strict=True):
            if fitted_step and step and not (_is_same(step, given, fitted_step, unit) or _is_same(step, "", other, "")):
                yield f"its {name} is {f'{step:g} {given}'.strip()}, not {f'{fitted_step:g} {unit}'.strip()}"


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


def with_directions(model: dict[str, Any], file: h5py.File) -> dict[str, Any]:
    """The tree of /model. Release 0.2 did not record which way the film's axes ran, but its /example shows it."""
    if "space_directions" in model or "example" not in file:
        return model
    example = file["example"]
    places = [example.get(f"{letter}_position") for letter in example.attrs["space"]]
    # Positions that only count cells always rise, and say nothing.
    are_counted = stored_deck(file).data.dx or any(place and "positive" in place.attrs for place in places)
    signs = [int(place[-1] > place[0]) - int(place[-1] < place[0]) if place else 0 for place in places]
    model["space_directions"] = [min(sign, 0) if are_counted else sign for sign in signs]
    return model
