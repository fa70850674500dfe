"""Plots of head-worn sessions: routes, speeds, time lines, turns and calibration."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import cycle
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from .. import clock
from ..corpus import Corpus
from ..errors import InputError
from ..gaze.thumbnail import peaks
from ..session import motion, rotation
from ..session.core import Session
from .style import BLUE, GREEN, GREY, HALF, INK, ORANGE, PINK, RED, WIDE, colours, frame

Walks = Session | Mapping[str, Session]

MOST_POINTS = 60_000  # on one map
AROUND_TURN = np.linspace(-4, 3, 71)  # seconds


def _named(walks: Walks) -> Mapping[str, Session]:
    return walks if isinstance(walks, Mapping) else {_one(walks).name: walks}


def _one(session: Any) -> Session:
    if not isinstance(session, Session):
        raise InputError(f"This plot needs a Session, not a {type(session).__name__}. Choose one: walks[name].")
    return session


def _readable(walks: Walks, function: Callable[[Session], Any], description: str) -> dict[str, Any]:
    corpus = walks if isinstance(walks, Corpus) else Corpus.from_recordings(_named(walks))
    return {name: result for name, result in corpus.map(function, description) if not isinstance(result, InputError)}


def _title(text: str, walks: Walks) -> str:
    mark = walks.mark if hasattr(walks, "mark") else next((walk.mark for walk in walks.values() if walk.mark), "")
    return f"{text} ({mark})" if mark else text


def _outline(session: Session, points: int) -> np.ndarray:
    """x and z along the route, with NaN at each break."""
    step, position = max(1, len(session) // points), session.values("position")[:, ::2]
    parts = [
        np.vstack([position[start:stop:step], position[stop - 1], [np.nan] * 2]) for start, stop in session.stretches()
    ]
    return np.vstack([*parts, [np.nan] * 2]).astype(np.float32)


def routes(walks: Walks) -> hv.Overlay:
    """Routes from above, with x rightwards and z upwards, so a left turn bends left. A dot marks each start.

    Each is drawn in its own coordinates; sessions share a map only if their tracker shared an origin.
    """
    lines = _readable(walks, partial(_outline, points=min(1500, MOST_POINTS // len(_named(walks)) + 2)), "Routes")
    lines = {name: line for name, line in lines.items() if len(line) > 1}
    if not lines:
        raise InputError("No session has a usable position to draw. See check().")
    colour, axes = colours(lines), [hv.Dimension(axis, label=f"{axis} (m)") for axis in "xz"]
    paths = [
        {"x": line[:, 0], "z": line[:, 1], "session": name, "colour": colour[name]} for name, line in lines.items()
    ]
    starts = [(*line[0], colour[name]) for name, line in lines.items()]
    everything = np.vstack(list(lines.values()))
    low, high = np.nanmin(everything, axis=0), np.nanmax(everything, axis=0)
    reach = 0.54 * max((high - low).max(), 1)
    limits = {
        f"{axis}lim": (middle - reach, middle + reach) for axis, middle in zip("xy", (low + high) / 2, strict=True)
    }
    path = hv.Contours(paths, axes, ["session", "colour"]).opts(
        color="colour", line_width=2, alpha=0.8, show_legend=False, tools=["hover"], hover_tooltips=["session"]
    )
    dots = hv.Points(starts, axes, "colour").opts(color="colour", size=8, line_color="white", show_legend=False)
    title = _title(next(iter(lines)) if len(lines) == 1 else f"{len(lines)} routes", walks)
    # Equal borders keep the map square, whatever the labels need.
    return (path * dots).opts(**frame(title, HALF, HALF, border=55, **limits))


def speeds(statistics: pd.DataFrame) -> hv.Overlay:
    """Each session's median speed, middle half and middle 90%, in order (EgoTraj's figure 2c).

    Takes the table that `walk_statistics` gives.
    """
    if "median_speed" not in getattr(statistics, "columns", ()):
        raise InputError("speeds() draws a table of statistics. Pass gazelab.walk_statistics(walks).")
    table = statistics.dropna(subset="median_speed").sort_values("median_speed")
    rank = np.arange(1, len(table) + 1)
    x, y = hv.Dimension("rank", label="sessions, by median speed"), hv.Dimension("speed", label="speed (m/s)")
    width = float(np.clip(260 / max(len(table), 1), 1, 10))
    bars = [
        hv.Segments((rank, table[low], rank, table[high]), [x, y, "x1", "y1"]).opts(
            color=BLUE, line_width=size, alpha=0.45
        )
        for low, high, size in [("speed_5", "speed_95", 1), ("speed_25", "speed_75", width)]
    ]
    medians = hv.Scatter((rank, table["median_speed"], table.index), x, [y, "session"])
    medians = medians.opts(color=INK, size=max(2.5, 0.6 * width), tools=["hover"], hover_tooltips=["session", "speed"])
    title = "Walking speed" + " (simulated)" * bool(statistics.attrs.get("simulated"))
    return hv.Overlay([*bars, medians]).opts(**frame(title, HALF, HALF, ylim=(0, None), xlim=(0, len(table) + 1)))


def timeline(session: Session) -> hv.Layout:
    """Speed, and the direction of gaze and of the head, against time. The faults of `check` are shaded."""
    time, faults = hv.Dimension("session_time", label="time (s)"), _one(session).check(decode=False)
    is_broken = np.append(False, session.jumps() | clock.gaps(session.time)) | session.bad

    def curve(values: np.ndarray, quantity: hv.Dimension, colour: str, label: str = "") -> hv.Curve:
        values = np.where(is_broken, np.nan, values)
        rows = peaks(values, 2000)
        return hv.Curve((session.time[rows], values[rows]), time, quantity, label=label).opts(
            color=colour, line_width=1.3
        )

    head = rotation.heading(session.values("rotation"))
    head[np.isfinite(head)] = np.unwrap(head[np.isfinite(head)], period=360)
    gaze = head + _wrapped(rotation.yaw_pitch(session.values("gaze_direction"))[:, 0] - head)
    speed, yaw = hv.Dimension("ground_speed", label="speed (m/s)"), hv.Dimension("yaw", label="yaw (°, right is up)")
    panels = [
        [curve(session.speed().values, speed, INK)],
        [curve(gaze, yaw, ORANGE, "gaze"), curve(head, yaw, BLUE, "head")],
    ]
    for panel, quantity in zip(panels, (speed, yaw), strict=True):
        values = np.concatenate([line.dimension_values(1) for line in panel] + [[0] * (panel is panels[0])])
        low, high = (np.nanmin(values), np.nanmax(values)) if np.isfinite(values).any() else (0, 1)
        for (fault, rows), colour in zip(faults.groupby("fault"), cycle([RED, PINK, GREY, GREEN]), strict=False):
            boxes = (rows["time"], np.full(len(rows), low), rows["time"] + rows["duration"], np.full(len(rows), high))
            shade = hv.Rectangles(boxes, [time, quantity, "until", f"{quantity.name}_top"], label=fault)
            panel.append(
                shade.opts(
                    color=colour, line_color=colour, fill_alpha=0.15, line_alpha=0.7, show_legend=panel is panels[1]
                )
            )
    top = hv.Overlay(panels[0]).opts(
        **frame(session.title, WIDE, 190, xlabel="", show_legend=False, ylim=(0, None), padding=(0, 0.08))
    )
    bottom = hv.Overlay(panels[1]).opts(**frame("", WIDE, 230, legend_position="right", padding=(0, 0.08)))
    return (top + bottom).cols(1)


def _wrapped(degrees: np.ndarray) -> np.ndarray:
    return (degrees + 180) % 360 - 180


def _turn_curves(session: Session) -> list[np.ndarray]:
    """For each turn, the yaw of gaze, head and path around its middle, from the halfway direction towards the turn."""
    looks = session.values("gaze_direction"), rotation.rotate(session.values("rotation"), rotation.FORWARD)
    curves, stretches = [], session.stretches()
    for turn in session.turns().itertuples():
        start, stop = stretches[np.searchsorted(stretches[:, 0], session.row(turn.time), "right") - 1]
        time, position = session.time[start:stop], session.values("position")[start:stop]
        velocity = motion.slope(time, position[:, 2] + 1j * position[:, 0], motion.STRIDE)
        yaws = [rotation.yaw_pitch(look[start:stop])[:, 0] for look in looks]
        yaws.append(np.where(np.abs(velocity) >= motion.STATIONARY, np.angle(velocity, deg=True), np.nan))
        offsets = [_wrapped(yaw - np.interp(turn.middle, time, yaws[2])) * np.sign(turn.angle) for yaw in yaws]
        curves.append(np.array([np.interp(turn.middle + AROUND_TURN, time, row, np.nan, np.nan) for row in offsets]))
    return curves


def gaze_lead(walks: Walks) -> hv.Overlay:
    """Gaze, head and path through the median turn, with the middle half of all turns shaded."""
    curves = np.reshape(
        [curve for found in _readable(walks, _turn_curves, "Turns").values() for curve in found],
        (-1, 3, len(AROUND_TURN)),
    )
    x, y = (
        hv.Dimension("turn_time", label="time from the turn's middle (s)"),
        hv.Dimension("turned", label="yaw from halfway (°)"),
    )
    layers = []
    for row, (name, colour) in enumerate([("gaze", ORANGE), ("head", BLUE), ("path", INK)]):
        low, middle, high = pd.DataFrame(curves[:, row]).quantile([0.25, 0.5, 0.75]).to_numpy()
        known = np.isfinite(middle)
        band = hv.Area((AROUND_TURN[known], low[known], high[known]), x, [y, "high"])
        layers += [
            band.opts(color=colour, alpha=0.13, line_alpha=0),
            hv.Curve((AROUND_TURN, middle), x, y, label=name).opts(color=colour),
        ]
    return hv.Overlay(layers).opts(**frame(_title(f"{len(curves):,} turns", walks), legend_position="top_left"))


def calibration(session: Session) -> hv.Layout:
    """The dots found in the video beside the places that the calibration gives, and the video's lag."""
    if (fit := _one(session).calibration) is None:
        raise InputError(f"{session.name} is not calibrated. Pass session.calibrate().")
    dots, lags = session.values("gaze_dot"), session.values("video_lag")
    rows = np.flatnonzero(np.isfinite(dots[:, 0]))
    times = session.time[rows] + np.nan_to_num(lags[rows])
    mapped = tuple(np.interp(times, session.time, column) for column in session.values("gaze_pixel").T)
    axes = [hv.Dimension(axis, label=f"{axis} (px)") for axis in "uv"]
    points = hv.Points(dots[rows], axes, label="dot in the video").opts(color=RED, size=6, alpha=0.5) * hv.Points(
        mapped, axes, label="calibrated gaze"
    ).opts(color=INK, size=2)
    title = _title(f"Held-out error {fit.error:.1f} px", session)
    points = points.opts(**frame(title, invert_yaxis=True, legend_position="top_left", padding=(0.05, 0.25)))
    shown = peaks(lags, 500)
    lag = hv.Curve((session.time[shown], 1000 * lags[shown]), ("lag_time", "time (s)"), ("lag", "lag (ms)"))
    reach = 1200 * max(np.abs(np.nan_to_num(lags)).max(), 0.05)
    return points + lag.opts(color=BLUE, **frame(_title("Lag of the video", session), ylim=(-reach, reach)))


