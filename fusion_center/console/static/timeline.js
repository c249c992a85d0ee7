// The bar along the bottom: which span of history is open, and which moment of it is shown.

import { get } from "./api.js";
import { chooseSpan, download } from "./download.js";
import { timed } from "./live.js";
import { $, kept, nowS, redraw } from "./page.js";
import { Painter, multiples, scale } from "./paint.js";
import { dateAndTime, iso, seconds } from "./words.js";

const REFRESH_MS = 15_000;
const SLICES = 1500;
const TICKS_S = [10, 30, 60, 300, 600, 1800, 3600, 10_800, 21_600, 86_400, 172_800, 604_800, 2_592_000, 31_536_000];
const STATUS_COLOURS = { no_target: "rule", too_few_nodes: "failed", unreliable: "degraded", tracking: "fix" };
const BAR = { top: 8, height: 16 };

export class Timeline {
  /** The moment that is replayed, or null while live. */
  timeS = null;
  /** {from, to, sliceS, fixes, alerts, pingsS} */
  overview = null;
  problem = null;
  #playedS = null;
  #ticker = null;
  #latestRequest = 0;

  constructor(site, live) {
    this.live = live;
    $("live").onclick = () => this.goLive();
    $("play").onclick = () => this.#play(this.#playedS === null);
    $("scrub").oninput = () => this.#seek($("scrub").valueAsNumber);
    $("pace").onchange = () => this.#keep();
    $("span").onchange = () => this.#changeSpan();
    $("download").onclick = () => download(site, this.overview);
    setInterval(() => this.timeS === null && !document.hidden && this.#openLatest(), REFRESH_MS);

    const { timeS = null, span, choice = "3600", pace = "10" } = kept.get("timeline") ?? {};
    [this.timeS, $("span").value, $("pace").value] = [timeS, choice, pace];
    timeS === null ? this.#openLatest() : this.#open(span);
  }

  get pace() {
    return Number($("pace").value);
  }

  goLive() {
    this.#play(false);
    this.timeS = null;
    if ($("span").value === "chosen") $("span").value = "3600";
    this.#openLatest();
  }

  async show(timeS) {
    if (!(this.overview?.from <= timeS && timeS + 30 <= this.overview.to)) {
      $("span").value = "chosen";
      await this.#open({ from: timeS - 300, to: timeS + 300 });
    }
    this.#seek(timeS);
  }

  async #changeSpan() {
    if ($("span").value === "other") {
      $("span").value = kept.get("timeline")?.choice ?? "3600";
      const span = await chooseSpan(this.overview);
      if (!span) return;
      $("span").value = "chosen";
      await this.#open(span);
    } else {
      await this.#openLatest();
    }
    if (this.overview) this.#seek(this.overview.fixes[0]?.timeS ?? this.overview.from);
  }

  #openLatest() {
    return this.#open(
      get("span").then(({ first, last }) => {
        // While live it ends now, even if a faster simulation has left fixes in the future.
        const to = this.timeS === null && this.live.timeS ? this.live.timeS : seconds(last) + 1;
        return first && { from: Math.min(Math.max(to - Number($("span").value), seconds(first)), to - 10), to };
      }),
    );
  }

  async #open(wanted) {
    const request = ++this.#latestRequest;
    try {
      const span = await wanted;
      if (!span) return;
      const { from, to } = span;
      const [thinned, { alerts }, { pings_s: pingsS }] = await Promise.all(
        ["fixes", "alerts", "ping_times"].map((path) => get(path, { from, to, most: SLICES })),
      );
      if (request !== this.#latestRequest) return;
      this.overview = { from, to, sliceS: thinned.slice_s, fixes: thinned.fixes.map(timed), alerts, pingsS };
      this.problem = null;
    } catch (error) {
      this.problem = error.message;
    } finally {
      this.#keep();
      redraw();
    }
  }

  #seek(timeS) {
    if (!this.overview) return;
    this.timeS = Math.min(Math.max(timeS, this.overview.from), this.overview.to);
    this.#keep();
    redraw();
  }

  #play(playing) {
    clearInterval(this.#ticker);
    this.#playedS = playing && this.overview ? nowS() : null;
    redraw();
    if (this.#playedS === null) return;
    if (this.timeS === null || this.timeS >= this.overview.to) this.#seek(this.overview.from);
    this.#ticker = setInterval(() => {
      const beforeS = this.#playedS;
      this.#playedS = nowS();
      this.#seek(this.timeS + this.pace * (this.#playedS - beforeS));
      if (this.timeS >= this.overview.to) this.#play(false);
    }, 100);
  }

  #keep() {
    const span = this.overview && { from: this.overview.from, to: this.overview.to };
    if (span) kept.set("timeline", { timeS: this.timeS, span, choice: $("span").value, pace: $("pace").value });
  }

  draw() {
    $("live").ariaPressed = this.timeS === null;
    $("play").ariaPressed = this.#playedS !== null;
    for (const id of ["play", "scrub", "download"]) $(id).disabled = !this.overview;
    const paint = new Painter($("overview"));
    paint.boxes([[0, BAR.top, paint.width, BAR.height]], { stroke: "rule" });
    if (!this.overview) return;
    const { from, to, sliceS, fixes, alerts, pingsS } = this.overview;
    Object.assign($("scrub"), { min: from, max: to, value: this.timeS ?? to, ariaValueText: dateAndTime(this.timeS ?? to) });

    const x = scale(from, to, 0, paint.width);
    const width = Math.max(x(from + 1.5 * Math.max(sliceS, this.live.site.step_s)), 1);
    for (const [status, fill] of Object.entries(STATUS_COLOURS)) {
      const spells = fixes.filter((fix) => fix.status === status);
      paint.boxes(spells.map((fix) => [x(fix.timeS) - width / 2, BAR.top, width, BAR.height]), { fill, alpha: status === "no_target" ? 1 : 0.6 });
    }
    paint.boxes(pingsS.map((timeS) => [x(timeS) - 1, BAR.top + BAR.height - 6, 2, 6]), { fill: "wall" });
    for (const alert of alerts) {
      paint.boxes([[x(seconds(alert.time)) - 1, 1, 2, 5]], { fill: alert.kind === "node_failed" ? "failed" : "degraded" });
    }
    const stepS = TICKS_S.find((s) => x(from + s) > 80) ?? to - from;
    for (const timeS of multiples(stepS, from, to).filter((s) => x(s) > 24 && x(s) < paint.width - 24)) {
      const label = timeS % 86_400 ? iso(timeS).slice(11, stepS < 60 ? 19 : 16) : iso(timeS).slice(5, 10);
      paint.boxes([[x(timeS), BAR.top + BAR.height, 1, 4]], { fill: "faint" });
      paint.text(label, [x(timeS), 37], { align: "center" });
    }
  }
}
