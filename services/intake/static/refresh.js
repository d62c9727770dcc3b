// Keeps each [data-refresh] part of a page as the server would render it now. The first says how often, in ms.

import { report } from "../messages.js";

const parts = () => [...document.querySelectorAll("[data-refresh]")];
const shown = new Map(parts().map((part) => [part.id, part.outerHTML]));

function isBeingEdited(part) {
  const fields = [...part.querySelectorAll("input:not([type=hidden]), select")];
  return fields.some((field) => field.value || field === document.activeElement);
}

async function refresh() {
  try {
    const response = await fetch(parts()[0].dataset.address ?? location.href, { headers: { "X-Background": "1" } });
    if (response.redirected) return location.reload(); // to sign in again
    if (!response.ok) throw new Error();
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const part of parts()) {
      const fresh = page.getElementById(part.id);
      if (fresh.outerHTML === shown.get(part.id) || isBeingEdited(part)) continue;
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
