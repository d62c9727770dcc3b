// On a slow link a page can be used before its modules have run. Chosen files would go unnoticed, and a form would
// reload the page with what was typed in its address. So this script, which runs first, holds such events until then.

{
  const held = [];
  const holding = new AbortController();
  const hold = (event) => {
    if (event.type === "click" && !event.target.closest("button[type=button]")) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    held.push(event);
  };
  for (const type of ["input", "change", "click", "submit"]) addEventListener(type, hold, { capture: true, signal: holding.signal });
  addEventListener("DOMContentLoaded", () => {
    holding.abort();
    for (const { type, target } of held) if (type !== "submit") target.dispatchEvent(new Event(type, { bubbles: true }));
    const sent = held.findLast(({ type }) => type === "submit");
    sent?.target.requestSubmit(sent.submitter);
  });
}
