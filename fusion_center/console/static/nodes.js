// The Nodes tab: levels against time, and a row for each node.

import { LEVELS_S } from "./live.js";
import { $, kept, make, redraw, write } from "./page.js";
import { Painter, brokenAtGaps, multiples, roundStep, scale } from "./paint.js";
import { NOTHING, duration, figure, iso, seconds, sentence } from "./words.js";

const UNHEARD_S = 1; // a node sends at least that often
const HIGH_SHARE = 0.02;
const LONGEST_GAP_S = 10;
const AXES = { left: 30, bottom: 16 };

export class Nodes {
  chosen = kept.get("node");

  constructor(site) {
    const isLong = site.nodes.some(({ id }) => id.length > 5); // then each id gets a line of its own
    this.rows = site.nodes.map(({ id }) => {
      const cells = Array.from({ length: 6 }, (_, n) => make("td", { className: n < 5 ? "figure" : "" }));
      const [spark, fault] = [make("canvas"), make("td", { className: "fault", colSpan: 8 })];
      const name = make("td", { className: "name" }, id);
      const heading = isLong ? [make("tr", {}, Object.assign(name, { colSpan: 8 }))] : [];
      const lead = [...(isLong ? [] : [name]), make("td", { colSpan: isLong ? 2 : 1 }, spark)];
      const body = make("tbody", { tabIndex: 0 }, ...heading, make("tr", {}, ...lead, ...cells), make("tr", {}, fault));
      body.dataset.node = id;
      body.onclick = () => this.#choose(id);
      body.onkeydown = ({ key }) => key === "Enter" && this.#choose(id);
      $("node-table").append(body);
      return { id, body, cells, spark, fault };
    });
  }

  draw(picture) {
    const states = [...picture.nodes.values()].map((node) => node.state);
    const working = states.filter((state) => ["healthy", "degraded"].includes(state));
    write($("nodes-count"), `${working.length}/${this.rows.length}`);
    $("nodes-count").className = `count ${["failed", "degraded"].find((state) => states.includes(state)) ?? ""}`;
    if ($("nodes").hidden) return;

    const from = picture.timeS - LEVELS_S;
    const series = new Map(
      this.rows.map(({ id }) => [id, (picture.levels.get(id) ?? []).filter(([s]) => from <= s && s <= picture.timeS)]),
    );
    const levels = [...series.values()].flatMap((points) => points.map(([, db]) => db).filter((db) => db !== null));
    const extreme = (pick) => levels.reduce((a, b) => pick(a, b)); // too many to spread into a call
    const range = levels.length ? [extreme(Math.min) - 2, extreme(Math.max) + 2] : [90, 130];
    // Rows are all written before any is measured, or each would cost a layout.
    for (const row of this.rows) this.#writeRow(row, picture.nodes.get(row.id) ?? {}, picture.timeS);
    for (const { id, spark } of this.rows) {
      const paint = new Painter(spark);
      const path = pathOf(series.get(id), scale(from, picture.timeS, 0, paint.width), scale(...range, paint.height - 1, 1));
      paint.line(path, { stroke: id === this.chosen ? "fix" : "faint" });
    }
    this.#drawLevels(series, [from, picture.timeS], range);
  }

  #choose(id) {
    kept.set("node", (this.chosen = this.chosen === id ? null : id));
    redraw();
  }

  #writeRow({ id, body, cells, fault }, node, timeS) {
    const unheardS = node.last_heard ? timeS - seconds(node.last_heard) : Infinity;
    const percent = (share) => figure(share == null ? null : 100 * share);
    const texts = [
      figure(node.level_db, 1),
      figure(node.peak_hz),
      offset(node.clock_offset_s),
      percent(node.loss),
      percent(node.clipping),
      node.last_heard ? duration(unheardS) : NOTHING,
    ];
    cells.forEach((cell, index) => write(cell, texts[index]));
    cells[3].classList.toggle("high", node.loss > HIGH_SHARE);
    cells[4].classList.toggle("high", node.clipping > HIGH_SHARE);
    const isOld = node.state === "waiting" || unheardS > UNHEARD_S;
    body.className = [node.state, isOld && "old", id === this.chosen && "chosen"].filter(Boolean).join(" ");
    write(fault, node.state === "waiting" ? "" : sentence(node.fault));
  }

  #drawLevels(series, span, [low, high]) {
    write($("levels-of"), this.chosen ?? "choose a row to pick it out");
    const paint = new Painter($("levels"));
    const bottom = paint.height - AXES.bottom;
    const [x, y] = [scale(...span, AXES.left, paint.width), scale(low, high, bottom, 5)];
    for (const db of multiples(roundStep((50 * (high - low)) / bottom), low, high)) {
      paint.boxes([[AXES.left, Math.round(y(db)), paint.width, 1]], { fill: "grid" });
      paint.text(figure(db), [AXES.left - 5, y(db)], { align: "right" });
    }
    for (const timeS of span[1] ? multiples(60, span[0] + 10, span[1] - 15) : []) {
      paint.boxes([[Math.round(x(timeS)), 5, 1, bottom - 5]], { fill: "grid" });
      paint.text(iso(timeS).slice(11, 16), [x(timeS), bottom + 10], { align: "center" });
    }
    for (const points of series.values()) paint.line(pathOf(points, x, y), { stroke: "faint", alpha: this.chosen ? 0.3 : 0.6 });
    paint.line(pathOf(series.get(this.chosen) ?? [], x, y), { stroke: "fix", width: 2 });
  }
}

/** In milliseconds, unless it is too far off for those to fit. */
function offset(offsetS) {
  if (Math.abs(offsetS) >= 10) return `${offsetS < 0 ? "−" : ""}${duration(Math.abs(offsetS))}`;
  return figure(offsetS == null ? null : 1000 * offsetS, Math.abs(offsetS) < 0.1 ? 1 : 0);
}

const pathOf = (points, x, y) =>
  brokenAtGaps(points.map(([timeS, db]) => [timeS, db === null ? null : [x(timeS), y(db)]]), LONGEST_GAP_S);
