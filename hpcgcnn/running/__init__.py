"""The one loop that every long computation runs in, and its observers: progress, checkpoints, stopping."""
