"""Stepping a law on a lattice that is decomposed among ranks."""
