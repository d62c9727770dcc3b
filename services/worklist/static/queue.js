// The run of cases that a reader is working through: the worklist's filter, less the cases they skipped.

import { api } from "../api.js";

const MOST_SKIPPED = 150;
const run = JSON.parse(sessionStorage.getItem("run")) ?? { filter: "", skipped: [] };

function remember(changes) {
  sessionStorage.setItem("run", JSON.stringify(Object.assign(run, changes)));
}

function nextCall(...alsoSkipped) {
  const query = new URLSearchParams(run.filter);
  query.set("skip", [...run.skipped, ...alsoSkipped]);
  return `/api/v1/worklist/next?${query}`;
}

export function startRun(filter) {
  const query = new URLSearchParams(filter);
  for (const name of ["cursor", "done"]) query.delete(name);
  remember({ filter: query.toString(), skipped: [] });
}

export function skip(id) {
  remember({ skipped: [...run.skipped, id].slice(-MOST_SKIPPED) });
}

export function backToWorklist(done) {
  location.assign(`/worklist?${[run.filter, done && "done=1"].filter(Boolean).join("&")}`);
}

export async function openNext() {
  const next = await api(nextCall(), { method: "POST" });
  if (next.id) location.assign(`/cases/${next.id}`);
  else backToWorklist(true);
}

/** Puts the pictures of the case after `id` into the browser's cache. */
export async function loadAhead(id) {
  const next = await api(nextCall(id), { background: true });
  for (const src of next.pictures) Object.assign(new Image(), { src });
}
