// The annotation review. What is shown as a verdict is what Python has already written to disk.
import { Surface, clamp } from "./canvas.js";
import { badge, button, counted, decode, fixed, h, icon, setText } from "./dom.js";
import { latest } from "./link.js";

const LABEL_KEYS = [..."1234567890-"];

export function reviewView(shell, { reviewer, simulated, fields, given, frame: first }) {
  let [frame, picture, active] = [first, null, 0];
  const surface = new Surface((pen, width, height) => {
    if (!picture) return;
    const scale = Math.min(width / picture.width, height / picture.height);
    pen.drawImage(picture, (width - scale * picture.width) / 2, (height - scale * picture.height) / 2, scale * picture.width, scale * picture.height);
  });
  const [problem, place, narration, count, list, table] = [h(".problem"), h(".stamp"), h("p.dim"), h("span.count"), h(".fields"), h(".card.agreement")];
  const cells = given.map((_, number) => h("i", { title: `Frame ${number + 1}`, onclick: () => inTurn(() => go(number)) }));
  const isDone = (number) => given[number] === fields.length;

  // Keys may come faster than replies. Each waits for the one before, so it acts on the frame that it was meant for.
  let queue = Promise.resolve();
  const inTurn = (action) => (queue = queue.then(action));

  async function show(next) {
    picture?.close();
    picture = null;
    picture = next.jpeg && (await decode(next.jpeg));
    frame = next;
    given[frame.number] = Object.keys(frame.verdict).length;
    active = Math.max(0, fields.findIndex(({ name }) => !(name in frame.verdict)));
    surface.draw();
    draw();
  }

  async function go(number) {
    const next = await shell.ask("_show", { number: clamp(number, 0, given.length - 1) });
    if (next) await show(next);
  }

  function nextOpen() {
    const number = given.map((_, step) => (frame.number + 1 + step) % given.length).find((own) => !isDone(own));
    return number === undefined ? shell.say("Every frame has its verdicts. Thank you.") : go(number);
  }

  async function undo() {
    const reverted = await shell.ask("_undo");
    if (!reverted) return;
    await show(reverted);
    shell.say(`Undid the last change, on frame ${frame.number + 1}.`);
    score();
  }

  // A verdict can advance to the next frame, which the second click of a double click must not judge.
  const handleVerdictClick = (action) => (event) => {
    const clickedNumber = frame.number;
    if (event.detail <= 1) inTurn(() => frame.number === clickedNumber && action());
  };

  async function judge(method, args) {
    const wasDone = isDone(frame.number);
    const state = await shell.ask(method, { number: frame.number, ...args });
    if (!state) return;
    const { verdict } = Object.assign(frame, state);
    given[frame.number] = Object.keys(verdict).length;
    const open = fields.map((_, step) => (active + 1 + step) % fields.length).find((index) => !(fields[index].name in verdict));
    active = given[frame.number] ? (open ?? active) : 0;
    draw();
    score();
    if (isDone(frame.number) && !wasDone) await nextOpen();
  }

  const label = (index, choice) => ((active = index), judge("_judge", { labels: { [fields[index].name]: choice } }));
  const acceptAll = () => (isDone(frame.number) ? nextOpen() : judge("_accept", { fields: [] }));

  async function acceptField() {
    const { name, title } = fields[active];
    if (name in frame.verdict && frame.verdict[name] !== frame.labels[name]) shell.say(`${title} keeps your correction. Choose a label to change it.`);
    await judge("_accept", { fields: [name] });
  }

  async function clearFrame() {
    if (given[frame.number]) shell.say("Verdicts withdrawn. Z restores them.");
    await judge("_clear");
  }

  function fieldCard({ name, title, question, labels }, index) {
    const [said, verdict] = [frame.labels[name], frame.verdict[name]];
    const chips = labels.map((choice, key) => {
      const properties = { ariaPressed: choice === verdict, ariaLabel: choice, title: choice === said ? "The model's label" : "" };
      const chip = h(choice === said ? "button.chip.said" : "button.chip", properties, h("kbd", LABEL_KEYS[key]), choice);
      chip.onclick = handleVerdictClick(() => label(index, choice));
      return chip;
    });
    const outcome = !verdict ? "open" : verdict === said ? "accepted" : "corrected";
    const heading = h(".bar", h("b", title), h("span.dim.grow", { title: question }, frame.notes[name] || question), verdict && h("span.outcome", icon("tick"), outcome));
    return h(`.card.field-card.${outcome}`, { ariaCurrent: index === active, role: "group", ariaLabel: title }, heading, h(".chips", chips));
  }

  function draw() {
    element.dataset.number = frame.number;
    setText(problem, frame.problem ?? "");
    setText(place, frame.place);
    setText(narration, frame.narration ?? "");
    setText(count, `Frame ${frame.number + 1} of ${given.length} · ${given.filter((_, number) => isDone(number)).length} done`);
    cells.forEach((cell, number) => Object.assign(cell, { className: isDone(number) ? "done" : given[number] ? "begun" : "", ariaCurrent: number === frame.number }));
    undoButton.disabled = !frame.canUndo;
    list.replaceChildren(...fields.map(fieldCard));
  }

  const score = latest(async () => {
    const result = await shell.ask("_agreement");
    if (!result) return;
    const line = (title, describe) => h("tr", h("td", title), result.rows.map((row) => h("td.number", describe(row))));
    const of = (value, frames) => [h("b", value), frames > 0 && h("span.dim", ` of ${frames}`)];
    const corner = h("th", counted(result.reviewers, "reviewer"), " ", badge(result.simulated && "simulated"));
    const percent = (share) => fixed(share === null ? NaN : 100 * share, 0, "%");
    const lines = [
      line("Model's accuracy", (row) => of(percent(row.accuracy), row.settled)),
      line("Reviewers agree", (row) => of(percent(row.agreement), row.double_reviewed)),
      line("Cohen's κ", (row) => h("b", fixed(row.kappa, 2))),
    ];
    table.replaceChildren(h("table", h("thead", h("tr", corner, result.rows.map((row) => h("th.number", row.field)))), h("tbody", lines)));
  });

  const later = (action) => (index) => inTurn(() => action(index));
  const ignoreRepeat = (action) => (index, event) => event.repeat || inTurn(() => action(index)); // a held key gives one verdict
  const choose = (key) => fields[active].labels[key] && label(active, fields[active].labels[key]);
  shell.keys = [
    [["Enter", " "], "Accept the model's label", ignoreRepeat(acceptField)],
    [LABEL_KEYS, "", ignoreRepeat(choose)],
    [["a"], "Accept all that are open", ignoreRepeat(acceptAll)],
    [["ArrowUp", "ArrowDown"], "Choose a field", later((index) => ((active = clamp(active + (index ? 1 : -1), 0, fields.length - 1)), draw()))],
    [["ArrowLeft", "ArrowRight"], "Previous, next frame", later((index) => go(frame.number + (index ? 1 : -1)))],
    [["n"], "Next open frame", later(nextOpen)],
    [["Backspace"], "Withdraw this frame's verdicts", ignoreRepeat(clearFrame)],
    [["z"], "Undo", (index, event) => event.shiftKey || ignoreRepeat(undo)(index, event)],
  ];
  shell.tips = [["1 to 9, 0, -", "Give that label"]];
  const hint = (key, text) => h("span", h("kbd", key), text);
  const steps = [["Previous frame (←)", -1, "previous"], ["Next frame (→)", 1, "next"]].map(([title, way, name]) => button(title, later(() => go(frame.number + way)), name));
  const accept = button("Accept all that are open (A)", handleVerdictClick(acceptAll), "tick", "Accept all");
  const undoButton = button("Undo (Z)", later(undo), "undo");
  accept.classList.add("primary");
  const element = h(
    ".review",
    h(".bar.head", h("b.title", `Review by ${reviewer}`), badge(simulated && "simulated"), h("span.dim.grow", first.model && `of ${first.model}`), count, steps, undoButton, accept, shell.helpButton()),
    h(".progress", cells),
    h(".stage", h(".column", h(".card.frame", surface.element, problem, h(".foot", place)), narration), list),
    table,
    h(".status", hint("Enter", "accept"), hint("1–9", "correct"), hint("A", "accept all"), hint("Z", "undo"), hint("↑ ↓", "field"), hint("← →", "frame"), h("span.grow"), "Each verdict is saved at once."),
  );
  inTurn(() => show(first)).then(score);
  return { element };
}
