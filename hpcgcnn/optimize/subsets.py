"""The few columns of a library that explain a target best, where stand-ins would mislead forward selection."""

import numpy as np

BEAM = 8  # subsets of each size whose neighbours are tried
PATIENCE = 4  # sizes beyond the best, since some columns only help together
INDEPENDENT = 1e-7  # the least share of its square that a new column has outside the chosen ones
Subset = tuple[int, ...]


def best_subsets(gram: np.ndarray, prices: np.ndarray, floor: float, most: int) -> tuple[list[Subset], int]:
    """The best subset of each size, and the best size, by log(squared error + floor) + the prices of its columns.

    The target is the last in `gram`, and all have about unit length. A beam search adds and removes columns.
    """
    gram, moments, energy = gram[:-1, :-1], gram[-1, :-1], gram[-1, -1]
    merits: list[dict[Subset, float]] = [{(): np.log(max(energy, 0) + floor)}, *({} for _ in range(most))]
    tried: set[Subset] = set()

    def offer(subset: Subset, squares: float) -> None:
        merits[len(subset)].setdefault(subset, np.log(max(squares, 0) + floor) + prices[list(subset)].sum())

    def try_neighbours(subset: Subset) -> None:
        chosen = list(subset)
        inverse = np.linalg.inv(gram[np.ix_(chosen, chosen)])
        coefficients = inverse @ moments[chosen]
        squares = energy - coefficients @ moments[chosen]
        for k, loss in enumerate(coefficients**2 / np.diag(inverse)):
            offer(subset[:k] + subset[k + 1 :], squares + loss)
        left = np.diag(gram) - np.sum(gram[chosen] * (inverse @ gram[chosen]), axis=0)
        left[chosen] = 0
        new = np.flatnonzero(left > INDEPENDENT)
        after = np.maximum(squares - (moments - coefficients @ gram[chosen])[new] ** 2 / left[new], 0)
        for k in np.argsort(np.log(after + floor) + prices[new], kind="stable")[: BEAM * (len(subset) < most)]:
            offer(tuple(sorted((*subset, int(new[k])))), after[k])

    while True:
        leaders = [sorted(of_size, key=of_size.__getitem__)[:BEAM] for of_size in merits if of_size]
        best = int(np.argmin([merits[size][each[0]] for size, each in enumerate(leaders)]))
        if not (due := [subset for each in leaders[: best + PATIENCE] for subset in each if subset not in tried]):
            return [each[0] for each in leaders], best
        tried.update(due)
        for subset in due:
            try_neighbours(subset)
