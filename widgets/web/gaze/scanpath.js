// Where the eye was during the window: raw samples, and fixations whose area shows their duration.
import { COLOURS, Plane, Surface, circle, extentOf, fill, floorIndex, leastIndex, polyline, stroke } from "../canvas.js";
import { h, swatch } from "../dom.js";

export const FIXATION = 1; // as in gazelab.gaze.events.CODES

export function scanpathPart(state, name, title, colour, lanes) {
  const dot = h(".dot", { hidden: true });
  let [plane, fixations] = [null, []];

  const surface = new Surface((pen, width, height) => {
    // Real and synthetic share their scale, so that they can be compared.
    const { points } = state.real.path;
    const [across, up] = [0, 1].map((axis) => extentOf(points.filter((_, index) => index % 2 === axis)));
    plane = Plane.fitting(across, up, width, height, 34);
    plane.grid(pen, "°");
    if (!state[name]) return;
    const { path, events } = state[name];
    pen.beginPath();
    polyline(pen, path.points, plane.place);
    stroke(pen, colour, 1, 0.55);
    const [start, stop] = lanes.window;
    fixations = [...events.code.keys()]
      .filter((row) => events.code[row] === FIXATION && events.onset[row] < stop && events.onset[row] + events.duration[row] > start)
      .map((row) => ({ at: plane.place(events.x[row], events.y[row]), middle: events.onset[row] + events.duration[row] / 2, duration: events.duration[row] }));
    const size = 15 * Math.min(1, Math.sqrt(width * height) / 300, (60 / fixations.length) ** 0.25);
    for (const { at, duration } of fixations) {
      pen.beginPath();
      circle(pen, ...at, size * Math.sqrt(Math.min(duration, 2)));
      fill(pen, colour, 0.22);
      stroke(pen, colour, 1);
    }
  });

  surface.element.ariaLabel = `Scanpath, ${name}`;
  surface.element.addEventListener("pointermove", ({ offsetX, offsetY }) => {
    const distance = (index) => Math.hypot(fixations[index].at[0] - offsetX, fixations[index].at[1] - offsetY);
    const nearest = leastIndex(fixations.length, distance);
    state.point(nearest >= 0 && distance(nearest) < 24 ? fixations[nearest].middle : NaN);
  });
  surface.element.onpointerleave = () => state.point(NaN);
  surface.element.onclick = () => Number.isFinite(lanes.time) && lanes.show(lanes.time - 1, lanes.time + 1);

  function point(time) {
    const path = state[name]?.path;
    const row = path ? floorIndex(path.time, time) : -1;
    const [x, y] = row >= 0 && plane ? plane.place(path.points[2 * row], path.points[2 * row + 1]) : [NaN, NaN];
    dot.hidden = !Number.isFinite(x);
    dot.style.transform = `translate(${x}px, ${y}px)`;
  }

  return { element: h(".card.scanpath", surface.element, dot, h(".legend", swatch(colour, title))), draw: () => surface.draw(), point };
}
