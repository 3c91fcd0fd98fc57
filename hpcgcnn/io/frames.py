"""A simulation's frames on disk."""

import h5py


def require_shards(file: h5py.File) -> None:
    """Refuse a result whose shards are missing."""