def filmstrip(session: Session, times: Iterable[float] | None = None, columns: int = 4) -> Image.Image:
    """Frames at some times in seconds, by default eight, with a green ring at the calibrated gaze where it is known."""
    filmed = np.flatnonzero(_one(session).has_video)
    if times is None:  # without video, row 0 raises the error that says why
        times = session.time[filmed[(np.linspace(0.04, 0.96, 8) * len(filmed)).astype(int)] if filmed.size else [0]]
    rows = [session.row(time) for time in times]
    if not rows or columns < 1:
        raise InputError(f"Can't lay out {len(rows)} frames in {columns} columns. Give one or more of each.")
    width, tiles = WIDE // columns, []
    for row, picture in zip(rows, session.frames(rows), strict=True):
        tile = Image.fromarray(picture)
        if "gaze_pixel" in session and np.isfinite(pixel := session.values("gaze_pixel")[row]).all():
            ImageDraw.Draw(tile).circle(
                pixel.tolist(), 0.036 * tile.height, outline="#22e06b", width=tile.height // 110 + 1
            )
        tile = tile.resize((width, round(width * tile.height / tile.width)), Image.Resampling.LANCZOS)
        caption = f"{session.time[row]:.1f} s" + f", {session.mark}" * bool(session.mark)
        ImageDraw.Draw(tile).text((6, 4), caption, "white", font_size=12, stroke_width=2, stroke_fill="#222222")
        tiles.append(tile)
    height = tiles[0].height
    sheet = Image.new(
        "RGB", (min(columns, len(tiles)) * (width + 2), -(-len(tiles) // columns) * (height + 2)), "white"
    )
    for number, tile in enumerate(tiles):
        sheet.paste(tile, (number % columns * (width + 2), number // columns * (height + 2)))
    return sheet
