// The video frame and its overlays. Positions arrive as fractions of the picture.
import { COLOURS, Surface, circle, fill, polyline, stroke, write } from "../canvas.js";
import { h, setText, swatch } from "../dom.js";
import { paintForecast } from "./forecast.js";

const DEPTH_COLOURS = [[13, 8, 60], [100, 21, 130], [200, 60, 100], [250, 140, 50], [252, 250, 170]];
const TRACK_COLOURS = ["#4fdca0", "#5cb8f2", "#ffc857", "#ef8fdc", "#ff9a4d", "#b6a2ff"];
const JOINTS = 17;

const DEPTH_TABLE = Array.from({ length: 256 }, (_, value) => {
  const place = Math.sqrt(value / 256) * (DEPTH_COLOURS.length - 1); // inverse depth crowds near zero
  const [low, high] = DEPTH_COLOURS.slice(Math.floor(place));
  return low.map((own, channel) => own + (high[channel] - own) * (place % 1));
});

function gridPicture(cells, table) {
  const side = Math.sqrt(cells.length);
  const [canvas, image] = [new OffscreenCanvas(side, side), new ImageData(side, side)];
  image.data.fill(255);
  cells.forEach((value, cell) => image.data.set(table[value] ?? table[0], 4 * cell));
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

function paintPeople(pen, { people_box: boxes, people_pose: poses, people_track: tracks }, limbs, place) {
  for (let person = 0; 4 * person < boxes.length; person++) {
    const [[left, top], [right, bottom]] = [0, 2].map((at) => place(...boxes.subarray(4 * person + at)));
    if (!Number.isFinite(left)) continue;
    const track = Math.max(0, tracks?.[person] ?? person);
    const colour = TRACK_COLOURS[track % TRACK_COLOURS.length];
    pen.beginPath();
    pen.roundRect(left, top, right - left, bottom - top, 3);
    for (const limb of poses && bottom - top > 48 ? limbs : []) {
      const joint = (number) => [0, 1].map((axis) => poses[2 * (person * JOINTS + number) + axis]);
      polyline(pen, limb.flatMap(joint), place);
    }
    stroke(pen, colour, 1.5);
    if (!tracks || bottom - top < 60) continue;
    pen.beginPath();
    pen.roundRect(left - 0.75, top - 14, pen.measureText(track).width + 8, 14, 3);
    fill(pen, colour);
    write(pen, track, left + 3, top - 6.5, "#10141a");
  }
}

export function framePart(state, data, kept) {
  const classTable = data.classes.map(([, hex]) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16)));
  // Without video, the segmentation stands in for the picture.
  const shown = (kept[`overlays ${data.hasVideo}`] ??= new Set(["gaze", "people", "forecast", !data.hasVideo && "segmentation"]));
  const surface = new Surface((pen, width, height) => {
    const { moment } = state;
    if (!moment) return;
    const shape = moment.picture ?? { width: 1, height: 1 };
    const scale = Math.min(width / shape.width, height / shape.height);
    const [wide, tall] = [shape.width * scale, shape.height * scale];
    const place = (u, v) => [u * wide, v * tall];
    pen.translate(Math.round((width - wide) / 2), Math.round((height - tall) / 2));
    pen.rect(0, 0, wide, tall);
    pen.clip();
    if (moment.picture) pen.drawImage(moment.picture, 0, 0, wide, tall);
    for (const [name, table, alpha] of [["segmentation", classTable, 0.55], ["depth", DEPTH_TABLE, 0.8]]) {
      if (!shown.has(name) || !moment[name]) continue;
      Object.assign(pen, { globalAlpha: alpha, imageSmoothingEnabled: name === "depth" });
      pen.drawImage(gridPicture(moment[name], table), 0, 0, wide, tall);
    }
    pen.globalAlpha = 1;
    if (shown.has("forecast") && moment.forecast?.frame) paintForecast(pen, moment.forecast.frame, place);
    if (shown.has("people") && moment.people_box) paintPeople(pen, moment, data.limbs, place);
    if (shown.has("gaze") && Number.isFinite(moment.gaze?.[0])) {
      pen.beginPath();
      circle(pen, ...place(...moment.gaze), Math.max(11, 0.036 * tall));
      stroke(pen, "#000", 5, 0.4);
      stroke(pen, COLOURS.amber, 2.5);
    }
  });
  surface.element.ariaLabel = "Frame";

  const [problem, number, key] = [h(".problem"), h(".stamp"), h(".legend.classes")];
  const chips = data.overlays.map((name, index) =>
    h("button.chip", { title: `Show ${name} (${index + 1})`, onclick: () => toggle(index) }, name),
  );

  function toggle(index) {
    const name = data.overlays[index];
    if (name && !shown.delete(name)) shown.add(name);
    draw();
  }

  function draw() {
    const { moment } = state;
    if (moment.picture) element.style.setProperty("--shape", (moment.picture.width / moment.picture.height).toFixed(2));
    surface.draw();
    chips.forEach((chip, index) => (chip.ariaPressed = shown.has(data.overlays[index])));
    setText(problem, (data.hasVideo && moment.problem) || "");
    setText(number, moment.picture ? `part ${moment.part} · frame ${moment.frame}` : data.hasVideo ? "" : "no video");
    const present = shown.has("segmentation") && moment.segmentation ? [...new Set(moment.segmentation)].sort((a, b) => a - b) : [];
    if (key.dataset.present === present.join()) return;
    key.dataset.present = present.join();
    key.replaceChildren(...present.map((code) => swatch(...(data.classes[code] ?? data.classes[0]).toReversed())));
  }

  const hasScene = data.overlays.some((name) => name !== "gaze" && name !== "forecast");
  const element = h(".card.frame", { hidden: !data.hasVideo && !hasScene }, surface.element, problem, h(".chips", chips), h(".foot", key, number));
  return { element, surface, toggle, draw };
}
