// The dialog in which a span is chosen, to be shown or downloaded.

import { request } from "./api.js";
import { $, make, tell } from "./page.js";
import { iso, seconds } from "./words.js";

/** Resolves to {from, to}, or to null if the operator cancels. */
export const chooseSpan = (span) => ask("Show", span, () => {});

export function download(site, span) {
  for (const option of $("format").options) option.disabled = !site.origin && ["geojson", "gpx"].includes(option.value);
  return ask("Download", span, async (chosen) => {
    const [table, format] = [$("table").value, $("format").value];
    const href = URL.createObjectURL(await (await request("export", { ...chosen, table, format })).blob());
    const began = iso(chosen.from).slice(0, 19).replace(/[-:]/g, "");
    make("a", { href, download: `${site.name}-${table}-${began}Z.${format}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
}

function ask(verb, span, act) {
  const nowS = Date.now() / 1000;
  $("from").value = iso(Math.floor(span?.from ?? nowS - 3600)).slice(0, 19);
  $("to").value = iso(Math.ceil(span?.to ?? nowS)).slice(0, 19);
  $("span-title").textContent = `${verb} a span of history`;
  $("span-submit").textContent = verb;
  for (const label of document.querySelectorAll(".for-download")) label.hidden = verb !== "Download";
  tell($("span-problem"), null);
  $("span-dialog").showModal();
  return new Promise((resolve) => {
    $("span-cancel").onclick = () => $("span-dialog").close();
    $("span-dialog").onclose = () => resolve(null);
    $("span-form").onsubmit = async (event) => {
      event.preventDefault();
      const chosen = { from: seconds(`${$("from").value}Z`), to: seconds(`${$("to").value}Z`) };
      $("span-submit").disabled = true;
      try {
        if (!(chosen.from < chosen.to)) throw new Error("The span must end after it begins.");
        await act(chosen);
        resolve(chosen);
        $("span-dialog").close();
      } catch (error) {
        tell($("span-problem"), error.message);
      }
      $("span-submit").disabled = false;
    };
  });
}
