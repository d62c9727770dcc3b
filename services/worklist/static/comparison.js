// Another screening of the patient, beside the eye that the reader is working on, with zoom and pan linked.

import { api } from "../api.js";
import { report } from "../messages.js";
import { Viewer } from "./viewer.js";

export class Comparison {
  #screenings = new Map();

  /** `pane` takes the place of the eye that is not being worked on. `viewers` are the present screening's, by side. */
  constructor(pane, viewers, display) {
    Object.assign(this, { pane, viewers, display, choice: pane.querySelector("select"), stage: pane.querySelector(".stage").cloneNode(true) });
    this.choice.addEventListener("change", () => this.#show());
  }

  toggle(open = this.pane.hidden) {
    this.pane.hidden = !open;
    this.pane.parentElement.classList.toggle("comparing", open);
    document.getElementById("compare").ariaPressed = open;
    this.#show();
  }

  open(screening) {
    this.choice.value = screening;
    this.toggle(true);
  }

  follow(side) {
    if (side === this.side) return;
    this.side = side;
    for (const button of this.pane.querySelectorAll("[data-activate]")) button.ariaPressed = button.dataset.activate === side;
    this.#show();
  }

  async #show() {
    const stage = this.stage.cloneNode(true); // At once, so that one eye never stands beside the other's earlier picture.
    this.pane.querySelector(".stage").replaceWith(stage);
    for (const viewer of Object.values(this.viewers)) viewer.linkTo(null);
    this.viewer = null;
    if (this.pane.hidden) return;
    const id = this.choice.value;
    this.pane.querySelector(".reason").textContent = this.choice.selectedOptions[0].dataset.reason;
    try {
      if (!this.#screenings.has(id)) this.#screenings.set(id, await api(`/api/v1/cases/${id}`));
      report(null, "comparison");
    } catch (error) {
      stage.querySelector(".zoom").textContent = "";
      return report(new Error(`The other screening could not be loaded. ${error.message}`), "comparison");
    }
    if (stage.isConnected) this.#fill(stage, this.#screenings.get(id));
  }

  #fill(stage, screening) {
    const photographs = screening.eyes[this.side].photographs.map((id) => screening.photographs.find((each) => each.id === id));
    stage.querySelector("h2").textContent = `${this.side === "left" ? "Left" : "Right"} eye on ${screening.started_on}`;
    stage.querySelector(".zoom").textContent = photographs.length ? "" : "No photograph";
    stage.querySelector(".strip").hidden = photographs.length < 2;
    for (const [index, { preview, overlay, original, dust, assessment }] of photographs.entries()) {
      const button = Object.assign(document.createElement("button"), { type: "button", textContent: index + 1 });
      button.dataset.photograph = JSON.stringify({ preview, overlay, original, dust, frame: assessment?.frame });
      stage.querySelector(".strip").append(button);
    }
    this.viewer = new Viewer(stage, this.display);
    this.viewer.linkTo(this.viewers[this.side]);
    this.viewers[this.side].linkTo(this.viewer);
  }
}
