// One eye's part of the review form, which never holds findings that contradict each other or that nobody could see.

const isGrade = (finding) => /^\d$/.test(finding);
const rankOf = (finding) => (isGrade(finding) ? Number(finding) : -1);

export class Grading {
  constructor(form, side) {
    this.side = side;
    [this.finding, this.dme, this.treatment] = ["finding", "dme", "treatment"].map((name) => form.elements[`${side}.${name}`]);
    this.prompt = form.querySelector(`[data-side=${side}] .undecided`);
    this.suggested = [...this.finding].find((input) => input.defaultChecked)?.value;
    if (this.finding.value === "0" && Number(this.dme.value)) this.#ask("Exudates were found, but no retinopathy.");
    if (form.dataset.restored === "outdated" && rankOf(this.finding.value) < rankOf(this.suggested)) {
      this.#ask("The model now finds more than you chose earlier.");
    }
    this.tidy();
  }

  /** The eye has no photograph, or it did not load. A grade that the reader did not choose is taken away. */
  markUnseen() {
    this.unseen = true;
    if (isGrade(this.finding.value) && this.finding.value === this.suggested) this.#ask("No photograph of this eye is shown.");
  }

  get isGradedUnseen() {
    return this.unseen && isGrade(this.finding.value);
  }

  /** As the API takes it, or null while no grade is chosen. */
  get reading() {
    const [finding, treatment] = [this.finding.value, this.treatment.value || null];
    if (!finding) return null;
    if (!isGrade(finding)) return { gradability: finding, treatment: finding === "absent" ? null : treatment };
    return { grade: Number(finding), dme: this.dme.value === "" ? null : Number(this.dme.value), treatment };
  }

  /** No retinopathy means no exudates, an eye without a grade has no DME risk, and an absent one no treatment. */
  tidy() {
    const finding = this.finding.value;
    if (finding === "0" && Number(this.dme.value)) {
      this.displacedDme = this.dme.value;
      this.dme.value = "0";
    } else if (finding !== "0" && this.displacedDme) {
      this.dme.value = this.displacedDme; // The 0 was a slip of the finger.
      this.displacedDme = null;
    }
    for (const input of this.dme) input.disabled = /\D/.test(finding) || (finding === "0" && Number(input.value) > 0);
    for (const input of this.treatment) input.disabled = finding === "absent";
  }

  #ask(why) {
    for (const input of this.finding) input.checked = false;
    this.prompt.textContent = `${why} Choose the grade yourself.`;
  }
}
