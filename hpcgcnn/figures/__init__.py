"""Figures and the HTML report, drawn from result files alone. Importing a module of this package loads matplotlib."""
