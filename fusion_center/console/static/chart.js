// The chart, drawn from the sea bed up: land, grid, coverage, zones, walls, nodes and the vessel.

import { get } from "./api.js";
import { ellipse, toDegrees, wallOutlines } from "./geometry.js";
import { $, redraw, write } from "./page.js";
import { Painter, brokenAtGaps, multiples, roundStep } from "./paint.js";
import { Viewport } from "./viewport.js";
import { degrees, digitsFor, figure, place } from "./words.js";

const COURSE_S = 15; // the course line ends where the vessel would be by then
const LONGEST_STEP_S = 2.5;
const TRAIL_SHADES = 6;

export class Chart {
  #coast = null;

  constructor(site) {
    this.site = site;
    this.viewport = new Viewport($("chart"));
    this.nodes = site.nodes.filter((node) => node.position_m);
    $("key-coverage").hidden = !site.coverage_m.length;
    if (site.coastline_points) this.#loadCoast();
  }

  /** `overview` holds the fixes of the whole span that is being replayed, if one is. */
  draw(picture, overview, chosenNode) {
    const { site, viewport } = this;
    const trailS = site.trail_fixes * site.step_s;
    const fixes = picture.fixes.filter((fix) => Math.abs(picture.timeS - fix.timeS) < trailS);
    const placed = fixes.findLast((fix) => fix.position_m);
    const walls = picture.survey ? wallOutlines(picture.survey) : [];
    const landmarks = [...this.nodes.map((node) => node.position_m), ...site.coverage_m, site.emitter_m];
    viewport.settle([...landmarks.filter(Boolean), ...walls.flatMap((wall) => wall.landmarks)], placed?.position_m);

    this.paint = new Painter($("chart"));
    this.#drawWater();
    this.#drawZones();
    this.#drawWalls(walls);
    this.paint.boxes(
      (overview?.fixes ?? []).filter((fix) => fix.position_m).map((fix) => [...this.#pixel(fix.position_m).map((at) => at - 1), 2, 2]),
      { fill: "fix", alpha: 0.3 },
    );
    this.#drawTrails(fixes, picture.timeS, trailS);
    this.#drawTruth(fixes, picture.fixIsOld);
    this.#drawNodes(picture.nodes, chosenNode);
    if (placed) this.#drawVessel(placed, placed === fixes.at(-1) && !picture.fixIsOld);
    this.#writeMargin();
  }

  #pixel = (metres) => this.viewport.toPixels(metres);

  async #loadCoast() {
    const coast = await get("coastline").catch(() => null);
    if (!coast) return setTimeout(() => this.#loadCoast(), 5000);
    const pathOf = (lines) => new Path2D(lines.map((line) => `M${line.join(" ")}`).join(""));
    this.#coast = { shore: pathOf(coast.lines_m), land: coast.land.map((rings) => pathOf(rings.map((n) => coast.lines_m[n]))) };
    redraw();
  }

  #drawWater() {
    const { paint, viewport } = this;
    const scale = viewport.view.scale;
    const coverage = this.site.coverage_m.map(this.#pixel);
    paint.polygon(coverage, { fill: "covered" });
    if (this.#coast) {
      paint.context.save();
      paint.context.transform(scale, 0, 0, -scale, ...this.#pixel([0, 0]));
      for (const land of this.#coast.land) paint.finish({ fill: "land", rule: "evenodd" }, land);
      paint.finish({ stroke: "shore", width: 1.2 / scale }, this.#coast.shore);
      paint.context.restore();
    }
    const step = roundStep(190 / scale);
    const [[west, north], [east, south]] = [[0, 0], [paint.width, paint.height]].map(viewport.toMetres);
    const label = (metres) => figure(metres, Math.max(digitsFor(step) - 1, 0));
    for (const metres of multiples(step, west, east)) {
      const x = Math.round(this.#pixel([metres, 0])[0]);
      paint.boxes([[x, 0, 1, paint.height]], { fill: "grid" });
      if (x < paint.width - 110) paint.text(`${label(metres)} E`, [x + 5, 12]);
    }
    for (const metres of multiples(step, south, north)) {
      const y = Math.round(this.#pixel([0, metres])[1]);
      paint.boxes([[0, y, paint.width, 1]], { fill: "grid" });
      if (y > 36 && y < paint.height - 36) paint.text(`${label(metres)} N`, [6, y - 8]);
    }
    paint.polygon(coverage, { stroke: "faint", dash: [5, 5], alpha: 0.8 });
  }

  #drawZones() {
    for (const { name, corners_m: corners } of this.site.zones) {
      const outline = corners.map(this.#pixel);
      this.paint.polygon(outline, { fill: "zone", alpha: 0.08 });
      this.paint.polygon(outline, { stroke: "zone", width: 1.2 });
      const [x, y] = outline.reduce((best, corner) => (corner[1] + corner[0] / 9 < best[1] + best[0] / 9 ? corner : best));
      this.paint.text(name, [x + 2, y - 9], { fill: "zone", font: "600 12px" });
    }
  }

  #drawWalls(walls) {
    $("key-wall").hidden = !walls.length;
    for (const { ends, band } of walls) {
      this.paint.polygon(band.map(this.#pixel), { fill: "wall", alpha: 0.25 });
      this.paint.line(ends.map(this.#pixel), { stroke: "wall", width: 2.5 });
    }
    walls.forEach(({ label, number }) => {
      const middle = this.#pixel(label);
      this.paint.circle(middle, 10, { fill: "paper", stroke: "wall", width: 1.5 });
      this.paint.text(number, [middle[0], middle[1] + 0.5], { fill: "wall", align: "center", font: "600 12px" });
    });
    if (!this.site.emitter_m) return;
    const [x, y] = this.#pixel(this.site.emitter_m);
    this.paint.polygon([[x, y - 7], [x + 7, y], [x, y + 7], [x - 7, y]], { fill: "wall" });
    this.paint.text("projector", [x + 11, y], { fill: "wall", font: "12px" });
  }

  #drawNodes(healths, chosen) {
    const paint = this.paint;
    const marks = [];
    for (const { id, position_m: metres } of this.nodes) {
      const [x, y] = this.#pixel(metres);
      const state = healths.get(id)?.state ?? "waiting";
      if (id === chosen) paint.circle([x, y], 11, { stroke: "ink", width: 1.5 });
      // Shape tells the state too, for those who cannot tell red from green.
      if (state === "degraded") paint.polygon([[x, y - 9], [x + 9, y + 6], [x - 9, y + 6]], { fill: state });
      else if (state === "waiting") paint.circle([x, y], 5.5, { stroke: state, width: 2 });
      else paint.circle([x, y], state === "failed" ? 9 : 6.5, { fill: state, stroke: "paper", width: 1.5 });
      if (state === "failed") {
        paint.line([[x - 3, y - 3], [x + 3, y + 3], null, [x - 3, y + 3], [x + 3, y - 3]], { stroke: "paper", width: 2 });
      }
      marks.push({ id, x, y, state, urgency: 2 * (id === chosen) + (state !== "healthy") });
    }
    const labelled = [];
    for (const { id, x, y, state } of marks.sort((a, b) => b.urgency - a.urgency)) {
      if (labelled.some(([left, top]) => Math.abs(left - x) < 12 + 7.5 * id.length && Math.abs(top - y) < 13)) continue;
      labelled.push([x, y]);
      paint.text(id, [x + 9, y - 11], { fill: state === "healthy" ? "ink" : state, font: "600 12px", halo: "covered" });
    }
  }

  /** The pixels of a field of each fix, broken wherever fixes are missing. */
  #path(fixes, field) {
    return brokenAtGaps(fixes.map((fix) => [fix.timeS, fix[field] && this.#pixel(fix[field])]), LONGEST_STEP_S);
  }

  #drawTruth(fixes, isOld) {
    $("key-truth").hidden = !fixes.some((fix) => fix.truth_m);
    const truth = fixes.at(-1)?.truth_m;
    if (truth && !isOld) this.paint.circle(this.#pixel(truth), 4, { stroke: "ink", fill: "paper", width: 1.5 });
  }

  #drawTrails(fixes, timeS, trailS) {
    const shadeOf = (fix) => Math.floor((TRAIL_SHADES * Math.max(timeS - fix.timeS, 0)) / trailS);
    for (let shade = TRAIL_SHADES - 1; shade >= 0; shade--) {
      const part = fixes.filter((fix, index) => [fix, fixes[index + 1] ?? fix].some((one) => shadeOf(one) === shade));
      const alpha = 0.9 * 0.66 ** shade;
      this.paint.line(this.#path(part, "truth_m"), { stroke: "ink", width: 1.5, dash: [0.5, 4.5], alpha });
      this.paint.line(this.#path(part, "position_m"), { stroke: "fix", width: 2 - shade / 6, alpha });
    }
  }

  #drawVessel(fix, isCurrent) {
    const { paint } = this;
    const scale = this.viewport.view.scale;
    const [x, y] = this.#pixel(fix.position_m);
    if (!isCurrent) {
      paint.circle([x, y], 5, { stroke: "faint", fill: "paper", width: 2 });
      return paint.text("last fix", [x + 10, y], { halo: "covered" });
    }
    const { long, short, angle } = ellipse(fix.covariance_m2);
    paint.ellipse([x, y], long * scale, short * scale, -angle, { fill: "fix", alpha: 0.14 });
    paint.ellipse([x, y], long * scale, short * scale, -angle, { stroke: "fix", alpha: 0.8 });
    const style = { fill: "fix", stroke: "paper", width: 1.5 };
    if (fix.course_deg == null) return paint.circle([x, y], 7, style);
    const [sin, cos] = [Math.sin, Math.cos].map((f) => f((fix.course_deg * Math.PI) / 180));
    const aboard = ([ahead, right]) => [x + ahead * sin + right * cos, y - ahead * cos + right * sin];
    paint.line([[x, y], aboard([fix.speed_mps * COURSE_S * scale, 0])], { stroke: "fix", width: 1.5, dash: [6, 4] });
    paint.polygon([[11, 0], [-7, 6.5], [-4, 0], [-7, -6.5]].map(aboard), style);
  }

  #writeMargin() {
    const { site, viewport } = this;
    const barM = roundStep(130 / viewport.view.scale);
    $("scale").style.width = `${barM * viewport.view.scale}px`;
    write($("scale"), barM < 1000 ? `${Number(barM.toPrecision(1))} m` : `${barM / 1000} km`);
    const metres = viewport.cursor && viewport.toMetres(viewport.cursor);
    const lines = metres && [
      place(metres, digitsFor(10 / viewport.view.scale), " m"),
      site.origin && degrees(...toDegrees(site.origin, metres)),
    ];
    write($("cursor"), lines?.filter(Boolean).join("\n") ?? "");
  }
}
