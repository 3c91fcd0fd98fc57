"""The default method: choose a law's whole structure from the data. docs/auto.md describes the search."""

from hpcgcnn.training.auto.noise import estimate_noise
from hpcgcnn.training.auto.table import fit_table
from hpcgcnn.training.auto.verdict import fit_law

__all__ = ["estimate_noise", "fit_law", "fit_table"]
