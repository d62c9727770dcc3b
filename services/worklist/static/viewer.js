// One eye's pane: its photographs, with zoom and pan down to the original's pixels.
// Positions are in pixels of the upright original. The preview and the overlay cover the square `frame`.

import { enhance, greenCurve, illumination, redFree } from "./filters.js";
import { Outlines, scratchCanvas } from "./outlines.js";

const MOST_SCREEN_PIXELS_PER_PIXEL = 8;

async function load(url) {
  const image = Object.assign(new Image(), { src: url });
  await image.decode();
  return image;
}

/** The centre and size of the part of the frame that the photograph covers: many cameras clip the field's top and foot. */
function fieldOf({ left, top, side, width, height }) {
  const [x0, x1, y0, y1] = [Math.max(0, left), Math.min(width, left + side), Math.max(0, top), Math.min(height, top + side)];
  return { x: (x0 + x1) / 2, y: (y0 + y1) / 2, width: x1 - x0, height: y1 - y0 };
}

export class Viewer {
  #pointers = new Map();
  #drawing = false;

  /** `display` is shared by both panes: { view, dust, layers: [{ bit, margin, colour }] }. */
  constructor(pane, display) {
    Object.assign(this, { pane, display });
    this.canvas = pane.querySelector("canvas");
    this.status = pane.querySelector(".zoom");
    this.buttons = [...pane.querySelectorAll("[data-photograph]")];
    this.photographs = this.buttons.map((button) => JSON.parse(button.dataset.photograph));
    this.ready = Promise.resolve(false); // whether the first photograph could be shown
    if (!this.photographs.length) return;
    this.context = this.canvas.getContext("2d", { willReadFrequently: true });
    this.buttons.forEach((button, index) => button.addEventListener("click", () => this.show(index)));
    this.#listen();
    new ResizeObserver(() => this.draw()).observe(this.canvas);
    this.ready = this.show(0).then(() => Boolean(this.photographs[0].small ?? this.photographs[0].full));
  }

  async show(index) {
    this.index = (index + this.photographs.length) % this.photographs.length;
    const photograph = (this.photograph = this.photographs[this.index]);
    this.buttons.forEach((button, i) => (button.ariaPressed = i === this.index));
    this.pane.querySelectorAll("[data-evidence]").forEach((evidence, i) => (evidence.hidden = i !== this.index));
    this.zoom = 1;
    this.centre = null;
    this.draw();
    await (photograph.loading ??= this.#loadPictures(photograph));
    if (this.twin?.centre && photograph === this.photograph) this.#match(this.twin);
    this.draw();
  }

  /** From now on, that viewer shows the part of its field that this one does. */
  linkTo(twin) {
    this.twin = twin;
  }

  /** Cameras differ in size and margin, so a place is a fraction of the frame. */
  #match(other) {
    const [from, to] = [other.photograph.frame, this.photograph?.frame];
    if (!to) return;
    const ratio = to.side / from.side;
    this.zoom = other.zoom;
    this.centre = { x: to.left + (other.centre.x - from.left) * ratio, y: to.top + (other.centre.y - from.top) * ratio };
    this.draw();
  }

  step(by) {
    if (this.photograph) this.show(this.index + by);
  }

  /** Zooms about a point of the canvas, given from its centre in CSS pixels. */
  zoomBy(factor, x = 0, y = 0) {
    if (!this.centre || !this.canvas.clientWidth) return;
    const before = this.#scale();
    const most = Math.max(4, (MOST_SCREEN_PIXELS_PER_PIXEL * this.zoom) / before);
    this.zoom = Math.min(most, Math.max(1, this.zoom * factor));
    const shift = this.#scale() / before - 1;
    this.panBy(-x * shift, -y * shift);
  }

