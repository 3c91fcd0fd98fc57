"""Standard errors of least-squares coefficients, by resampling whole blocks of space and time."""

import numpy as np

from hpcgcnn.simulation.sampling import Places

BLOCKS = 64  # few, so that each is long beside the correlation between cells
LEAST_BLOCKS = 8
REPLICATES = 200
RANK_CUTOFF = 1e-11  # combinations of the columns that vary less than this, relatively, are not determined
UNDETERMINED = 1e-6  # a coefficient that has this much of itself in such a combination
RIDGE = 1e-6  # keeps a replicate solvable when it misses every block in which some column lives


def blocks_of(places: Places) -> np.ndarray:
    """The block that each place lies in. Time and each axis of space are cut into equally many stretches."""
    moments = places.clips * (places.times.max() + 1) + places.times
    ranks = [np.unique(along, return_inverse=True)[1] for along in (moments, *places.cells.T)]
    ranks.sort(key=np.max)
    blocks, count = np.zeros(len(places), int), 1
    for done, rank in enumerate(ranks):  # short axes first: the long ones make up for what those cannot give
        length = int(rank.max()) + 1
        stretches = min(length, max(round((BLOCKS / count) ** (1 / (len(ranks) - done))), 1))
        blocks, count = blocks * stretches + rank * stretches // length, count * stretches
    return blocks


def standard_errors(columns: np.ndarray, y: np.ndarray, blocks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Of the coefficients of y on `columns`, (rows, terms). Infinite where the rows do not determine one."""
    members = [blocks == block for block in np.unique(blocks)]
    if len(members) < LEAST_BLOCKS or len(y) <= 2 * columns.shape[1]:
        return np.full(columns.shape[1], np.inf)
    norms = np.linalg.norm(columns, axis=0).clip(np.finfo(float).tiny)
    # An orthonormal basis keeps the replicates' normal equations well conditioned.
    basis, strengths, directions = np.linalg.svd(columns / norms, full_matrices=False)
    seen = strengths > RANK_CUTOFF * strengths[0]
    basis = basis[:, seen]
    residual = y - basis @ (y @ basis)
    grams = np.array([basis[rows].T @ basis[rows] for rows in members])
    scores = np.array([residual[rows] @ basis[rows] for rows in members])

    draws = rng.multinomial(len(members), np.full(len(members), 1 / len(members)), REPLICATES)
    ridge = RIDGE * np.eye(basis.shape[1])
    shifts = np.array([np.linalg.solve(np.tensordot(counts, grams, 1) + ridge, counts @ scores) for counts in draws])
    errors = ((shifts / strengths[seen]) @ directions[seen]).std(axis=0)
    return np.where(np.linalg.norm(directions[~seen], axis=0) > UNDETERMINED, np.inf, errors / norms)
