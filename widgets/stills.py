"""Static pictures of the views, for notebooks that are run headless."""

import io
import textwrap

import numpy as np
from IPython.display import Image as Shown
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from gazelab.scene.schema import FIELDS
from gazelab.session.core import Session

from .base import Message

BLUE, ORANGE, GREEN, PINK, GREY = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#777777"
AROUND = 6.0  # metres on each side of the walker


def session_still(session: Session, moment: Message) -> Shown:
    row = moment["row"]
    figure = _figure(f"{session.title} at {session.time[row]:.1f} s")
    *frame, near, route = figure.subplots(1, 2 + ("jpeg" in moment))
    if frame:
        _picture(frame[0], moment)
    ground = np.where(np.r_[False, session.jumps()][:, None], np.nan, session.values("position")[:, ::2])
    here = np.nan_to_num(session.values("position")[row, ::2])
    for axes in (near, route):
        axes.plot(*ground.T, color=BLUE, linewidth=1.2)
        axes.plot(*here, "o", color="black", zorder=5)
        axes.set(xlabel="x (m)", ylabel="z (m)", box_aspect=1)
        axes.spines[["top", "right"]].set_visible(False)
    near.set(xlim=here[0] + np.array([-1, 1]) * AROUND, ylim=here[1] + np.array([-1, 1]) * AROUND)
    route.set_aspect("equal", "datalim")
    near.plot(*np.array([here, here + 2 * session.values("gaze_direction")[row, ::2]]).T, color=ORANGE, label="gaze")
    styles = {"region": (PINK, 0.7, None), "mean": (PINK, 2, "forecast"), "truth": (GREEN, 2, "true future")}
    for name, (colour, width, label) in styles.items():
        if lines := (moment["forecast"] or {}).get("map", {}).get(name):
            near.plot(*lines["points"].T, color=colour, linewidth=width, label=label)
    near.legend(frameon=False, fontsize=9)
    notes = session.annotations.query("pose_idx <= @row")["annotation"]
    if len(notes):
        figure.supxlabel(textwrap.fill(str(notes.iloc[-1])[:400], 130), fontsize=9, parse_math=False)
    return _shown(figure)


def review_still(title: str, frame: Message) -> Shown:
    figure = _figure(title)
    picture, fields = figure.subplots(1, 2, width_ratios=[2, 3])
    _picture(picture, frame)
    fields.axis("off")
    for place, (name, field) in enumerate(FIELDS.items()):
        verdict = frame["verdict"].get(name, "open")
        fields.text(0, 0.93 - 0.2 * place, field.title, weight="bold")
        text = f"model: {frame['labels'][name] or 'no answer'}   ·   verdict: {verdict}"
        fields.text(0, 0.85 - 0.2 * place, text, color=GREY, parse_math=False)
    return _shown(figure)


def _figure(title: str) -> Figure:
    figure = Figure((10, 4.2), layout="constrained")
    figure.suptitle(f"{title}. Run the cell to use the view.", x=0.01, ha="left", fontsize=11, parse_math=False)
    return figure


def _picture(axes: Axes, moment: Message) -> None:
    axes.axis("off")
    if "jpeg" in moment:
        axes.imshow(Image.open(io.BytesIO(moment["jpeg"])))


def _shown(figure: Figure) -> Shown:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=130)
    return Shown(file.getvalue(), width=860)
