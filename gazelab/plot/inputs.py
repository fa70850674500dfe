"""What a corpus is like, and what the synthesis models are given of a recording."""

import holoviews as hv
import numpy as np
import pandas as pd

from ..clock import runs
from ..errors import require_choice
from ..gaze.core import Gaze
from .style import BLUE, GREY, INK, ORANGE, WIDE, frame

QUALITIES = {
    "data_loss": ("Samples lost (%)", 100),
    "rms_s2s": ("Noise, sample to sample (°)", 1),
    "accuracy": ("Distance from the target (°)", 1),
}
STAGES = {
    "position": ("Position (black) and its 20 Hz reference (orange)", "°"),
    "velocity": ("Velocity, clipped at ±1000 °/s", "°/s"),
    "normalised": ("Sine-normalised velocity, which the model sees", None),
}


def quality(table: pd.DataFrame) -> hv.Layout:
    """Histograms of data loss, precision and accuracy over the rows of `corpus.quality()`, with their medians."""
    shown = {name: table[name].dropna() for name in QUALITIES if name in table and table[name].notna().any()}
    mark = "".join(f" ({word})" for word in ("synthetic", "simulated") if table.attrs.get(word))
    panels = []
    for name, values in shown.items():
        label, scale = QUALITIES[name]
        values = scale * values.to_numpy(float)
        top = 1.2 * np.quantile(values, 0.98) or 1.0  # the last bar takes in the outliers
        bars = hv.Histogram(
            np.histogram(values.clip(max=top), 24, (0, top)),
            kdims=[hv.Dimension(name, label=label)],
            vdims=["Recordings"],
        )
        median = hv.VLine(np.median(values)).opts(color=INK, line_width=1, line_dash="dashed")
        options = frame(f"Median {np.median(values):.2g}{mark}", WIDE // len(shown), 230, xticks=4)
        panels.append((bars.opts(color=BLUE, line_color="white") * median).opts(**options))
    return hv.Layout(panels).opts(shared_axes=False)


def preprocessing(gaze: Gaze, axis: str = "x") -> hv.Layout:
    """Position, velocity and normalised velocity of a few seconds, each beside its 20 Hz reference.

    Grey stretches are blinks and their edges, where no loss is taken.
    """
    from ..synthesis.preprocess import preprocess

    data = preprocess(gaze.best_eye()).sel(axis=require_choice("axis", axis, ("x", "y")))
    time, clean = data["time"].values, data["clean"].values
    edges = time[(runs(~clean) - [0, 1])]
    panels: list[hv.Overlay] = []
    for name, (title, unit) in STAGES.items():
        dimensions = hv.Dimension("time", unit="s"), hv.Dimension(name, label=f"{axis} {name}", unit=unit)
        layers = (
            [hv.VSpans((edges[:, 0], edges[:, 1])).opts(color=GREY, alpha=0.25, line_alpha=0)] if len(edges) else []
        )
        for signal, colour, width in (("real", INK, 1), ("reference", ORANGE, 1.8)):
            values = data[name].sel(signal=signal).values.astype(np.float32)
            layers.append(hv.Curve((time, values), *dimensions).opts(color=colour, line_width=width))
        options = frame(title if panels else f"{title}: {gaze.title}", WIDE, 210)
        panels.append(hv.Overlay([*layers[-2:], *layers[:-2]]).opts(**options))
    return hv.Layout(panels).cols(1)
