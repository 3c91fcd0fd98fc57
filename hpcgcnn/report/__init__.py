"""Summaries, equations."""
