// What one frame shows of a face, and the features that a calibration maps to gaze:
// gazelab.camera.face, .face.eyes, .encoders and the jitter of .calibration.footage.
import method from "../models/method.js";
import { Box, cut, shrunk } from "./crop.js";
import { byColumn, dot, mean, minus, range } from "./numbers.js";

const { EYE_POINTS, CORNERS } = method.mesh;
const { EYE_WIDTH } = method.eyes;
const { COLUMNS, ROWS, OVERSAMPLING, PATCH_WIDTH, BLACK_LEVEL, FLAT, GREY_AND_RED, ANCHORS, COARSE_ANCHORS } = method.encoders;
const { SHIFTS, FACE_SHIFT, EYE_SHIFT, ZOOM } = method.footage;
const IRIS = EYE_POINTS[0].length;

/** A weighted sum of points, for each row of weights. */
function sums(rows, points) {
  return rows.map((weights) => {
    const total = points[0].map(() => 0);
    for (let k = 0; k < weights.length; k++) {
      if (weights[k]) for (let axis = 0; axis < total.length; axis++) total[axis] += weights[k] * points[k][axis];
    }
    return total;
  });
}

/** A vector as seen by a head that is rolled by `angle`, in units of `scale`. */
const levelled = ([x, y], angle, scale) => [
  (x * Math.cos(angle) + y * Math.sin(angle)) / scale,
  (y * Math.cos(angle) - x * Math.sin(angle)) / scale,
];

/** The eyes' midpoint and span in frame pixels, and the head's angles in radians. */
export function headOf(face) {
  const [[ax, ay, az], [dx, dy, dz], span] = sums(method.face.SUMS, face.mesh);
  const [fx, fy, fz] = [dy * az - dz * ay, dz * ax - dx * az, dx * ay - dy * ax]; // out of the face
  const roll = Math.atan2(ay, ax);
  const [right, below] = levelled([fx, fy], roll, 1);
  const [x, y] = byColumn(CORNERS.flat().map((index) => face.mesh[index]), mean);
  return { x, y, span: Math.hypot(...span), roll, yaw: Math.atan2(right, -fz), pitch: Math.atan2(below, Math.hypot(right, fz)) };
}

/** Null without both eyes in the frame: the network invents those that are cut off. */
export function observe(image, face) {
  const inside = ([x, y]) => x >= 0 && x < image.width && y >= 0 && y < image.height;
  if (!face?.eyes.every((eye) => inside(eye[IRIS]))) return null;
  const eyes = face.eyes.map((eye) => sums(method.eyes.SUMS, eye));
  const [dx, dy] = minus(eyes[1][0], eyes[0][0]);
  const gaps = eyes.map(([, across, upper, lower]) => levelled(minus(lower, upper), Math.atan2(dy, dx), Math.hypot(...across))[1]);
  return { image, face, head: headOf(face), lidGap: mean(gaps.map((gap) => Math.max(gap, 0))) };
}

/** Seven offsets of the irises and lids in eye widths, then the head's yaw and pitch. */
function landmarks({ face, head }) {
  const outline = method.eyes.OFFSETS[0].length - 1;
  const [first, second] = face.eyes.map((eye) =>
    sums(method.eyes.OFFSETS, [...eye.slice(0, outline), eye[IRIS]]).map((offset) => levelled(offset, head.roll, 2 * head.span * EYE_WIDTH)),
  );
  const both = (row, axis) => first[row][axis] + second[row][axis];
  const between = (row, axis) => first[row][axis] - second[row][axis];
  return [both(0, 0), both(0, 1), both(1, 1), both(2, 1), between(0, 0), between(0, 1), between(1, 1), head.yaw, head.pitch];
}

const anglesBy = (rows, values) => rows.map((weights) => dot(weights, [...values, 1]));

/** Gaze yaw and pitch for a face that no calibration knows. */
export const roughAngles = (seen) => anglesBy(method.rough_angles, landmarks(seen));

/** Two views of each eye, turned to face the camera, filtered and normalised. */
function patches({ image, face, head }, filters, [shiftX, shiftY]) {
  const width = COLUMNS * OVERSAMPLING, height = ROWS * OVERSAMPLING, pixels = COLUMNS * ROWS;
  const [across, down] = [head.yaw, head.pitch].map((turn) => head.span * EYE_WIDTH * Math.cos(turn));
  const cos = Math.cos(head.roll), sin = Math.sin(head.roll), step = PATCH_WIDTH / width;
  const row = (a, b, centre) => [a * step, b * step, centre + a * shiftX + b * shiftY - ((a * width + b * height) * step) / 2];
  const anchors = [
    COARSE_ANCHORS.map((indices) => indices.map((index) => face.mesh[index])),
    face.eyes.map((eye) => ANCHORS.map((index) => eye[index])),
  ];
  const count = filters.length / 2 / pixels;
  return anchors.flatMap((eyes, view) =>
    eyes.flatMap((points) => {
      const [x, y] = byColumn(points, mean);
      const crop = cut(image, [...row(cos * across, -sin * down, x), ...row(sin * across, cos * down, y)], width, height);
      const levels = shrunk(crop, width, OVERSAMPLING, GREY_AND_RED[view].flat()).map((level) => Math.log(level + BLACK_LEVEL));
      const values = range(count).map((index) => {
        const start = (view * count + index) * pixels;
        let total = 0;
        for (let k = 0; k < pixels; k++) total += levels[k] * filters[start + k];
        return total;
      });
      const norm = Math.sqrt(2 * dot(values, values) + FLAT);
      return values.map((value) => value / norm);
    }),
  );
}

/** The geometric yaw and pitch, the landmarks, and the patches. `shift` moves the eye crops. */
export function featuresOf(seen, filters, shift = [0, 0]) {
  const values = landmarks(seen);
  return Float64Array.from([...anglesBy(method.geometric_angles, values), ...values, ...patches(seen, filters, shift)]);
}

/** What Krafka's 25 crops, five of the face by five of the eyes, and a zoom do to the features. */
export async function jitterOf(seen, filters, mesher) {
  const { x, y, side, angle } = seen.face.box;
  const views = [seen];
  for (const [right, down] of SHIFTS.slice(1)) {
    const box = new Box(x + right * side * FACE_SHIFT, y + down * side * FACE_SHIFT, side, angle);
    views.push(observe(seen.image, await mesher(seen.image, box)));
  }
  const own = featuresOf(seen, filters);
  const change = (view, shift) => minus(featuresOf(view, filters, shift), own);
  const rows = views.filter(Boolean).flatMap((view) => SHIFTS.map((shift) => change(view, shift.map((step) => step * EYE_SHIFT))));
  const zoomed = change({ ...seen, head: { ...seen.head, span: seen.head.span * ZOOM } });
  return [...rows, zoomed.map((value) => value * Math.sqrt(rows.length + 1))]; // It stands for a zoom of every crop.
}
