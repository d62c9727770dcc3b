// What was dropped or chosen, as a list of {path, size, read}. One that has a `fault` cannot be read.

import { listZip } from "./archive.js";

const DEEPEST_ARCHIVE = 2;
const isZip = (path) => /\.zip$/i.test(path) && !/(^|\/)\._/.test(path);

/** The files under a dropped entry, as [path, File]. */
export async function filesOfEntry(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((...settle) => entry.file(...settle))]];
  const reader = entry.createReader();
  const found = [];
  for (;;) {
    const children = await new Promise((...settle) => reader.readEntries(...settle)); // a hundred at a time
    if (!children.length) return found.flat();
    found.push(...(await Promise.all(children.map(filesOfEntry))));
  }
}

/** Paths are relative to the one folder or archive that was given. Where there are several, each keeps its name. */
export async function sourcesOf(files) {
  const sources = [];
  for (const [path, file] of files) sources.push(await opened({ path, size: file.size, read: async () => file }, 1));
  const all = sources.flat();
  const roots = [...new Set(all.map(({ path }) => path.split("/")[0]))];
  const relative = (path) => (roots.length === 1 && path.includes("/") ? path.slice(roots[0].length + 1) : path);
  all.sort((a, b) => (a.path < b.path ? -1 : 1));
  return { roots, sources: all.map((source) => ({ ...source, path: relative(source.path) })) };
}

async function opened(source, depth) {
  if (source.fault || depth > DEEPEST_ARCHIVE || !isZip(source.path)) return [source];
  try {
    const inside = [];
    for (const entry of await listZip(await source.read())) {
      inside.push(await opened({ ...entry, path: `${source.path}/${entry.path}` }, depth + 1));
    }
    return inside.length ? inside.flat() : [{ ...source, fault: "the archive holds no photographs" }];
  } catch {
    return [{ ...source, fault: "the ZIP archive is truncated or corrupt: copy it again" }];
  }
}
