// What has been dropped or chosen so far. Each folder or archive is one pick, and the loose files are one more.

const LOOSE = "";
const rootOf = (path) => (path.includes("/") || /\.zip$/i.test(path) ? path.split("/")[0] : LOOSE);
const isSame = (one, other) => one.size === other.size && one.lastModified === other.lastModified;

export class Picks {
  #byRoot = new Map();

  /** Takes [path, File] pairs. Nothing is replaced: other files under the same paths, as on a second card, are added. */
  add(files) {
    for (const root of new Set(files.map(([path]) => rootOf(path)))) {
      const own = files.filter(([path]) => rootOf(path) === root);
      for (let copy = 1; ; copy++) {
        const name = copy === 1 ? root : numbered(root || "more", copy);
        const renamed = own.map(([path, file]) => [root ? name + path.slice(root.length) : name ? `${name}/${path}` : path, file]);
        const held = this.#byRoot.get(name) ?? new Map();
        if (renamed.some(([path, file]) => held.has(path) && !isSame(held.get(path), file))) continue;
        this.#byRoot.set(name, new Map([...held, ...renamed]));
        break;
      }
    }
  }

  remove(name) {
    this.#byRoot.delete(name);
  }

  /** As [{name, count}]. The loose files have an empty name. */
  get list() {
    return [...this.#byRoot].map(([name, files]) => ({ name, count: files.size }));
  }

  get files() {
    return [...this.#byRoot.values()].flatMap((files) => [...files]);
  }
}

const numbered = (name, number) => name.replace(/(\.zip)?$/i, ` (${number})$1`);
