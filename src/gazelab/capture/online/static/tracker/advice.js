// What to tell a person about how they sit: gazelab.capture.web.face_check, whose rules are data.
import method from "../models/method.js";
import { levelledBounds } from "./networks.js";

/** What preview.js shows: `boxes` of the face and the eyes as x, y, width, height, and `advice`. */
export function faceCheck(image, seen) {
  const { width, height } = image;
  const brightness = levels(image, [0, width], [0, height], 16).mean;
  if (!seen) return { face: false, boxes: [], advice: applying(method.advice.without_face, { brightness }).slice(0, 1) };
  const lids = method.mesh.EYE_POINTS[0].length;
  const boxes = [seen.face.mesh, ...seen.face.eyes.map((eye) => eye.slice(0, lids))].map(bounds);
  const [x, y, across, down] = boxes[0];
  const [first, last] = [Math.max(x, 0), Math.min(x + across, width)];
  const middle = first + 4 * Math.ceil((last - first) / 8);
  const rows = [Math.max(y, 0), Math.min(y + down, height)];
  const [left, right] = [[first, middle], [middle, last]].map((columns) => levels(image, columns, rows, 4));
  const level = (left.brightest + right.brightest) / 2;
  const advice = applying(method.advice.with_face, {
    level,
    mean: (left.mean + right.mean) / 2,
    level_over_frame: level / Math.max(brightness, 1),
    cheek_over_cheek: Math.max(left.brightest, right.brightest) / Math.max(Math.min(left.brightest, right.brightest), 1),
    width_over_diagonal: across / Math.hypot(width, height),
    width_over_short_side: across / Math.min(width, height),
    margin: Math.min(x, y, width - x - across, height - y - down),
  });
  return { face: true, boxes, advice };
}

function bounds(points) {
  const { x, y, width, height } = levelledBounds(points, [0, 0], [1, 0]);
  return [x - width / 2, y - height / 2, width, height].map(Math.round);
}

/** Over a sparse sample of a region: the mean level, and that of each pixel's brightest channel. */
function levels({ data, width }, [left, right], [top, bottom], step) {
  let total = 0, brightest = 0, count = 0;
  for (let y = top; y < bottom; y += step) {
    for (let x = left; x < right; x += step, count++) {
      const at = 4 * (y * width + x);
      total += data[at] + data[at + 1] + data[at + 2];
      brightest += Math.max(data[at], data[at + 1], data[at + 2]);
    }
  }
  return { mean: total / 3 / count, brightest: brightest / count };
}

function applying(rules, measures) {
  const holds = ([name, [low, high]]) => measures[name] > (low ?? -Infinity) && measures[name] < (high ?? Infinity);
  return Object.keys(rules).filter((advice) => Object.entries(rules[advice]).every(holds));
}
