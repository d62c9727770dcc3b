// The case page: two viewers, how they display, and the keys.

import { formJson } from "../forms.js";
import { Comparison } from "./comparison.js";
import { backToWorklist } from "./queue.js";
import { ReviewForm } from "./review.js";
import { Viewer } from "./viewer.js";

const PAN_PIXELS = 80;
const RING_MARGIN = { ma: 4, he: 2, ex: 2, se: 2 };

const form = document.getElementById("review");
const controls = document.getElementById("display");
const layers = [...controls.elements["layers[]"]];
const display = {};

function readDisplay() {
  const chosen = formJson(controls);
  sessionStorage.setItem("display", JSON.stringify(chosen));
  display.view = chosen.view;
  display.dust = chosen.marks;
  display.layers = layers.filter((input) => chosen.marks && input.checked).reverse().map((input) => {
    const style = getComputedStyle(input);
    const [colour, rim] = ["--mark", "--rim"].map((name) => style.getPropertyValue(name));
    return { bit: Number(input.dataset.bit), margin: RING_MARGIN[input.value] ?? 0, colour, rim };
  });
}

const remembered = JSON.parse(sessionStorage.getItem("display"));
if (remembered) {
  controls.elements.view.value = remembered.view;
  controls.elements.marks.checked = remembered.marks;
  for (const input of layers) input.checked = remembered.layers.includes(input.value);
}
readDisplay();

const viewers = Object.fromEntries([...form.querySelectorAll("[data-side]")].map((pane) => [pane.dataset.side, new Viewer(pane, display)]));
const earlier = document.getElementById("earlier");
const comparison = earlier && new Comparison(earlier, viewers, display);
controls.addEventListener("change", () => {
  readDisplay();
  for (const viewer of [...Object.values(viewers), comparison?.viewer]) viewer?.draw();
});

let side;
function activate(chosen) {
  side = chosen;
  for (const [name, { pane }] of Object.entries(viewers)) pane.classList.toggle("active", name === side);
  comparison?.follow(side);
}
activate("right");
for (const [name, { pane }] of Object.entries(viewers)) {
  for (const touch of ["pointerdown", "focusin"]) pane.addEventListener(touch, () => activate(name));
}

const review = "reader" in form.dataset ? new ReviewForm(form, viewers) : null;

document.addEventListener("click", ({ target }) => {
  const { activate: otherSide, compare } = target.closest("button")?.dataset ?? {};
  if (otherSide) activate(otherSide);
  if (compare === "") comparison.toggle();
  if (compare) {
    comparison.open(compare);
    scrollTo(0, 0);
  }
});

const choose = (value) => [...(form.elements[`${side}.finding`] ?? [])].find((input) => input.value === value)?.click();

function cycle(radios = []) {
  const inputs = [...radios].filter((input) => !input.disabled);
  inputs[(inputs.findIndex((input) => input.checked) + 1) % inputs.length]?.click();
}

const KEYS = {
  r: () => activate("right"),
  l: () => activate("left"),
  ...Object.fromEntries([..."01234"].map((grade) => [grade, () => choose(grade)])),
  u: () => choose("ungradable"),
  a: () => choose("absent"),
  d: () => cycle(form.elements[`${side}.dme`]),
  t: () => cycle(form.elements[`${side}.treatment`]),
  f: () => cycle(form.elements.action),
  o: () => document.getElementById("other")?.togglePopover() && document.querySelector("#other input").focus(),
  n: () => form.elements.note?.focus(),
  enter: (event) => event.repeat || form.elements.save?.click(),
  s: () => form.elements.skip?.click(),
  w: () => {
    review?.claim?.end();
    backToWorklist();
  },
  c: () => comparison?.toggle(),
  v: () => cycle(controls.elements.view),
  m: () => controls.elements.marks.click(),
  z: () => viewers[side].toggleZoom(),
  "+": () => viewers[side].zoomBy(1.5),
  "=": () => viewers[side].zoomBy(1.5),
  "-": () => viewers[side].zoomBy(1 / 1.5),
  "[": () => viewers[side].step(-1),
  "]": () => viewers[side].step(1),
  "?": () => document.getElementById("keys").togglePopover(),
};
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

function actionFor(event) {
  const digit = /^Digit([1-6])$/.exec(event.code);
  if (digit && event.shiftKey && !/\d/.test(event.key)) return () => layers[digit[1] - 1].click();
  if (event.key in ARROWS) return viewers[side].zoom > 1 && (() => viewers[side].panBy(...ARROWS[event.key].map((sign) => sign * PAN_PIXELS)));
  if (event.key === "Enter" && event.target.matches("a, button")) return null;
  return KEYS[event.key.toLowerCase()];
}

// A click leaves no focus behind: else an arrow meant to pan would change a grade, and Enter would click again.
document.querySelector(".workspace").addEventListener("click", (event) => {
  if (event.detail) event.target.closest(".choices input, .strip button, [data-compare], [data-activate]")?.blur();
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("select, input:not([type=radio], [type=checkbox])")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const action = !event.target.closest(".record") && actionFor(event);
  if (!action) return;
  event.preventDefault();
  action(event);
});
