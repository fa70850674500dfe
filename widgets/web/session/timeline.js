// Speed, head and gaze over time, with faults, marks, search hits and the selection.
import { COLOURS, extentOf, floorIndex } from "../canvas.js";
import { fixed, h, setText } from "../dom.js";
import { Lanes } from "../lanes.js";

export function timelinePart(state, { curves }) {
  const { clock, step, breaks } = curves;
  const readouts = [];
  const end = (stop) => clock[stop - 1] + step;

  function lane(title, decimals, unit, least, ...series) {
    const [low, high] = extentOf(least, ...series.map(([name]) => curves[name]));
    const values = series.map(([name, colour, hint]) => {
      const element = h("b", { style: `color:${colour}`, title: hint });
      readouts.push((row) => setText(element, fixed(curves[name][row], decimals, unit)));
      return element;
    });
    const lines = series.map(([name, colour]) => ({ time: clock, values: curves[name], breaks, colour })).reverse();
    return { label: [h("span.grow", title), ...values], weight: 3, range: [low, high], curves: lines };
  }

  const faultCount = h("b");
  const flags = {
    label: [h("span.grow", "Faults"), faultCount],
    weight: 1.7,
    paint(pen, top, height) {
      for (const row of state.hits) lanes.band(pen, clock[row], clock[row], top + height - 6, 4, COLOURS.text, 2);
      for (const { fault, row, rows } of state.faults) {
        lanes.band(pen, clock[row - (fault === "gap")], end(row + rows), top + 2, height - 6, COLOURS.orange, 4);
      }
    },
  };
  const lanes = new Lanes({
    extent: [clock[0], end(clock.length)],
    shortest: 10 * step,
    lanes: [
      flags,
      lane("Speed", 2, " m/s", [0, 1], ["speed", COLOURS.blue, "Over the ground"]),
      lane("Head yaw", 0, "°", [], ["headYaw", COLOURS.green, "Clockwise from +z, counting whole turns"]),
      lane("Head pitch", 0, "°", [-5, 5], ["headPitch", COLOURS.green, "Up is positive"]),
      lane("Gaze", 0, "°", [-5, 5], ["gazeYaw", COLOURS.amber, "Yaw in the head, to the right"], ["gazePitch", "#a99cf5", "Pitch in the head, up"]),
    ],
    backdrop(pen, height) {
      for (const [first, stop] of state.spans) lanes.band(pen, clock[first], end(stop), 0, height, `${COLOURS.red}55`, 2);
      if (!state.selection) return;
      lanes.band(pen, clock[Math.min(...state.selection)], end(Math.max(...state.selection) + 1), 0, height, "#ffffff2a", 2);
    },
  });

  const rowAt = (event) => Math.max(0, floorIndex(clock, lanes.timeAt(event) + step / 2));
  lanes.surface.element.ariaLabel = "Time lines";
  lanes.surface.onDrag((down) => {
    if (down.button !== 0) return { move: lanes.pan };
    const first = rowAt(down);
    if (down.shiftKey) return { move: (event) => state.select([first, rowAt(event)]), click: () => state.select([state.wanted, first]) };
    state.seek(first);
    return { move: (event) => state.seek(rowAt(event)) };
  });

  return {
    element: h(".card.timeline", lanes.element),
    restyle() {
      setText(faultCount, state.checked ? String(state.faults.length) : "…");
      lanes.surface.draw();
    },
    draw() {
      const time = clock[state.row];
      if (time !== lanes.time && (time < lanes.window[0] || time > lanes.window[1])) lanes.shift(time - lanes.window[0] - 0.2 * lanes.span);
      lanes.point(time);
      for (const readout of readouts) readout(state.row);
    },
  };
}
