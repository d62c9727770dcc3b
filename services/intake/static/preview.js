// The part of the upload page that shows what would be sent.

const SHOWN = 500;
const byId = (id) => document.getElementById(id);
const more = (list) => (list.length > SHOWN ? [`… and ${list.length - SHOWN} more`] : []);

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** `files` are as planned, and one with a `fault` will be rejected. */
export function showMatches({ files, problems, rows, skipped }) {
  const [faulty, sound] = [files.filter(({ fault }) => fault), files.filter(({ fault }) => !fault)];
  const [named, nameless] = [sound.filter(({ patient }) => patient), sound.filter(({ patient }) => !patient)];
  const photographed = new Set(named.map(({ patient }) => patient));
  const others = new Set(rows.map(({ details }) => details.patient).filter((patient) => patient && !photographed.has(patient)));
  byId("tally").textContent = [
    sound.length ? `${counted(sound.length, "file")} of ${counted(photographed.size, "patient")}` : "Nothing can be sent",
    nameless.length && `${nameless.length} with no patient`,
    faulty.length && `${faulty.length} cannot be opened`,
    others.size && `${counted(others.size, "more patient")} in the manifest`,
    skipped && `${counted(skipped, "system file")} skipped`,
  ].filter(Boolean).join("; ");

  const doubts = [...faulty.map(({ file, fault }) => `${file}: ${fault}.`), ...problems.map(({ message }) => message)];
  byId("doubts").replaceChildren(...[...doubts.slice(0, SHOWN), ...more(doubts)].map((message) => element("li", message)));
  byId("doubts").hidden = !doubts.length;

  const cells = [...nameless, ...named].slice(0, SHOWN).map((f) => [f.file, f.patient ?? "none", f.eye, f.name]);
  const lines = [...cells, more(sound)].map((row) => row.map((text) => element("td", element("bdi", text ?? ""))));
  byId("rows").replaceChildren(...lines.filter((line) => line.length).map((line) => element("tr", ...line)));
  byId("listing").hidden = byId("send").disabled = !sound.length;
  byId("matches").hidden = false;
}

/** Says what becomes of files that an `earlier` batch holds, if one does, with the site now chosen. */
export function showEarlier(earlier, joins) {
  byId("earlier").hidden = !earlier;
  if (!earlier) return;
  const link = Object.assign(element("a", element("bdi", earlier.name)), { href: `/batches/${earlier.id}` });
  const where = earlier.site ? ["at ", element("bdi", earlier.site)] : ["which has no site"];
  const held = earlier.chosen > earlier.total ? `${earlier.total} of ${earlier.chosen} files` : "these files";
  const outcome = joins
    ? "Upload sends only what it lacks."
    : "With another site, Upload enters every patient a second time. To change the site, open that batch and move it.";
  byId("earlier").replaceChildren("The batch ", link, ", ", ...where, `, already has ${held}. ${outcome}`);
  byId("earlier").classList.toggle("error", !joins);
}
