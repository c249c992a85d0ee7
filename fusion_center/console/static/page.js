// Small helpers for the page. Text only ever enters the document through textContent.

export const $ = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Leaves unchanged text alone, so that a selection survives and a screen reader stays quiet. */
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Shows the element with this text, or hides it if there is none. */
export function tell(element, text) {
  element.hidden = !text;
  write(element, text || "");
}

/** Values that outlive a reload: `kept` for this tab, and `preferred` for this browser. */
const stored = (storage) => ({
  get: (key) => JSON.parse(storage.getItem(key)),
  set: (key, value) => storage.setItem(key, JSON.stringify(value)),
});
export const kept = stored(sessionStorage);
export const preferred = stored(localStorage);

/** The page's own steady clock, which has nothing to do with UTC. */
export const nowS = () => performance.now() / 1000;

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

let draw = () => {};
let drawing = false;

export function drawWith(callback) {
  draw = callback;
}

export function redraw() {
  if (drawing) return;
  drawing = true;
  requestAnimationFrame(() => {
    drawing = false;
    draw();
  });
}
