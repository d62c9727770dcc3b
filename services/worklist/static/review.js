// The review form: the referral that follows the findings until the reader chooses one, and saving.

import { api } from "../api.js";
import { discardDraft, isEdited, keepDraft } from "../drafts.js";
import { formJson, once } from "../forms.js";
import { announce, announceOnNextPage, report, settled } from "../messages.js";
import { Claim } from "./claim.js";
import { Grading } from "./grading.js";
import { loadAhead, openNext, skip } from "./queue.js";

export class ReviewForm {
  #asked = Promise.resolve();

  /** Nothing can be saved until the `viewers` have loaded and the page has settled, so a doubled key signs nothing. */
  constructor(form, viewers) {
    this.form = form;
    this.path = `/api/v1/cases/${form.dataset.case}`;
    this.amending = "amending" in form.dataset;
    this.eyes = Object.keys(viewers).map((side) => new Grading(form, side));
    if (!this.amending) {
      const onChange = (ours) => form.querySelectorAll(".verdict").forEach((part) => (part.disabled = !ours));
      this.claim = new Claim(form.dataset, { onChange, hasWork: () => this.#isEdited() });
    }
    if (form.dataset.restored === "outdated") report(new Error("This case has changed since you began. Look again before you save."), "draft");
    this.#refresh();
    if (this.#isEdited()) this.#recommend();

    form.addEventListener("click", ({ target }) => target.name === "action" && this.#choose(target.value));
    form.addEventListener("input", ({ target }) => this.#follow(target));
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      once(form, () => this.#save());
    });
    form.elements.skip.addEventListener("click", () => once(form, () => this.#moveOn()));
    Promise.all([settled, ...this.eyes.map((eye) => viewers[eye.side].ready.then((shown) => shown || eye.markUnseen()))]).then(() => {
      this.ready = true;
      this.#refresh();
      return loadAhead(form.dataset.case).catch(() => {});
    });
  }

  #isEdited() {
    return [...this.form.querySelectorAll("input")].some(isEdited);
  }

  /** A choice stands until the reader makes another, whatever they do to the findings. */
  #choose(action) {
    this.form.elements.chosen_action.value = action;
    this.#refresh();
    keepDraft(this.form);
  }

  #follow(field) {
    report(null);
    for (const eye of this.eyes) eye.tidy();
    if (!["action", "note"].includes(field.name)) this.#recommend();
    this.#refresh();
  }

  #refresh() {
    const { action, chosen_action: chosen, save } = this.form.elements;
    const calledFor = this.form.dataset.recommended;
    const shown = chosen.value || (this.amending && !this.findingsChanged ? action.value : this.#findings() && calledFor);
    for (const input of action) input.checked = input.value === shown;
    const hint = chosen.value && calledFor && chosen.value !== calledFor;
    document.getElementById("called-for").textContent = hint ? `The findings call for: ${this.#nameOf(calledFor)}` : "";
    document.getElementById("other-count").textContent = this.form.querySelectorAll("#other :checked").length || "";
    save.disabled = !this.ready || this.saved || (this.amending && !this.#isEdited());
  }

  #nameOf(action) {
    return this.form.querySelector(`[name=action][value=${action}]`).labels[0].textContent.trim().toLowerCase();
  }

  /** As the API takes them, or null while an eye has no grade. */
  #findings() {
    if (!this.eyes.every((eye) => eye.reading)) return null;
    const valuesOf = (selector) => [...this.form.querySelectorAll(`#other ${selector}`)].map((box) => box.value);
    return {
      ...Object.fromEntries(this.eyes.map((eye) => [eye.side, eye.reading])),
      other_findings: valuesOf(":checked"),
      withdrawn_findings: valuesOf("[checked]:not(:checked)"), // ticked when the page came, and unticked since
    };
  }

  /** Asks what the findings call for. With no answer, no referral is shown: the last one was for other findings. */
  #recommend() {
    const json = this.#findings();
    this.findingsChanged = true;
    this.#asked = this.#asked.then(async () => {
      const answer = json && (await api(`${this.path}/recommendation`, { json }).catch(report));
      this.form.dataset.recommended = answer?.action ?? "";
      this.#refresh();
    });
    return this.#asked;
  }

  async #save() {
    const undecided = this.eyes.find((eye) => !eye.reading);
    if (undecided) throw new Error(`Choose a grade for the ${undecided.side} eye.`);
    const unseen = this.eyes.find((eye) => eye.isGradedUnseen);
    if (unseen && !this.form.elements.note.value.trim()) {
      throw new Error(`No photograph of the ${unseen.side} eye is shown. Mark it ungradable, or say in the note how you examined it.`);
    }
    await this.#asked;
    if (!this.form.elements.action.value) await this.#recommend();
    const { action, note } = formJson(this.form);
    const { case: id, version, replaces } = this.form.dataset;
    this.claim?.end();
    const json = { ...this.#findings(), action, note, version, replaces, answer_hidden: "answerHidden" in this.form.dataset };
    const saved = await api(`${this.path}/reviews`, { json }).catch((error) => {
      this.claim?.resume();
      throw error;
    });
    this.saved = true;
    discardDraft(this.form);
    if (this.amending || saved.look_again) {
      const more = saved.look_again ? " The model suspected more, and its answer is now shown. Look again, and amend your reading if you agree." : "";
      announceOnNextPage(`Your ${this.amending ? "amendment" : "reading"} is saved: ${this.#nameOf(saved.action)}.${more}`);
      location.reload();
      return true;
    }
    return this.#openNextAfter(`Your reading of case ${id} is saved: ${this.#nameOf(saved.action)}.`);
  }

  async #openNextAfter(news) {
    const link = { href: `/cases/${this.form.dataset.case}`, text: "Open it again" };
    try {
      await openNext();
      announceOnNextPage(news, { link });
      return true;
    } catch (error) {
      for (const part of this.form.querySelectorAll(".verdict")) part.disabled = true;
      this.form.elements.skip.firstChild.nodeValue = "Next case ";
      report(new Error(`The next case could not be opened. ${error.message}`));
      announce(news, { link });
      return false;
    }
  }

  async #moveOn() {
    skip(this.form.dataset.case);
    await openNext();
    this.claim?.end();
    return true;
  }
}
