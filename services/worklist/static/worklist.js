// Keeps the list current without a reload, and lets the keyboard move through it.

import { report } from "../messages.js";
import { openNext, startRun } from "./queue.js";

const STALE_MS = 60_000;
let shownAt = Date.now();

async function refresh() {
  shownAt = Date.now();
  const response = await fetch(location.href, { headers: { "X-Background": "1" } });
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("cases");
  if (!fresh) return;
  const focused = document.activeElement.id;
  document.getElementById("cases").replaceWith(fresh);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

document.addEventListener("pulse", ({ detail }) => {
  const changed = detail.stamp !== document.getElementById("cases").dataset.stamp;
  if (changed || (!document.hidden && Date.now() - shownAt > STALE_MS)) refresh().catch(() => {}); // The next pulse tries again.
});

// A new search looks under every tab: whoever asks for a patient does not know their tier.
const { search, tier } = document.querySelector("[role=search]").elements;
search.form.addEventListener("submit", () => (tier.disabled = Boolean(search.value.trim()) && search.value !== search.defaultValue));

const start = document.getElementById("start");
start?.addEventListener("click", () => openNext().catch(report));
startRun(location.search);

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const links = [...document.querySelectorAll(".cases tbody th a")];
  const move = (by) => links[Math.max(0, links.indexOf(document.activeElement) + by)]?.focus();
  const action = {
    n: () => start?.click(),
    j: () => move(1),
    k: () => move(-1),
    "/": () => search.focus(),
  }[event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  action();
});
