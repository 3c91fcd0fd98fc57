"""Measurements of speed and accuracy. Run each as `python -m benchmarks.NAME`."""

import json
from pathlib import Path

DECKS = Path(__file__).resolve().parent.parent / "input_decks"


def report(**figures: object) -> None:
    """Print one JSON object on a line."""
    rounded = {name: float(f"{v:.4g}") if isinstance(v, float) else v for name, v in figures.items()}
    print(json.dumps(rounded, default=lambda array: array.tolist()), flush=True)
