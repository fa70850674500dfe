"""Long curves that stay quick to draw, keep their peaks, and gain detail on zooming, without a running kernel."""

from typing import Any

import holoviews as hv
import numpy as np
from bokeh.models import ColumnDataSource, CustomJS

from ..gaze.thumbnail import peaks
from .style import WIDE

STORED_BINS = 60_000  # so up to 120,000 samples travel whole with the plot, and longer curves keep as many extremes

# The browser's twin of `peaks`, for the part of the curve that is in view.
_REDRAW = """
const {time, value} = whole.data
const find = (at) => {
  let low = 0, high = time.length
  while (low < high) { const middle = (low + high) >> 1; if (time[middle] < at) low = middle + 1; else high = middle }
  return low
}
const first = Math.max(0, find(range.start) - 1), last = Math.min(time.length, find(range.end) + 1)
const size = Math.ceil((last - first) / bins), rows = []
for (let start = first; start < last; start += size) {
  let low = start, high = start, missing = start
  for (let row = start; row < Math.min(start + size, last); row++) {
    if (Number.isNaN(value[row])) missing = row
    else {
      if (!(value[low] <= value[row])) low = row
      if (!(value[high] >= value[row])) high = row
    }
  }
  rows.push(...new Set([low, high, missing].sort((a, b) => a - b)))
}
shown.data = {[x]: rows.map((row) => time[row]), [y]: rows.map((row) => value[row])}
"""


def long_curve(time: np.ndarray, values: np.ndarray, x: hv.Dimension, y: hv.Dimension, label: str = "") -> hv.Curve:
    """A Curve of each pixel column's extremes, which the browser recomputes from the samples as the view changes."""
    shown, stored = peaks(values, WIDE), peaks(values, STORED_BINS)
    curve = hv.Curve((time[shown], values[shown].astype(np.float32)), x, y, label=label)

    def refine_on_zoom(plot: Any, _: hv.Curve) -> None:
        clock = time[stored].astype(np.float32 if time[-1] < 500 else float)  # single precision resolves 30 µs there
        whole, view = ColumnDataSource({"time": clock, "value": values[stored].astype(np.float32)}), plot.state.x_range
        glyph, source = plot.handles["glyph"], plot.handles["source"]
        arguments = {"whole": whole, "shown": source, "range": view, "bins": WIDE, "x": glyph.x, "y": glyph.y}
        redraw = CustomJS(args=arguments, code=_REDRAW)
        for end in ("start", "end"):
            view.js_on_change(end, redraw)

    return curve.opts(hooks=[refine_on_zoom], backend="bokeh") if len(shown) < len(stored) else curve
