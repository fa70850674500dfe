// The latest annotation at or before the row, and search in all of them.
import { floorIndex } from "../canvas.js";
import { button, h, setText } from "../dom.js";

export function notesPart(state, { curves: { notes, noteRows } }, onSearch) {
  const lowered = notes.map((note) => note.toLowerCase());
  const [text, tally] = [h("p"), h("span.tally")];
  const box = h("input", { type: "search", placeholder: "Search annotations", ariaLabel: "Search annotations" });
  const words = () => box.value.toLowerCase().split(/\s+/).filter(Boolean);
  let written = null;

  function jump(way) {
    const { hits, wanted } = state;
    const row = way > 0 ? (hits.find((own) => own > wanted) ?? hits[0]) : (hits.findLast((own) => own < wanted) ?? hits.at(-1));
    if (row !== undefined) state.seek(row);
  }

  function draw() {
    const index = floorIndex(noteRows, state.row);
    if (written === `${index} ${box.value}`) return;
    written = `${index} ${box.value}`;
    const pattern = words().map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|");
    const note = notes[index] ?? "No annotation yet.";
    const pieces = pattern ? note.split(new RegExp(`(${pattern})`, "i")) : [note];
    text.replaceChildren(...pieces.map((piece, place) => (place % 2 ? h("mark", piece) : piece)));
    text.classList.toggle("dim", index < 0);
    const place = state.hits.indexOf(noteRows[index]) + 1;
    setText(tally, pattern ? (place ? `${place} of ${state.hits.length}` : `${state.hits.length} found`) : "");
  }

  box.oninput = () => {
    const wanted = words();
    state.hits = wanted.length ? [...noteRows].filter((_, index) => wanted.every((word) => lowered[index].includes(word))) : [];
    draw();
    onSearch();
  };
  box.addEventListener("keydown", (event) => event.key === "Enter" && jump(event.shiftKey ? -1 : 1));
  const steps = [button("Previous match (Shift N)", () => jump(-1), "previous"), button("Next match (N)", () => jump(1), "next")];
  return { element: h(".notes", { hidden: !notes.length }, text, h(".bar", h(".search", box, tally), steps)), box, jump, draw };
}
