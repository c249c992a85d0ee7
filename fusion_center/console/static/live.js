// The live picture, kept up from the stream, which is dialled again whenever it fails.
//
// A picture is what the views draw: {timeS, fixes, fixIsOld, nodes, levels, survey, alerts}.
// A replay makes one too.

import { get, token } from "./api.js";
import { nowS, redraw, sleep } from "./page.js";
import { seconds } from "./words.js";

export const LEVELS_S = 300;
const STALE_S = 1.7; // health comes once a second
const OLD_FIX_S = 1.85; // a failing node holds up one fix by 0.75 s
const GIVE_UP_S = 8;
const REDIAL_MS = 700;
const REMEMBERED_ALERTS = 1000;
const DRIFT_S = 0.002; // allowed between the two machines' clocks, per report

export const timed = (fix) => Object.assign(fix, { timeS: seconds(fix.time) });
export const asSeries = ({ from, nodes }) =>
  new Map(Object.entries(nodes).map(([id, node]) => [id, node.level_db.map((db, n) => [seconds(from) + n + 1, db])]));

export class Live {
  timeS = null;
  fixes = [];
  nodes = new Map();
  levels = new Map();
  survey = null;
  storeFault = null;
  pingProblem = null;
  #alerts = new Map();
  #reportedS = -Infinity;
  #fixedS = -Infinity;
  #startedS = Infinity;
  #needsLevels = false;

  constructor(site) {
    this.site = site;
    this.#stayConnected();
  }

  /** How old the data is, counting any time that it spent queued on a slow link. */
  get ageS() {
    return nowS() - this.#reportedS;
  }

  get isStale() {
    return this.ageS > STALE_S;
  }

  get fixIsOld() {
    return nowS() - this.#fixedS > OLD_FIX_S;
  }

  get alerts() {
    return [...this.#alerts.values()];
  }

  async #stayConnected() {
    for (;;) {
      await this.#listen();
      await sleep(REDIAL_MS);
      // The fusion center may be back with another site, or as another release.
      const site = await get("site").catch(() => this.site);
      if (JSON.stringify(site) !== JSON.stringify(this.site)) location.reload();
    }
  }

  #listen() {
    const address = new URL("api/stream", location.href.replace("http", "ws"));
    const socket = new WebSocket(address, ["hydrofix", token()].filter(Boolean));
    return new Promise((resolve) => {
      let patience;
      const giveUp = () => {
        clearTimeout(patience);
        socket.onmessage = socket.onclose = null;
        socket.close();
        resolve();
      };
      patience = setTimeout(giveUp, 4000 * GIVE_UP_S); // the snapshot may be large
      socket.onclose = giveUp;
      socket.onmessage = ({ data }) => {
        clearTimeout(patience);
        patience = setTimeout(giveUp, 1000 * GIVE_UP_S);
        this.#take(JSON.parse(data));
        redraw();
      };
    });
  }

  #take(message) {
    switch (message.type) {
      case "snapshot":
        return this.#begin(message);
      case "health":
        return this.#takeHealth(message, 0);
      case "fix":
        this.#fixedS = nowS();
        return this.#takeFix(message);
      case "alerts":
        return this.#takeAlerts(message.alerts);
      case "boundaries":
        return Object.assign(this, { survey: message, pingProblem: null });
      case "ping_failed":
        this.pingProblem = `The ping failed. ${message.reason}`;
    }
  }

  #begin({ fixes, boundaries, alerts, health, age_s: ageS }) {
    Object.assign(this, { fixes: [], survey: boundaries });
    this.#needsLevels = true;
    this.#alerts.clear();
    this.#startedS = Infinity;
    fixes.forEach((fix) => this.#takeFix(fix));
    this.#takeAlerts(alerts);
    if (!health) return;
    this.#takeHealth(health, ageS);
    if (Math.abs(this.timeS - this.fixes.at(-1)?.timeS) < OLD_FIX_S) this.#fixedS = this.#reportedS;
  }

  #takeFix(fix) {
    if (timed(fix).timeS < this.fixes.at(-1)?.timeS) this.fixes = []; // the clock was set back
    this.fixes.push(fix);
    if (this.fixes.length > this.site.trail_fixes) this.fixes.shift();
  }

  #takeHealth(health, ageS) {
    // The promptest report tells when the fusion center started, by this page's clock.
    this.#startedS = Math.min(this.#startedS + DRIFT_S, nowS() - ageS - health.uptime_s);
    this.#reportedS = this.#startedS + health.uptime_s;
    const timeS = seconds(health.time);
    Object.assign(this, { timeS, nodes: new Map(Object.entries(health.nodes)), storeFault: health.store_fault });
    for (const [id, node] of this.nodes) {
      const recent = (this.levels.get(id) ?? []).filter(([s]) => s < timeS && s > timeS - LEVELS_S);
      this.levels.set(id, [...recent, [timeS, node.level_db]]);
    }
    if (this.#needsLevels) this.#fetchLevels(timeS);
  }

  async #fetchLevels(timeS) {
    this.#needsLevels = false;
    const stored = await get("levels", { from: timeS - LEVELS_S, to: Math.floor(timeS) - 1 }).catch(() => null);
    for (const [id, series] of stored ? asSeries(stored) : []) {
      this.levels.set(id, [...series, ...this.levels.get(id).filter(([s]) => s >= timeS)]);
    }
    redraw();
  }

  #takeAlerts(alerts) {
    for (const alert of alerts) this.#alerts.set(alert.id, alert);
    const forgotten = Math.max(...this.#alerts.keys()) - REMEMBERED_ALERTS;
    for (const { id, ended } of this.alerts) if (id <= forgotten && ended) this.#alerts.delete(id);
  }
}
