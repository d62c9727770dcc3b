// On a slow link a form can be filled in and sent before the page's modules have run. The browser would then reload the
// page with what was typed in its address, and save nothing. So this script, which runs first, makes the form wait.

{
  let waiting;
  const hold = (event) => {
    event.preventDefault();
    event.stopImmediatePropagation();
    waiting = event;
  };
  addEventListener("submit", hold, true);
  addEventListener("DOMContentLoaded", () => {
    removeEventListener("submit", hold, true);
    waiting?.target.requestSubmit(waiting.submitter);
  });
}
