// The upload page: choose files, check the matches, send.

import { api } from "../api.js";
import { discardDraft, keepDraft } from "../drafts.js";
import { once } from "../forms.js";
import { report } from "../messages.js";
import { Picks } from "./picks.js";
import { counted, element, showEarlier, showMatches } from "./preview.js";
import { filesOfEntry, sourcesOf } from "./sources.js";
import { Transfer } from "./transfer.js";

const byId = (id) => document.getElementById(id);
const form = byId("upload");
const fields = form.elements;
const { maxFileBytes, maxSheetBytes, mostSheets } = form.dataset;
const isSpreadsheet = (path) => /\.(csv|tsv|xlsx?|ods)$/i.test(path);
const filled = (values) => Object.fromEntries(Object.entries(values).filter(([, value]) => value?.trim()));
const warnBeforeLeaving = (event) => event.preventDefault();
const advice = byId("connection").textContent;
const transfer = new Transfer(maxFileBytes, (trouble) => (byId("connection").textContent = trouble ?? advice));

let picks = new Picks();
let manifest = null;
let plan = null;
let earlier = null; // the batch that already holds these files
let checks = 0;
let suggestedName = "";

const joinsEarlier = () => Boolean(earlier) && fields.site.value.trim().toLowerCase() === (earlier.site ?? "").toLowerCase();

/** Takes [path, File] pairs. A spreadsheet given by itself is the manifest. */
function choose(files) {
  const sheets = files.filter(([path]) => isSpreadsheet(path) && !path.includes("/"));
  picks.add(files.filter((file) => !sheets.includes(file)));
  if (sheets.length === 1) manifest = sheets[0][1];
  const several = sheets.length > 1 && new Error(`${sheets.length} spreadsheets came at once, so none is used. Choose one as the manifest.`);
  report(several, "choice");
  return check();
}

function showChosen(enclosed) {
  const item = (text, remove) => {
    const button = Object.assign(element("button", "Remove"), { type: "button", className: "small", ariaLabel: `Remove ${text}` });
    button.addEventListener("click", () => (remove(), check()));
    return element("li", element("bdi", text), " ", button);
  };
  const items = picks.list.map(({ name, count }) => {
    const text = /\.zip$/i.test(name) ? name : name ? `${name} (${counted(count, "file")})` : counted(count, "file");
    return item(text, () => picks.remove(name));
  });
  if (manifest) items.push(item(`Manifest: ${manifest.name}`, () => (manifest = null)));
  if (enclosed) items.push(element("li", "Manifest: ", element("bdi", enclosed), ", found among the files"));
  byId("chosen").replaceChildren(...items);
}

/** A name that the person typed stays. */
function suggestName(name) {
  if (fields.batch.value === suggestedName || !fields.batch.value) fields.batch.value = fields.batch.defaultValue = suggestedName = name;
}

async function check() {
  const thisCheck = ++checks;
  byId("matches").hidden = true;
  report(null);
  showChosen();
  suggestName(picks.files[0]?.[0].split("/")[0].slice(0, 200) ?? "");
  if (!picks.files.length) return recognise(null);
  try {
    const planned = await planOf(picks.files);
    const found = await transfer.findEarlier(planned.files);
    if (thisCheck !== checks) return;
    if (recognise(found)) return check();
    plan = planned;
    showChosen(plan.manifest);
    showMatches(plan);
  } catch (error) {
    if (thisCheck === checks) report(error);
  }
}

async function planOf(files) {
  const isManifest = (file) => file.name === manifest?.name && file.size === manifest.size;
  const { roots, sources } = await sourcesOf(files.filter(([, file]) => !isManifest(file)));
  const bytesOf = async (name, read) => {
    const changed = () => Promise.reject(new Error(`${name} has changed or moved. Remove it, and choose it again.`));
    return new Blob([await read().then((blob) => blob.arrayBuffer()).catch(changed)]);
  };
  const body = new FormData();
  body.append("files", JSON.stringify(sources.map(({ path }) => path)));
  body.append("folders", JSON.stringify(roots.map((root) => root.replace(/\.zip$/i, ""))));
  for (const name of ["pattern", "date_order"]) body.append(name, fields[name].value.trim());
  if (manifest) body.append("manifest", await bytesOf(manifest.name, async () => manifest));
  const sheets = manifest ? [] : sources.filter(({ path, size, fault }) => isSpreadsheet(path) && size <= maxSheetBytes && !fault);
  for (const { path, read } of sheets.slice(0, Number(mostSheets) + 1)) body.append("sheet", await bytesOf(path, read), path);
  const answer = await api("/api/v1/plans", { body });
  const planned = answer.files.flatMap((file, i) => (file ? [{ ...sources[i], ...file }] : []));
  const skipped = sources.length - planned.length - (answer.manifest ? 1 : 0);
  return { ...answer, files: planned, skipped, hasManifest: Boolean(manifest ?? answer.manifest) };
}

