// What a person typed or chose and has not saved. It comes back after a reload, a visit to another page, a refresh of
// part of this one, or signing in again. It lives in the tab, belongs to one user, and goes when they sign out.
//
// Forms with data-api or data-draft="NAME" have drafts. Passwords, files and data-no-draft fields are never kept.
// A form that got its draft back has data-restored, which is "outdated" if its data-version has changed since.

const FORMS = "form[data-api], form[data-draft]";
const PREFIX = `draft ${document.body.dataset.user} `;
const restored = new WeakSet();

const isChoice = (field) => field.matches("[type=checkbox], [type=radio]");
const idOf = (field) => (isChoice(field) ? `${field.name}=${field.value}` : field.name);
const stateOf = (field) => (isChoice(field) ? field.checked : field.value);
const fieldsOf = (form) =>
  [...form.querySelectorAll("input[name], select[name], textarea[name]")].filter(
    (field) => !field.matches("[type=password], [type=file], [type=hidden], [data-no-draft]"),
  );

function keyOf(form) {
  const { draft, api } = form.dataset;
  return PREFIX + (draft ?? `${api} ${fieldsOf(form)[0]?.name}`);
}

/** Whether a field differs from what the server last gave or took. */
export function isEdited(field) {
  if (isChoice(field)) return field.checked !== field.defaultChecked;
  if (!field.options) return field.value !== field.defaultValue;
  return field.selectedIndex !== Math.max(0, [...field.options].findIndex((option) => option.defaultSelected));
}

/** Typing and choosing call this by themselves. Call it when a script has changed a field. */
export function keepDraft(form) {
  const edited = fieldsOf(form).filter(isEdited).map((field) => [idOf(field), stateOf(field)]);
  if (!edited.length) return discardDraft(form);
  sessionStorage.setItem(keyOf(form), JSON.stringify({ version: form.dataset.version, fields: Object.fromEntries(edited) }));
}

export function discardDraft(form) {
  sessionStorage.removeItem(keyOf(form));
  form.querySelector(".unsaved")?.remove();
}

/** Call it before sending a form, and what it returns once that is saved. What was typed meanwhile stays a draft. */
export function snapshot(form) {
  const sent = fieldsOf(form).map((field) => [field, stateOf(field)]);
  return () => {
    for (const [field, state] of sent) {
      if (field.options) for (const option of field.options) option.defaultSelected = option.value === state;
      else field[isChoice(field) ? "defaultChecked" : "defaultValue"] = state;
    }
    keepDraft(form);
  };
}

function restore(form) {
  restored.add(form);
  const draft = JSON.parse(sessionStorage.getItem(keyOf(form)));
  if (!draft) return;
  const outdated = draft.version !== form.dataset.version;
  for (const field of fieldsOf(form)) {
    const state = draft.fields[idOf(field)];
    if (state !== undefined) field[isChoice(field) ? "checked" : "value"] = state;
  }
  form.dataset.restored = outdated ? "outdated" : "whole";
  if (!fieldsOf(form).some(isEdited)) return discardDraft(form);
  form.closest("details")?.setAttribute("open", "");
  if (form.dataset.was) form.prepend(unsavedNotice(form));
}

/** In a form that shows stored values, a draft would otherwise pass for them. */
function unsavedNotice(form) {
  const notice = Object.assign(document.createElement("p"), { className: "notice unsaved" });
  const discard = Object.assign(document.createElement("button"), { type: "reset", className: "small", textContent: "Discard" });
  notice.append("Your changes here are not stored yet. ", discard);
  return notice;
}

export function forgetDrafts() {
  for (const key of Object.keys(sessionStorage)) if (key.startsWith("draft ")) sessionStorage.removeItem(key);
}

function restoreNewForms() {
  for (const form of document.querySelectorAll(FORMS)) if (!restored.has(form)) restore(form);
}

restoreNewForms();
new MutationObserver(restoreNewForms).observe(document.body, { childList: true, subtree: true });
document.addEventListener("input", ({ target: { form } }) => form?.matches(FORMS) && keepDraft(form));
document.addEventListener("reset", ({ target }) => target.matches(FORMS) && discardDraft(target));
