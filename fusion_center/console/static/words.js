// Times and figures as the operator reads them. Inside the page a time is Unix seconds.

export const NOTHING = "–";

export const seconds = (time) => Date.parse(time) / 1000;
export const iso = (timeS) => new Date(Math.round(1000 * timeS)).toISOString();
export const dateAndTime = (timeS) => iso(timeS).slice(0, 19).replace("T", " ");

export function figure(value, digits = 0, unit = "") {
  if (value == null) return NOTHING;
  return (Number(value.toFixed(digits)) + 0).toFixed(digits).replace("-", "−") + unit;
}

/** How many decimals show a length's first two digits. */
export const digitsFor = (size) => Math.min(Math.max(1 - Math.floor(Math.log10(size)), 0), 5);

export const length = (metres) => figure(metres, digitsFor(metres), " m");

export const place = ([east, north], digits, unit = "") =>
  `${figure(east, digits, unit)} E  ${figure(north, digits, unit)} N`;

export const degrees = (lat, lon) =>
  `${Math.abs(lat).toFixed(5)}° ${lat < 0 ? "S" : "N"}  ${Math.abs(lon).toFixed(5)}° ${lon < 0 ? "W" : "E"}`;

export function duration(spanS) {
  const [unitS, name] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([s]) => spanS >= 2 * s) ?? [1, "s"];
  return `${Math.max(Math.floor(spanS / unitS), 0)} ${name}`;
}

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export const sentence = (text) => (text ? `${text[0].toUpperCase()}${text.slice(1)}.` : "");
