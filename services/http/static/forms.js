// Forms that send themselves to the API. The pressed button's data-api, data-confirm, data-done and data-undo outrank
// the form's. In data-then, data-done and data-undo, {field} stands for a field of the answer.
//
//   data-api="PUT /api/v1/..."   the call. Afterwards the page reloads, unless the form has an <output> to fill
//   data-then="/cases/{id}"      a page to go to instead
//   data-confirm="Really?"       asked first
//   data-preview                 the call is first made with ?preview=true, and its `summary` is shown for a yes or no
//   data-done="Saved."           announced afterwards
//   data-undo='{"api", "json"}'  offered with that announcement
//   data-was='{"name": "Asha"}'  the stored values that the form shows. A PATCH sends only the fields that were edited,
//                                and the server refuses a change to one that no longer has that value.

import { api } from "./api.js";
import { isEdited, snapshot } from "./drafts.js";
import { announce, announceOnNextPage, report } from "./messages.js";

const keyOf = (field) => field.name?.replace("[]", "");

/** A form's fields as JSON. `a.b` nests, and checkboxes named `a[]` make a list. */
export function formJson(form) {
  const json = {};
  for (const field of form.elements) {
    if (!field.name || field.type === "submit" || field.matches(":disabled")) continue;
    if (field.type === "radio" && !field.checked) continue;
    const path = keyOf(field).split(".");
    const key = path.pop();
    const parent = path.reduce((object, name) => (object[name] ??= {}), json);
    if (field.name.endsWith("[]")) parent[key] = [...(parent[key] ?? []), ...(field.checked ? [field.value] : [])];
    else if (field.type === "checkbox") parent[key] = field.checked;
    else parent[key] = field.value === "" && field.matches("[type=radio], [type=number]") ? null : field.value;
  }
  return json;
}

/** Runs `work` unless the form is busy, and reports its error. It resolves to true to stay busy while the page goes. */
export async function once(form, work) {
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  try {
    if (await work()) return;
  } catch (error) {
    report(inLabels(error, form));
  }
  form.ariaBusy = null;
}

/** An error that calls the form's fields what the page calls them. */
function inLabels(error, form) {
  if (error.status === 0) return new Error(`${error.message} This may not have been saved. What you entered is kept: try again.`);
  const faults = Object.entries(error.fields ?? {}).map(([key, fault]) => {
    const field = [...form.elements].find((each) => keyOf(each) === key);
    const caption = field?.name.endsWith("[]") ? field.closest("fieldset")?.querySelector("legend") : field?.labels?.[0];
    const label = caption && [...caption.childNodes].find((node) => node.nodeValue?.trim())?.nodeValue.trim();
    return `${label ?? field?.ariaLabel ?? key.replace(/[_.]/g, " ")}: ${fault}.`;
  });
  return faults.length ? new Error(faults.join("\n")) : error;
}

function bodyOf(form, submitter, method) {
  const json = { ...formJson(form), ...(submitter?.name && { [submitter.name]: submitter.value }) };
  if (!form.dataset.was || submitter?.dataset.api) return json;
  const was = JSON.parse(form.dataset.was);
  const edited = [...form.querySelectorAll("input, select, textarea")].filter(isEdited).map(keyOf);
  for (const key of Object.keys(was)) {
    if (method === "PATCH" && !edited.includes(key) && key !== submitter?.name) delete json[key];
    if (!(key in json)) delete was[key];
  }
  return { ...json, was };
}

async function send(form, submitter, options) {
  const [method, path] = options.api.split(" ");
  const output = form.querySelector("output");
  if (output) output.value = "";
  announce(null);
  const [json, markSaved] = [bodyOf(form, submitter, method), snapshot(form)];
  if ("preview" in options) {
    const { summary } = await api(`${path}?preview=true`, { method, json });
    if (!confirm(`${summary}\n\nGo ahead?`)) return false;
  }
  const answer = await api(path, { method, json });
  markSaved();
  report(null);
  if (output) {
    const stored = Object.keys(json.was ?? {}).map((key) => [key, answer[key]]);
    if (json.was) form.dataset.was = JSON.stringify({ ...JSON.parse(form.dataset.was), ...Object.fromEntries(stored) });
    for (const field of form.querySelectorAll("[type=password]")) field.value = "";
    output.value = answer?.[output.dataset.field] ?? "Saved.";
    return false;
  }
  const filled = (text) => text?.replace(/{(\w+)}/g, (asWritten, field) => answer?.[field] ?? asWritten);
  const undo = options.undo && JSON.parse(options.undo, (_, value) => (typeof value === "string" ? filled(value) : value));
  announceOnNextPage(filled(options.done), { undo });
  if (options.then) location.assign(filled(options.then));
  else location.reload();
  return true;
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  const options = { ...form.dataset, ...submitter?.dataset };
  if (!options.api) return;
  event.preventDefault();
  once(form, () => (!options.confirm || confirm(options.confirm)) && send(form, submitter, options));
});

// "Saved." is no longer true once the form has changed. An output that shows a field of the answer stays.
document.addEventListener("input", ({ target }) => {
  const output = target.closest("form[data-api]")?.querySelector("output:not([data-field])");
  if (output) output.value = "";
});
