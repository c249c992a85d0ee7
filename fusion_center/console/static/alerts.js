// Alerts: the banner in the header, the tab's list, the page's title and the chime.

import { post } from "./api.js";
import { $, make, preferred, write } from "./page.js";
import { counted, dateAndTime, duration, seconds } from "./words.js";

const LISTED = 200;

export class Alerts {
  problem = null;
  #listed = null;
  #chimedId = null;
  #audio = null;

  constructor(site, live, timeline) {
    Object.assign(this, { site, live, timeline });
    $("sound").ariaPressed = preferred.get("sound") ?? false;
    $("sound").onclick = () => {
      preferred.set("sound", !preferred.get("sound"));
      $("sound").ariaPressed = preferred.get("sound");
      this.#chime();
    };
  }

  get #unseen() {
    return this.live.alerts.filter((alert) => !alert.acknowledged);
  }

  /** What must work in a tab that is out of sight, where nothing is drawn. */
  announce() {
    const unseen = this.#unseen;
    const state = this.live.isStale ? "Stale · " : "";
    write(document.querySelector("title"), `${unseen.length ? `(${unseen.length}) ` : ""}${state}${this.site.name} · hydrofix`);
    const newest = Math.max(0, ...unseen.map((alert) => alert.id));
    if (newest > this.#chimedId) this.#chime();
    this.#chimedId = Math.max(newest, this.#chimedId);
  }

  draw() {
    const unseen = this.#unseen;
    const newest = unseen.at(-1);
    $("alerts-count").hidden = $("banner").hidden = !newest;
    write($("alerts-count"), String(unseen.length));
    write($("banner-text"), newest ? `${this.#when(newest)}  ${newest.text}` : "");
    write($("banner-more"), unseen.length > 1 ? `+${unseen.length - 1}` : "");
    // By id, so that an alert which comes meanwhile is not acknowledged unseen.
    $("banner-button").onclick = () => this.#acknowledge([newest]);
    $("acknowledge-all").onclick = () => this.#acknowledge(unseen);
    $("acknowledge-all").disabled = !newest;
    if (!$("alerts").hidden) this.#list(unseen);
  }

  #list(unseen) {
    const current = new Map(this.live.alerts.map((alert) => [alert.id, alert]));
    const span = this.timeline.timeS !== null && this.timeline.overview;
    // Whatever "Acknowledge all" would clear is listed, and first, even during a replay.
    const others = span ? span.alerts.map((alert) => current.get(alert.id) ?? alert) : current.values();
    const alerts = [...new Set([...unseen, ...others])];
    const shown = alerts.sort((a, b) => !b.acknowledged - !a.acknowledged || b.id - a.id).slice(0, LISTED);
    const inSpan = span ? ` ${counted(span.alerts.length, "alert")} in this span.` : "";
    const counts = alerts.length ? `${unseen.length || "None"} unacknowledged.${inSpan}` : "No alerts.";
    write($("alerts-summary"), counts + (shown.length < alerts.length ? ` The first ${LISTED} are listed.` : ""));
    const listed = JSON.stringify([shown, shown.map((alert) => this.#when(alert))]);
    if (listed === this.#listed) return;
    this.#listed = listed;
    $("alert-list").replaceChildren(...shown.map((alert) => this.#item(alert, current.has(alert.id))));
  }

  #item(alert, isCurrent) {
    const lastedS = seconds(alert.ended) - seconds(alert.time);
    const notes = [this.#when(alert), alert.ended ? lastedS > 0 && `lasted ${duration(lastedS)}` : "going on", alert.acknowledged && "acknowledged"];
    const item = make(
      "li",
      { className: `${alert.kind} ${alert.acknowledged ? "" : "unseen"}` },
      make("div", {}, make("p", {}, alert.text), make("p", { className: "minor" }, notes.filter(Boolean).join(" · "))),
      make("button", { onclick: () => this.timeline.show(seconds(alert.time)) }, "Replay"),
    );
    if (isCurrent && !alert.acknowledged) item.append(make("button", { onclick: () => this.#acknowledge([alert]) }, "Acknowledge"));
    return item;
  }

  /** With its date, unless that is today's. */
  #when(alert) {
    return dateAndTime(seconds(alert.time)).replace(dateAndTime(this.live.timeS).slice(0, 11), "");
  }

  async #acknowledge(alerts) {
    await post("acknowledge", { ids: alerts.map((alert) => alert.id) }).catch((error) => {
      this.problem = `Not acknowledged. ${error.message}`;
      setTimeout(() => (this.problem = null), 6000);
    });
  }

  #chime() {
    if (!preferred.get("sound")) return;
    const audio = (this.#audio ??= new AudioContext());
    audio.resume(); // a browser keeps it suspended until the page has been touched
    const [tone, fade] = [new OscillatorNode(audio, { frequency: 880 }), new GainNode(audio, { gain: 0.2 })];
    fade.gain.setTargetAtTime(0, audio.currentTime + 0.1, 0.12);
    tone.connect(fade).connect(audio.destination);
    tone.start();
    tone.stop(audio.currentTime + 0.8);
  }
}
