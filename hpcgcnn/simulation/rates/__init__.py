"""Differential equations: their terms, two schemes in space, and the sub-steps in time."""
