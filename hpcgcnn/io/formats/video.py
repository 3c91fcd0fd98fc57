"""Video, through PyAV."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hpcgcnn.io.arrays import StoredArray
from hpcgcnn.io.axes import COLOUR
from hpcgcnn.io.formats.access import TRUNCATED, Decode, extra, framewise
from hpcgcnn.io.labels import UNEVEN, Coordinate

# Containers that hold their own frames. FFmpeg also knows playlists, which name other files and addresses.
OPTIONS = {
    "format_whitelist": "mov,matroska,avi,mpeg,mpegvideo,mpegts,asf,ogg,yuv4mpegpipe",
    "protocol_whitelist": "file",
}
UNTIMED = ("mpeg", "mpegvideo")  # where FFmpeg only guesses most frames' times
TURNS = {90: 8, 180: 3, 270: 6}  # EXIF's orientation, by the degrees anticlockwise at which a video is shown
NEAR_FRAMES = 250  # up to here, decoding onwards costs no more than seeking: encoders space key frames so


def _opened(path: Path) -> Any:
    av = extra("av", "video", path)
    try:
        return av.open(str(path.absolute()), container_options=OPTIONS)
    except (av.FFmpegError, OSError):
        raise ValueError("it is truncated or damaged, or is not a video") from None


def arrays_in(path: Path) -> dict[str, StoredArray]:
    with _opened(path) as container:
        if not container.streams.video or not getattr(container.streams.video[0].codec_context, "format", None):
            raise ValueError("it holds no video that can be decoded")
        stream = container.streams.video[0]
        (ticks, can_seek), rate = _ticks(container, stream), float(stream.guessed_rate or stream.average_rate or 0)
        seconds = np.array(ticks) * float(stream.time_base) if None not in ticks else np.arange(len(ticks)) / rate
        _require_whole(stream, len(ticks), seconds[-1], rate)
        codec = stream.codec_context
        samples, is_lossy = codec.format.components, not codec.format.is_rgb
        is_grey, is_deep = len(samples) <= 2 and not codec.format.has_palette, samples[0].bits > 8
        pixels = (f"gray{samples[0].bits}le" if is_deep else "gray") if is_grey else ("rgb48le" if is_deep else "rgb24")
        frame, dtype = (codec.height, codec.width, *[3] * (not is_grey)), np.dtype("<u2" if is_deep else "u1")
    with _opened(path) as container:
        rotation = next((each.rotation for each in container.decode(video=0)), 0)
    seconds -= seconds[0]
    if rate and np.abs(seconds * rate - np.round(seconds * rate)).max() < UNEVEN:  # containers round to milliseconds
        seconds = np.round(seconds * rate) / rate

    def open_it(stack: ExitStack) -> Decode:
        return _Player(path, np.array(ticks) if can_seek else None, pixels, stack).frame

    fetch, labels = framewise(open_it, seconds.shape, frame, dtype), ("time", "y", "x", COLOUR)[: 1 + len(frame)]
    array = StoredArray(str(path), (len(ticks), *frame), dtype, fetch, labels, is_sequential=True, is_lossy=is_lossy)
    return {"": replace(array, coordinates={"t": Coordinate.of(seconds, "s")}).oriented(TURNS.get(rotation % 360, 1))}


def _ticks(container: Any, stream: Any) -> tuple[list[Any], bool]:
    """When each frame is shown, or None; and whether a decoded frame can be known by that. No frame is decoded."""
    ticks, is_avi = [], container.format.name == "avi"  # which stores only the order of decoding
    for packet in container.demux(stream):
        if packet.is_corrupt:
            raise ValueError(f"{TRUNCATED} or damaged")
        if packet.size and not packet.is_discard:
            ticks.append(None if container.format.name in UNTIMED else packet.dts if is_avi else packet.pts)
    if not ticks:
        raise ValueError("it holds no frames")
    return (ticks, False) if None in ticks else (sorted(ticks), not is_avi)


def _require_whole(stream: Any, count: int, last: float, rate: float) -> None:
    """FFmpeg takes the end of the file for the end of the video, whatever its header promises."""
    if stream.container.format.name == "avi":
        promised = stream.frames * float(stream.time_base)
    elif stream.frames:
        promised = float((stream.duration or 0) * stream.time_base) if count < stream.frames else 0
    else:
        clock = stream.metadata.get("DURATION", "0").split(":")
        promised = sum(float(part) * 60**power for power, part in enumerate(reversed(clock)))
        promised = promised or (len(stream.container.streams) == 1) * (stream.container.duration or 0) / 1e6
    if rate and promised - last > (2 - UNEVEN) / rate:
        raise ValueError(f"{TRUNCATED}: it declares {promised:g} s, but its last frame is at {last:g} s")


class _Player:
    """Decodes onwards from where it is, and goes to a key frame if it must turn back or the way is long."""

    def __init__(self, path: Path, ticks: np.ndarray | None, pixels: str, stack: ExitStack) -> None:
        self.path, self.ticks, self.pixels, self.stack = path, ticks, pixels, stack
        self._frames = self._from(0)
        self._next = 0

    def _from(self, number: int) -> Iterator[tuple[int, Any]]:
        self.stack.close()
        container = self.stack.enter_context(_opened(self.path))
        stream = container.streams.video[0]
        stream.codec_context.options = {"err_detect": "crccheck+explode"}
        if self.ticks is None or number < NEAR_FRAMES:
            return enumerate(container.decode(stream))
        ticks = self.ticks
        container.seek(int(ticks[number]), stream=stream)
        return ((int(np.searchsorted(ticks, frame.pts or 0)), frame) for frame in container.decode(stream))

    def frame(self, number: int) -> np.ndarray:
        is_far = self.ticks is not None and number > self._next + NEAR_FRAMES
        if number < self._next or is_far:
            self._frames = self._from(number)
        found, frame = next((pair for pair in self._frames if pair[0] >= number), (-1, None))
        if found != number:  # some containers seek only roughly
            self._frames = self._from(0)
            found, frame = next((pair for pair in self._frames if pair[0] == number), (-1, None))
        if frame is None or frame.is_corrupt:
            raise ValueError(f"{TRUNCATED} or damaged at frame {number}")
        self._next = number + 1
        return frame.to_ndarray(format=self.pixels)
