// The Camp page: its choice of batch, and its form for one photograph, which is graded ahead of bulk work.

import { api } from "../api.js";
import { keepDraft } from "../drafts.js";
import { once } from "../forms.js";
import { announce, report } from "../messages.js";
import "./refresh.js";

const OTHER_EYE = { left: "right", right: "left" };
const chooser = document.getElementById("chooser");
const form = document.getElementById("retake");
const fields = form.elements;
const status = document.getElementById("sending");
history.replaceState(null, "", document.getElementById("where").dataset.address); // a reload keeps the batch
let previous = null; // the last photograph that was sent

// Nothing can be sent to the old batch while the new one's page is on its way.
chooser.addEventListener("change", () => {
  form.inert = true;
  chooser.submit();
});

async function send({ patient, number, eye, file }) {
  const body = new FormData();
  const details = { patient, eye, programme_id: number || null };
  // Under the patient's ID, so that a file picked twice by mistake is reported, and not taken from its first patient.
  body.append("descriptions", JSON.stringify([{ file: `${patient}/${file.name}`, details }]));
  body.append("file", file);
  const { jobs } = await api(`/api/v1/batches/${form.dataset.batch}/images`, { body });
  if (jobs[0].status !== "rejected") return;
  const { reason } = await api(`/api/v1/jobs/${jobs[0].id}`).catch(() => ({ reason: "it cannot be read" }));
  throw new Error(`It is rejected: ${reason}.`);
}

/** Keeps the ID for the other eye, and clears it after both. What was entered during the send is left alone. */
function prepareForNext(sent) {
  const bothEyes = previous?.patient === sent.patient && previous.eye !== sent.eye;
  previous = bothEyes ? null : sent;
  const sameFile = fields.file.files[0] === sent.file;
  const samePatient = fields.patient.value.trim() === sent.patient;
  if (sameFile) fields.file.value = "";
  if (fields.eye.value === sent.eye && sameFile) fields.eye.value = samePatient && !bothEyes ? OTHER_EYE[sent.eye] : "";
  if (samePatient && sameFile && bothEyes) fields.patient.value = "";
  // Left there, the number would be given to the next patient too. `previous` keeps it for the other eye.
  if (fields.programme_id.value.trim() === sent.number) fields.programme_id.value = "";
  keepDraft(form);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const patient = fields.patient.value.trim();
  const number = fields.programme_id.value.trim() || (previous?.patient === patient ? previous.number : "");
  const sent = { patient, number, eye: fields.eye.value, file: fields.file.files[0] };
  const what = `the ${sent.eye} eye of patient ${sent.patient}`;
  once(form, async () => {
    announce(null);
    [fields.send.disabled, status.textContent] = [true, `Sending ${what}…`];
    // Each photograph has its own error, so that sending the next does not hide that this one never arrived.
    const source = `send ${sent.patient} ${sent.eye}`;
    try {
      await send(sent);
      report(null, source);
      announce(`Sent ${what}.`);
      prepareForNext(sent);
    } catch (error) {
      const outcome = error.status === 0 ? "may not have arrived" : "was not taken";
      report(new Error(`The photograph of the ${sent.eye} eye of patient ${sent.patient} ${outcome}. ${error.message} Send it again.`), source);
    }
    [fields.send.disabled, status.textContent] = [false, ""];
  });
});
