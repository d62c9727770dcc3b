// What the page says has happened. Both kinds of message stay in view while the page scrolls.

import { api } from "./api.js";

const SETTLING_MS = 900;
const problems = new Map();
const [problem, done] = ["problem", "done"].map((id) => document.getElementById(id));
let settling;
let onSettled;

/** Resolves once the page takes clicks. */
export const settled = new Promise((resolve) => (onSettled = resolve));

function endSettling() {
  document.documentElement.dataset.settled = "";
  onSettled();
}

/**
 * Shows an error, or with null takes it away. Each `source` has its own, so a poll that succeeds cannot clear the
 * error of a send that failed. The default source is the person's last action.
 */
export function report(error, source = "action") {
  if (error) problems.set(source, error.message);
  else problems.delete(source);
  if (error && source === "action") announce(null);
  problem.textContent = [...new Set(problems.values())].join("\n");
  problem.hidden = !problems.size;
}

/** Says what was done. `link` is { href, text }, and `undo` is { api: "PATCH /api/v1/...", json, done }. */
export function announce(text, { link, undo } = {}) {
  done.replaceChildren(text ?? "");
  done.hidden = !text;
  if (link) done.append(" ", Object.assign(document.createElement("a"), { href: link.href, textContent: link.text }));
  if (!undo) return;
  const button = Object.assign(document.createElement("button"), { className: "small", textContent: "Undo" });
  button.addEventListener("click", async () => {
    const [method, path] = undo.api.split(" ");
    button.disabled = true;
    try {
      await api(path, { method, json: undo.json });
      announceOnNextPage(undo.done ?? "Undone.");
      location.reload();
    } catch (error) {
      report(error, "undo");
      button.disabled = false;
    }
  });
  done.append(" ", button);
}

/** For an action that ends in a reload or on another page. That page also settles before it takes a click. */
export function announceOnNextPage(text = null, options = {}) {
  sessionStorage.setItem("announcement", JSON.stringify([text, options]));
}

/** Call it when rows have moved. Buttons ignore the pointer for a moment, so a second click cannot hit another row. */
export function settle() {
  delete document.documentElement.dataset.settled;
  clearTimeout(settling);
  settling = setTimeout(endSettling, SETTLING_MS);
}

const left = JSON.parse(sessionStorage.getItem("announcement"));
sessionStorage.removeItem("announcement");
if (left) {
  announce(...left);
  settle();
} else {
  endSettling();
}
