// Requests to the console's API, and asking for the token when it wants one.

import { $, preferred } from "./page.js";
import { iso } from "./words.js";

export const token = () => preferred.get("token");

/** Throws an Error whose message is fit to show. `from` and `to` are in seconds. */
export async function request(path, query = {}, options = {}) {
  const pairs = Object.entries(query).map(([key, value]) => [key, ["from", "to"].includes(key) ? iso(value) : value]);
  const sent = token();
  const headers = sent ? { Authorization: `Bearer ${sent}` } : {};
  const response = await fetch(`api/${path}?${new URLSearchParams(pairs)}`, { ...options, headers }).catch(() => {
    throw new Error("The fusion center cannot be reached.");
  });
  if (response.status === 401) askForToken(Boolean(sent));
  if (!response.ok) {
    const answer = await response.json().catch(() => ({ error: `The console failed, with status ${response.status}.` }));
    throw new Error(answer.error);
  }
  return response;
}

export const get = async (path, query) => (await request(path, query, { signal: AbortSignal.timeout(60_000) })).json();

export const post = async (path, body) => (await request(path, {}, { method: "POST", body: JSON.stringify(body) })).json();

function askForToken(wasWrong) {
  if ($("token-dialog").open) return;
  $("token-problem").hidden = !wasWrong;
  $("token-dialog").showModal();
}

$("token-form").onsubmit = (event) => {
  event.preventDefault();
  preferred.set("token", $("token").value.trim());
  location.reload();
};
