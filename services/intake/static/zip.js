// Lists a ZIP archive in the browser, so that its files can be checked, sent and resumed one by one like a folder's.

const END = 0x06054b50;
const END_64_LOCATOR = 0x07064b50;
const ENTRY = 0x02014b50;
const IN_64_BITS = 0xffffffff;
const STORED = 0;
const DEFLATED = 8;
const LARGEST_BLOCK = 0xffff;
const GZIP_HEADER = new Uint8Array([0x1f, 0x8b, DEFLATED, 0, 0, 0, 0, 0, 0, 0xff]);

/** Little-endian fields of a part of a blob. */
async function fields(blob, start, end) {
  const view = new DataView(await blob.slice(start, end).arrayBuffer());
  return {
    length: view.byteLength,
    u16: (at) => view.getUint16(at, true),
    u32: (at) => view.getUint32(at, true),
    u64: (at) => Number(view.getBigUint64(at, true)),
    text: (at, length) => new TextDecoder().decode(new Uint8Array(view.buffer, at, length)),
  };
}

/** Resolves to [{path, size, read}], where `read` resolves to a Blob. Rejects if the archive is damaged. */
export async function listZip(blob) {
  const tail = await fields(blob, Math.max(0, blob.size - 0x10100), blob.size);
  let end = tail.length - 22;
  while (tail.u32(end) !== END) end--; // throws when it runs off the start
  let [length, start] = [tail.u32(end + 12), tail.u32(end + 16)];
  if (end >= 20 && tail.u32(end - 20) === END_64_LOCATOR) {
    const end64 = await fields(blob, tail.u64(end - 12), tail.u64(end - 12) + 56);
    [length, start] = [end64.u64(40), end64.u64(48)];
  }
  const directory = await fields(blob, start, start + length);
  const entries = [];
  for (let at = 0; at < length; ) {
    if (directory.u32(at) !== ENTRY) throw new RangeError("no entry");
    const extraStart = at + 46 + directory.u16(at + 28);
    const extraEnd = extraStart + directory.u16(at + 30);
    let numbers = [24, 20, 42].map((offset) => directory.u32(at + offset));
    for (let extra = extraStart; extra + 4 <= extraEnd; extra += 4 + directory.u16(extra + 2)) {
      let next = extra - 4;
      if (directory.u16(extra) === 1) numbers = numbers.map((n) => (n === IN_64_BITS ? directory.u64((next += 8)) : n));
    }
    const [size, packed, offset] = numbers;
    const entry = { size, packed, offset, flags: directory.u16(at + 8), method: directory.u16(at + 10) };
    entry.crc = directory.u32(at + 16);
    const path = directory.text(at + 46, directory.u16(at + 28));
    if (!/[/\\]$/.test(path)) entries.push({ path, size, read: () => unpack(blob, entry) });
    at = extraEnd + directory.u16(at + 32);
  }
  return entries;
}

async function unpack(blob, { size, packed, offset, flags, method, crc }) {
  if (flags & 1 || (method !== STORED && method !== DEFLATED)) {
    throw new Error("the archive has a password or an unusual compression: unpack it, and send the folder");
  }
  try {
    const header = await fields(blob, offset, offset + 30);
    const start = offset + 30 + header.u16(26) + header.u16(28);
    const data = blob.slice(start, start + packed);
    // As gzip, because the browser then checks the CRC too.
    const gzip = new Blob([GZIP_HEADER, ...(method === STORED ? storedBlocks(data) : [data]), new Uint32Array([crc, size])]);
    let left = size;
    const bounded = new TransformStream({
      transform: (chunk, stream) => ((left -= chunk.length) < 0 ? stream.error() : stream.enqueue(chunk)),
    });
    return await new Response(gzip.stream().pipeThrough(new DecompressionStream("gzip")).pipeThrough(bounded)).blob();
  } catch {
    throw new Error("the file is corrupt inside its archive: copy the archive again");
  }
}

function* storedBlocks(data) {
  for (let at = 0; at <= data.size; at += LARGEST_BLOCK) {
    const block = data.slice(at, at + LARGEST_BLOCK);
    yield* [new Uint8Array([block.size < LARGEST_BLOCK]), new Uint16Array([block.size, ~block.size]), block];
  }
}
