"""The map from eye-in-head angles to pixels, and the video's lag, both fitted to the dots burnt into the video."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import clock
from ..errors import InputError
from ..progress import progress
from . import layout
from .annotations import locate, move_records

if TYPE_CHECKING:
    from .core import Session

LEAST_DOTS = 20
MAX_LAG = 2.0  # seconds searched on each side
BURST, BURST_STEP = 12, 4  # frames are read in short runs, which spares most of the seeking
SPAN_DOTS = 48  # for one estimate of the lag
FOLDS = 5
BASES = ("angles", "tangents")
WORST_ERROR = 0.05  # of the picture's height: beyond it, the dots don't follow the gaze


class MismatchError(InputError):
    """The video has dots, but no map takes the gaze to them."""


class Calibration(NamedTuple):
    """A quadratic map from yaw and pitch to pixels, and how well it does.

    With the `basis` "angles" the quadratic is in yaw and pitch, as in EgoTraj; with "tangents" it is in their
    tangent-plane coordinates, which is exact for a lens without distortion. The errors are pixels on held-out dots.
    The frame of the row at time t shows the gaze of t + `lag`, and the lag grows by `drift` seconds a second.
    """

    coefficients: list[list[float]]  # (1, a, b, a², ab, b²) by (u, v)
    basis: str
    width: int
    height: int
    error: float  # median
    error_90: float
    dots: int
    outliers: int
    lag: float  # at the first frame; NaN if the eyes moved too little to tell
    drift: float

    def pixels(self, angles: np.ndarray) -> np.ndarray:
        """(u, v) for yaw and pitch in degrees."""
        return _terms(angles, self.basis) @ np.array(self.coefficients)


class Dots(NamedTuple):
    rows: np.ndarray
    pixels: np.ndarray
    shape: tuple[int, ...]  # of a picture
    unreadable: tuple[int, ...] = ()  # rows


def calibrate(session: Session, frames: int, max_lag: float) -> Session:
    if not (frames >= LEAST_DOTS and 0 <= max_lag <= 30):
        raise InputError(f"Can't use frames={frames}, max_lag={max_lag}. Give {LEAST_DOTS} or more, and 0 to 30 s.")
    return fit(session, find_dots(session, frames), max_lag)


def find_dots(session: Session, frames: int) -> Dots:
    """The dots in about so many frames, spread over the session."""
    from .dot import find_dots as in_picture

    rows = np.flatnonzero(session.has_video & ~session.bad)
    if not rows.size:
        session.frame(0)  # says why there is none
        raise InputError(f"Every row of {session.name} that has a frame is marked bad. Restore some with mark_bad.")
    if len(rows) > frames * BURST_STEP:
        starts = np.linspace(0, len(rows) - BURST * BURST_STEP, -(-frames // BURST)).astype(int)
        rows = rows[np.unique(starts[:, None] + np.arange(BURST) * BURST_STEP)]
    else:
        rows = rows[:: -(-len(rows) // frames)]
    found, shape, unreadable = {}, (0, 0), []
    for row in progress(rows, "Finding gaze dots", unit="frame"):
        try:
            picture = session.frame(row)
        except InputError:
            unreadable.append(int(row))
            continue
        found[row], shape = in_picture(picture), picture.shape[:2]
    in_left = {row: [dot for dot in dots if dot.u < shape[1] / 2] for row, dots in found.items()}
    twice = sum(0 < len(in_left[row]) < len(dots) for row, dots in found.items())
    if twice > sum(map(bool, found.values())) / 2:  # side-by-side stereo: follow the left eye's dot
        found = in_left
    seen = {row: dots[0][:2] for row, dots in found.items() if dots}
    return Dots(np.array(list(seen), int), np.reshape(list(seen.values()), (-1, 2)), shape, tuple(unreadable))


def fit(session: Session, dots: Dots, max_lag: float) -> Session:
    """A session with the variables `gaze_pixel`, `gaze_dot` and `video_lag`, and the attribute `calibration`."""
    angles = session.gaze_angles()
    gaze = _Gaze(session.time, np.where(session.bad[:, None], np.nan, angles))
    if len(dots.rows) < LEAST_DOTS:
        raise InputError(
            f"Found the red gaze dot in {len(dots.rows)} frames of {session.name}, and need {LEAST_DOTS}. "
            "Check with session.frame(row) that the video plays and shows the dot."
        )
    lags, drift = _lags(session, dots, gaze, max_lag)
    shown = gaze.at(session.time[dots.rows] + np.nan_to_num(lags[dots.rows]))
    known = np.isfinite(shown[:, 0])
    shown, pixels = shown[known], dots.pixels[known]
    if len(shown) < LEAST_DOTS or np.linalg.svd(shown - shown.mean(axis=0))[1][-1] < 0.3 * np.sqrt(len(shown)):
        raise InputError(
            f"The gaze of {session.name} is missing or hardly varies where the video shows dots. "
            "Calibrate on a longer stretch, in which the eyes move both sideways and up and down."
        )
    errors = {basis: _held_out(_terms(shown, basis), pixels) for basis in BASES}
    basis = min(errors, key=lambda name: np.percentile(errors[name], [50, 75, 90]).sum())
    error, error_90 = np.percentile(errors[basis], [50, 90]).tolist()
    coefficients, misses = _robust_fit(_terms(shown, basis), pixels)
    spread = np.median(np.linalg.norm(pixels - np.median(pixels, axis=0), axis=1))
    if error > min(WORST_ERROR * dots.shape[0], 0.5 * spread):
        raise MismatchError(
            f"The dots in the video of {session.name} don't follow its gaze: the best map misses by {error:.0f} px. "
            f"Check that the video belongs to this session, or search beyond max_lag={max_lag:g} s."
        )
    lag = next(iter(lags[np.isfinite(lags)].tolist()), np.nan)
    outliers = int((misses > _cutoff(misses)).sum())
    result = Calibration(
        coefficients.tolist(), basis, dots.shape[1], dots.shape[0], error, error_90, len(shown), outliers, lag, drift
    )
    seen = np.full((len(session), 2), np.nan)
    seen[dots.rows] = dots.pixels
    # gaze_pixel leaves the lag out, so that a row never holds later gaze.
    variables = {
        name: layout.variable("gaze_pixel", values)
        for name, values in [("gaze_pixel", result.pixels(angles)), ("gaze_dot", seen)]
    }
    data = session.data.assign(variables).assign(video_lag=("time", lags, {"units": "s"}))
    return type(session)(data.assign_coords(pixel=layout.LABELS["pixel"]).assign_attrs(calibration=result._asdict()))


class _Gaze:
    """Eye-in-head angles at any time, NaN in gaps."""

    def __init__(self, time: np.ndarray, angles: np.ndarray) -> None:
        self._time, rows = np.unique(time, return_index=True)
        self._angles = angles[rows]
        self._angles[1:][clock.gaps(self._time)] = np.nan

    def at(self, times: np.ndarray) -> np.ndarray:
        return np.stack([np.interp(times, self._time, column, np.nan, np.nan) for column in self._angles.T], axis=-1)


def _terms(angles: np.ndarray, basis: str) -> np.ndarray:
    a, b = np.moveaxis(np.radians(angles), -1, 0)
    if basis == "tangents":
        a, b = np.clip(a, -1.4, 1.4), np.clip(b, -1.4, 1.4)
        a, b = np.tan(a), np.tan(b) / np.cos(a)
    return np.stack([a * 0 + 1, a, b, a * a, a * b, b * b], axis=-1)


def _cutoff(misses: np.ndarray) -> np.ndarray:
    return np.maximum(5 * np.median(misses, axis=-1, keepdims=True), 2.0)


def _robust_fit(terms: np.ndarray, pixels: np.ndarray, rounds: int = 16) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients, and each dot's miss in pixels. Leading axes of `terms` are separate fits, and NaN rows miss.

    Least absolute deviations finds the majority of the dots; Tukey's biweight then gives the rest no weight.
    """
    known = np.isfinite(terms).all(axis=-1)
    terms, weights = np.nan_to_num(terms), known * 1.0
    for done in range(rounds):
        weighted = (terms * weights[..., None]).swapaxes(-1, -2)
        coefficients = np.linalg.solve(weighted @ terms + 1e-9 * np.eye(terms.shape[-1]), weighted @ pixels)
        misses = np.where(known, np.linalg.norm(terms @ coefficients - pixels, axis=-1), 1e4)
        tukey = np.maximum(1 - (misses / _cutoff(misses)) ** 2, 0) ** 2
        weights = known * (1 / (misses + 0.5) if done < rounds * 2 // 3 else tukey)
    return coefficients, misses


def _held_out(terms: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Each dot's miss under a map fitted to the other stretches of time."""
    misses = []
    for rows in np.array_split(np.arange(len(terms)), FOLDS):
        coefficients, _ = _robust_fit(np.delete(terms, rows, axis=0), np.delete(pixels, rows, axis=0))
        misses.append(np.linalg.norm(terms[rows] @ coefficients - pixels[rows], axis=-1))
    return np.concatenate(misses)


def _lags(session: Session, dots: Dots, gaze: _Gaze, max_lag: float) -> tuple[np.ndarray, float]:
    """The lag at each row, and its drift. Each video part has its own lag, since recorders pause between parts."""
    from scipy.stats import theilslopes

    segment = np.where(session.has_video, session.values("video_segment"), -1)
    lags, slopes = np.full(len(session), np.nan), []
    for part in np.unique(segment[dots.rows]):
        own = np.flatnonzero(segment[dots.rows] == part)
        spans = np.array_split(own, max(1, len(own) // SPAN_DOTS))
        times = np.array([session.time[dots.rows[span]].mean() for span in spans])
        found = np.array([_lag(session.time[dots.rows[span]], dots.pixels[span], gaze, max_lag) for span in spans])
        times, found = times[np.isfinite(found)], found[np.isfinite(found)]
        if found.size:
            slopes += [theilslopes(found, times)[0]] if len(np.unique(times)) > 1 else []
            slope = slopes[-1] if len(np.unique(times)) > 1 else 0.0
            lags[segment == part] = np.median(found - slope * times) + slope * session.time[segment == part]
    return lags, float(np.median(slopes)) if slopes else np.nan


def _lag(time: np.ndarray, pixels: np.ndarray, gaze: _Gaze, max_lag: float) -> float:
    """The shift in time at which a map fits best, or NaN where none stands out."""

    def costs(shifts: np.ndarray, basis: str = "angles") -> np.ndarray:
        terms = _terms(gaze.at(time + shifts[:, None]), basis)
        known, misses = np.isfinite(terms[..., 0]), _robust_fit(terms, pixels, rounds=6)[1]
        count = known.sum(axis=1)
        enough = count >= max(LEAST_DOTS // 2 + 6, count.max() / 2)
        return np.where(enough, (np.log(misses + 1) * known).sum(axis=1) / np.maximum(count, 1), np.inf)

    coarse = np.arange(-max_lag - 0.04, max_lag + 0.05, 0.02)
    cost = costs(coarse)
    best = int(cost.argmin())
    if (
        not (np.isfinite(cost[best]) and 0 < best < len(coarse) - 1)
        or cost[best] > np.median(cost[np.isfinite(cost)]) - 0.35
    ):
        return np.nan
    fine = coarse[best] + np.linspace(-0.04, 0.04, 41)
    # A dot that meets a blink at only some shifts would favour the others.
    steady = np.isfinite(gaze.at(time + fine[:, None])).all(axis=(0, 2))
    if steady.sum() >= LEAST_DOTS:
        time, pixels = time[steady], pixels[steady]
    return round(float(fine[np.min([costs(fine, basis) for basis in BASES], axis=0).argmin()]), 4) + 0.0


def synchronize(session: Session) -> Session:
    """Point each row at the frame that was really taken nearest to its time, and take the lag out of `video_lag`."""
    calibrated: Any = session if "video_lag" in session else session.calibrate()
    filmed = np.flatnonzero(calibrated.has_video)
    lags = calibrated.values("video_lag")
    if np.isnan(lags).all():
        raise InputError(f"The eyes move too little in {session.name} to show the video's lag. Use a longer stretch.")
    taken = session.time[filmed] + np.nan_to_num(lags[filmed])
    filmed, taken = filmed[np.argsort(taken)], np.sort(taken)
    nearest = np.searchsorted((taken[1:] + taken[:-1]) / 2, session.time)
    left, source = taken[nearest] - session.time, filmed[nearest]
    is_near = np.abs(left) <= 0.75 / session.rate
    pointers = {name: np.where(is_near, session.values(name)[source], -1) for name in ("video_segment", "video_frame")}
    data = calibrated.data.assign(
        {name: layout.variable(name, rows) for name, rows in layout.pointers(pointers).items()}
    )
    data["gaze_dot"] = data["gaze_dot"].copy(data=np.where(is_near[:, None], data["gaze_dot"].values[source], np.nan))
    data["video_lag"] = data["video_lag"].copy(data=np.where(is_near & np.isfinite(lags[source]), left, np.nan))
    # Scene features and annotations were made from the frames that the rows used to point at.
    if "shot_time" in data:
        data["shot_time"] = data["shot_time"] + np.interp(
            data["shot_time"], session.time[np.sort(filmed)], np.nan_to_num(lags[np.sort(filmed)])
        )
    first_left = next(iter(data["video_lag"].dropna("time").values.tolist()), np.nan)
    result = type(session)(data.assign_attrs(calibration=data.attrs["calibration"] | {"lag": first_left, "drift": 0.0}))
    if "shot_time" in data:
        from .shots import attach_shots

        result = attach_shots(result, data[[name for name in data if "shot" in data[name].dims]])
    records = locate(session.attrs.get("annotations", []), session.time)
    rows = [session.row(record["time"] + np.nan_to_num(lags[record["pose_idx"]])) for record in records]
    return result.assign_attrs(annotations=move_records(records, rows, result)) if records else result
