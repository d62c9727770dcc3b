// A page's hold on its case. It lasts while the reader works, here or on a page that they will come back from.

import { api } from "../api.js";
import { report } from "../messages.js";

const RENEW_MS = 20_000;
const LONGEST_CLAIM_MS = 4 * 3600_000;

export class Claim {
  #renewedAt = 0;

  /** `onChange` hears whether the case is this reader's to save. `hasWork` says whether anything is unsaved. */
  constructor({ case: id, version }, { onChange, hasWork }) {
    Object.assign(this, { onChange, version, path: `/api/v1/cases/${id}/claim`, tabs: `open ${document.body.dataset.user} ${id} ` });
    this.tab = this.tabs + Math.random();
    this.#renew();
    for (const sign of ["keydown", "pointerdown", "pointermove", "wheel"]) addEventListener(sign, () => this.#renew());
    addEventListener("click", ({ target }) => (this.detour = Boolean(target.closest("a[data-detour]"))));
    addEventListener("pagehide", () => {
      localStorage.removeItem(this.tab);
      const comesBack = !this.ended && (this.detour || hasWork());
      if (!comesBack && !this.#isOpenInAnotherTab()) api(this.path, { method: "DELETE", keepalive: true }).catch(() => {});
    });
  }

  /** The reader is saving the case or passing it over: stop renewing, and release it when the page goes. */
  end() {
    this.ended = true;
  }

  resume() {
    this.ended = false;
  }

  async #renew() {
    if (this.ended || Date.now() - this.#renewedAt < RENEW_MS) return;
    this.#renewedAt = Date.now();
    localStorage.setItem(this.tab, Date.now());
    const refusal = await api(`${this.path}?version=${this.version}`, { method: "PUT" }).then(() => null, (error) => error);
    if (this.ended || (refusal && refusal.status !== 409)) return;
    report(refusal, "claim");
    this.onChange(!refusal);
  }

  /** A tab that crashed leaves its key behind, which at worst lets the claim lapse by itself. */
  #isOpenInAnotherTab() {
    const others = Object.keys(localStorage).filter((key) => key.startsWith(this.tabs));
    return others.some((key) => Date.now() - localStorage.getItem(key) < LONGEST_CLAIM_MS);
  }
}
