"""The neighbourhoods that the settings and the film allow, and the steps from one to the next."""

from dataclasses import replace

from hpcgcnn.identify.candidates import Structure, Vocabulary
from hpcgcnn.identify.lattice_workshop import LEAST_SAMPLES, LatticeWorkshop
from hpcgcnn.identify.stencils import LAGS, RADII, Reach

MOST_TAPS = 260


class Neighbourhoods:
    def __init__(self, shop: LatticeWorkshop) -> None:
        fit, self._shop = shop.deck.fit, shop
        self._radii: tuple[int, ...] = RADII if fit.radius is None else (fit.radius,)
        self._lags = (fit.lags,) if fit.lags else tuple(lags for lags in LAGS if lags <= shop.lags)

    def nearest(self, radius: int, lags: int) -> Reach:
        return Reach(min(self._radii, key=lambda r: abs(r - radius)), min(self._lags, key=lambda n: abs(n - lags)))

    def around(self, structure: Structure) -> list[Structure]:
        """The structure in the other vocabulary, and then one step larger in space, in time, or in both."""
        radii, lags = self._radii, self._lags
        r, n = radii.index(structure.reach.radius), lags.index(structure.reach.lags)
        moves = ((r + 1, n), (r, n + 1), (r + 1, n + 1), (r - 1, n + 1))
        reaches = [Reach(radii[r], lags[n]) for r, n in moves if 0 <= r < len(radii) and n < len(lags)]
        other = Vocabulary.CELLS if structure.vocabulary == Vocabulary.DIFFERENCES else Vocabulary.DIFFERENCES
        return [replace(structure, vocabulary=other), *(replace(structure, reach=reach) for reach in reaches)]

    def is_feasible(self, structure: Structure) -> bool:
        small = structure.reach <= self.nearest(1, 1) or len(self._shop.taps(structure)) <= MOST_TAPS
        return small and len(self._shop.pairs(structure, LEAST_SAMPLES)[0].T) >= LEAST_SAMPLES
