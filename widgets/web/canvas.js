// What the drawings share: colours, a canvas that follows its size, dragging, and a little arithmetic.

export const COLOURS = {
  ground: "#171d26",
  grid: "#232b37",
  text: "#e6ebf2",
  dim: "#8d99ab",
  blue: "#5cb8f2",
  faded: "#3d5368",
  amber: "#ffc857",
  green: "#4fdca0",
  pink: "#ef8fdc",
  red: "#ff6b74",
  orange: "#ff9a4d",
};
export const FONT = 'Inter, -apple-system, "Segoe UI", Roboto, "Liberation Sans", sans-serif';

export class Surface {
  width = 0;
  height = 0;
  element = document.createElement("canvas");

  constructor(paint) {
    this.paint = paint;
    new ResizeObserver(([{ contentRect }]) => {
      [this.width, this.height] = [contentRect.width, contentRect.height];
      this.element.width = Math.round(this.width * devicePixelRatio);
      this.element.height = Math.round(this.height * devicePixelRatio);
      this.draw();
    }).observe(this.element);
  }

  draw() {
    if (!this.width || !this.height) return;
    const pen = this.element.getContext("2d");
    pen.reset();
    pen.scale(this.element.width / this.width, this.element.height / this.height);
    Object.assign(pen, { font: `11px ${FONT}`, lineJoin: "round", lineCap: "round", textBaseline: "middle" });
    this.paint(pen, this.width, this.height);
  }

  // `begin` gets the pointer-down event, and returns {move(event, dx, dy), click(event)}.
  onDrag(begin) {
    const element = this.element;
    element.dataset.jpSuppressContextMenu = "";
    element.oncontextmenu = (event) => (event.preventDefault(), event.stopPropagation());
    element.onpointerdown = (down) => {
      const { move, click } = begin(down);
      let last = down;
      element.setPointerCapture(down.pointerId);
      element.onpointermove = (event) => {
        if (last === down && Math.hypot(event.x - down.x, event.y - down.y) < 4) return;
        move?.(event, event.x - last.x, event.y - last.y);
        last = event;
      };
      element.onpointerup = element.onpointercancel = (event) => {
        element.onpointermove = element.onpointerup = element.onpointercancel = null;
        if (last === down && event.type === "pointerup" && event.button === 0) click?.(event);
      };
    };
  }

  // Until the view has the focus, the wheel scrolls the notebook.
  onZoom(zoom) {
    const turn = (event) => {
      if (!this.element.closest(".view:focus-within")) return;
      event.preventDefault();
      zoom(1.15 ** clamp(event.deltaY / (event.deltaMode ? 3 : 100), -3, 3), event);
    };
    this.element.addEventListener("wheel", turn, { passive: false });
  }
}

export function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

// The last index whose value is at most `value`, or -1.
export function floorIndex(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] <= value) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

export function leastIndex(length, cost) {
  let [best, least] = [-1, Infinity];
  for (let index = 0; index < length; index++) {
    const own = cost(index);
    if (own < least) [best, least] = [index, own];
  }
  return best;
}

export function extentOf(...arrays) {
  let [low, high] = [Infinity, -Infinity];
  for (const values of arrays) {
    for (const value of values) {
      if (!Number.isFinite(value)) continue;
      low = Math.min(low, value);
      high = Math.max(high, value);
    }
  }
  return low <= high ? [low, high] : [0, 0];
}

// About `count` round numbers from low to high, each with its text.
export function ticks(low, high, count) {
  const rough = (high - low) / Math.max(1, count);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const decimals = clamp(-Math.floor(Math.log10(step) + 1e-9), 0, 9);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 || 0 }, (_, index) => {
    const value = (first + index) * step;
    return [value, value.toFixed(decimals).replace("-", "−")];
  });
}

export function stroke(pen, colour, width = 1, alpha = 1) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, globalAlpha: alpha }).stroke();
  pen.globalAlpha = 1;
}

export function fill(pen, colour, alpha = 1) {
  Object.assign(pen, { fillStyle: colour, globalAlpha: alpha }).fill();
  pen.globalAlpha = 1;
}

export function circle(pen, x, y, radius) {
  pen.moveTo(x + radius, y);
  pen.arc(x, y, radius, 0, 2 * Math.PI);
}

export function write(pen, text, x, y, colour = COLOURS.dim, textAlign = "left") {
  Object.assign(pen, { fillStyle: colour, textAlign }).fillText(text, x, y);
}

// Adds a line through flat (a, b) pairs to the path, broken where one is NaN. `place` gives the pixel of a pair.
export function polyline(pen, points, place) {
  let joined = false;
  for (let index = 0; index < points.length; index += 2) {
    const [x, y] = place(points[index], points[index + 1]);
    const known = Number.isFinite(x + y);
    if (known) pen[joined ? "lineTo" : "moveTo"](x, y);
    joined = known;
  }
}

// A plane with equal scales, y upwards, and `middle` at the centre of the canvas.
export class Plane {
  constructor(middle, scale, width, height) {
    Object.assign(this, { middle, scale, width, height });
  }

  static fitting([left, right], [bottom, top], width, height, margin) {
    const scale = Math.min((width - 2 * margin) / (right - left || 1), (height - 2 * margin) / (top - bottom || 1));
    return new Plane([(left + right) / 2, (bottom + top) / 2], scale, width, height);
  }

  place = (a, b) => [this.width / 2 + (a - this.middle[0]) * this.scale, this.height / 2 - (b - this.middle[1]) * this.scale];

  point(x, y) {
    return [this.middle[0] + (x - this.width / 2) / this.scale, this.middle[1] - (y - this.height / 2) / this.scale];
  }

  grid(pen, unit) {
    const { width, height } = this;
    const [[left, top], [right, bottom]] = [this.point(0, 0), this.point(width, height)];
    pen.fillStyle = COLOURS.grid;
    const across = ticks(left, right, width / 56).map(([value, text]) => [this.place(value, 0)[0], text]);
    const down = ticks(bottom, top, height / 56).map(([value, text]) => [this.place(0, value)[1], text]);
    for (const [x] of across) pen.fillRect(Math.round(x), 0, 1, height);
    for (const [y] of down) pen.fillRect(0, Math.round(y), width, 1);
    for (const [x, text] of across) if (x > 44 && x < width - 40) write(pen, text + unit, x + 4, height - 10);
    for (const [y, text] of down) if (y > 44 && y < height - 20) write(pen, text + unit, 6, y - 8);
  }
}
