"""Frames beside their annotations, and the features of one shot."""

import base64
import io
from html import escape

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr
from IPython.display import HTML
from PIL import Image

from ..corpus import Corpus
from ..errors import InputError, require_whole
from ..scene.arguments import require_time_in_session
from ..scene.erase import erase_gaze
from ..scene.frames import gaze_pixel, marked_frame, read_picture
from ..scene.schema import FIELDS
from ..session.annotations import find_annotated_row
from ..session.core import Session
from ..session.shots import CLASS_COLOURS, CLASSES, LIMBS
from .style import GREY, PALETTE, WIDE, frame

CARD, PANEL, LEGEND = 230, 240, 90  # pixels
WHOLE = (0, 0, 1, 1)


def annotations(table: pd.DataFrame, source: Session | Corpus[Session] | None = None, count: int = 4) -> HTML:
    """`count` evenly spread frames, each beside its annotation. Annotated picture files need no `source`."""
    require_whole("count", count)
    if isinstance(source, Session) and "session" in table and (table["session"] == source.name).any():
        table = table[table["session"] == source.name]
    if table.empty:
        raise InputError("There are no annotations to show. Make some with gazelab.annotate.")
    rows = np.unique((np.arange(count) + 0.5) * len(table) // count).astype(int)
    cards = "".join(_card(table.iloc[row].dropna(), source) for row in rows)
    return HTML(f"<div class='tex2jax_ignore mathjax_ignore'>{cards}</div>")  # a dollar sign is not mathematics


def _card(item: pd.Series, source: Session | Corpus[Session] | None) -> str:
    if source is None:
        image, title = _image(read_picture(item["session"])), item["session"]
    else:
        session = source[item["session"]] if isinstance(source, Corpus) else source
        row = find_annotated_row(item, session)
        title = f"{session.title}, {session.time[row]:.1f} s"
        try:
            image = _image(marked_frame(session, row))
        except InputError as error:
            image = f"<div style='flex:0 0 {CARD}px;opacity:.65'>{escape(str(error))}</div>"
    lines = [(field.title, item[name], item.get(f"{name}_note", "")) for name, field in FIELDS.items() if name in item]
    lines += [("Decision", item["decision"], item.get("motion", ""))] if "decision" in item else []
    cells = "".join(
        f"<span style='opacity:.65'>{what}</span><b>{escape(str(label))}</b><span>{escape(str(note))}</span>"
        for what, label, note in lines
    )
    heading = " · ".join(str(part) for part in (title, item.get("model")) if part)
    narration = item.get("annotation") or f"No annotation: {item.get('problem', 'the text is empty')}"
    return (
        f"<div style='display:flex;gap:16px;max-width:{WIDE}px;align-items:start;margin-bottom:12px;"
        f"font:13px system-ui,sans-serif;color:inherit'>"
        f"{image}<div><div style='opacity:.65'>{escape(heading)}</div>"
        f"<p style='font-size:15px;margin:6px 0 10px'>{escape(str(narration))}</p>"
        f"<div style='display:grid;grid-template-columns:max-content max-content auto;gap:4px 14px'>{cells}</div>"
        "</div></div>"
    )


def _image(picture: np.ndarray) -> str:
    image, jpeg = Image.fromarray(picture), io.BytesIO()
    image.thumbnail((4 * CARD, 2 * CARD))
    image.save(jpeg, "JPEG", quality=85)
    source = f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
    return f"<img alt='' style='max-width:45%;max-height:{CARD}px;border-radius:4px' src='{source}'>"


def scene(session: Session, time: float | None = None) -> hv.Layout:
    """The people, segmentation and depth that hold at `time` (default: the start), as far as the session has them."""
    if "shot_index" not in session:
        raise InputError(f"{session.name} has no scene features. Add them with gazelab.scene_features.")
    row = _find_row(session, time)
    if (number := session.values("shot_index")[row]) < 0:
        raise InputError(f"{session.name} has no scene features at {session.time[row]:g} s. Choose a time with video.")
    shot = session.data.drop_dims("time").isel(shot=number)
    row = session.row(float(shot["shot_time"]))
    picture = session.frame(row) if session.has_video[row] else np.full((2, 2, 3), 240, np.uint8)
    width = PANEL if "segmentation" in shot or "depth" in shot else 2 * PANEL
    layers = [_picture(picture)]
    for slot in np.flatnonzero(shot["people_track"].values >= 0) if "people_track" in shot else ():
        layers += _person(shot.isel(person=slot))
    panels = [hv.Overlay(layers).opts(**_panel(picture, f"{session.title}, {session.time[row]:.1f} s", width))]
    if "segmentation" in shot:
        labels = shot["segmentation"].values
        colours = np.array([list(bytes.fromhex(CLASS_COLOURS[name][1:])) for name in CLASSES], np.uint8)
        keys = [
            hv.Points([(-1, -1)], label=CLASSES[one]).opts(
                color=CLASS_COLOURS[CLASSES[one]], marker="square", size=11, line_color=GREY
            )
            for one in np.unique(labels)
        ]
        legend = {"legend_position": "right", "legend_opts": {"glyph_width": 14, "margin": 0}}
        panels.append(
            hv.Overlay([hv.RGB(colours[labels], bounds=WHOLE), *keys]).opts(
                **_panel(picture, "Segmentation", PANEL, **legend)
            )
        )
    if "depth" in shot:
        depth = hv.Image(shot["depth"].values, vdims="nearness", bounds=WHOLE)
        panels.append(depth.opts(**_panel(picture, "Relative depth: bright is near", cmap="magma", clim=(0, 255))))
    return hv.Layout(panels).opts(toolbar=None, backend="bokeh")


def erased_gaze(session: Session, time: float | None = None) -> hv.Layout:
    """A frame, and the same frame as the models of `scene_features` see it."""
    row = _find_row(session, time)
    picture = session.frame(row)
    views = {session.title: picture, "Gaze dot painted out among decoys": erase_gaze(picture, gaze_pixel(session, row))}
    panels = [_picture(view).opts(**_panel(view, title, 380)) for title, view in views.items()]
    return hv.Layout(panels).opts(toolbar=None, backend="bokeh")


def _find_row(session: Session, time: float | None) -> int:
    return 0 if time is None else session.row(require_time_in_session(time, session))


def _picture(picture: np.ndarray) -> hv.RGB:
    small = Image.fromarray(picture)
    small.thumbnail((2 * PANEL, 2 * PANEL))
    return hv.RGB(np.asarray(small), bounds=WHOLE)


def _panel(picture: np.ndarray, title: str, width: int = PANEL, **more: object) -> dict[str, object]:
    """Options for a panel without axes, in the picture's shape."""
    height = round(width * picture.shape[0] / picture.shape[1])
    bare = {"xaxis": None, "yaxis": None, "show_grid": False, "xlim": (0, 1), "ylim": (0, 1), "border": 5}
    return frame(title, width + 10 + LEGEND * ("legend_position" in more), height + 32) | bare | more


def _person(person: xr.Dataset) -> list[hv.Element]:
    number = int(person["people_track"])
    colour = PALETTE[number % len(PALETTE)]
    left, top, right, bottom = person["people_box"].values.tolist()
    parts = [
        hv.Rectangles([(left, 1 - bottom, right, 1 - top)]).opts(fill_alpha=0, line_color=colour, line_width=1.5),
        hv.Text(left, min(1 - top, 0.94), str(number), 9, "left", "bottom").opts(
            color="white", background_fill_color=colour
        ),
    ]
    if "people_pose" in person:
        joints = person["people_pose"].values * [1, -1] + [0, 1]
        parts.append(hv.Path([joints[limb] for limb in LIMBS]).opts(color=colour, line_width=1.5))
    return parts
