"""The default method: choose a law's whole structure from the data. docs/auto.md describes the search."""

from hpcgcnn.identify.noise import estimate_noise
from hpcgcnn.identify.table import fit_table
from hpcgcnn.identify.verdict import fit_law

__all__ = ["estimate_noise", "fit_law", "fit_table"]
