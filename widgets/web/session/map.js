// The ground from above: the walker's surroundings, and the whole route in a corner.
import { COLOURS, Plane, Surface, circle, clamp, extentOf, fill, leastIndex, stroke, write } from "../canvas.js";
import { fixed, h, setText, swatch } from "../dom.js";
import { paintForecast } from "./forecast.js";

const ACROSS = 6; // metres in view at first; a forecast needs more
const REACH = 24; // pixels within which a click finds a sample

export function mapPart(state, data) {
  const { x, z, breaks, gazeX, gazeZ, headYaw } = data.curves;
  const extents = [extentOf(x), extentOf(z)];
  const size = Math.max(...extents.map(([low, high]) => high - low));
  let across = clamp(1.5 * size, 2, ACROSS * (data.model ? 2 : 1));
  let offset = [0, 0];
  let centre = extents.map(([low, high]) => (low + high) / 2);
  let [nearPlane, routePlane] = [null, null];

  const isShown = (row) => Number.isFinite(x[row] + z[row]) && !(state.hideBad && state.bad[row]);

  // Adds rows to the path, leaving out those off the canvas or within a pixel of the last. Returns those drawn.
  function trace(pen, plane, first, stop, margin) {
    const [[left, top], [right, bottom]] = [plane.point(-margin, -margin), plane.point(plane.width + margin, plane.height + margin)];
    const [drawn, least] = [[], 1.5 / plane.scale];
    let last = -1;
    pen.beginPath();
    for (let row = first; row < stop; row++) {
      if (breaks[row]) last = -1;
      if (!(x[row] > left && x[row] < right && z[row] > bottom && z[row] < top) || !isShown(row)) last = -1;
      else if (last < 0 || Math.abs(x[row] - x[last]) + Math.abs(z[row] - z[last]) > least || row === stop - 1) {
        pen[last < 0 ? "moveTo" : "lineTo"](...plane.place(x[row], z[row]));
        drawn.push((last = row));
      }
    }
    return drawn;
  }

  function paintNear(pen, width, height) {
    const { row, moment } = state;
    if (Number.isFinite(x[row] + z[row])) centre = [x[row], z[row]];
    const plane = new Plane([centre[0] + offset[0], centre[1] + offset[1]], Math.min(width, height) / across, width, height);
    const at = (own) => plane.place(x[own], z[own]);
    nearPlane = plane;
    plane.grid(pen, " m");
    for (const [first, stop, colour] of [[row, x.length, COLOURS.faded], [0, row + 1, COLOURS.blue]]) {
      const rows = trace(pen, plane, first, stop, Math.max(20, 0.25 * plane.scale));
      const hasDots = plane.scale > 55 && rows.length < 1500; // farther out, they merge into the line
      stroke(pen, colour, hasDots ? 1 : 2);
      pen.beginPath();
      for (const own of hasDots ? rows : []) circle(pen, ...at(own), clamp(plane.scale / 60, 1.3, 3));
      fill(pen, colour);
    }
    for (let own = 0; own < x.length; own += 1000) {
      if (!isShown(own)) continue;
      pen.beginPath();
      circle(pen, ...at(own), 4);
      fill(pen, COLOURS.dim);
    }
    paintMarks(pen, at, width, height);
    if (moment?.forecast) paintForecast(pen, moment.forecast.map, plane.place);
    paintWalker(pen, ...at(row), row);
  }

  function paintMarks(pen, at, width, height) {
    let last = [Infinity, Infinity];
    pen.beginPath();
    for (const [first, stop] of state.hideBad ? [] : state.spans) {
      for (let row = first; row < stop; row++) {
        const [u, v] = at(row);
        if (!(u > 0 && u < width && v > 0 && v < height && Math.hypot(u - last[0], v - last[1]) > 6)) continue;
        for (const side of [-3.5, 3.5]) pen.moveTo(u - 3.5, v - side), pen.lineTo(u + 3.5, v + side);
        last = [u, v];
      }
    }
    stroke(pen, COLOURS.red, 1.6);
    pen.beginPath();
    for (const { row } of state.faults) {
      const [u, v] = at(row);
      if (u > 0 && u < width && v > 0 && v < height) pen.moveTo(u, v - 4), pen.lineTo(u - 5, v - 13), pen.lineTo(u + 5, v - 13);
    }
    fill(pen, COLOURS.orange);
  }

  function paintWalker(pen, u, v, row) {
    if (!Number.isFinite(u + v)) return;
    const facing = ((headYaw[row] - 90) * Math.PI) / 180;
    const glow = pen.createRadialGradient(u, v, 6, u, v, 84);
    glow.addColorStop(0, "#e6ebf255");
    glow.addColorStop(1, "#e6ebf200");
    pen.beginPath();
    pen.moveTo(u, v);
    pen.arc(u, v, 84, facing - 0.6, facing + 0.6);
    fill(pen, glow);
    const [tipU, tipV] = [u + 68 * gazeX[row], v - 68 * gazeZ[row]];
    const angle = Math.atan2(tipV - v, tipU - u);
    pen.beginPath();
    pen.moveTo(u, v);
    pen.lineTo(tipU, tipV);
    for (const side of [-0.5, 0.5]) pen.moveTo(tipU, tipV), pen.lineTo(tipU - 9 * Math.cos(angle + side), tipV - 9 * Math.sin(angle + side));
    stroke(pen, COLOURS.amber, 2.5);
    pen.beginPath();
    circle(pen, u, v, 6.5);
    fill(pen, state.bad[row] ? COLOURS.red : COLOURS.blue);
    stroke(pen, "#fff", 2.5);
  }

  const route = new Surface((pen, width, height) => {
    routePlane = Plane.fitting(...extents, width, height, 10);
    trace(pen, routePlane, 0, x.length, 10);
    stroke(pen, COLOURS.dim, 1.5);
  });
  const viewport = new Surface((pen) => {
    if (!nearPlane || !routePlane) return;
    const [left, top] = routePlane.place(...nearPlane.point(0, 0));
    const [right, bottom] = routePlane.place(...nearPlane.point(nearPlane.width, nearPlane.height));
    pen.rect(left, top, right - left, bottom - top);
    fill(pen, COLOURS.blue, 0.15);
    stroke(pen, COLOURS.blue, 1, 0.8);
    pen.beginPath();
    circle(pen, ...routePlane.place(x[state.row], z[state.row]), 3);
    fill(pen, "#fff");
  });
  const near = new Surface((...canvas) => (paintNear(...canvas), viewport.draw()));

  function seekOn(plane, event) {
    const [a, b] = plane.point(event.offsetX, event.offsetY);
    const distance = (row) => (isShown(row) ? Math.hypot(x[row] - a, z[row] - b) : NaN);
    const row = leastIndex(x.length, distance);
    if (row < 0 || distance(row) * plane.scale > REACH) return;
    offset = [0, 0];
    state.seek(row);
  }

  function zoom(factor) {
    across = clamp(across * factor, 0.1, Math.max(3 * size, 100));
    near.draw();
  }

  near.onZoom(zoom);
  near.onDrag(() => ({
    click: (event) => seekOn(nearPlane, event),
    move(_, dx, dy) {
      offset = [offset[0] - dx / nearPlane.scale, offset[1] + dy / nearPlane.scale];
      near.draw();
    },
  }));
  viewport.onDrag(() => ({ click: (event) => seekOn(routePlane, event), move: (event) => seekOn(routePlane, event) }));
  near.element.ariaLabel = "Map";
  viewport.element.ariaLabel = "Whole route";

  const error = h("span");
  const legend = h(
    ".legend",
    swatch(COLOURS.amber, "gaze"),
    data.model && [swatch(COLOURS.green, "true future"), swatch(COLOURS.pink, data.model, error)],
  );
  legend.title = data.model ? `The next ${data.horizon} s. Ellipses are the ${100 * data.level}% region, if the model has one.` : "";
  return {
    element: h(".card.map", near.element, h(".route", route.element, viewport.element), legend),
    zoom,
    centre: () => ((offset = [0, 0]), near.draw()),
    restyle: () => route.draw(),
    draw() {
      near.draw();
      const { forecast } = state.moment;
      setText(error, !forecast ? "· too little past" : forecast.error === null ? "" : `· ${fixed(forecast.error, 2)} m off`);
    },
  };
}
