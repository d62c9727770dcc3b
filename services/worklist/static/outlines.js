// Turns the workers' overlay, a picture with one bit for each layer, into outlines that stay thin at any zoom.

// Marching squares: for each pattern of a cell's corners, the edges to join (0 top, 1 right, 2 bottom, 3 left).
const JOINS = [[], [3, 0], [0, 1], [3, 1], [1, 2], [3, 0, 1, 2], [0, 2], [3, 2], [2, 3], [0, 2], [0, 1, 2, 3], [1, 2], [1, 3], [0, 1], [3, 0], []];
const EDGE_X = [1, 1.5, 1, 0.5];
const EDGE_Y = [0.5, 1, 1.5, 1];

export function scratchCanvas(width, height) {
  return Object.assign(document.createElement("canvas"), { width, height }).getContext("2d", { willReadFrequently: true });
}

export class Outlines {
  #paths = new Map();

  constructor(image) {
    this.size = image.naturalWidth;
    const context = scratchCanvas(this.size, this.size);
    context.drawImage(image, 0, 0);
    this.pixels = context.getImageData(0, 0, this.size, this.size).data;
  }

  /** The outline of a layer, drawn `margin` pixels outside it so that a small lesion is ringed and not hidden. */
  path(bit, margin) {
    if (!this.#paths.has(bit)) this.#paths.set(bit, this.#trace(this.#mask(bit, margin)));
    return this.#paths.get(bit);
  }

  #mask(bit, margin) {
    const { size, pixels } = this;
    const mask = new Uint8Array(size * size);
    for (let i = 0; i < mask.length; i++) {
      if (!((pixels[4 * i] >> bit) & 1)) continue;
      const x = i % size;
      for (let dy = -margin; dy <= margin; dy++) {
        const reach = Math.floor(Math.sqrt(margin * (margin + 1) - dy * dy));
        const row = i - x + dy * size;
        if (row >= 0) mask.fill(1, row + Math.max(0, x - reach), row + Math.min(size, x + reach + 1));
      }
    }
    return mask;
  }

  #trace(mask) {
    const { size } = this;
    const path = new Path2D();
    for (let y = 0; y < size - 1; y++) {
      for (let x = 0, i = y * size; x < size - 1; x++, i++) {
        const edges = JOINS[mask[i] | (mask[i + 1] << 1) | (mask[i + size + 1] << 2) | (mask[i + size] << 3)];
        for (let e = 0; e < edges.length; e += 2) {
          path.moveTo(x + EDGE_X[edges[e]], y + EDGE_Y[edges[e]]);
          path.lineTo(x + EDGE_X[edges[e + 1]], y + EDGE_Y[edges[e + 1]]);
        }
      }
    }
    return path;
  }
}
