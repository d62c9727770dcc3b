// The live list, and its form for one photograph, which is graded ahead of bulk work.

import { api } from "../api.js";
import { report } from "../messages.js";
import "./refresh.js";

const form = document.getElementById("retake");

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const { patient, eye, file } = Object.fromEntries(new FormData(form));
  const body = new FormData();
  // Under the patient's ID, so that a file picked twice by mistake is reported, and not taken from its first patient.
  const path = `${patient.trim()}/${file.name}`;
  body.append("descriptions", JSON.stringify([{ file: path, details: { patient, eye } }]));
  body.append("file", file);
  event.submitter.disabled = true;
  try {
    const { jobs } = await api(`/api/v1/batches/${form.dataset.batch}/images`, { body });
    if (jobs[0].status === "rejected") {
      throw new Error(`${file.name} is rejected: ${(await api(`/api/v1/jobs/${jobs[0].id}`)).reason}.`);
    }
    form.reset();
    report(null);
  } catch (error) {
    report(error);
  } finally {
    event.submitter.disabled = false;
  }
});
