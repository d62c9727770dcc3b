// Keeps each [data-refresh] part of a page as the server would render it now. The first says how often, in ms.

import { report, settle } from "../messages.js";

const parts = () => [...document.querySelectorAll("[data-refresh]")];
const shown = new Map(parts().map((part) => [part.id, part.outerHTML]));

const callsIn = (part) => [...part.querySelectorAll("[data-api]")].map(({ dataset }) => dataset.api).join();

/** What was typed elsewhere in a part comes back as a draft. */
function isInUse(part) {
  return Boolean(part.querySelector("input:focus, select:focus, form[aria-busy]"));
}

async function refresh() {
  try {
    const response = await fetch(parts()[0].dataset.address ?? location.href, { headers: { "X-Background": "1" } });
    if (response.redirected) return location.reload(); // to sign in again
    if (!response.ok) throw new Error();
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const part of parts()) {
      const fresh = page.getElementById(part.id);
      if (!fresh) return location.reload(); // the page has changed its shape
      if (fresh.outerHTML === shown.get(part.id) || isInUse(part)) continue;
      if (callsIn(part) && callsIn(part) !== callsIn(fresh)) settle();
      shown.set(part.id, fresh.outerHTML);
      part.replaceWith(fresh);
    }
    report(null, "refresh");
  } catch {
    report(new Error("The server does not answer, so this page may be out of date."), "refresh");
  }
  setTimeout(refresh, parts()[0].dataset.refresh);
}

setTimeout(refresh, parts()[0].dataset.refresh);
