// The status bar: the clock, the place, the marks, and the fault at this row.
import { floorIndex } from "../canvas.js";
import { counted, fixed, h, setText } from "../dom.js";

export function statusPart(state, { curves: { time, clock, start, x, y, z } }) {
  const [when, where, marks, fault] = [h("span.when"), h("span.where"), h("span.marks"), h("span.fault.grow")];

  function marksText(row) {
    if (state.selection) return `${counted(Math.abs(state.selection[1] - state.selection[0]) + 1, "sample")} selected`;
    const [first, last] = [0, 1].map((more) => floorIndex(clock, Math.floor(clock[row]) + more - 1e-6) + 1);
    const near = state.bad.subarray(first, last).reduce((sum, bad) => sum + bad, 0);
    const counts = `${(time.length - state.badCount).toLocaleString("en")} kept · ${state.badCount.toLocaleString("en")} bad`;
    return counts + (near ? ` (${near} in this second)` : "") + (state.hideBad ? " · hidden" : "");
  }

  function draw() {
    const { row } = state;
    const date = new Date(1000 * (start + time[row]));
    const isDated = start > 1e8 && start < 1e11; // other clocks count from when the headset was switched on
    setText(when, isDated ? date.toISOString().replace("T", " ").replace("Z", " UTC") : `${fixed(start + time[row], 3)} s`);
    setText(where, `x ${fixed(x[row], 2)}  y ${fixed(y[row], 2)}  z ${fixed(z[row], 2)} m`);
    setText(marks, marksText(row));
    const here = state.faults.findLast((own) => own.row <= row && row < own.row + own.rows);
    setText(fault, here ? `${here.fault}: ${here.cause}` : "");
    fault.title = fault.textContent;
  }

  return { element: h(".status", when, where, fault, marks), draw };
}
