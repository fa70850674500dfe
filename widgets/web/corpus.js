// The corpus browser. Only the rows in view exist on the page, and figures are measured as it goes.
import { clamp } from "./canvas.js";
import { badge, button, counted, fixed, h, setText } from "./dom.js";
import { Link, latest } from "./link.js";
import { Shell } from "./shell.js";

const ROW = 28; // pixels
const MEASURED_AT_ONCE = 600; // in a larger corpus, only the rows in view until the user asks for all

export function corpusView(shell, data) {
  const figures = new Map(Object.entries(data.figures));
  const collator = new Intl.Collator("en", { numeric: true });
  const text = (value) => (typeof value === "number" && !Number.isInteger(value) ? String(Number(value.toPrecision(3))) : String(value ?? ""));
  const indexColumns = Object.entries(data.index).map(([title, values]) => ({
    title: title.replaceAll("_", " "),
    value: (row) => values[row],
    text,
    isNumber: values.every((value) => value === null || typeof value === "number"),
  }));
  const facts = [{ title: "name", value: (row) => data.names[row], text }, ...indexColumns];
  const measures = Object.entries(data.headings).map(([key, [title, decimals]]) => ({
    key,
    title,
    value: (row) => figures.get(data.names[row])?.[key],
    text: (value) => (value === undefined ? "" : fixed(value, decimals)),
    isNumber: true,
  }));
  const problem = { key: "problem", title: "problem", value: (row) => figures.get(data.names[row])?.problem, text };
  let [rows, inView, columns, order, chosen, inner] = [[], [], facts, null, data.chosen, null];
  let measuresAll = data.names.length <= MEASURED_AT_ONCE;

  const [head, body, opened, progress] = [h("tr"), h("tbody"), h(".opened"), h("span.dim")];
  const scroller = h(".card.scroller", { onscroll: () => (drawRows(), measure()) }, h("table", h("thead", head), body));
  const filter = h("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter", oninput: () => (arrange(), measure()) });
  const all = button("Measure every recording", () => ((measuresAll = true), measure()), null, "Measure all");

  function arrange() {
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matches = (row) => words.every((word) => facts.some((column) => text(column.value(row)).toLowerCase().includes(word)));
    rows = [...data.names.keys()].filter(matches);
    if (order) {
      rows.sort((first, second) => {
        const [a, b] = [first, second].map((row) => order.column.value(row) ?? null);
        if (a === null || b === null) return (a === null) - (b === null); // the unknown last, either way
        return order.way * (order.column.isNumber ? a - b : collator.compare(a, b));
      });
    }
    drawHead();
    drawRows();
  }

  function sortBy(column) {
    order = { column, way: order?.column === column ? -order.way : 1 };
    arrange();
    scroller.scrollTop = 0;
  }

  function drawHead() {
    const known = [...figures.values()];
    const next = [...facts, ...[...measures, problem].filter(({ key }) => known.some((own) => key in own))];
    if (next.length !== head.children.length) {
      columns = next;
      head.replaceChildren(...columns.map((column) => h(column.isNumber ? "th.number" : "th", { onclick: () => sortBy(column) }, column.title)));
    }
    columns.forEach((column, place) => (head.children[place].ariaSort = order?.column !== column ? null : order.way > 0 ? "ascending" : "descending"));
  }

  // Rows are reused, so that one which is being clicked stays on the page.
  function drawRows() {
    const first = clamp(Math.floor(scroller.scrollTop / ROW) - 3, 0, Math.max(0, rows.length - 1));
    inView = rows.slice(first, first + Math.ceil(Math.max(scroller.clientHeight, 400) / ROW) + 6);
    while (body.children.length > inView.length) body.lastChild.remove();
    while (body.children.length < inView.length) body.append(h("tr"));
    inView.forEach((row, place) => {
      const line = Object.assign(body.children[place], { ariaSelected: data.names[row] === chosen, onclick: () => choose(data.names[row]) });
      if (line.children.length !== columns.length) line.replaceChildren(...columns.map(({ isNumber }) => h(isNumber ? "td.number" : "td")));
      columns.forEach((column, index) => setText(line.children[index], (line.children[index].title = column.text(column.value(row)))));
    });
    body.style.cssText = `--before:${first * ROW}px; --after:${(rows.length - first - inView.length) * ROW}px`;
    const isDone = figures.size === data.names.length;
    setText(progress, !isDone ? `${figures.size} of ${data.names.length} measured` : filter.value ? `${rows.length} shown` : "");
    all.hidden = measuresAll || isDone;
  }

  const measure = latest(async () => {
    const names = [...inView, ...(measuresAll ? data.names.keys() : [])].map((row) => data.names[row]).filter((name) => !figures.has(name));
    const measured = names.length && (await shell.ask("_measure", { names: [...new Set(names.slice(0, 50))] }));
    if (!measured) return;
    for (const entry of Object.entries(measured)) figures.set(...entry);
    arrange();
    measure();
  });

  const choose = (name) => shell.ask("_choose", { name });

  function showChosen({ name }) {
    chosen = name;
    element.classList.toggle("open", chosen !== null);
    if (chosen !== null && !inner) {
      const link = new Link((request) => shell.link.call("_inner", { request }).then((reply) => link.receive(reply)));
      shell.link.on("inner", (message) => link.receive(message));
      inner = new Shell(link, shell.views);
      opened.append(inner.element);
    }
    const top = rows.indexOf(data.names.indexOf(chosen)) * ROW;
    if (top >= 0) scroller.scrollTop = clamp(scroller.scrollTop, top + ROW + head.offsetHeight - scroller.clientHeight, top);
    drawRows();
  }

  function move(way) {
    const place = clamp(rows.indexOf(data.names.indexOf(chosen)) + way, 0, rows.length - 1);
    if (rows.length) choose(data.names[rows[place]]);
  }

  shell.keys = [
    [["ArrowUp", "ArrowDown"], "Open the previous, the next", (index) => move(index ? 1 : -1)],
    [["/"], "Filter", () => filter.focus()],
  ];
  shell.tips = [["Click", "A heading sorts, and a row opens"]];
  shell.link.on("chosen", showChosen);
  const unread = Object.entries(data.problems).map(([file, cause]) => h("p", h("b", file), " ", cause));
  const title = [h("b.title", data.title), badge(data.mark), h("span.grow")];
  const unreadable = unread.length > 0 && button("Show why", () => shell.showDialog("Unreadable files", unread), "fault", counted(unread.length, "unreadable file"));
  const element = h(".corpus", h(".bar.head", title, unreadable, progress, all, filter, shell.helpButton()), scroller, opened);
  arrange();
  showChosen({ name: chosen });
  new ResizeObserver(drawRows).observe(scroller);
  requestAnimationFrame(() => setTimeout(measure));
  return { element, stop: () => inner?.stop() };
}
