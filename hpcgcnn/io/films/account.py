"""How a film was understood: the first entry of a summary."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from hpcgcnn.io.arrays import PACKING, StoredArray, text_of
from hpcgcnn.io.dates import as_text
from hpcgcnn.io.films.recording import Film, Recording


def _sizes(sizes: Iterable[object]) -> str:
    return " x ".join(map(str, sizes))


def _type(array: StoredArray) -> str:
    remarks = {
        "big-endian": array.dtype.byteorder == ">",
        "packed": not array.attributes.keys().isdisjoint(PACKING),
        "of which the real part is read": array.dtype.kind == "c",
    }
    return ", ".join([array.dtype.name, *(remark for remark, holds in remarks.items() if holds)])


def _stored_cells(recording: Recording) -> tuple[int, ...]:
    return tuple(recording.parts[0][0].shape[recording.axes.index(letter)] for letter in recording.space)


def _span(film: Film) -> str:
    first, last = film.recordings[0], film.recordings[-1]
    if not first.stamps or not last.stamps:
        return ""
    ends = (
        as_text(first.stamps, float(first.stamps.at(first.times[0]))),
        as_text(last.stamps, float(last.stamps.at(last.times[-1]))),
    )
    return " to ".join(dict.fromkeys(ends))


def _printable(value: Any) -> Any:
    """A file's name need not be valid text, but a summary must be."""
    if isinstance(value, list):
        return list(map(_printable, value))
    return text_of(value) if isinstance(value, str) else value


def account_of(film: Film, read: Iterable[np.ndarray]) -> dict[str, Any]:
    """Missing cells are counted in `read`: the parts of the film that the task has looked at."""
    first, origin = film.recordings[0], film.origin
    units, stored = first.units, _stored_cells(first)
    counts = np.sum([(values.size, int(np.isfinite(values).sum())) for values in read], 0).tolist()
    reductions = {"cropped": any(kept != slice(0, n) for kept, n in zip(first.box, stored, strict=True))}
    reductions[f"binned {_sizes(first.bins)}"] = math.prod(first.bins) > 1
    reduced = " and ".join(how for how, holds in reductions.items() if holds)
    gaps = sum(recording.times.start > 0 for recording in film.recordings)
    account = {
        **{key: origin.get(key) for key in ("file", "files", "source", "variable", "chosen")},
        "axes": first.film_axes,
        "axes_because": origin.get("axes_because"),
        "recordings": len(film.recordings) if len(film.recordings) > 1 else None,
        "gaps_in_time": gaps or None,
        "frames": sum(map(len, film.recordings)),
        "channels": first.channels,
        "cells": list(first.shape),
        "stored_cells": reduced and f"{_sizes(stored)}, then {reduced}",
        "type": _type(first.parts[0][0]),
        "units": ", ".join(dict.fromkeys(units.channel_units)) if any(units.channel_units) else None,
        "dx": film.dx
        and _sizes(f"{step:g} {unit}".strip() for step, unit in zip(film.dx, units.space_units, strict=True)),
        "reversed": ", ".join(sorted({letter for each in film.recordings for letter in each.reversed})),
        "unevenly_spaced": ", ".join(letter for letter, place in first.places.items() if not place.is_even),
        "dt": film.dt and f"{film.dt:g} {units.time_units}".strip(),
        "time": _span(film),
        "drive": origin.get("drive"),
        "missing_cells": counts[0] - counts[1],
        "cells_examined": counts[0],
        "notes": origin.get("notes"),
    }
    return {key: _printable(value) for key, value in account.items() if value or value == 0}
