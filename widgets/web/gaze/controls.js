// The explorer's controls. Each writes to `choices`, the mirror of the Python parameters, and calls `onChange`.
import { fixed, h, menu } from "../dom.js";

const IDENTITIES = { own: "Their own", typical: "A typical person", new: "A new person" };

function field(label, ...content) {
  return h("label.field", h("span.dim", label), ...content);
}

function slider({ label, min, max, step }, value, describe, onInput) {
  const input = h("input", { type: "range", min, max, step, ariaLabel: label });
  const output = h("b");
  const show = (own) => {
    output.textContent = describe(own);
    input.style.setProperty("--share", `${(100 * (input.valueAsNumber - min)) / (max - min)}%`);
  };
  input.value = value ?? (min + max) / 2;
  input.oninput = () => (show(input.valueAsNumber), onInput(input.valueAsNumber));
  show(value);
  return h("label.field.slider", h("span", h("span.dim.grow", label), output), input);
}

export function detectorControls({ detectors, eyes }, choices, onChange) {
  const sliders = h(".sliders");

  function build() {
    const own = detectors[choices.method].sliders.map((spec) => {
      const describe = (value) => (spec.unit === "s" ? `${fixed(1000 * value)} ms` : `${value}${spec.unit}`);
      return slider(spec, choices.settings[spec.name] ?? spec.value, describe, (value) => {
        choices.settings[spec.name] = value;
        onChange();
      });
    });
    sliders.replaceChildren(...own);
  }

  const methods = menu("Detector", Object.entries(detectors).map(([name, { title }]) => [name, title]), choices.method, (method) => {
    Object.assign(choices, { method, settings: {} });
    build();
    onChange();
  });
  const eye = menu("Eye", eyes.map((name) => [name, name]), choices.eye, (name) => ((choices.eye = name), onChange()));
  build();
  return h(".controls", field("Detector", methods), sliders, eyes.length > 0 && field("Eye", eye));
}

export function generatorControls({ name, supports, identities, tasks, ratings }, choices, onChange) {
  const set = (key) => (value) => ((choices[key] = value), onChange());

  function needing(condition, element) {
    if (!supports.includes(condition)) {
      element.querySelector("input, select").disabled = true;
      element.title = `This ${name} does not respond to ${condition}.`;
    }
    return element;
  }

  const people = identities.map((own) => [own, Object.hasOwn(IDENTITIES, own) ? IDENTITIES[own] : own]);
  const states = Object.entries(ratings).map(([rating, own]) => {
    const spec = { label: rating[0].toUpperCase() + rating.slice(1).replace("_", " "), min: 1, max: 7, step: 0.5 };
    const describe = (value) => fixed(value, 1);
    return needing("state", slider(spec, choices.state[rating] ?? own, describe, (value) => set("state")({ ...choices.state, [rating]: value })));
  });
  const seed = h("input", { type: "number", min: 0, max: 2 ** 31, value: choices.seed, ariaLabel: "Seed", style: "width:4.5em" });
  seed.oninput = () => seed.value && seed.validity.valid && set("seed")(seed.valueAsNumber);
  return h(
    ".controls.generator",
    needing("identity", field("Identity", menu("Identity", people, choices.identity, set("identity")))),
    needing("task", field("Task", menu("Task", tasks.map((task) => [task, task ?? "As recorded"]), choices.task, set("task")))),
    h(".sliders", states),
    field("Seed", seed),
  );
}
