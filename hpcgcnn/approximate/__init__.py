"""Fitting a function to a table, by the thesis's method or the default."""
