// The review form: its claim on the case, the referral that follows the findings, and saving.

import { api } from "../api.js";
import { report } from "../messages.js";
import { formJson } from "../forms.js";
import { loadAhead, openNext, skip } from "./queue.js";

const RENEW_MS = 20_000;
const SIDES = ["right", "left"];

export class ReviewForm {
  #recommending = Promise.resolve();
  #renewedAt = 0;

  /** Nothing can be saved until `shown` resolves, so that a doubled key cannot sign a case unseen. */
  constructor(form, shown) {
    this.form = form;
    this.path = `/api/v1/cases/${form.dataset.case}`;
    this.amending = form.dataset.state === "reviewed";
    this.#tidy();
    form.addEventListener("change", (event) => this.#follow(event.target));
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#once(() => this.#save());
    });
    form.elements.skip.addEventListener("click", () => this.#once(() => this.#moveOn()));
    if (!this.amending) {
      this.#claim();
      for (const sign of ["keydown", "pointermove", "wheel"]) addEventListener(sign, () => this.#claim());
      addEventListener("pagehide", () => api(`${this.path}/claim`, { method: "DELETE", keepalive: true }).catch(() => {}));
    }
    shown.then(() => {
      if (!this.amending) form.elements.save.disabled = false;
      return loadAhead(form.dataset.case).catch(() => {});
    });
  }

  /** Takes the case, and keeps it for as long as the reader shows signs of life. */
  async #claim() {
    if (this.form.ariaBusy || Date.now() - this.#renewedAt < RENEW_MS) return;
    this.#renewedAt = Date.now();
    const refusal = await api(`${this.path}/claim`, { method: "PUT" }).then(() => null, (error) => error);
    const taken = refusal?.status === 409;
    if (taken || this.taken) report(refusal);
    this.taken = taken;
    for (const part of this.form.querySelectorAll(".verdict")) part.disabled = taken;
  }

  #undecided() {
    return SIDES.find((side) => !this.form.elements[`${side}.finding`].value);
  }

  #eyes() {
    const fields = formJson(this.form);
    return Object.fromEntries(SIDES.map((side) => {
      const { finding, dme, treatment } = fields[side];
      if (!/\d/.test(finding)) return [side, { gradability: finding, treatment }];
      return [side, { grade: Number(finding), dme: dme === null ? null : Number(dme), treatment }];
    }));
  }

  /** An eye without a grade has no DME risk, and an absent one no treatment. */
  #tidy() {
    const { elements } = this.form;
    for (const side of SIDES) {
      const finding = elements[`${side}.finding`].value;
      for (const input of elements[`${side}.dme`]) input.disabled = /\D/.test(finding);
      for (const input of elements[`${side}.treatment`]) input.disabled = finding === "absent";
    }
    document.getElementById("other-count").textContent = formJson(this.form).other_findings.length || "";
  }

  #follow(field) {
    if (this.amending) this.form.elements.save.disabled = false;
    if (!this.taken) report(null);
    this.#tidy();
    if (field.name === "action") this.chosen = true;
    if (!SIDES.includes(field.name.split(".")[0]) || this.#undecided()) return;
    this.chosen = false; // New findings call for a new choice.
    const json = this.#eyes();
    this.#recommending = this.#recommending
      .then(() => api(`${this.path}/recommendation`, { json }))
      .then(({ action }) => this.chosen || (this.form.elements.action.value = action), report);
  }

  async #once(work) {
    if (this.form.ariaBusy) return;
    this.form.ariaBusy = "true";
    try {
      await work();
    } catch (error) {
      report(error);
      this.form.ariaBusy = null;
    }
  }

  async #save() {
    if (this.#undecided()) throw new Error(`Choose a grade for the ${this.#undecided()} eye.`);
    await this.#recommending;
    const { action, note, other_findings } = formJson(this.form);
    const { case: id, version } = this.form.dataset;
    await api(`${this.path}/reviews`, { json: { ...this.#eyes(), action, note, other_findings, version } });
    if (this.amending) return location.reload();
    sessionStorage.setItem("saved", id);
    await openNext();
  }

  async #moveOn() {
    skip(this.form.dataset.case);
    await openNext();
  }
}
