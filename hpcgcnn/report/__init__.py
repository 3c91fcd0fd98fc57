"""Summaries, equations and figures."""
