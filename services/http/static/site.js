// What every page has: forms, a session that lasts while someone works, local times, and the count of urgent cases.

import { api } from "./api.js";
import { forgetDrafts } from "./drafts.js";
import "./forms.js";

const POLL_MS = 3000;
const ACTIVITY_MS = 60_000;

let activeAt = Date.now();

/** Typing or reading calls the server for nothing else, and would count as being idle. */
function noteActivity() {
  if (Date.now() - activeAt < ACTIVITY_MS) return;
  activeAt = Date.now();
  api("/api/v1/me").catch(() => {});
}

const signOut = document.getElementById("sign-out");
if (signOut) for (const sign of ["keydown", "input", "pointerdown", "wheel"]) addEventListener(sign, noteActivity, { passive: true });
signOut?.addEventListener("submit", forgetDrafts);

// The back button must not bring back a form that was already sent, or a list that has changed.
addEventListener("pageshow", (event) => event.persisted && location.reload());

document.addEventListener("click", (event) => event.target.closest("[data-print]") && print());

for (const time of document.querySelectorAll("time.local")) {
  time.textContent = new Date(time.dateTime).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

const banner = document.querySelector(".banner");
new ResizeObserver(() => document.documentElement.style.setProperty("--banner", `${banner.offsetHeight}px`)).observe(banner);

const urgent = document.getElementById("urgent");

async function followUrgent() {
  try {
    const pulse = await api("/api/v1/worklist/urgent", { background: true });
    urgent.dataset.count = pulse.count;
    if (urgent.firstChild.textContent !== String(pulse.count)) urgent.firstChild.textContent = pulse.count;
    document.dispatchEvent(new CustomEvent("pulse", { detail: pulse }));
  } catch (error) {
    if (error.status === 401) return location.reload();
    urgent.firstChild.textContent = "?"; // A stale count would pass for a true one.
  }
  setTimeout(followUrgent, POLL_MS);
}

if (urgent) followUrgent();
