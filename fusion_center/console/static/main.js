// The console. live.js and replay.js each make a picture, timeline.js says which one is shown,
// and chart.js, vessel.js, nodes.js, pings.js and alerts.js draw it.

import { Alerts } from "./alerts.js";
import { get } from "./api.js";
import { Chart } from "./chart.js";
import { Live } from "./live.js";
import { Nodes } from "./nodes.js";
import { $, drawWith, kept, nowS, preferred, redraw, sleep, tell, write } from "./page.js";
import { Pings } from "./pings.js";
import { Replay } from "./replay.js";
import { Timeline } from "./timeline.js";
import { drawVessel } from "./vessel.js";
import { dateAndTime, duration } from "./words.js";

const WATCH_MS = 100;
const FIRST_REPORT_S = 3;
const BLANK = { fixes: [], fixIsOld: true, nodes: new Map(), levels: new Map(), survey: null };

function offerThemes() {
  const prefersNight = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => {
    document.documentElement.dataset.theme = preferred.get("theme") ?? (prefersNight.matches ? "night" : "day");
    redraw();
  };
  $("theme").onclick = () => {
    preferred.set("theme", document.documentElement.dataset.theme === "night" ? "day" : "night");
    apply();
  };
  prefersNight.onchange = apply;
  apply();
}

function offerTabs(first) {
  const tabs = [...document.querySelectorAll("[role=tab]")];
  const open = (name) => {
    for (const tab of tabs) {
      tab.ariaSelected = tab.dataset.tab === name;
      $(tab.dataset.tab).hidden = tab.dataset.tab !== name;
    }
    kept.set("tab", name);
    redraw();
  };
  for (const tab of tabs) tab.onclick = () => open(tab.dataset.tab);
  open(kept.get("tab") ?? first);
}

async function fetchSite() {
  for (;;) {
    try {
      return await get("site");
    } catch (error) {
      tell($("stale"), $("token-dialog").open ? null : error.message);
      await sleep(1000);
    }
  }
}

function run(site) {
  const live = new Live(site);
  const replay = new Replay(site, live);
  const timeline = new Timeline(site, live);
  const [chart, nodes, pings, alerts] = [new Chart(site), new Nodes(site), new Pings(site, live), new Alerts(site, live, timeline)];
  const openedS = nowS();
  let replayed = null;

  function staleness() {
    if (!live.isStale) return null;
    if (live.timeS !== null) return `No data from the fusion center for ${duration(Math.max(live.ageS, 2))}. Trying to reach it.`;
    return nowS() - openedS > FIRST_REPORT_S ? "No data from the fusion center. Trying to reach it." : null;
  }

  function replayedPicture() {
    // While the next minutes load, the last picture stays, under its own time.
    replayed = replay.pictureAt(timeline.timeS, Math.max(300, 3 * timeline.pace)) ?? replayed;
    return replayed ?? { ...BLANK, timeS: timeline.timeS };
  }

  drawWith(() => {
    const isLive = timeline.timeS === null;
    if (isLive) {
      replay.forget();
      replayed = null;
    }
    const picture = isLive ? live : replayedPicture();
    const state = !isLive ? "Replay" : staleness() ? "Stale" : live.isStale ? "Connecting" : "Live";
    document.body.classList.toggle("is-stale", isLive && live.isStale);
    $("link").className = `pill ${state.toLowerCase()}`;
    write($("link"), state);
    write($("clock"), picture.timeS === null ? "" : `${dateAndTime(picture.timeS)} UTC`);
    tell($("stale"), alerts.problem ?? staleness() ?? replay.problem ?? (!isLive && timeline.problem));
    tell($("store-fault"), live.storeFault && `Nothing is being stored: ${live.storeFault}. Check the fusion center's disk.`);
    drawVessel(site, picture);
    alerts.draw();
    nodes.draw(picture);
    pings.draw(picture, isLive);
    chart.draw(picture, isLive ? null : timeline.overview, nodes.chosen);
    timeline.draw();
  });

  // Silence brings no message to draw on, so it is looked for.
  let lastLook = null;
  setInterval(() => {
    alerts.announce();
    const look = [staleness(), live.isStale, live.fixIsOld, alerts.problem].join();
    if (look !== lastLook) redraw();
    lastLook = look;
  }, WATCH_MS);
  new ResizeObserver(redraw).observe($("chart-pane"));
  write($("site-name"), site.name);
  offerTabs(site.coverage_m.length ? "nodes" : "pings");
}

offerThemes();
run(await fetchSite());
