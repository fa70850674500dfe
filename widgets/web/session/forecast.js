// A forecast against the true future, on the map or on the frame.
import { COLOURS, circle, fill, polyline, stroke } from "../canvas.js";

export function paintForecast(pen, shapes, place) {
  const each = (name, paint) => {
    const { points = [], length } = shapes[name] ?? {};
    for (let first = 0; first < points.length; first += 2 * length) {
      const line = points.subarray(first, first + 2 * length);
      pen.beginPath();
      polyline(pen, line, place);
      paint(line);
    }
  };
  const headed = (colour) => (line) => {
    stroke(pen, "#000", 5, 0.3);
    stroke(pen, colour, 2.5);
    pen.beginPath();
    circle(pen, ...place(...line.subarray(-2)), 4);
    fill(pen, colour);
  };
  each("region", (line) => {
    if (line.every(Number.isFinite)) fill(pen, COLOURS.pink, 0.12);
    stroke(pen, COLOURS.pink, 1, 0.55);
  });
  each("paths", () => stroke(pen, COLOURS.pink, 1, 0.35));
  each("truth", headed(COLOURS.green));
  each("mean", headed(COLOURS.pink));
}
