// Which part of the water the chart shows: panning, zooming and following, by mouse, touch or keys.

import { $, kept, redraw } from "./page.js";

const SCALES = [0.002, 20_000]; // pixels per metre
const MARGINS = [80, 50]; // to each side, and above and below
const TOOLS_SHIFT = 34; // the buttons and the labels lie to the right
const KEY_PANS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

export class Viewport {
  /** The last pixel that was pointed at, or null. */
  cursor = null;
  #pointers = new Map();

  constructor(canvas) {
    this.canvas = canvas;
    // Until the operator moves it, the view is fitted to the site.
    this.view = kept.get("view") ?? { east: 0, north: 0, scale: 1, fitted: true, following: false };
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, this.#point(event));
    };
    canvas.onpointermove = (event) => this.#drag(event);
    canvas.onpointerup = canvas.onpointercancel = (event) => this.#pointers.delete(event.pointerId);
    canvas.onpointerleave = (event) => event.pointerType === "mouse" && this.#point(null);
    canvas.ondblclick = (event) => this.#zoom(2, this.#point(event));
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.#zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.0015)), this.#point(event));
    };
    canvas.onkeydown = ({ key }) => {
      if (key in KEY_PANS) this.#pan(...KEY_PANS[key].map((side) => 60 * side));
      else if ("+=-".includes(key)) this.#zoom(key === "-" ? 1 / 1.5 : 1.5);
    };
    $("zoom-in").onclick = () => this.#zoom(1.5);
    $("zoom-out").onclick = () => this.#zoom(1 / 1.5);
    $("fit").onclick = () => this.#change({ fitted: true, following: false });
    $("follow").onclick = () => this.#change({ fitted: false, following: !this.view.following });
  }

  /** Call it before drawing, with the points that a fitted view holds, and the vessel's place. */
  settle(points, vessel) {
    this.middle = [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2];
    if (this.view.fitted && points.length) {
      const [[west, east], [south, north]] = [0, 1].map((axis) =>
        [Math.min, Math.max].map((end) => end(...points.map((point) => point[axis]))),
      );
      const fits = [east - west, north - south].map((size, axis) => (2 * Math.max(this.middle[axis] - MARGINS[axis], 20)) / (size || 1));
      const scale = Math.min(...fits);
      Object.assign(this.view, { east: (west + east) / 2 + TOOLS_SHIFT / scale, north: (south + north) / 2, scale });
    }
    if (this.view.following && vessel) [this.view.east, this.view.north] = vessel;
    $("follow").ariaPressed = this.view.following;
  }

  toPixels = ([east, north]) => [
    this.middle[0] + (east - this.view.east) * this.view.scale,
    this.middle[1] - (north - this.view.north) * this.view.scale,
  ];

  toMetres = ([x, y]) => [
    this.view.east + (x - this.middle[0]) / this.view.scale,
    this.view.north - (y - this.middle[1]) / this.view.scale,
  ];

  #point(event) {
    redraw();
    return (this.cursor = event && [event.offsetX, event.offsetY]);
  }

  #drag(event) {
    const [before, now] = [this.#pointers.get(event.pointerId), this.#point(event)];
    const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
    // A tap wobbles a little, and must not end following.
    if (!before || apart(before, now) < (this.view.following || this.view.fitted ? 6 : 0)) return;
    const [, other] = [...this.#pointers].find(([id]) => id !== event.pointerId) ?? [];
    this.#pointers.set(event.pointerId, now);
    if (other) this.#zoom(apart(now, other) / apart(before, other) || 1, other);
    else this.#pan(now[0] - before[0], now[1] - before[1]);
  }

  #pan(right, down) {
    const [east, north] = this.toMetres([this.middle[0] - right, this.middle[1] - down]);
    this.#change({ east, north, fitted: false, following: false });
  }

  #zoom(factor, pixel = this.middle) {
    const scale = Math.min(Math.max(this.view.scale * factor, SCALES[0]), SCALES[1]);
    const [east, north] = this.toMetres(pixel);
    const [right, down] = [0, 1].map((axis) => (pixel[axis] - this.middle[axis]) / scale);
    this.#change({ scale, east: east - right, north: north + down, fitted: false });
  }

  #change(changes) {
    kept.set("view", Object.assign(this.view, changes));
    redraw();
  }
}
