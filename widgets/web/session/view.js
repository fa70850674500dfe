// The session viewer: one state, the parts that draw it, and the keys.
import { badge, button, h, menu } from "../dom.js";
import { editingPart } from "./editing.js";
import { framePart } from "./frame.js";
import { mapPart } from "./map.js";
import { notesPart } from "./notes.js";
import { Player } from "./player.js";
import { statusPart } from "./status.js";
import { timelinePart } from "./timeline.js";
import { transportPart } from "./transport.js";

const REPORT_DELAY = [60, 1000]; // milliseconds until Python hears the row, paused and playing: painting comes first

export function sessionView(shell, data) {
  const { clock } = data.curves;
  const state = {
    row: data.moment.row, // on screen
    wanted: data.moment.row,
    moment: null,
    bad: new Uint8Array(clock.length),
    hideBad: false,
    faults: [],
    hits: [],
    selection: null,
    seek: (row) => player.seek(row),
    step(stride) {
      let row = player.wanted + stride;
      while (state.hideBad && state.bad[row]) row += Math.sign(stride);
      player.playing = false;
      player.seek(row, stride);
    },
    select(rows) {
      state.selection = rows;
      restyle();
    },
  };
  const width = () => (frame.surface.width || 500) * devicePixelRatio;
  const fetch = (rows) => shell.link.call("_fetch", { rows, width: width() });
  const player = new Player({ clock, first: data.moment, fetch, onChange: draw });
  const frame = framePart(state, data, shell.kept);
  const map = mapPart(state, data);
  const timeline = timelinePart(state, data);
  const notes = notesPart(state, data, timeline.restyle);
  const transport = transportPart(state, data, shell, player);
  const status = statusPart(state, data);
  const editing = editingPart(state, data, shell, () => {
    restyle();
    if (data.model) player.refresh(); // marks decide what a forecast may use
  });
  const reported = { row: state.row, timer: 0 };

  function draw() {
    state.wanted = player.wanted;
    if (player.moment && player.moment !== state.moment) {
      if (!state.moment) requestAnimationFrame(() => setTimeout(findFaults));
      state.moment = player.moment;
      element.dataset.row = state.row = state.moment.row;
      for (const part of [frame, map, timeline, notes, status]) part.draw();
    }
    transport.draw();
    if (reported.playing && !player.playing) clearTimeout(reported.timer), (reported.timer = 0); // a pause is told at once
    reported.playing = player.playing;
    reported.timer ||= setTimeout(report, REPORT_DELAY[Number(player.playing)]);
  }

  function report() {
    reported.timer = 0;
    if (state.row === state.wanted && state.row !== reported.row) shell.ask("_report", { row: (reported.row = state.row) });
  }

  function restyle() {
    timeline.restyle();
    map.restyle();
    if (state.moment) map.draw(), status.draw();
  }

  async function findFaults() {
    Object.assign(state, { faults: (await shell.ask("_faults")) ?? [], checked: true });
    restyle();
  }

  function nextFault(way) {
    const rows = state.faults.map(({ row }) => row);
    const row = way > 0 ? (rows.find((own) => own > state.wanted) ?? rows[0]) : (rows.findLast((own) => own < state.wanted) ?? rows.at(-1));
    if (row === undefined) return shell.say(state.checked ? "check() finds no fault in this session." : "Still checking.");
    player.playing = false;
    player.seek(row);
  }

  function selectFault() {
    const fault = state.faults.findLast(({ row, rows }) => row <= state.wanted && state.wanted < row + rows);
    if (fault) state.select([fault.row, fault.row + fault.rows - 1]);
  }

  async function choose(name) {
    await shell.ask("_choose", { name });
    chooser.selectedIndex = data.names.indexOf(data.name); // reached only if it could not be opened
  }

  const sign = (index) => (index ? 1 : -1);
  const way = (event) => (event.shiftKey ? -1 : 1);
  const bound = (index) => (index ? [state.selection?.[0] ?? 0, state.wanted] : [state.wanted, state.selection?.[1] ?? state.wanted]);
  shell.keys = [
    [[" "], "Play or pause", () => player.play()],
    [["[", "]"], "Slower, faster", (index) => transport.changeSpeed(sign(index))],
    [["ArrowLeft", "ArrowRight"], "One sample back, on", (index) => state.step(sign(index))],
    [["ArrowUp", "ArrowDown"], "Ten back, on", (index) => state.step(10 * sign(index))],
    [["PageUp", "PageDown"], "A hundred back, on", (index) => state.step(100 * sign(index))],
    [["Home", "End"], "First, last", (index) => state.seek(index && clock.length)],
    [["t", "g"], "Go to a time, a row", (index) => [transport.timeBox, transport.rowBox][index].focus()],
    [["f"], "Next fault (Shift: previous)", (_, event) => nextFault(way(event))],
    [["/"], "Search the annotations", () => notes.box.focus()],
    [["n"], "Next match (Shift: previous)", (_, event) => notes.jump(way(event))],
    [["1", "2", "3", "4", "5"], "Overlays", frame.toggle],
    [["-", "+"], "Zoom the map", (index) => map.zoom(1.3 ** -sign(index))],
    [["="], "", () => map.zoom(1 / 1.3)],
    [["c"], "Centre the map", map.centre],
    [["i", "o"], "Start, end a selection", (index) => state.select(bound(index))],
    [["x"], "Select this fault's samples", selectFault],
    [["d", "k"], "Mark bad, restore", (index) => editing.mark(!index)],
    [["Enter"], "Hide or show bad samples", () => ((state.hideBad = !state.hideBad), restyle())],
    [["r"], "Thin to 30 Hz", () => shell.ask("thin")],
    [["z", "y"], "Undo, redo", (index, event) => shell.ask(index || event.shiftKey ? "redo" : "undo")],
    [["s"], "Save to a new file", editing.save],
    [["q", "Escape"], "Leave, offering to save", () => (state.selection ? state.select(null) : editing.quit())],
  ];
  shell.tips = [
    ["Click", "Go there, on a map or time line"],
    ["Wheel", "Zoom"],
    ["Right drag", "Pan"],
    ["Shift drag", "Select on the time lines"],
  ];
  shell.link.on("moved", ({ moment }) => {
    reported.row = null; // an older report may still be on its way
    player.receive(moment);
  });

  const chooser = menu("Session", data.names.map((name) => [name, name]), data.name, choose);
  const faultButton = button("Next fault (F)", () => nextFault(1), "fault", "Next fault");
  const videoless = frame.element.hidden && h("span.dim", { title: data.moment.problem }, "no video");
  const element = h(
    ".session",
    h(".bar.head", data.names.length > 1 ? chooser : h("b.title", data.name), badge(data.mark), videoless, h("span.dim.grow", data.route), faultButton, editing.buttons, shell.helpButton()),
    editing.notice,
    h(".stage", frame.element, map.element),
    notes.element,
    transport.element,
    timeline.element,
    status.element,
  );
  timeline.restyle();
  return { element, stop: () => (player.stop(), clearTimeout(reported.timer)) };
}
