// What every page has: forms that post to the API, local times, and the count of unread urgent cases.

import { api, report } from "./api.js";

const POLL_MS = 3000;

/** A form's fields as JSON. `a.b` nests, and checkboxes named `a[]` make a list. */
export function formJson(form) {
  const json = {};
  for (const field of form.elements) {
    if (!field.name || field.type === "submit" || field.matches(":disabled")) continue;
    if (field.type === "radio" && !field.checked) continue;
    const path = field.name.replace("[]", "").split(".");
    const key = path.pop();
    const parent = path.reduce((object, name) => (object[name] ??= {}), json);
    if (field.name.endsWith("[]")) parent[key] = [...(parent[key] ?? []), ...(field.checked ? [field.value] : [])];
    else if (field.type === "checkbox") parent[key] = field.checked;
    else parent[key] = field.value === "" && field.matches("[type=radio], [type=number]") ? null : field.value;
  }
  return json;
}

// <form data-api="PUT /api/v1/...">: sends itself, then reloads, fills its <output>, or goes to
// data-then, in which {field} stands for a field of the answer.
document.addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  const call = submitter?.dataset.api ?? form.dataset.api;
  if (!call) return;
  event.preventDefault();
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  const [method, path] = call.split(" ");
  const json = { ...formJson(form), ...(submitter?.name && { [submitter.name]: submitter.value }) };
  form.ariaBusy = "true";
  try {
    const answer = await api(path, { method, json });
    report(null);
    const output = form.querySelector("output");
    if (output) output.value = answer?.[output.dataset.field] ?? "Saved.";
    else if (form.dataset.then) location.assign(form.dataset.then.replace(/{(\w+)}/, (_, field) => answer[field]));
    else location.reload();
  } catch (error) {
    report(error);
  } finally {
    form.ariaBusy = null;
  }
});

document.addEventListener("click", (event) => event.target.closest("[data-print]") && print());

for (const time of document.querySelectorAll("time.local")) {
  time.textContent = new Date(time.dateTime).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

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
