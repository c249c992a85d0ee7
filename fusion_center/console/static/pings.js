// The Pings tab: asking for a ping, its walls, its two images and each channel's echoes.

import { post } from "./api.js";
import { seenFrom, wallsOf } from "./geometry.js";
import { $, make, redraw, tell, write } from "./page.js";
import { Painter, colour, multiples, roundStep, scale } from "./paint.js";
import { counted, dateAndTime, digitsFor, duration, figure, seconds } from "./words.js";

const ROW = 34;
const AXIS = 18;
const NAMES_WIDTH = 44;

export class Pings {
  #pinging = false;
  #drawn = [];

  constructor(site, live) {
    Object.assign(this, { site, live });
    $("ping-now").onclick = () => this.#ping();
  }

  draw({ survey, timeS }, isLive) {
    if ($("pings").hidden) return;
    $("ping-now").hidden = !this.site.emitter_m;
    $("ping-now").disabled = this.#pinging || !isLive || this.live.isStale;
    write($("ping-now"), this.#pinging ? "Pinging…" : "Ping now");
    write($("ping-summary"), this.#summary(survey, timeS));
    tell($("ping-problem"), isLive && this.live.pingProblem);
    $("survey").hidden = !survey;
    const look = [survey, colour("ink"), $("pings").clientWidth, devicePixelRatio];
    if (!survey || look.every((part, index) => part === this.#drawn[index])) return;
    this.#drawn = look;
    $("walls").replaceChildren(...wallsOf(survey).map(wallRow));
    for (const name of ["cotans", "network"]) drawImage($(name), survey);
    $("echo-figure").hidden = !survey.echoes;
    if (survey.echoes) drawEchoes(this.site, survey.echoes);
  }

  async #ping() {
    this.#pinging = true;
    this.live.pingProblem = null;
    redraw();
    await post("ping").catch((error) => (this.live.pingProblem = error.message));
    this.#pinging = false;
    redraw();
  }

  #summary(survey, timeS) {
    if (!survey) return this.site.emitter_m ? "No ping yet." : "This site has no projector. Add a [ping] table to its site file.";
    const when = `${dateAndTime(seconds(survey.time))}, ${duration(timeS - seconds(survey.time))} ago`;
    const leftOut = Object.entries(survey.left_out).map(([id, why]) => ` ${id} is left out: ${why}.`);
    const doubt = survey.ambiguous?.length ? ` Ambiguous, as the nodes lie flat: ${counted(survey.ambiguous.length, "wall")}.` : "";
    const crowd = survey.crowded ? " The echoes overlap, and walls that are in doubt are left out." : "";
    return `${counted(survey.boundaries.length, "wall")} from ${counted(survey.nodes, "node")} at ${when}.${leftOut.join("")}${doubt}${crowd}`;
  }
}

function wallRow(wall, index) {
  const measured = (value, error) => `${figure(value, digitsFor(error))} ± ${figure(error, digitsFor(error))}`;
  const tilt = wall.elevation_std_deg ? `${figure(wall.elevation_deg, 1)} up` : null;
  const azimuth = Math.abs(wall.elevation_deg) > 85 ? null : tilt ? figure(wall.theta_deg, 1) : measured(wall.theta_deg, wall.theta_std_deg);
  const direction = [azimuth, tilt].filter(Boolean).join(", ");
  const texts = [index + 1, measured(wall.range_m, wall.range_std_m), direction, figure(wall.snr_db), figure(wall.pings ?? 1)];
  return make("tr", {}, ...texts.map((text) => make("td", {}, text)));
}

/** A grey image over azimuth and range, tinted as ink on paper, with the walls ringed. */
async function drawImage(canvas, survey) {
  const { images, grid } = survey;
  const image = make("img", { src: `data:image/png;base64,${images[canvas.id]}` });
  await image.decode();
  const tint = new OffscreenCanvas(image.width, image.height).getContext("2d", { willReadFrequently: true });
  tint.drawImage(image, 0, 0);
  const pixels = tint.getImageData(0, 0, image.width, image.height);
  for (let at = 0; at < pixels.data.length; at += 4) pixels.data[at + 3] = 255 * (pixels.data[at] / 255) ** 0.6;
  tint.putImageData(pixels, 0, 0);
  Object.assign(tint, { globalCompositeOperation: "source-in", fillStyle: colour("ink") }).fillRect(0, 0, image.width, image.height);

  const paint = new Painter(canvas);
  const [left, bottom] = [36, paint.height - AXIS];
  const [x, y] = [scale(-0.5, 359.5, left, paint.width), scale(0, grid.reach_m, bottom, 0)];
  paint.boxes([[left, 0, paint.width - left, bottom]], { fill: "raised" });
  paint.context.save();
  paint.context.transform(1, 0, 0, -1, left, bottom);
  paint.context.drawImage(tint.canvas, 0, 0, paint.width - left, bottom);
  paint.context.restore();
  for (const angle of [0, 90, 180, 270]) paint.text(`${angle}°`, [x(angle), bottom + 10], { align: "center" });
  for (const metres of multiples(roundStep(grid.reach_m / 2), 0, 0.95 * grid.reach_m).slice(1)) {
    paint.text(`${Number(metres.toPrecision(3))} m`, [left - 3, y(metres)], { align: "right", font: "10px" });
  }
  wallsOf(survey).forEach((wall, index) => {
    if (Math.abs(wall.normal[2]) > 0.2) return; // the images are of upright walls
    const { normal, distance } = seenFrom(grid.centre_m, wall);
    const at = [x(((Math.atan2(normal[1], normal[0]) * 180) / Math.PI + 360) % 360), y(distance)];
    paint.circle(at, 7, { stroke: "wall", width: 1.2 });
    paint.text(index + 1, [at[0], at[1] + (at[1] < 24 ? 15 : -14)], { fill: "wall", align: "center", font: "600 11px", halo: "raised" });
  });
}

function drawEchoes(site, echoes) {
  const channels = site.nodes.filter(({ id }) => id in echoes).map(({ id }) => ({ id, ...echoes[id] }));
  $("echoes").style.height = `${ROW * channels.length + AXIS}px`;
  const paint = new Painter($("echoes"));
  const lastM = Math.max(...channels.map((one) => one.first_m + one.step_m * one.snr_db.length));
  const loudestDb = Math.max(...channels.map((one) => Math.max(...one.snr_db)), 10);
  const x = scale(0, lastM, NAMES_WIDTH, paint.width);
  const lastMs = (1000 * lastM) / site.sound_speed_mps;
  for (const ms of multiples(roundStep(lastMs / 3), 0, 0.95 * lastMs)) {
    const at = Math.round(x((ms * lastM) / lastMs));
    paint.boxes([[at, 0, 1, paint.height - AXIS]], { fill: "grid" });
    paint.text(`${Number(ms.toPrecision(3))} ms`, [at, paint.height - 7], { align: "center" });
  }
  channels.forEach(({ id, first_m: firstM, step_m: stepM, snr_db: snrDb, sage_m: sage, walls_m: walls }, row) => {
    const [top, base] = [ROW * row + 8, ROW * (row + 1) - 1];
    const trace = snrDb.map((db, n) => [x(Math.max(firstM + n * stepM, 0)), base - ((base - top) * db) / loudestDb]);
    paint.boxes(walls.map((metres) => [x(metres) - 3.5, top, 7, base - top]), { fill: "wall", alpha: 0.3 });
    paint.line(trace, { stroke: "ink", width: 0.9 });
    for (const at of sage.map(x)) paint.polygon([[at - 3.5, top - 6], [at + 3.5, top - 6], [at, top]], { fill: "fix" });
    paint.text(id.length > 6 ? `…${id.slice(-5)}` : id, [0, base - 7], { fill: "ink", font: "600 11px" });
  });
}
