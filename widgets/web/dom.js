// Building the page. Strings only ever become text nodes, so users' text can't become markup.

export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  element.append(...children.flat().filter((child) => child || child === 0));
  return Object.assign(element, properties);
}

const ICONS = {
  play: "M7 4.5v15l12-7.5z",
  pause: "M8 5v14M16 5v14",
  undo: "M9 14 4 9l5-5M4 9h10a5.5 5.5 0 0 1 0 11h-3",
  redo: "m15 14 5-5-5-5M20 9H10a5.5 5.5 0 0 0 0 11h3",
  previous: "m15 5-7 7 7 7",
  next: "m9 5 7 7-7 7",
  fault: "M12 4 2.5 20h19zM12 10v4.5M12 17.2v.1",
  cross: "M6 6l12 12M18 6 6 18",
  tick: "m5 12.5 4.5 4.5L19 7",
  save: "M12 4v11m-5-5 5 5 5-5M5 20h14",
  keys: "M3 6h18v12H3zM7 10h.1M12 10h.1M17 10h.1M8 14.5h8",
};

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 24 24");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

export function button(title, onclick, picture, text = "") {
  return h("button", { title, ariaLabel: text || title, onclick }, picture && icon(picture), text);
}

// `options` are [value, text] pairs, whose values may be of any type.
export function menu(label, options, chosen, onchange) {
  const element = h("select", { ariaLabel: label, title: label }, options.map(([, text]) => h("option", text)));
  element.selectedIndex = options.findIndex(([value]) => value === chosen);
  element.onchange = () => onchange(options[element.selectedIndex][0]);
  return element;
}

export function badge(text) {
  return text && h("span.badge", text);
}

export function swatch(colour, ...text) {
  return h("span.swatch", h("i", { style: `background:${colour}` }), ...text);
}

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function fixed(value, decimals = 0, unit = "") {
  if (!Number.isFinite(value)) return "–";
  return value.toFixed(decimals).replace(/^-(?=[0.]*$)/, "").replace("-", "−") + unit;
}

export function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

export function decode(jpeg) {
  return createImageBitmap(new Blob([jpeg], { type: "image/jpeg" }));
}
