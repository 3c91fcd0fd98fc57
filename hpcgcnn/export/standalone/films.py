"""Frames as a user gives them, for the modules of maps and of differential equations."""

import numpy as np


def as_film(frames: np.ndarray, channels: int, space: str, name: str) -> np.ndarray:
    """As (time, channel, *space)."""
    film: np.ndarray = np.ma.filled(np.ma.asarray(frames, float), np.nan)
    axes = ["channel"] * (channels > 1) + list(space)
    if film.ndim - len(axes) not in (0, 1) or (channels > 1 and film.shape[-len(axes)] != channels):
        raise ValueError(f"{name} must be ([time], {', '.join(axes)}), with {channels} channel(s), not {film.shape}")
    return film.reshape(-1, channels, *film.shape[-len(space) :])


def with_drive(
    frames: np.ndarray, drive: np.ndarray | None, steps: int, channels: int, drive_channels: int, space: str
) -> tuple[np.ndarray, np.ndarray]:
    """Both as films. Without a drive, its film has no channels."""
    if (drive is None) == bool(drive_channels):
        raise ValueError(f"this law reads {drive_channels} channels of a drive")
    film = as_film(frames, channels, space, "frames")
    drives = film[:1, :0] if drive is None else as_film(drive, drive_channels, space, "drive")
    if 1 < len(drives) < len(film) - 1 + steps:
        raise ValueError(f"the drive has {len(drives)} frames, and these steps need {len(film) - 1 + steps}")
    return film, drives
