// Time lines that share one zoomable axis. The curves are drawn when the window changes; the cursor only slides.
import { COLOURS, Surface, clamp, floorIndex, stroke, ticks, write } from "./canvas.js";
import { h } from "./dom.js";

const AXIS = 20; // pixels

export class Lanes {
  // A lane has `label` (an element), `weight`, `range`, `curves` of {time, values, breaks, colour}, and optionally
  // `scale` (a function of values), `unit` (to write its ticks) and `paint(pen, top, height, y)`.
  constructor({ lanes, extent, shortest, gutter = 0, backdrop, onWindow }) {
    Object.assign(this, { lanes, extent, shortest, gutter, backdrop, onWindow, window: [...extent] });
    this.surface = new Surface((...canvas) => this.#paint(...canvas));
    this.cursor = h(".cursor", { hidden: true });
    const labels = lanes.map((lane) => h(".lane-label", { style: `flex:${lane.weight}` }, lane.label));
    this.element = h(".lanes", h(".lane-labels", labels), h(".lane-plot", this.surface.element, this.cursor));
    this.surface.onZoom((factor, event) => this.zoom(factor, this.timeAt(event)));
    this.surface.element.ondblclick = () => this.show(...extent);
  }

  x = (time) => this.gutter + ((time - this.window[0]) / this.span) * this.width;

  get width() {
    return this.surface.width - this.gutter;
  }

  get span() {
    return this.window[1] - this.window[0];
  }

  timeAt(event) {
    return this.window[0] + ((event.offsetX - this.gutter) / this.width) * this.span;
  }

  show(start, stop) {
    const span = Math.min(Math.max(stop - start, this.shortest), this.extent[1] - this.extent[0]);
    start = clamp(start, this.extent[0], this.extent[1] - span);
    this.window = [start, start + span];
    this.surface.draw();
    this.onWindow?.(this.window);
  }

  zoom(factor, about = this.window[0] + this.span / 2) {
    factor = Math.max(factor, this.shortest / this.span);
    this.show(...this.window.map((edge) => about + (edge - about) * factor));
  }

  shift(seconds) {
    this.show(this.window[0] + seconds, this.window[1] + seconds);
  }

  pan = (_, dx) => this.shift((-dx / this.width) * this.span);

  point(time) {
    this.time = time;
    this.cursor.hidden = !(time >= this.window[0] && time <= this.window[1]);
    this.cursor.style.transform = `translateX(${Math.min(this.x(time), this.surface.width - 1)}px)`;
  }

  // A stretch of time as a bar that is never too thin to see.
  band(pen, start, stop, top, height, colour, least = 1) {
    const [left, right] = [Math.max(this.x(start), this.gutter), Math.min(this.x(stop), this.surface.width + 9)];
    if (right < this.gutter || left > this.surface.width) return;
    pen.fillStyle = colour;
    pen.fillRect(left, top, Math.max(least, right - left), height);
  }

  #paint(pen, width, fullHeight) {
    const height = fullHeight - AXIS;
    for (const [time, text] of ticks(...this.window, width / 80)) {
      const x = Math.round(this.x(time));
      pen.fillStyle = COLOURS.grid;
      pen.fillRect(x, 0, 1, height + 4);
      if (x < width - 18) write(pen, `${text} s`, x, height + 12, COLOURS.dim, x < 14 ? "left" : "center");
    }
    this.backdrop?.(pen, height);
    const total = this.lanes.reduce((sum, lane) => sum + lane.weight, 0);
    let top = 0;
    for (const lane of this.lanes) {
      const own = (height * lane.weight) / total;
      pen.fillStyle = COLOURS.grid;
      pen.fillRect(this.gutter, Math.round(top + own) - 1, width, 1);
      this.#lane(pen, lane, top, own);
      top += own;
    }
    this.point(this.time);
  }

  #lane(pen, { range = [0, 1], scale = (value) => value, curves = [], unit, marks, paint }, top, height) {
    const [low, high] = range.map(scale);
    const y = (value) => top + 4 + (height - 9) * (high > low ? (high - scale(value)) / (high - low) : 0.5);
    for (const [value, text] of unit ? (marks ?? ticks(...range, height / 24)) : []) {
      if (y(value) > top + 6 && y(value) < top + height - 7) write(pen, text + unit, this.gutter - 6, y(value), COLOURS.dim, "right");
    }
    pen.save();
    pen.beginPath();
    pen.rect(this.gutter, top, this.width, height - 1);
    pen.clip();
    for (const curve of curves) this.#curve(pen, curve, y);
    paint?.(pen, top, height, y);
    pen.restore();
  }

  // Where a pixel holds many samples, a bar from the lowest to the highest stands for them, so no spike is lost.
  #curve(pen, { time, values, breaks, colour, bold = 0 }, y) {
    const first = Math.max(0, floorIndex(time, this.window[0]));
    const last = Math.min(time.length - 1, floorIndex(time, this.window[1]) + 1);
    const pixel = 1 / devicePixelRatio;
    let joined = false;
    pen.beginPath();
    if (last - first < 1.5 * this.surface.width) {
      for (let row = first; row <= last; row++) {
        if (!joined || breaks?.[row]) pen.moveTo(this.x(time[row]) - 0.01, y(values[row]));
        pen.lineTo(this.x(time[row]), y(values[row]));
        joined = Number.isFinite(values[row]);
      }
      return stroke(pen, colour, 1.3 + bold);
    }
    pen.fillStyle = colour;
    for (let row = first; row <= last; ) {
      const left = Math.floor(this.x(time[row]) / pixel) * pixel;
      let [low, high] = joined && !breaks?.[row] ? [values[row - 1], values[row - 1]] : [Infinity, -Infinity];
      do {
        if (values[row] < low) low = values[row];
        if (values[row] > high) high = values[row];
        joined = Number.isFinite(values[row++]);
      } while (row <= last && this.x(time[row]) < left + pixel);
      if (low <= high) pen.fillRect(left - bold / 2, y(high) - 0.6 - bold / 2, pixel + bold, y(low) - y(high) + 1.2 + bold);
    }
  }
}
