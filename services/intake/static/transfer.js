// Sends planned files to a batch, and only those that it lacks. Every call is safe to repeat.

import { api } from "../api.js";

const FILES_A_REQUEST = 16;
const BYTES_A_REQUEST = 12 * 2 ** 20;
const ROWS_A_REQUEST = 200;
const MOST_ITEMS = 1000;
const LONGEST_PAUSE_MS = 30_000;
const SAMPLE = 16;
const LIKELY_PHOTOGRAPH = /\.(jpe?g|png|tiff?|bmp|ppm|webp|dcm|\d+)$|(^|\/)[^.]*$/i; // only for choosing the sample
const PASSING = [0, 408, 429, 500, 502, 503, 504, 507];

function hex(bytes) {
  return [...new Uint8Array(bytes)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

function* requests(files) {
  let [request, bytes] = [[], 0];
  for (const file of files) {
    if (request.length === FILES_A_REQUEST || (request.length && bytes + file.size > BYTES_A_REQUEST)) {
      yield request;
      [request, bytes] = [[], 0];
    }
    request.push(file);
    bytes += file.size;
  }
  if (request.length) yield request;
}

/** An ID's rows go together, so that the server sees where they disagree. */
function* rowRequests(rows) {
  const idOf = (row) => row?.details.patient ?? "";
  const sorted = [...rows].sort((a, b) => (idOf(a) < idOf(b) ? -1 : Number(idOf(a) > idOf(b))));
  let request = [];
  for (const [i, row] of sorted.entries()) {
    request.push(row);
    if (i + 1 < sorted.length && request.length < (idOf(sorted[i + 1]) === idOf(row) ? MOST_ITEMS : ROWS_A_REQUEST)) continue;
    yield request;
    request = [];
  }
}

export class Transfer {
  #keys = new Map(); // by what was asked for, so that a second try after a failure opens no second batch

  /** `onTrouble` hears of each pause before another try, and null once the server answers again. */
  constructor(maxFileBytes, onTrouble) {
    Object.assign(this, { maxFileBytes, onTrouble });
  }

  /** The batch of any name or site that holds these files already, or null. */
  async findEarlier(files) {
    const resume = await this.#sample(files);
    return resume.length ? (await api("/api/v1/batches/lookups", { json: { resume } })).batch : null;
  }

  /** Opens the batch, or finds the one of this name and site that holds these files already. */
  async open(options, files) {
    const resume = await this.#sample(files);
    const asked = JSON.stringify([options.name, options.site, files.map(({ file, size }) => [file, size])]);
    if (!this.#keys.has(asked)) this.#keys.set(asked, hex(crypto.getRandomValues(new Uint8Array(16))));
    const json = { ...options, resume, key: this.#keys.get(asked), chosen: new Set(files.map(({ file }) => file)).size };
    this.batch = (await this.#call("/api/v1/batches", { json })).id;
    this.address = `/api/v1/batches/${this.batch}`;
    this.resumed = (await this.progress()).total > 0;
    if (this.resumed) await this.#call(`${this.address}/retry`, { method: "POST" });
  }

  progress() {
    return this.#call(this.address);
  }

  /** Sends a plan, and yields how many more files have a job. Its rows go first too, so nobody is cleared without them. */
  async *send({ files, rows, problems, hasManifest }) {
    await this.#sendRows(rows);
    for (const request of requests(files)) {
      const loaded = [];
      for (const file of request) loaded.push(await this.#load(file, this.resumed));
      const asked = loaded.filter(({ blob, sha256 }) => sha256 || !blob);
      const json = { files: asked.map(({ blob, ...announcement }) => announcement) };
      const { jobs } = asked.length ? await this.#call(`${this.address}/files`, { json }) : { jobs: [] };
      const missing = loaded.filter((file) => file.blob && !jobs[asked.indexOf(file)]);
      if (missing.length) {
        const body = new FormData();
        body.append("bulk", files.length > 1);
        body.append("descriptions", JSON.stringify(missing.map(({ file, details }) => ({ file, details }))));
        for (const { blob } of missing) body.append("file", blob, "photograph");
        await this.#call(`${this.address}/images`, { body });
      }
      yield request.length;
    }
    await this.#sendRows(rows);
    if (hasManifest || problems.length) {
      await this.#call(`${this.address}/warnings`, { method: "PUT", empty: true, json: { items: problems.slice(0, MOST_ITEMS) } });
    }
  }

  async #sendRows(rows) {
    for (const request of rowRequests(rows)) await this.#call(`${this.address}/rows`, { empty: true, json: { rows: request } });
  }

  async #sample(files) {
    const sample = [];
    for (const planned of files.filter(({ file }) => LIKELY_PHOTOGRAPH.test(file)).slice(0, SAMPLE)) {
      const { file, sha256 } = await this.#load(planned, true);
      if (sha256) sample.push({ file, sha256 });
    }
    return sample;
  }

  /** With no `blob` the file is only announced, and the server rejects it: for its size, or for the reason given. */
  async #load({ file, details, size, read, fault }, hashed) {
    const announcement = { file, details, size };
    if (fault) return { ...announcement, rejected: fault };
    if (size > this.maxFileBytes) return announcement;
    try {
      const bytes = await (await read()).arrayBuffer();
      const sha256 = hashed && crypto.subtle ? hex(await crypto.subtle.digest("SHA-256", bytes)) : undefined;
      return { ...announcement, sha256, blob: new Blob([bytes]) };
    } catch (error) {
      return { ...announcement, rejected: error instanceof DOMException ? "the file cannot be opened" : error.message };
    }
  }

  /** An answer that should have a body and has none was cut short, unless it is to be `empty`. */
  async #call(path, { empty, ...options } = {}) {
    for (let pause = 500; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
      try {
        const answer = await api(path, options);
        if (answer || empty) return this.onTrouble(null), answer;
      } catch (error) {
        if (!PASSING.includes(error.status)) throw error;
        this.onTrouble(`${error.message} Trying again in ${Math.ceil(pause / 1000)} s; nothing is lost.`);
      }
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
  }
}
