"""EyeLink ASC files, as SR Research's edf2asc writes them."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError
from ...tables import read_bytes
from .mapped import SIDES
from .samples import Samples

NUMBER = r"^-?\d+([.,]\d*)?([eE][+-]?\d+)?$"
NO_DATA = 1e7  # edf2asc can be set to write 1e8 for a missing value
SCREEN_MESSAGE = re.compile(r"MSG\s.*?(GAZE|DISPLAY)_COORDS[\s=]+" + r"[\s,]+".join([r"(-?\d+(?:\.\d*)?)"] * 4))
CHUNK = 2**16  # rows whose words are held at a time


def is_asc(content: bytes, source: str) -> bool:
    return content[:8].lstrip(b"\xef\xbb\xbf").startswith(b"** ") or ".asc" in Path(source.lower()).suffixes[-2:]


def read_asc(content: bytes, source: str) -> Samples:
    """Every block of the file on one clock. An eye is missing wherever it was not tracked."""
    lines, is_sample = _lines(content)
    rows = np.flatnonzero(is_sample)
    blocks = _blocks(lines, is_sample, source)
    if not blocks or not rows.size:
        raise InputError(f"{source} has no samples under a START line. Convert the EDF file with samples and events.")
    # A last line with no line end and fewer words than the one before was cut while it was being written.
    words = [len(lines[row].as_py().split()) for row in rows[-2:]]
    cut_short = bool(is_sample[-1] and content[-1:] not in b"\r\n" and words[-1] < words[0])
    rows = rows[: len(rows) - cut_short]
    values = np.concatenate([_numbers(lines.take(rows[at : at + CHUNK])) for at in range(0, len(rows), CHUNK)])

    time, eyes = values[:, 0], np.full((len(rows), 3, 2), np.nan)  # x, y and pupil of the left and right eye
    edges = np.searchsorted(rows, [block.line for block in blocks] + [len(lines)])
    time[: edges[0]] = np.nan
    tracked, sizes = set(), set()
    for block, first, last in zip(blocks, edges, edges[1:], strict=False):
        for place, side in enumerate(block.sides if last > first else ()):
            tracked.add(side)
            eyes[first:last, :, side] = values[first:last, 1 + 3 * place : 4 + 3 * place]
        if block.rate > 1000:
            _split_milliseconds(time[first:last])
        if block.corners and last > first:
            left, top, right, bottom = block.corners
            eyes[first:last, 0] -= left
            eyes[first:last, 1] = (eyes[first:last, 1] - top) * np.sign(bottom - top)
            sizes.add(tuple(int(abs(span) + 1) // 2 * 2 for span in (right - left, bottom - top)))
    if len(sizes) > 1:
        raise InputError(f"{source} changes its screen between blocks: {sorted(sizes)}. Split it into one file each.")
    kept, attrs = np.isfinite(time), {}
    if len(tracked) == 1:
        eyes, attrs["eye"] = eyes[..., min(tracked)], SIDES[min(tracked)]
    x, y, pupil = eyes[kept].swapaxes(0, 1)
    pixels: Any = next(iter(sizes), None)
    return Samples(
        time[kept], x, y, "ms", "px", pupil, pixels=pixels, origin="top left", cut_short=cut_short, attrs=attrs
    )


def read_messages(path: str | Path) -> pd.DataFrame:
    """The messages of an ASC file: `text`, and `time` in seconds on the clock of the Gaze that it gives."""
    content = read_bytes(path)
    start = np.nanmin(read_asc(content, str(path)).time)
    found = re.findall(
        r"(?m)^MSG\s+(\d+(?:\.\d+)?)[ \t]+(?:(-?\d+)[ \t]+(?=\D))?(.*)", content.decode("utf-8", "replace")
    )
    # A number before the text says how many milliseconds before the message its event took place.
    rows = [((float(time) - int(offset or 0) - start) / 1000, text.strip()) for time, offset, text in found]
    return pd.DataFrame(rows, columns=["time", "text"])


@dataclass(frozen=True)
class _Block:
    line: int
    sides: list[int]
    rate: float
    corners: tuple[float, ...] | None  # left, top, right and bottom of the screen, in the samples' coordinates


def _lines(content: bytes) -> tuple[pa.Array, np.ndarray]:
    """The lines, without copying them, and whether each starts as a sample does: with a digit."""
    codes = np.frombuffer(content, np.uint8)
    ends = np.flatnonzero(codes[:-1] == ord("\n" if b"\n" in content else "\r")) + 1
    offsets = np.r_[0, ends, len(codes)] if content else np.zeros(1, np.int64)
    lines = pa.Array.from_buffers(
        pa.large_binary(), len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(content)]
    )
    first = codes[offsets[:-1]]
    return lines, (first >= ord("0")) & (first <= ord("9"))


def _blocks(lines: pa.Array, is_sample: np.ndarray, source: str) -> list[_Block]:
    blocks: list[_Block] = []
    screens: dict[str, tuple[float, ...]] = {}
    others = np.flatnonzero(~is_sample)
    others = others[pc.match_substring_regex(lines.take(others), "^(START|SAMPLES)|_COORDS").to_numpy(False)]
    for number, line in zip(others, lines.take(others).to_pylist(), strict=True):
        text = line.decode("utf-8", "replace")
        words = text.split()
        if screen := SCREEN_MESSAGE.match(text):
            screens[screen[1]] = tuple(map(float, screen.groups()[1:]))
        elif words[0] in ("START", "SAMPLES"):
            if words[0] == "SAMPLES" and words[1:2] in (["HREF"], ["PUPIL"]):
                raise InputError(f"{source} holds {words[1]} samples. Convert the EDF file with gaze coordinates.")
            sides = [side for side, name in enumerate(SIDES) if name.upper() in words]
            rate = re.search(r"RATE\s+(\d+)", text)
            corners = screens.get("GAZE") or screens.get("DISPLAY")
            blocks.append(_Block(number, sides, float(rate[1]) if rate else 0, corners))
    return blocks


def _numbers(lines: pa.Array) -> np.ndarray:
    """The first seven words of each line, NaN where they are no number. A line that is no sample gets no time."""
    words = pc.ascii_split_whitespace(lines.view(pa.large_string()), max_splits=7)
    starts, counts = words.offsets.to_numpy()[:-1], np.diff(words.offsets.to_numpy())
    values, is_text = np.full((len(lines), 7), np.nan), np.zeros(len(lines), bool)
    for place in range(min(7, counts.max())):
        column = words.values.take(pa.array(starts + place, mask=counts <= place)).view(pa.large_binary())
        # A dot stands for a missing value, and rows end in flags such as "..." or "I.C".
        is_blank = pc.or_(pc.starts_with(column, "."), pc.equal(pc.binary_length(column), 0))
        column = pc.if_else(is_blank, None, column)
        try:
            values[:, place] = column.cast(pa.float64()).to_numpy(False)
        except pa.ArrowInvalid:
            is_number = pc.match_substring_regex(column, NUMBER)
            digits = pc.replace_substring(pc.if_else(is_number, column, None), ",", ".")
            values[:, place] = digits.cast(pa.float64()).to_numpy(False)
            is_text |= (place < 3) & ~is_number.fill_null(True).to_numpy(False)
    values[is_text | (counts < 3), 0] = np.nan  # such as the second line of a message
    values[:, 1:][values[:, 1:] > NO_DATA] = np.nan
    return values


def _split_milliseconds(time: np.ndarray) -> None:
    """At 2000 Hz, whole-millisecond stamps come in pairs; move the second of each on by half a millisecond."""
    if len(time) > 1 and not (time % 1 > 0).any():
        second = np.r_[time[1] > time[0], time[1:] == time[:-1]]
        time += 0.5 * second
