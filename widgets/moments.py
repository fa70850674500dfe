"""What the session viewer draws: the whole session's curves once, and each moment's picture and forecast on request."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gazelab import clock
from gazelab.errors import InputError
from gazelab.session import footage, rotation, shots, tracking
from gazelab.session.core import Session

from .base import Message
from .wire import floats, jpeg

if TYPE_CHECKING:
    from gazelab.forecasting.base import ForecastModel

LEVEL = 0.9  # of the forecast's region
EYE_HEIGHT = 1.6  # metres: paths are the head's, and on the frame they are lowered by this much, to the ground
POINTS, RINGS = 18, 4  # along each path, and ellipses along the region


def curves(session: Session) -> Message:
    time, position, quaternions = session.time, session.values("position"), session.values("rotation")
    step = np.nan_to_num(1 / session.rate, nan=1 / 30)
    head = rotation.yaw_pitch(rotation.rotate(quaternions, rotation.FORWARD))
    known = np.isfinite(head[:, 0])
    head[known, 0] = np.unwrap(head[known, 0], period=360)
    steps, eye, notes = np.diff(time), session.gaze_angles(), session.annotations
    columns = {
        **dict(zip("xyz", position.T, strict=True)),
        "gazeX": session.values("gaze_direction")[:, 0],
        "gazeZ": session.values("gaze_direction")[:, 2],
        "speed": session.speed().values,
        "headYaw": head[:, 0],
        "headPitch": head[:, 1],
        "gazeYaw": eye[:, 0],
        "gazePitch": eye[:, 1],
    }
    return {name: floats(values) for name, values in columns.items()} | {
        "time": time,
        # Playback and the time lines need a clock that never goes back.
        "clock": time + np.r_[0, np.cumsum(np.where(steps > clock.TOLERANCE, 0, step - steps))],
        "step": step,
        "start": session.attrs.get("start", 0.0),
        "breaks": np.r_[False, tracking.breaks(time, position, quaternions)].astype(np.uint8),
        "noteRows": notes["pose_idx"].to_numpy(np.int32),
        "notes": notes["annotation"].fillna("").astype(str).tolist(),
    }


def overlays(session: Session, has_forecast: bool) -> list[str]:
    present = {
        "gaze": "gaze_pixel" in session or session.camera is not None,
        "people": "people_box" in session,
        "segmentation": "segmentation" in session,
        "depth": "depth" in session,
        "forecast": has_forecast and session.camera is not None,
    }
    return [name for name, is_present in present.items() if is_present]


def moments(session: Session, rows: list[int], width: float, model: ForecastModel | None) -> list[Message]:
    """Everything that belongs to each row, in one piece, so that no part of the screen shows another instant."""
    forecasts = {} if model is None else _forecasts(session, rows, model)
    return [
        {"row": row, "forecast": forecasts.get(row)} | _picture(session, row, width) | _shot(session, row)
        for row in rows
    ]


def _picture(session: Session, row: int, width: float) -> Message:
    camera = session.camera
    size = None if camera is None else (camera.width, camera.height)
    try:
        picture = session.frame(row)
        result = {"jpeg": jpeg(picture, width), "frame": footage.locate(session, row)[1]}
        result["part"], size = int(session.values("video_segment")[row]), picture.shape[1::-1]
    except InputError as error:
        is_skipped = any(session.attrs.get("videos", [])) and not session.values("has_video")[row]
        result = {"problem": "This sample has no frame." if is_skipped else str(error)}
    if size and "gaze_pixel" in session:
        result["gaze"] = ((session.values("gaze_pixel")[row] + 0.5) / size).tolist()
    elif camera is not None:
        ahead = session.values("position")[row] + session.values("gaze_direction")[row]
        result["gaze"] = _on_frame(session, row, ahead).tolist()
    return result


def _on_frame(session: Session, row: int, points: np.ndarray) -> np.ndarray:
    """World points as fractions of the row's picture."""
    camera = session.camera
    assert camera is not None
    pixels = camera.project(points, session.values("position")[row], session.values("rotation")[row])
    return (pixels + 0.5) / (camera.width, camera.height)


def _shot(session: Session, row: int) -> Message:
    if "shot_index" not in session or (shot := session.values("shot_index")[row]) < 0:
        return {}
    return {name: session.values(name)[shot] for name in shots.VARIABLES if name in session}


def _forecasts(session: Session, rows: list[int], model: ForecastModel) -> dict[int, Message]:
    from gazelab.forecasting.regions import outline

    rows = np.compress(model.can_predict(session, session.time[rows]), rows).tolist()
    if not rows:
        return {}
    forecast = model.predict(session, at=session.time[rows])
    last = forecast.sizes["horizon"] - 1
    along = np.linspace(0, last, POINTS).round().astype(int)
    mean = forecast["position"].values
    shapes = {"mean": mean[:, None, along], "truth": forecast["true_position"].values[:, None, along]}
    if "paths" in forecast:
        shapes["paths"] = forecast["paths"].values[:, :, along]
    if "region_radius" in forecast:
        steps = np.linspace(0, last, RINGS + 1).round().astype(int)[1:]
        shapes["region"] = np.insert(outline(forecast, LEVEL)[:, steps], 1, 0, axis=-1)
        shapes["region"][..., 1] = mean[:, steps][..., 1:2]
    errors = np.linalg.norm((mean - forecast["true_position"].values)[:, -1], axis=-1)
    result: dict[int, Any] = {}
    for window, row in enumerate(rows):
        lines = {name: points[window] for name, points in shapes.items()}
        result[row] = {"error": errors[window], "map": {name: _lines(own[..., ::2]) for name, own in lines.items()}}
        if session.camera is not None:
            lowered = {name: _on_frame(session, row, own - [0, EYE_HEIGHT, 0]) for name, own in lines.items()}
            result[row]["frame"] = {name: _lines(own) for name, own in lowered.items()}
    return result


def _lines(points: np.ndarray) -> Message:
    return {"points": floats(points), "length": points.shape[1]}
