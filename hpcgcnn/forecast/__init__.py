"""Forecasting: a series in, a forecaster out, by the default search or as in Boiko's thesis."""
