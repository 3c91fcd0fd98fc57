"""Settings that have no effect get a note and no refusal, so that one deck serves either method."""

from collections.abc import Iterable

from hpcgcnn.settings.deck import SETTINGS
from hpcgcnn.settings.sections import Deck


def idle_notes(deck: Deck, names: Iterable[str], case: str) -> list[str]:
    """On each of these settings of `fit` that is not at its default."""
    return [
        f"fit.{name} has no effect on {case}."
        for name in names
        if getattr(deck.fit, name) != SETTINGS[f"fit.{name}"].default_for(deck.task, deck.fit.method)
    ]