/** Takes over the name, site and pattern of a batch that has just been found. Returns whether the pattern changed. */
function recognise(found) {
  const [isNew, pattern] = [found && found.id !== earlier?.id, fields.pattern.value];
  earlier = found;
  if (isNew) {
    fields.site.value = found.site ?? "";
    fields.pattern.value ||= found.pattern ?? "";
    keepDraft(form);
  }
  showBatch();
  return fields.pattern.value !== pattern;
}

function showBatch() {
  showEarlier(earlier, joinsEarlier());
  fields.batch.readOnly = joinsEarlier();
  if (joinsEarlier()) fields.batch.value = fields.batch.defaultValue = suggestedName = earlier.name;
}

function showProgress(id, value, max) {
  Object.assign(byId(id), { max, value });
  byId(id).nextElementSibling.value = `${value} of ${max}`;
}

function showSending(sending) {
  byId("choices").disabled = byId("matches").hidden = sending;
  byId("sending").hidden = !sending;
  window[sending ? "addEventListener" : "removeEventListener"]("beforeunload", warnBeforeLeaving);
}

async function send() {
  const options = filled({ name: fields.batch.value, site: fields.site.value, pattern: fields.pattern.value });
  const total = plan.files.length;
  report(null);
  showSending(true);
  try {
    let sent = 0;
    for (const bar of ["sent", "graded"]) showProgress(bar, 0, total);
    await transfer.open(options, plan.files);
    for await (const count of transfer.send(plan)) {
      showProgress("sent", (sent += count), total);
      const progress = await transfer.progress();
      showProgress("graded", progress.finished, Math.max(progress.total, total));
    }
  } catch (error) {
    showSending(false);
    if (Object.keys(error.fields ?? {}).length) throw error;
    throw new Error(`The upload stopped. ${error.message} What was sent is safe, and Upload sends the rest.`);
  }
  removeEventListener("beforeunload", warnBeforeLeaving);
  discardDraft(form);
  location.assign(`/batches/${transfer.batch}`);
  return true;
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (byId("matches").hidden) return;
  if (earlier && !joinsEarlier() && !confirm("Another batch already has these files. Enter every patient a second time?")) return;
  once(form, send);
});

// Enter in a field must not start an upload whose matches are about to change.
form.addEventListener("keydown", (event) => event.key === "Enter" && event.target.matches("input[name]") && (event.preventDefault(), event.target.blur()));

form.addEventListener("input", ({ target }) => target === fields.site && showBatch());

form.addEventListener("change", ({ target }) => {
  if (target.type !== "file") return ["pattern", "date_order"].includes(target.name) && check();
  const files = [...target.files].map((file) => [file.webkitRelativePath || file.name, file]);
  target.value = ""; // so that the same file can be chosen again once it is mended
  if (target.id !== "manifest") return choose(files);
  manifest = files[0]?.[1] ?? manifest;
  report(null, "choice");
  return check();
});

form.addEventListener("reset", () => {
  [picks, manifest] = [new Picks(), null];
  fields.batch.value = "";
  report(null, "choice");
  check();
});

document.addEventListener("dragover", (event) => {
  event.preventDefault();
  byId("drop").classList.add("over");
});
document.addEventListener("dragleave", () => byId("drop").classList.remove("over"));
document.addEventListener("drop", (event) => {
  event.preventDefault();
  byId("drop").classList.remove("over");
  if (byId("choices").disabled) return;
  const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  Promise.all(entries.map(filesOfEntry)).then((found) => choose(found.flat()), report);
});
