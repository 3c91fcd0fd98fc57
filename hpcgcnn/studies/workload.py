"""What a weak study grows with the number of ranks."""

import math
from dataclasses import dataclass
from fractions import Fraction

from hpcgcnn.approximate.search import TRAJECTORIES
from hpcgcnn.errors import InputError
from hpcgcnn.parallel.world import World
from hpcgcnn.settings.declare import IDENTIFY, SIMULATE
from hpcgcnn.settings.parsing import RANDOM
from hpcgcnn.settings.sections import Deck
from hpcgcnn.simulation.start import Start


def _prime_factors(number: int) -> list[int]:
    """The largest first."""
    least = next((prime for prime in range(2, math.isqrt(number) + 1) if number % prime == 0), number)
    return [*_prime_factors(number // least), least] if number > 1 else []


@dataclass(frozen=True)
class Workload:
    key: str
    unit: str  # what the product of the sizes counts
    sizes: tuple[int, ...]  # on the fewest ranks
    is_all_work: bool = True

    def grown(self, factor: Fraction) -> tuple[int, ...]:
        """The sizes whose product is `factor` times as large. The shortest grows first, so blocks stay compact."""
        sizes = list(self.sizes)
        for prime in _prime_factors(factor.numerator):
            sizes[sizes.index(min(sizes))] *= prime
        longest = sizes.index(max(sizes))
        sizes[longest] = math.ceil(sizes[longest] / factor.denominator)
        return tuple(sizes)

    def setting(self, factor: Fraction) -> str:
        sizes = self.grown(factor)
        return f"{self.key}={list(sizes) if len(sizes) > 1 else sizes[0]}"


def workload_of(deck: Deck) -> Workload:
    is_paper = deck.fit.method == "paper"
    if deck.task == IDENTIFY:
        return Workload("fit.restarts", "restarts", (deck.fit.restarts,), is_paper)
    if deck.task == SIMULATE:
        initial = None if deck.lattice.initial == RANDOM else deck.lattice.initial
        _require_free("cells", {"lattice.initial": initial, "data.path": deck.data.path, "data.drive": deck.data.drive})
        return Workload("lattice.shape", "cells", Start.of(deck, World()).shape)
    _require_free("trajectories", {"fit.initial_weights": deck.fit.initial_weights})
    return Workload("fit.trajectories", "trajectories", (deck.fit.trajectories or TRAJECTORIES,), is_paper)


def _require_free(unit: str, files: dict[str, object]) -> None:
    for key, file in files.items():
        if file is not None:
            raise InputError(f"--weak cannot grow the {unit}: {key} fixes their number. Unset it, or leave out --weak")
