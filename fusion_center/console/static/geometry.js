// The shapes of a fix's and a wall's uncertainty, and the way from metres to the globe.

const ELLIPSE_95 = 5.991;
const BAND_95 = 1.96;
const RADIANS = Math.PI / 180;
const EQUATOR_M = 6_378_137;
const ECCENTRICITY_2 = 6.69437999014e-3;

const dot = (a, b) => a[0] * b[0] + a[1] * b[1];

/** The 95% ellipse's half axes, and the long one's angle from east. */
export function ellipse([[east, both], [, north]]) {
  const spread = Math.hypot((east - north) / 2, both);
  const [long, short] = [spread, -spread].map((s) => Math.sqrt(ELLIPSE_95 * Math.max((east + north) / 2 + s, 0)));
  return { long, short, angle: Math.atan2(2 * both, east - north) / 2 };
}

/** The map so far. A ping that an earlier release stored has only its own walls. */
export const wallsOf = (survey) => survey.map ?? survey.boundaries;

/** Where a wall cuts the instruments' depth: the way to it and its distance, or null if it is level. */
export function seenFrom(centre, wall) {
  const slope = Math.hypot(wall.normal[0], wall.normal[1]);
  if (slope < 0.1) return null;
  const beyond = (wall.range_m - dot(wall.normal, centre) - wall.normal[2] * centre[2]) / slope;
  return { normal: wall.normal.map((part) => (part * Math.sign(beyond || 1)) / slope), distance: Math.abs(beyond), slope };
}

/** Each wall's ends and 95% band, and the points to keep in view. It runs to its corners, or as far as the search went. */
export function wallOutlines(survey) {
  const { centre_m: centre, reach_m: reach } = survey.grid;
  const planes = wallsOf(survey).map((wall) => seenFrom(centre, wall));
  return wallsOf(survey).flatMap((wall, index) => {
    if (!planes[index]) return [];
    const { normal, distance } = planes[index];
    const beside = [-normal[1], normal[0]];
    const at = (along, out = 0) => [0, 1].map((n) => centre[n] + (distance + out) * normal[n] + along * beside[n]);
    let [first, last] = [-Infinity, Infinity];
    for (const other of planes.filter((plane) => plane && plane !== planes[index])) {
      const slope = dot(other.normal, beside);
      const corner = (other.distance - distance * dot(other.normal, normal)) / slope;
      if (slope > 0.2) last = Math.min(last, corner);
      if (slope < -0.2) first = Math.max(first, corner);
    }
    if (first >= last) [first, last] = [-Infinity, Infinity];
    const isClosed = last - first < 4 * reach;
    [first, last] = [first > -2 * reach ? first : Math.min(-reach, last), last < 2 * reach ? last : Math.max(reach, first)];
    // A ping stored without its surest point has only the deviation at the origin's foot.
    const surest = dot(beside, wall.surest_m ?? [0, 0]) - dot(beside, centre);
    const error = (along) =>
      BAND_95 * Math.hypot((wall.surest_std_m ?? wall.range_std_m) / planes[index].slope, (along - surest) * wall.theta_std_deg * RADIANS);
    const steps = Array.from({ length: 25 }, (_, n) => first + ((last - first) * n) / 24);
    const band = [...steps.map((s) => at(s, error(s))), ...steps.reverse().map((s) => at(s, -error(s)))];
    const [ends, label] = [[at(first), at(last)], at(Math.min(Math.max(0, 0.8 * first + 0.2 * last), 0.2 * first + 0.8 * last))];
    return { number: index + 1, ends, band, label, landmarks: isClosed ? ends : [label] };
  });
}

/** Latitude and longitude of a point on the plane that touches WGS 84 at the origin. */
export function toDegrees(origin, [east, north]) {
  const radiusAt = (lat) => EQUATOR_M / Math.sqrt(1 - ECCENTRICITY_2 * Math.sin(lat) ** 2);
  let lat = origin.lat * RADIANS;
  const out = radiusAt(lat) * Math.cos(lat) - north * Math.sin(lat);
  const up = radiusAt(lat) * (1 - ECCENTRICITY_2) * Math.sin(lat) + north * Math.cos(lat);
  for (let round = 0; round < 4; round++) {
    lat = Math.atan2(up + ECCENTRICITY_2 * radiusAt(lat) * Math.sin(lat), Math.hypot(out, east));
  }
  return [lat / RADIANS, ((origin.lon + Math.atan2(east, out) / RADIANS + 540) % 360) - 180];
}
