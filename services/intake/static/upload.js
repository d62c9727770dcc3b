// The upload page: choose files, check the matches, send.

import { api } from "../api.js";
import { report } from "../messages.js";
import { filesOfEntry, sourcesOf } from "./sources.js";
import { Transfer } from "./transfer.js";

const SHOWN = 500;
const byId = (id) => document.getElementById(id);
const form = byId("upload");
const isSpreadsheet = (path) => /^[^/]*\.(csv|tsv|xlsx?)$/i.test(path);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const filled = (values) => Object.fromEntries(Object.entries(values).filter(([, value]) => value.trim()));
const warnBeforeLeaving = (event) => event.preventDefault();

let photographs = [];
let manifest = null;
let planned = [];
let checks = 0;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** Takes [path, File] pairs. A spreadsheet given by itself is the manifest. */
function choose(files) {
  const others = files.filter(([path]) => !isSpreadsheet(path));
  manifest = files.find(([path]) => isSpreadsheet(path))?.[1] ?? manifest;
  if (others.length) {
    photographs = others;
    form.elements.batch.value = others[0][0].split("/")[0].slice(0, 200);
  }
  return check();
}

async function check() {
  const thisCheck = ++checks;
  byId("matches").hidden = true;
  report(null);
  const names = [photographs.length && counted(photographs.length, "file"), manifest && `the manifest ${manifest.name}`];
  byId("chosen").textContent = `Chosen: ${names.filter(Boolean).join(" and ") || "nothing"}.`;
  if (!photographs.length) return;
  try {
    const isManifest = (file) => file.name === manifest?.name && file.size === manifest.size;
    const { roots, sources } = await sourcesOf(photographs.filter(([, file]) => !isManifest(file)));
    const body = new FormData();
    body.append("files", JSON.stringify(sources.map(({ path }) => path)));
    body.append("folders", JSON.stringify(roots.map((root) => root.replace(/\.zip$/i, ""))));
    for (const name of ["pattern", "date_order"]) body.append(name, form.elements[name].value.trim());
    if (manifest) {
      const changed = () => Promise.reject(new Error("The manifest has changed or moved. Choose it again."));
      body.append("manifest", new Blob([await manifest.arrayBuffer().catch(changed)]));
    }
    const plan = await api("/api/v1/plans", { body });
    if (thisCheck !== checks) return;
    planned = plan.files.flatMap((file, i) => (file ? [{ ...sources[i], ...file }] : []));
    showMatches(plan.problems, sources.length - planned.length);
  } catch (error) {
    if (thisCheck === checks) report(error);
  }
}

function showMatches(problems, skipped) {
  const nameless = planned.filter(({ patient }) => !patient);
  const named = planned.filter(({ patient }) => patient);
  byId("tally").textContent = [
    `${counted(planned.length, "file")} of ${counted(new Set(named.map(({ patient }) => patient)).size, "patient")}`,
    nameless.length && `${nameless.length} with no patient`,
    skipped && `${counted(skipped, "system file")} skipped`,
  ].filter(Boolean).join("; ");
  const more = (list) => (list.length > SHOWN ? [`… and ${list.length - SHOWN} more`] : []);
  const messages = [...problems.slice(0, SHOWN).map(({ message }) => message), ...more(problems)];
  byId("doubts").replaceChildren(...messages.map((message) => element("li", message)));
  byId("doubts").hidden = !problems.length;
  const cells = [...nameless, ...named].slice(0, SHOWN).map((f) => [f.file, f.patient ?? "none", f.eye, f.details?.name]);
  const rows = [...cells, more(planned)].map((row) => row.map((text) => element("td", element("bdi", text ?? ""))));
  byId("rows").replaceChildren(...rows.map((row) => element("tr", ...row)));
  byId("send").disabled = !planned.length;
  byId("matches").hidden = false;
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

const advice = byId("connection").textContent;

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (byId("matches").hidden) return;
  const { batch, site, pattern } = Object.fromEntries(new FormData(form));
  const transfer = new Transfer(form.dataset.maxFileBytes, (trouble) => (byId("connection").textContent = trouble ?? advice));
  report(null);
  showSending(true);
  try {
    let sent = 0;
    for (const bar of ["sent", "graded"]) showProgress(bar, 0, planned.length);
    await transfer.open(filled({ name: batch, site: site ?? "", pattern }), planned);
    for await (const count of transfer.send(planned)) {
      showProgress("sent", (sent += count), planned.length);
      const { finished, total } = await transfer.progress();
      showProgress("graded", finished, Math.max(total, planned.length));
    }
    removeEventListener("beforeunload", warnBeforeLeaving);
    location.assign(`/batches/${transfer.batch}`);
  } catch (error) {
    showSending(false);
    report(error);
  }
});

form.addEventListener("change", ({ target }) => {
  if (target.type !== "file") return ["pattern", "date_order"].includes(target.name) && check();
  const files = [...target.files].map((file) => [file.webkitRelativePath || file.name, file]);
  target.value = ""; // so that the same file can be chosen again once it is mended
  if (target.id !== "manifest") return choose(files);
  manifest = files[0]?.[1] ?? null;
  return check();
});

form.addEventListener("reset", () => {
  [photographs, manifest] = [[], null];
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
