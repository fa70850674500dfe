// Play, speed, the slider, and the boxes that go to a time or a row.
import { leastIndex } from "../canvas.js";
import { button, h, icon, menu } from "../dom.js";

const SPEEDS = [0.1, 0.25, 0.5, 1, 2, 4, 8];

// "75.5", "75,5 s", "1:15.5" or "0:01:15.5"; NaN for anything else.
function parseTime(text) {
  const plain = text.trim().replace(",", ".").replace(/\s*s$/, "");
  return /^(\d+:){0,2}(\d+\.?\d*|\.\d+)$/.test(plain) ? plain.split(":").reduce((sum, part) => 60 * sum + Number(part), 0) : NaN;
}

export function transportPart(state, { curves: { time, step } }, shell, player) {
  const last = time.length - 1;
  const [earliest, length] = [time[0], time.reduce((a, b) => Math.max(a, b))];
  const play = button("Play (Space)", () => player.play(), "play");
  const slider = h("input.grow", { type: "range", min: 0, max: last, ariaLabel: "Position" });
  const speeds = menu("Speed", SPEEDS.map((speed) => [speed, `${speed}×`]), (player.speed = shell.kept.speed ?? 1), (speed) => {
    player.setSpeed((shell.kept.speed = speed));
  });
  play.classList.add("play");
  slider.oninput = () => state.seek(slider.valueAsNumber);

  function goBox(label, size, find, advice) {
    const box = h("input", { ariaLabel: label, title: label, style: `width:${size + 2.5}ch`, onblur: () => draw() });
    box.onfocus = () => box.select();
    box.onkeydown = (event) => {
      if (event.key !== "Enter") return;
      const row = find(box.value);
      if (!(row >= 0 && row <= last)) return shell.say(advice);
      shell.focus();
      state.seek(row);
    };
    return box;
  }

  function nearestRow(text) {
    const wanted = parseTime(text);
    return wanted > earliest - step && wanted < length + 1 ? leastIndex(time.length, (row) => Math.abs(time[row] - wanted)) : NaN;
  }

  const timeBox = goBox("Go to time (T)", length.toFixed(3).length, nearestRow, `Give a time from ${earliest.toFixed(1)} to ${length.toFixed(1)} s, as in 12.5 or 1:30.`);
  const wholeNumber = (text) => (/^\d[\d, ]*$/.test(text.trim()) ? Number(text.replace(/[, ]/g, "")) : NaN);
  const rowBox = goBox("Go to row (G)", String(last).length, wholeNumber, `Give a row from 0 to ${last}.`);

  function draw() {
    slider.value = state.wanted;
    slider.style.setProperty("--share", `${(100 * state.wanted) / (last || 1)}%`);
    if (!timeBox.matches(":focus")) timeBox.value = time[state.row].toFixed(3);
    if (!rowBox.matches(":focus")) rowBox.value = state.row;
    const title = player.playing ? "Pause (Space)" : "Play (Space)";
    if (play.title !== title) Object.assign(play, { title, ariaLabel: title }).replaceChildren(icon(player.playing ? "pause" : "play"));
  }

  function changeSpeed(way) {
    if (SPEEDS[speeds.selectedIndex + way]) (speeds.selectedIndex += way), speeds.onchange();
  }

  const boxes = [h("label", timeBox, `/ ${length.toFixed(1)} s`), h("label", "row", rowBox, `/ ${last}`)];
  return { element: h(".bar.transport", play, speeds, slider, boxes), timeBox, rowBox, changeSpeed, draw };
}
