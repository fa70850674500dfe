"""What every format is read into, and the one way from there to a Gaze."""

import logging
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...errors import InputError, reject_arguments, require_choice
from ..core import Gaze
from ..screen import Screen

TICKS_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
UNITS = ("deg", "rad", "px", "mm", "fraction")
RATES = (5, 25_000)  # Hz; outside these, the time unit is wrong

log = logging.getLogger("gazelab")


@dataclass
class Samples:
    """A file's samples in its own order and units. For two eyes, `x`, `y` and `pupil` have two columns."""

    time: np.ndarray
    x: np.ndarray
    y: np.ndarray
    time_unit: str
    unit: str | None  # None where the file does not say
    pupil: np.ndarray | None = None
    target: np.ndarray | None = None
    label: np.ndarray | None = None
    pixels: tuple[int, int] | None = None  # the screen's, where the file states them
    origin: str | None = None  # where the format fixes it
    cut_short: bool = False  # the recording was interrupted in the middle of a row
    attrs: dict[str, Any] = field(default_factory=dict)

    def drop(self, invalid: np.ndarray) -> None:
        """Make the positions in these rows missing."""
        self.x = np.where(invalid if self.x.ndim == 1 else invalid[:, None], np.nan, self.x)


def to_gaze(samples: Samples, source: str, screen: Screen | None = None) -> Gaze:
    """Convert to seconds and degrees."""
    ticks = TICKS_A_SECOND[require_choice("time_unit", samples.time_unit, TICKS_A_SECOND)]
    timed = np.isfinite(samples.time)
    if not ((np.isfinite(samples.x) & np.isfinite(samples.y)).T & timed).any():
        raise InputError(f"{source} has no valid sample: its times or positions are all missing. Leave it out.")
    first = samples.time[timed.argmax()]
    time = (samples.time - first) / ticks  # subtracted first, since epoch nanoseconds have more digits than a float
    x, y, target = _degrees(samples, source, screen)
    pupil = (
        None
        if samples.pupil is None
        else np.where((samples.pupil > 0) & (samples.pupil < np.inf), samples.pupil, np.nan)
    )
    extras = {"pupil": pupil, "target": target, "label": samples.label}
    extras = {name: values for name, values in extras.items() if values is not None and not np.isnan(values).all()}
    _require_rate(time, source, samples.time_unit)
    try:
        gaze = Gaze.from_arrays(time, x, y, **extras, start=float(first / ticks + np.nanmin(time)))
        gaze = gaze.assign_attrs(**samples.attrs)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    if samples.cut_short:
        log.warning("%s stops in the middle of its last row, which was left out.", source)
        gaze = gaze.assign_attrs(cut_short=True)
    if repairs := gaze.attrs.get("repairs"):
        log.warning("%s: %s.", source, ", ".join(f"{kind.replace('_', ' ')}: {n:,}" for kind, n in repairs.items()))
    return gaze


def _require_rate(time: np.ndarray, source: str, time_unit: str) -> None:
    steps = np.abs(np.diff(time[:2000]))
    steps = steps[steps > 0]
    if steps.size > 20 and not RATES[0] <= (rate := 1 / np.median(steps)) <= RATES[1]:
        raise InputError(
            f"{source} would run at {rate:.3g} Hz with its time in {time_unit!r}. "
            f"Give the right time_unit: {', '.join(map(repr, TICKS_A_SECOND))}."
        )


def _degrees(samples: Samples, source: str, screen: Screen | None) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    x, y, target = samples.x, samples.y, samples.target
    # A screen implies pixels, unless the numbers are too small to be.
    unit = samples.unit or ("px" if screen and np.nanmax(np.abs(x)) > 60 else None)
    if unit is None:
        raise InputError(
            f'{source} does not say what unit its positions are in. Give unit="deg" or "rad"; or unit="px", "mm" or '
            '"fraction" with screen=gazelab.Screen(pixels=..., size_mm=..., distance_mm=...).'
        )
    if require_choice("unit", unit, UNITS) == "rad":
        x, y, target = np.degrees(x), np.degrees(y), None if target is None else np.degrees(target)
    if unit in ("deg", "rad"):
        if _mostly(np.abs(x[::7]) + np.abs(y[::7]) > 180, x[::7]):
            raise InputError(
                f"{source}: most positions are too large to be in {unit!r}. "
                'If they are pixels, give unit="px" and screen=gazelab.Screen(...).'
            )
        reject_arguments(f"the positions of {source} are in {unit!r}", screen=screen)
        return x, y, target
    if screen is None:
        pixels = samples.pixels or "(width, height)"
        raise InputError(
            f"{source} has positions on a screen whose size and distance it does not give. To get degrees, pass "
            f"screen=gazelab.Screen(pixels={pixels}, size_mm=(width, height), distance_mm=...)."
        )
    # Some programs write the last pixel's number and some the count, so the two may differ by one.
    if samples.pixels and np.abs(np.subtract(samples.pixels, screen.pixels)).max() > 1:
        raise InputError(f"{source} was recorded at {samples.pixels} pixels, not {screen.pixels}. Correct the Screen.")
    screen = replace(screen, origin=samples.origin or screen.origin)
    if screen.origin is None and _mostly((x < 0) | (y < 0), x):
        raise InputError(
            f"{source}: most positions are negative, so (0, 0) is hardly the top left. "
            'Give the Screen an origin: "center" (y up), "center, y down" or "top left".'
        )
    if target is not None:
        target = np.column_stack(screen.degrees(target[:, 0], target[:, 1], unit))
    return *screen.degrees(x, y, unit), target


def _mostly(condition: np.ndarray, values: np.ndarray) -> bool:
    return bool(2 * np.count_nonzero(condition) > np.count_nonzero(np.isfinite(values)))
