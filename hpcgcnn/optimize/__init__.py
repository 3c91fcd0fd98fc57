"""Optimisers that know nothing of films or series: swarms, descent, least squares and sparse regression."""
