// The red-free and enhanced views. Each changes RGBA pixels in place.

import { scratchCanvas } from "./outlines.js";

const GRID = 96;
const BLUR_RADIUS = 3;
const DARK = 12; // Red below this is outside the field of view.
const MID_GREY = 115;
const GAIN = 2.6;
const EVEN_FUNDUS = [170, 112, 72];

/** A small picture of the slowly changing light across the field. The black surround does not bleed into it. */
export function illumination(image) {
  const context = scratchCanvas(GRID, GRID);
  context.imageSmoothingQuality = "high";
  context.drawImage(image, 0, 0, GRID, GRID);
  const source = context.getImageData(0, 0, GRID, GRID).data;
  const light = context.createImageData(GRID, GRID);
  const lit = (x, y) => x >= 0 && y >= 0 && x < GRID && y < GRID && source[4 * (y * GRID + x)] > DARK;
  const within = (x, y) => lit(x, y) && lit(x - 1, y) && lit(x + 1, y) && lit(x, y - 1) && lit(x, y + 1);
  const reach = 2 * BLUR_RADIUS;
  const kept = Array.from({ length: GRID * GRID }, (_, i) => within(i % GRID, Math.floor(i / GRID)));
  for (let y = 0; y < GRID; y++) {
    for (let x = 0; x < GRID; x++) {
      const sum = [0, 0, 0];
      let total = 1e-6;
      for (let v = Math.max(0, y - reach); v <= Math.min(GRID - 1, y + reach); v++) {
        for (let u = Math.max(0, x - reach); u <= Math.min(GRID - 1, x + reach); u++) {
          if (!kept[v * GRID + u]) continue;
          const weight = (reach + 1 - Math.abs(u - x)) * (reach + 1 - Math.abs(v - y));
          for (let c = 0; c < 3; c++) sum[c] += weight * source[4 * (v * GRID + u) + c];
          total += weight;
        }
      }
      light.data.set([...sum.map((channel) => channel / total), 255], 4 * (y * GRID + x));
    }
  }
  context.putImageData(light, 0, 0);
  return context.canvas;
}

/** A tone curve that brings the field's mean green to mid-grey, and clips neither the disc nor an exudate. */
export function greenCurve(light) {
  const pixels = light.getContext("2d").getImageData(0, 0, GRID, GRID).data;
  const greens = pixels.filter((_, i) => i % 4 === 1 && pixels[i - 1] > DARK);
  const mean = Math.max(20, greens.reduce((a, b) => a + b, 0) / greens.length || 0);
  const gain = (MID_GREY * (255 - mean)) / (mean * (255 - MID_GREY));
  return Uint8ClampedArray.from({ length: 256 }, (_, green) => (255 * gain * green) / (255 + (gain - 1) * green));
}

export function redFree(pixels, curve) {
  for (let i = 0; i < pixels.length; i += 4) pixels[i] = pixels[i + 1] = pixels[i + 2] = curve[pixels[i + 1]];
}

/** Evens out the light and stretches what is left, as `light` holds the illumination under each pixel. */
export function enhance(pixels, light) {
  for (let i = 0; i < pixels.length; i += 4) {
    if (pixels[i] <= DARK) continue;
    const gain = (GAIN * 100) / (light[i + 1] + 30);
    for (let c = 0; c < 3; c++) pixels[i + c] = EVEN_FUNDUS[c] + gain * (pixels[i + c] - light[i + c]);
  }
}
