// The entry point. A host (a notebook, Panel or the server) gives an element and a way to send, and hands on what it receives.
import { corpusView } from "./corpus.js";
import { h } from "./dom.js";
import { gazeView } from "./gaze/view.js";
import { Link, unpack } from "./link.js";
import { reviewView } from "./review.js";
import { sessionView } from "./session/view.js";
import { Shell } from "./shell.js";

export function start(parent, send) {
  const link = new Link(send);
  const shell = new Shell(link, { session: sessionView, gaze: gazeView, corpus: corpusView, review: reviewView });
  const host = h(".gazelab");
  host.attachShadow({ mode: "open" }).append(h("style", STYLE), shell.element); // wire.py defines STYLE
  // Otherwise D, D in the view would delete the cell.
  const guard = (event) => host.toggleAttribute("data-lm-suppress-shortcuts", !(event.ctrlKey || event.metaKey) || event.key === "z");
  host.dataset.lmSuppressShortcuts = "true";
  host.addEventListener("keydown", guard, true);
  parent.append(host);
  return { shell, receive: (bytes) => link.receive(unpack(bytes)), stop: () => shell.stop() };
}
