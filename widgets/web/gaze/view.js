// The gaze explorer. Python sends only what the window can show, so recordings of any length pan alike.
import { COLOURS, extentOf, floorIndex, stroke } from "../canvas.js";
import { badge, fixed, h, setText, swatch } from "../dom.js";
import { Lanes } from "../lanes.js";
import { latest } from "../link.js";
import { detectorControls, generatorControls } from "./controls.js";
import { FIXATION, scanpathPart } from "./scanpath.js";

const EVENTS = { 1: ["fixation", "#44627f"], 2: ["saccade", COLOURS.green], 3: ["oscillation", COLOURS.pink], 5: ["blink", "#c3cad6"] };
const SOURCES = { real: COLOURS.blue, synthetic: COLOURS.orange };
const GUTTER = 46; // pixels for the ticks of the vertical axes
const FIGURES = [
  ["fixations", "Fixations in view", 0],
  ["duration", "Median duration", 0, " ms"],
  ["saccades", "Saccades", 0],
  ["amplitude", "Median amplitude", 2, "°"],
  ["peak", "Median peak speed", 0, "°/s"],
  ["blinks", "Blinks", 0],
];

export function gazeView(shell, data) {
  const { choices, generator, extent } = data;
  const names = generator ? ["real", "synthetic"] : ["real"];
  const titles = { real: data.mark || "real", synthetic: generator && `synthetic · ${generator.name}` };
  const state = { real: data.real, point };
  const readouts = [];

  function eachEvent(name, visit) {
    const { code, onset, duration } = state[name]?.events ?? {};
    code?.forEach((own, row) => visit(own, onset[row], onset[row] + duration[row]));
  }

  function eventLane(name) {
    const paint = (pen, top, height) => eachEvent(name, (code, start, stop) => lanes.band(pen, start, stop, top + 3, height - 7, EVENTS[code][1], 0.5));
    return { label: generator ? swatch(SOURCES[name], "Events") : "Events", weight: 1, paint };
  }

  function curveLane(key, title, unit, decimals, more) {
    const values = names.map((name) => {
      const element = h("b", { style: `color:${SOURCES[name]}` });
      readouts.push((time) => {
        const curve = state[name]?.curves[key];
        setText(element, curve && Number.isFinite(time) ? fixed(curve.values[floorIndex(curve.time, time)], decimals, unit) : "");
      });
      return element;
    });
    return { key, label: h(".stack", title, values), weight: 5, range: data.ranges[key], unit, ...more };
  }

  function paintThreshold(pen, _, __, y) {
    const spec = data.detectors[choices.method].sliders.find(({ unit }) => unit === "°/s");
    if (!spec) return;
    pen.beginPath();
    pen.setLineDash([3, 5]);
    for (const x of [0, lanes.surface.width]) pen.lineTo(x, y(choices.settings[spec.name] ?? spec.value));
    stroke(pen, COLOURS.green, 1);
  }

  const speedMarks = [10, 100, 300, 600, 1000, 2000].map((speed) => [speed, speed]);
  const curveLanes = [
    curveLane("x", "x", "°", 2),
    curveLane("y", "y", "°", 2),
    curveLane("speed", "Speed", "°/s", 0, { scale: Math.sqrt, marks: speedMarks, paint: paintThreshold }),
  ];
  const lanes = new Lanes({
    extent,
    shortest: 20 * data.step,
    gutter: GUTTER,
    lanes: [...names.map(eventLane), ...curveLanes],
    backdrop(pen, height) {
      eachEvent("real", (code, start, stop) => code !== FIXATION && lanes.band(pen, start, stop, 0, height, `${EVENTS[code][1]}22`, 0.3));
    },
    onWindow(window) {
      choices.window = window;
      outline.surface.draw();
      refresh();
    },
  });
  lanes.window = choices.window;
  lanes.surface.element.ariaLabel = "Time lines";
  lanes.surface.onDrag(() => ({ move: lanes.pan }));
  lanes.surface.element.addEventListener("pointermove", (event) => point(lanes.timeAt(event)));
  lanes.surface.element.onpointerleave = () => point(NaN);

  const paintWindow = (pen, top, height) => outline.band(pen, ...lanes.window, top, height, `${COLOURS.blue}44`, 3);
  const whole = { label: "Whole", weight: 1, range: data.ranges.x, curves: [{ ...data.outline, colour: COLOURS.dim }], paint: paintWindow };
  const outline = new Lanes({ extent, shortest: extent[1] - extent[0], gutter: GUTTER, lanes: [whole] });
  const centre = (event) => lanes.shift(outline.timeAt(event) - lanes.window[0] - lanes.span / 2);
  outline.surface.element.ariaLabel = "Whole recording";
  outline.surface.onDrag((down) => (centre(down), { move: centre }));

  const scanpaths = names.map((name) => scanpathPart(state, name, titles[name], SOURCES[name], lanes));
  const [figures, busy] = [h(".figures"), h("span.busy", "working…")];

  function point(time) {
    lanes.point(time);
    for (const readout of readouts) readout(time);
    for (const scanpath of scanpaths) scanpath.point(time);
  }

  function draw() {
    const present = names.filter((name) => state[name]);
    for (const lane of curveLanes) {
      lane.curves = present.map((name) => ({ ...state[name].curves[lane.key], colour: SOURCES[name], bold: 1.6 * (name === "real" && present.length > 1 && lane.key !== "speed") }));
      if (lane.key !== "speed") lane.range = rangeInView(lane.key === "y");
    }
    lanes.surface.draw();
    for (const scanpath of scanpaths) scanpath.draw();
    const value = (key, decimals, unit) => (name) => h(`b.${key}`, { style: `color:${SOURCES[name]}` }, fixed(state[name].summary[key], decimals, unit));
    figures.replaceChildren(...FIGURES.map(([key, title, ...form]) => h(".figure", h("span.dim", title), h("span", present.map(value(key, ...form))))));
  }

  // From the clean samples, since a blink's edges would flatten everything else.
  function rangeInView(axis) {
    const [low, high] = extentOf(state.real.path.points.filter((_, index) => index % 2 === Number(axis)));
    const margin = Math.max(0.08 * (high - low), 0.15);
    return [low - margin, high + margin];
  }

  const refresh = latest(async () => {
    element.ariaBusy = true;
    const drawing = await shell.ask("_draw", { choices, width: Math.round(lanes.surface.width * devicePixelRatio) || 1000 });
    element.ariaBusy = false;
    if (!drawing) return;
    if (drawing.problem) shell.say(drawing.problem, 9000);
    Object.assign(state, { synthetic: null }, drawing);
    draw();
  });

  shell.keys = [
    [["ArrowLeft", "ArrowRight"], "Earlier, later", (index) => lanes.shift(lanes.span * (index ? 0.25 : -0.25))],
    [["-", "+"], "Zoom", (index) => lanes.zoom(index ? 1 / 1.5 : 1.5)],
    [["="], "", () => lanes.zoom(1 / 1.5)],
    [["Home", "End"], "Start, end", (index) => lanes.shift(extent[index] - lanes.window[index])],
  ];
  shell.tips = [
    ["Wheel", "Zoom"],
    ["Drag", "Pan"],
    ["Double click", "The whole recording"],
    ["Click", "On a fixation: zoom to it"],
  ];
  const legend = h(".bar.key", Object.values(EVENTS).map(([name, colour]) => swatch(colour, name)));
  const element = h(
    ".gaze",
    h(".bar.head", h("b.title", data.name), badge(data.mark), h("span.dim.grow", data.facts.join(" · ")), busy, legend, shell.helpButton()),
    detectorControls(data, choices, refresh),
    generator && generatorControls(generator, choices, refresh),
    h(".stage", h(".column.curves", h(".card", lanes.element), h(".card.outline", outline.element)), h(".column", scanpaths.map((part) => part.element))),
    figures,
  );
  draw();
  if (generator) requestAnimationFrame(() => setTimeout(refresh));
  return { element };
}
