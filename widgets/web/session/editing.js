// Marking, undo and saving. Python holds the edits; this shows what it reports.
import { button, counted, h } from "../dom.js";

export function editingPart(state, data, shell, onChange) {
  let edits = null;
  const undo = button("Undo (Z)", () => shell.ask("undo"), "undo");
  const redo = button("Redo (Y)", () => shell.ask("redo"), "redo");
  const saveButton = button("Save to a new file (S)", save, "save", "Save");
  const marker = button("Mark this sample or the selection as bad (D); K restores it", () => mark(true), "cross", "Mark bad");
  const notice = h(".notices");

  function take(news) {
    edits = news;
    state.spans = Array.from({ length: news.spans.length / 2 }, (_, index) => news.spans.subarray(2 * index, 2 * index + 2));
    state.bad.fill(0);
    for (const [first, stop] of state.spans) state.bad.fill(1, first, stop);
    state.badCount = state.spans.reduce((sum, [first, stop]) => sum + stop - first, 0);
    [undo.disabled, redo.disabled] = [!news.canUndo, !news.canRedo];
    saveButton.classList.toggle("primary", news.unsaved);
    const notices = [news.recoverable.length > 0 && createRecoveryNotice(), news.unsaved && news.draftError && createErrorNotice()];
    notice.replaceChildren(...notices.filter(Boolean));
    notice.hidden = !notice.children.length;
  }

  function createRecoveryNotice() {
    const date = new Date(1000 * edits.draftTime).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
    const names = edits.recoverable.join(", ");
    const text = `Unsaved edits from ${date} to ${counted(edits.recoverable.length, "session")}: ${names}`;
    const restore = h("button.primary", { onclick: () => shell.ask("recover_edits") }, "Restore edits");
    return h(".bar.notice", { role: "alert" }, h("span.grow", { title: names }, text), restore, h("button", { onclick: confirmDiscard }, "Discard…"));
  }

  function createErrorNotice() {
    return h(".bar.notice", { role: "alert" }, h("span.grow", { title: edits.draftError }, `Edits are in memory only, so save them before you stop. ${edits.draftError}`));
  }

  function confirmDiscard() {
    const discard = h("button", { onclick: () => shell.ask("discard_recoverable_edits").then(() => shell.closeDialog()) }, "Delete the edits");
    shell.showDialog("Discard unsaved edits", h("p", `The earlier edits to ${edits.recoverable.join(", ")} will be deleted. This can't be undone.`), h(".bar", discard));
  }

  function reportSave({ path, problems }) {
    const lines = Object.entries(problems).map(([name, problem]) => h("p", h("b", name), ": ", problem));
    if (!lines.length) return shell.closeDialog(), shell.say(`Saved ${path}`, 6000);
    shell.say("");
    shell.showDialog(`Saved without ${counted(lines.length, "unreadable session")}`, h("p.dim", `Every edit is in ${path}.`), ...lines);
    shell.focus();
  }

  function mark(bad) {
    const rows = state.selection ?? [state.wanted];
    shell.ask("_mark", { start: Math.min(...rows), stop: Math.max(...rows) + 1, bad });
    if (state.selection) state.select(null);
    else state.step(1);
  }

  function save() {
    const path = h("input.grow", { value: edits.path, ariaLabel: "File" });
    const others = h("input", { type: "checkbox", checked: true });
    const submit = h("button.primary", "Save the file");
    const form = h(
      "form",
      h("p.dim", "A new HDF5 file in EgoTraj's layout, with every edit. The original is left as it is."),
      h(".bar", path, submit),
      data.names.length > 1 && h("label", others, "Include the sessions that have no edits"),
    );
    form.onsubmit = async (event) => {
      event.preventDefault();
      shell.say("Saving…", Infinity);
      const result = await shell.ask("_save", { path: path.value.trim(), only_edited: !others.checked });
      if (result) reportSave(result);
    };
    shell.showDialog("Save", form);
    path.select();
    path.focus();
  }

  take(data.edits);
  shell.link.on("edited", (news) => (take(news), onChange()));
  return { notice, buttons: [marker, undo, redo, saveButton], mark, save, quit: () => (edits.unsaved ? save() : shell.element.blur()) };
}
