"""Boiko's parallel trajectories of gradient descent."""
