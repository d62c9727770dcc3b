// Lists a ZIP archive in the browser, so that its files can be checked, sent and resumed one by one like a folder's.

import "./vendor/zip.js/zip-core.min.js";

const { BlobReader, BlobWriter, ZipReader } = globalThis.zip;
const STORED = 0;
const DEFLATED = 8;
// The browser inflates, so no worker or WebAssembly is loaded. macOS writes names in UTF-8 without saying so.
// No name is written to a disk, so an odd one, such as an entry for "/", is no reason to refuse the whole archive.
const OPTIONS = { useWebWorkers: false, checkCrc32: true, strictness: "tolerant", filenameEncoding: "utf-8" };

/** Resolves to [{path, size, read, fault}], where `read` resolves to a Blob. Rejects if the archive is damaged. */
export async function listZip(blob) {
  const entries = await new ZipReader(new BlobReader(blob), OPTIONS).getEntries();
  const files = entries.filter((entry) => !entry.directory && !entry.filename.endsWith("\\"));
  return files.map((entry) => ({ path: entry.filename, size: entry.uncompressedSize, read: () => unpack(entry), fault: faultOf(entry) }));
}

function faultOf(entry) {
  const readable = !entry.encrypted && [STORED, DEFLATED].includes(entry.compressionMethod);
  return readable ? null : "the archive has a password or an unusual compression: unpack it, and send the folder";
}

function unpack(entry) {
  return entry.getData(new BlobWriter()).catch(() => {
    throw new Error("the file is corrupt inside its archive: copy the archive again");
  });
}
