"""What each drawing function yields."""

from dataclasses import dataclass

from matplotlib.figure import Figure

MOST_CHANNELS = 6  # of a field, or targets of a table, that get figures


@dataclass(frozen=True)
class Plate:
    name: str  # in the file's name, so never the user's text
    title: str
    caption: str
    content: Figure | bytes  # a figure, or an animated GIF
    gif_inches: float = 0.0  # its width


def numbered(name: str, index: int, count: int) -> str:
    return name if count == 1 else f"{name}-{index + 1}"


def sentences(*parts: object) -> str:
    """A caption from the parts that apply."""
    return " ".join(part for part in parts if part and isinstance(part, str))


def left_out(count: int, what: str, most: int = MOST_CHANNELS) -> str:
    return f"Of the {count:,} {what}, the first {most:,} are drawn." if count > most else ""