  /** Switches between the whole field and the original's own pixels. */
  toggleZoom(x = 0, y = 0) {
    if (!this.centre) return;
    this.zoomBy(this.zoom > 1 ? 0 : Math.max(2, 1 / (this.#scale() * devicePixelRatio)), x, y);
  }

  panBy(x, y) {
    if (!this.centre) return;
    const field = fieldOf(this.photograph.frame);
    const scale = this.#scale();
    const keep = (value, middle, size) => {
      const slack = (size / 2) * (1 - 1 / this.zoom);
      return Math.min(middle + slack, Math.max(middle - slack, value));
    };
    this.centre = { x: keep(this.centre.x - x / scale, field.x, field.width), y: keep(this.centre.y - y / scale, field.y, field.height) };
    this.twin?.#match(this);
    this.draw();
  }

  draw() {
    if (this.#drawing || !this.photograph) return;
    this.#drawing = true;
    requestAnimationFrame(() => {
      this.#drawing = false;
      this.#paint();
    });
  }

  async #loadPictures(photograph) {
    const [preview, overlay] = await Promise.allSettled([photograph.preview, photograph.overlay].map((url) => url && load(url)));
    photograph.small = preview.value;
    photograph.outlines = overlay.value && new Outlines(overlay.value);
    if (photograph.small) return;
    await this.#loadOriginal(photograph);
    if (!photograph.full) return;
    const { naturalWidth: width, naturalHeight: height } = photograph.full;
    const side = Math.max(width, height);
    photograph.frame ??= { width, height, side, left: (width - side) / 2, top: (height - side) / 2 };
  }

  #loadOriginal(photograph) {
    return (photograph.loadingOriginal ??= load(photograph.original)
      .then((image) => (photograph.full = image), () => (photograph.broken = true))
      .then(() => this.draw()));
  }

  #scale() {
    const { width, height } = fieldOf(this.photograph.frame);
    return this.zoom * Math.min(this.canvas.clientWidth / width, this.canvas.clientHeight / height);
  }

  #paint() {
    const { canvas, context, photograph } = this;
    if (!canvas.clientWidth) return; // hidden by a comparison
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
    const { frame, small, full, broken } = photograph;
    if (!canvas.width || !frame || !(small || full)) {
      this.status.textContent = broken ? "This photograph cannot be shown" : "Loading…";
      return;
    }
    const square = [frame.left, frame.top, frame.side, frame.side];
    const whole = [0, 0, frame.width, frame.height];
    this.centre ??= fieldOf(frame);
    const scale = this.#scale() * devicePixelRatio;
    const wantsDetail = !small || this.zoom > 1 || scale * frame.side > small.naturalWidth;
    if (wantsDetail) this.#loadOriginal(photograph);
    const original = wantsDetail && full;

    context.setTransform(scale, 0, 0, scale, canvas.width / 2 - this.centre.x * scale, canvas.height / 2 - this.centre.y * scale);
    context.imageSmoothingQuality = "high";
    context.drawImage(original || small, ...(original ? whole : square));
    if (this.display.view !== "colour") this.#filter(small ? square : whole);
    if (this.display.dust) this.#ringDust(scale);
    if (photograph.outlines) this.#outline(scale);
    const source = original ? "original" : !wantsDetail ? "preview" : broken ? "preview: the original cannot be shown" : "loading the original…";
    const marks = photograph.overlay && !photograph.outlines ? " · the marks could not be loaded" : "";
    this.status.textContent = `${Math.round(100 * scale)}% · ${source}${marks}`;
    canvas.classList.toggle("zoomed", this.zoom > 1);
  }

  #filter(extent) {
    const { canvas, context, photograph } = this;
    photograph.light ??= illumination(photograph.small ?? photograph.full);
    const shown = context.getImageData(0, 0, canvas.width, canvas.height);
    if (this.display.view === "red-free") {
      redFree(shown.data, (photograph.curve ??= greenCurve(photograph.light)));
    } else {
      const light = scratchCanvas(canvas.width, canvas.height);
      light.setTransform(context.getTransform());
      light.drawImage(photograph.light, ...extent);
      enhance(shown.data, light.getImageData(0, 0, canvas.width, canvas.height).data);
    }
    context.putImageData(shown, 0, 0);
  }

  /** The photograph is shown as it was taken, with its dust. A ring is dashed, so that it is never taken for a lesion's. */
  #ringDust(scale) {
    const { context, photograph } = this;
    const pixel = devicePixelRatio / scale;
    context.save();
    context.setLineDash([3 * pixel, 3 * pixel]);
    context.beginPath();
    for (const [x, y, size] of photograph.dust ?? []) {
      const radius = size + 3 * pixel;
      context.moveTo(x + radius, y);
      context.arc(x, y, radius, 0, 2 * Math.PI);
    }
    for (const [strokeStyle, width] of [["#0008", 2], ["#c8c8c8", 1]]) {
      Object.assign(context, { strokeStyle, lineWidth: width * pixel });
      context.stroke();
    }
    context.restore();
  }

  #outline(scale) {
    const { context, photograph: { frame, outlines } } = this;
    const step = frame.side / outlines.size;
    context.transform(step, 0, 0, step, frame.left, frame.top);
    const pixel = (devicePixelRatio * (this.zoom > 1.5 ? 1 : 0.65)) / (scale * step);
    for (const { bit, margin, colour, rim } of this.display.layers) {
      const path = outlines.path(bit, margin);
      for (const [strokeStyle, width] of [[rim, 2.8], [colour, 1.5]]) {
        Object.assign(context, { strokeStyle, lineWidth: width * pixel, lineCap: "round" });
        context.stroke(path);
      }
    }
  }

  #listen() {
    const { canvas } = this;
    const at = (event) => {
      const box = canvas.getBoundingClientRect();
      return [event.clientX - box.left - box.width / 2, event.clientY - box.top - box.height / 2];
    };
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoomBy(Math.exp(-event.deltaY / 400), ...at(event));
    });
    canvas.addEventListener("dblclick", (event) => this.toggleZoom(...at(event)));
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, at(event));
    });
    canvas.addEventListener("lostpointercapture", (event) => this.#pointers.delete(event.pointerId));
    canvas.addEventListener("pointermove", (event) => {
      const from = this.#pointers.get(event.pointerId);
      if (!from) return;
      const to = at(event);
      const other = [...this.#pointers].find(([id]) => id !== event.pointerId)?.[1];
      const spread = (point) => Math.hypot(point[0] - other[0], point[1] - other[1]) || 1;
      if (other) this.zoomBy(spread(to) / spread(from), ...other);
      else this.panBy(to[0] - from[0], to[1] - from[1]);
      this.#pointers.set(event.pointerId, to);
    });
  }
}
