// The row of figures above the chart.

import { ellipse } from "./geometry.js";
import { $, write } from "./page.js";
import { NOTHING, counted, degrees, digitsFor, duration, figure, length, place, sentence } from "./words.js";

const KNOTS_PER_MPS = 3600 / 1852;
const RECENT_S = 10;
const VERDICTS = {
  tracking: "Tracking",
  no_target: "No vessel",
  too_few_nodes: "Too few nodes",
  unreliable: "Heard, not placed",
};

export function drawVessel(site, { fixes, fixIsOld, timeS }) {
  const last = fixes.at(-1);
  const fix = Math.abs(timeS - last?.timeS) < RECENT_S || !fixIsOld ? last : null;
  $("vessel").classList.toggle("old", Boolean(fix && fixIsOld));
  $("vessel").dataset.time = fix?.time ?? "";
  $("status").className = fix?.status ?? "";
  write($("status"), VERDICTS[fix?.status] ?? (site.coverage_m.length ? "No fixes" : "Pings only"));
  write($("why"), explanation(site, fix, last, timeS));

  const reach = fix?.position_m && ellipse(fix.covariance_m2).long;
  write($("position"), reach ? place(fix.position_m, digitsFor(reach)) : NOTHING);
  write($("degrees"), fix?.lat == null ? "" : degrees(fix.lat, fix.lon));
  write($("reach"), reach ? length(reach) : NOTHING);
  write($("speed"), figure(fix?.speed_mps, 1, " m/s"));
  write($("knots"), fix?.speed_mps == null ? "" : figure(fix.speed_mps * KNOTS_PER_MPS, 1, " kn"));
  write($("course"), fix?.course_deg == null ? NOTHING : `${String(Math.round(fix.course_deg) % 360).padStart(3, "0")}°`);

  const errors = fixes.map((one) => one.error_m).filter((error) => error != null).sort((a, b) => a - b);
  $("against-truth").hidden = fix?.truth_m === undefined;
  write($("error"), fix?.error_m == null ? NOTHING : length(fix.error_m));
  write($("median-error"), errors.length ? `median ${length(errors[errors.length >> 1])}` : "");
}

function explanation(site, fix, last, timeS) {
  if (fix) return sentence(fix.reason) || `${counted(fix.nodes, "node")} in use`;
  if (!site.coverage_m.length) return "This site has no tracker.";
  return last && timeS > last.timeS ? `The last was ${duration(timeS - last.timeS)} earlier.` : "";
}
