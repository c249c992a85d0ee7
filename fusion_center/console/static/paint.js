// Drawing on a canvas, in CSS pixels and in the theme's colours.

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** The largest of 1, 2 and 5 times a power of ten that is no more than `most`. */
export function roundStep(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return power * ([5, 2].find((step) => step * power <= most) ?? 1);
}

export function multiples(step, low, high) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
}

export const scale = (from, to, start, end) => (value) => start + ((value - from) / (to - from)) * (end - start);

/** From [timeS, point] pairs, the points of a line that breaks wherever more than `gapS` passes. */
export const brokenAtGaps = (pairs, gapS) =>
  pairs.flatMap(([timeS, point], index) => (timeS - pairs[index - 1]?.[0] > gapS ? [null, point] : [point]));

/** Making one clears the canvas. A style is {stroke, fill, width, dash, alpha, rule}, with colours by name. */
export class Painter {
  constructor(canvas) {
    const ratio = devicePixelRatio;
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    const size = { width: Math.round(this.width * ratio), height: Math.round(this.height * ratio) };
    if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
    this.context = canvas.getContext("2d");
    this.context.setTransform(ratio, 0, 0, ratio, 0, 0);
    this.context.clearRect(0, 0, this.width, this.height);
    this.context.lineJoin = this.context.lineCap = "round";
  }

  /** A point that is null breaks the line. */
  line(points, style) {
    this.context.beginPath();
    points.forEach((point, index) => {
      if (point) this.context[points[index - 1] ? "lineTo" : "moveTo"](point[0], point[1]);
    });
    this.finish(style);
  }

  polygon(points, style) {
    this.line([...points, points[0]], style);
  }

  ellipse([x, y], long, short, angle, style) {
    this.context.beginPath();
    this.context.ellipse(x, y, long, short, angle, 0, 2 * Math.PI);
    this.finish(style);
  }

  circle(centre, radius, style) {
    this.ellipse(centre, radius, radius, 0, style);
  }

  /** Each is [x, y, width, height]. */
  boxes(boxes, style) {
    this.context.beginPath();
    for (const box of boxes) this.context.rect(...box);
    this.finish(style);
  }

  text(text, [x, y], { fill = "faint", align = "left", font = "11px", halo = null } = {}) {
    const context = this.context;
    Object.assign(context, { font: `${font} system-ui, sans-serif`, textAlign: align, textBaseline: "middle" });
    if (halo) {
      Object.assign(context, { strokeStyle: colour(halo), lineWidth: 3 }).setLineDash([]);
      context.strokeText(text, x, y);
    }
    context.fillStyle = colour(fill);
    context.fillText(text, x, y);
  }

  finish({ stroke, fill, width = 1, dash = [], alpha = 1, rule = "nonzero" }, ...path) {
    const context = this.context;
    context.globalAlpha = alpha;
    if (fill) Object.assign(context, { fillStyle: colour(fill) }).fill(...path, rule);
    if (stroke) {
      Object.assign(context, { strokeStyle: colour(stroke), lineWidth: width }).setLineDash(dash);
      context.stroke(...path);
    }
    context.globalAlpha = 1;
  }
}
