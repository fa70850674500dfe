// The box around a view: its keyboard focus, help, dialogs and messages. It outlives the view's rebuilds.
import { button, h } from "./dom.js";

const KEY_NAMES = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", " ": "Space", Escape: "Esc" };
const PATIENCE = 5000; // milliseconds

export class Shell {
  kept = {}; // settings that carry over from one recording to the next
  keys = []; // [keys, what they do, action(index of the key, event)]
  tips = []; // [gesture, what it does]
  #view = null;
  #toast = h(".toast", { hidden: true, role: "status" });
  #dialog = null;
  #timer = 0;

  constructor(link, views) {
    Object.assign(this, { link, views });
    this.element = h(".view", { tabIndex: 0 }, h(".waiting", "Opening…"), this.#toast);
    this.element.addEventListener("keydown", (event) => this.#press(event));
    // A clicked button or slider must not keep the keys for itself.
    this.element.addEventListener("click", (event) => {
      if (event.detail && !event.target.closest("select, label, input:not([type=range]), .dialog")) this.#claim(event);
    });
    this.element.addEventListener("pointerdown", (event) => event.target.matches("canvas") && this.#claim(event));
    this.element.addEventListener("change", (event) => event.target.matches("select") && this.#claim(event));
    this.open();
  }

  async open() {
    this.stop();
    this.link.on("rebuild", () => this.open());
    const silence = "Python isn't answering. If the kernel was restarted, run this cell again.";
    this.#timer = setTimeout(() => this.say(silence, Infinity), PATIENCE);
    const data = await this.link.call("open").catch((error) => this.say(error.message, Infinity));
    if (!data) return;
    const hadFocus = this.element.matches(":focus-within");
    this.say("");
    this.#view = this.views[data.kind](this, data);
    this.element.replaceChildren(this.#view.element, this.#toast);
    this.element.dataset.kind = data.kind;
    if (hadFocus) this.focus();
  }

  stop() {
    clearTimeout(this.#timer);
    this.#view?.stop?.();
    this.link.forget();
    this.#view = this.#dialog = null;
  }

  focus() {
    this.element.focus({ preventScroll: true });
  }

  // A request whose failure is shown to the user, and then gives undefined.
  ask(method, args) {
    return this.link.call(method, args).catch((error) => this.say(error.message, 9000));
  }

  say(text, milliseconds = 3500) {
    clearTimeout(this.#timer);
    Object.assign(this.#toast, { textContent: text, hidden: !text });
    if (milliseconds < Infinity) this.#timer = setTimeout(() => (this.#toast.hidden = true), milliseconds);
  }

  showDialog(title, ...content) {
    this.closeDialog();
    const heading = h(".bar", h("b.grow", title), button("Close (Esc)", () => this.closeDialog(), "cross"));
    this.#dialog = h(".veil", h(".dialog", { role: "dialog", ariaLabel: title }, heading, ...content));
    this.#dialog.addEventListener("click", (event) => event.target === this.#dialog && this.closeDialog());
    this.element.append(this.#dialog);
  }

  closeDialog() {
    this.#dialog?.remove();
    this.#dialog = null;
    this.focus();
  }

  helpButton() {
    return button("Keys (H or ?)", () => this.#help(), "keys");
  }

  #help() {
    const name = (key) => h("kbd", KEY_NAMES[key] ?? (key.length === 1 ? key.toUpperCase() : key));
    const keys = this.keys.filter(([, text]) => text).map(([own, text]) => h("p", h("span", own.map(name)), text));
    this.showDialog("Keys", h(".help", keys, this.tips.map(([gesture, text]) => h("p", h("em", gesture), text))));
  }

  #isOwn(event) {
    return event.composedPath().find((node) => node.classList?.contains("view")) === this.element;
  }

  #claim(event) {
    if (this.#isOwn(event) && !this.#dialog) this.focus();
  }

  #press(event) {
    if (!this.#isOwn(event) || !this.#view) return;
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const isTyping = event.target.matches("input, select");
    const isPressing = event.target.matches("button") && (key === " " || key === "Enter");
    if ((event.ctrlKey || event.metaKey || event.altKey) && (key !== "z" || isTyping)) return;
    if (event.shiftKey && key === "Enter" && !isTyping && !isPressing) return; // the notebook's shortcut for running a cell
    event.stopPropagation();
    if ((isTyping && key !== "Escape") || isPressing) return;
    const binding = this.#dialog ? null : this.keys.find(([own]) => own.includes(key));
    if (key === "Escape" && (isTyping || this.#dialog)) this.closeDialog();
    else if (binding) binding[2](binding[0].indexOf(key), event);
    else if (key === "h" || key === "?") this.#dialog ? this.closeDialog() : this.#help();
    else if (key === "Escape") this.element.blur();
    else return;
    event.preventDefault();
  }
}
