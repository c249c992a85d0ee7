// The picture at a stored moment. It loads the minutes around that moment, and more as it moves.

import { get } from "./api.js";
import { LEVELS_S, asSeries, timed } from "./live.js";
import { redraw, sleep } from "./page.js";
import { iso, seconds } from "./words.js";

const SHARES_OVER_S = 30;
const FRAMES_PER_SECOND = 25;
const LONGEST_STEP_S = 2;
const RETRY_MS = 1500;

const sum = (values) => values.reduce((total, value) => total + value, 0);

export class Replay {
  problem = null;
  #window = null;
  #survey = null;
  #loading = false;

  constructor(site, live) {
    Object.assign(this, { site, live });
  }

  /** Returns null until the moment has loaded. `aheadS` is how far past it to load. */
  pictureAt(timeS, aheadS) {
    const window = this.#window;
    const isLoaded = window && window.firstS <= timeS && timeS <= window.lastS;
    if (!isLoaded || window.wantedS - timeS < aheadS / 4) this.#load(() => this.#loadWindow(timeS, aheadS));
    if (!isLoaded) return null;
    // The survey in force changes only where a ping falls, so most moments need no request.
    const ping = window.pingsS.findLast((pingS) => pingS <= timeS) ?? `before ${window.firstS}`;
    if (this.#survey?.ping !== ping) this.#load(() => this.#loadSurvey(ping, timeS));
    const fixes = window.fixes.filter((fix) => fix.timeS <= timeS);
    const survey = this.#survey?.survey;
    return {
      timeS,
      fixes,
      fixIsOld: !(timeS - fixes.at(-1)?.timeS < LONGEST_STEP_S + window.sliceS),
      nodes: new Map(this.site.nodes.map(({ id }) => [id, nodeAt(window, id, timeS)])),
      levels: window.series,
      survey: survey && seconds(survey.time) <= timeS ? survey : null,
    };
  }

  forget() {
    this.#window = this.#survey = this.problem = null;
  }

  async #load(task) {
    if (this.#loading) return;
    this.#loading = true;
    try {
      await task();
      this.problem = null;
    } catch (error) {
      this.problem = error.message;
      redraw();
      await sleep(RETRY_MS);
    }
    this.#loading = false;
    redraw();
  }

  async #loadWindow(timeS, aheadS) {
    const [firstS, wantedS] = [timeS - 60, timeS + aheadS];
    // What has yet to happen must be loaded when it is reached, and not be taken for an outage.
    const lastS = timeS - 5 < this.live.timeS ? Math.min(wantedS, Math.max(this.live.timeS - 1, timeS)) : wantedS;
    const since = (beforeS) => ({ from: firstS - beforeS, to: lastS + 1, most: 8000 });
    const [{ fixes, slice_s: sliceS }, levels, { pings_s: pingsS }, { alerts }] = await Promise.all([
      get("fixes", since(this.site.trail_fixes * this.site.step_s)),
      get("levels", since(LEVELS_S)),
      get("ping_times", since(0)),
      get("alerts", since(0)),
    ]);
    this.#window = { firstS, lastS, wantedS, sliceS, levels, pingsS, alerts, fixes: fixes.map(timed), series: asSeries(levels) };
  }

  async #loadSurvey(ping, timeS) {
    this.#survey = { ping, survey: await get("boundaries", { to: timeS + 0.001 }) };
  }
}

/** A node's health, as far as its stored frames and alerts tell it. */
function nodeAt({ levels, alerts }, id, timeS) {
  const stored = levels.nodes[id];
  const end = Math.floor(timeS - seconds(levels.from));
  const lastHeard = stored.frames.slice(0, end).findLastIndex(Boolean);
  const start = Math.max(end - SHARES_OVER_S, stored.frames.findIndex(Boolean) + 1);
  const [frames, clipped] = [stored.frames, stored.clipped].map((counts) => sum(counts.slice(start, end)));
  const failure = alerts.find(
    (alert) =>
      alert.kind === "node_failed" && alert.subject === id &&
      seconds(alert.time) <= timeS && !(seconds(alert.ended) < timeS),
  );
  return {
    state: failure ? "failed" : stored.frames[end - 1] ? "healthy" : "waiting",
    fault: failure?.text.slice(failure.text.indexOf(": ") + 2, -1),
    level_db: stored.level_db[end - 1],
    peak_hz: stored.peak_hz[end - 1],
    loss: lastHeard >= 0 && end > start ? 1 - frames / (FRAMES_PER_SECOND * (end - start)) : null,
    clipping: frames ? clipped / frames : null,
    last_heard: lastHeard < 0 ? null : iso(lastHeard === end - 1 ? timeS : seconds(levels.from) + lastHeard + 1),
  };
}
