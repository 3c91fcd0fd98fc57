"""Forecasts beside those of the tools that a user would try instead, and the study of the reversal verdict."""
