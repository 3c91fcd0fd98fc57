"""Stencils, boundaries, laws, and stepping them on a lattice that is cut among ranks."""
