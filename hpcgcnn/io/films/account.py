"""How a film was understood: the first entry of a summary."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from hpcgcnn.io.arrays import text_of
from hpcgcnn.io.dates import as_text
from hpcgcnn.io.films.recording import Film


def _printable(value: Any) -> Any:
    """A file's name need not be valid text, but a summary must be."""
    if isinstance(value, list):
        return list(map(_printable, value))
    return text_of(value) if isinstance(value, str) else value


def account_of(film: Film, read: Iterable[np.ndarray]) -> dict[str, Any]:
    """Missing cells are counted in `read`: the parts of the film that the task has looked at."""
    first, last, origin, units = film.recordings[0], film.recordings[-1], film.origin, film.recordings[0].units
    examined, known = np.sum([(values.size, int(np.isfinite(values).sum())) for values in read], 0).tolist()
    ends = [
        as_text(own.stamps, float(own.stamps.at(own.times[k]))) for own, k in ((first, 0), (last, -1)) if own.stamps
    ]
    steps = [f"{step:g} {unit}".strip() for step, unit in zip(film.dx or (), units.space_units, strict=False)]
    notes = [f"The last cell along {letter} repeats the first, and is left out." for letter in first.repeated]
    account = {
        **{key: origin.get(key) for key in ("file", "files", "source", "variable", "chosen")},
        "axes": first.film_axes,
        "axes_because": origin.get("axes_because"),
        "recordings": len(film.recordings) if len(film.recordings) > 1 else None,
        "gaps_in_time": sum(recording.times.start > 0 for recording in film.recordings) or None,
        "frames": sum(map(len, film.recordings)),
        "channels": first.channels,
        "cells": list(first.shape),
        **{key: origin.get(key) for key in ("stored_cells", "type")},
        "units": ", ".join(dict.fromkeys(units.channel_units)) if any(units.channel_units) else None,
        "dx": " x ".join(steps),
        "reversed": ", ".join(sorted({letter for each in film.recordings for letter in each.reversed})),
        "dt": film.dt and f"{film.dt:g} {units.time_units}".strip(),
        "time": " to ".join(dict.fromkeys(ends)),
        "drive": origin.get("drive"),
        "missing_cells": examined - known,
        "cells_examined": examined,
        "notes": [*dict.fromkeys(origin.get("notes", ())), *notes],
    }
    return {key: _printable(value) for key, value in account.items() if value or value == 0}
