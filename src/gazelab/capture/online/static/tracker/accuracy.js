// How wrong gaze is, and the offset that grows with time:
// gazelab.camera.calibration.accuracy and .drift.
import method from "../models/method.js";
import { byColumn, density, distance, dot, groups, mean, median, minus, normalBelow, sum } from "./numbers.js";

const { GLANCE, STILL_NOISE, FRAMES_FOR_NOISE, MOST_LEVERAGE, LEVERAGE_POWER } = method.accuracy;
const { FAMILIAR, UNFAMILIAR_ERROR, STRANGER_ERROR, POSTURE_ERRORS } = method.accuracy;
const { FIRST_OFFSET, WANDER, LOOK, STRAY } = method.drift;

const length = (vector) => Math.hypot(...vector);

/**
 * The mean miss in pixels of a look between the dots. Each frame has its `dot`, its `target`, and
 * its `miss` by a fit that never saw that dot. A corner's miss is discounted by its leverage.
 */
export function expectedError(frames, pxPerRadian) {
  const most = GLANCE * median(frames.map((frame) => length(frame.miss)));
  const capped = ({ miss }) => miss.map((value) => value * Math.min(most / Math.max(length(miss), 1e-9), 1));
  const dots = groups(frames, (frame) => frame.dot).map((own) => {
    const misses = own.map(capped), middle = byColumn(misses, mean);
    return {
      count: own.length,
      place: byColumn(own.map((frame) => frame.target), mean),
      miss: mean(misses.map(length)),
      scatter: mean(misses.map((miss) => distance(miss, middle))),
    };
  });
  const usualCount = median(dots.map((each) => each.count));
  const noise = usualCount >= FRAMES_FOR_NOISE ? median(dots.map((each) => each.scatter)) : STILL_NOISE * pxPerRadian;
  const leverage = leverages(dots.map((each) => each.place)).map((value) => Math.min(value, MOST_LEVERAGE));
  const between = dots.map(({ miss }, k) => miss - Math.max(miss - noise, 0) * (1 - (1 - leverage[k]) ** LEVERAGE_POWER));
  const weights = dots.map(({ count }, k) => Math.min(count, usualCount) * (1 - leverage[k]) ** 2);
  return dot(between, weights) / sum(weights);
}

/** The points from their mean, and their sums of squares xx, xy and yy. */
export function scatterOf(points) {
  const middle = byColumn(points, mean);
  const centred = points.map((point) => minus(point, middle));
  return { centred, squares: byColumn(centred.map(([x, y]) => [x * x, x * y, y * y]), sum) };
}

/** How much each point decides a plane's fit at its own place. */
function leverages(points) {
  const { centred, squares: [xx, xy, yy] } = scatterOf(points);
  return centred.map(([x, y]) => 1 / points.length + (yy * x * x - 2 * xy * x * y + xx * y * y) / (xx * yy - xy * xy));
}

export const postureOf = ({ x, y, span, roll, yaw, pitch }) => [yaw, pitch, roll, x, y, Math.log(span)];

/** For each measure of the posture, the signed radians of error that it adds by leaving its range. */
export function strayed(head, [low, high]) {
  return postureOf(head).map((value, k) => {
    const cmPerUnit = k === 3 || k === 4 ? method.face.EYE_SPAN_CM / head.span : 1;
    return (Math.max(value - high[k], 0) - Math.max(low[k] - value, 0)) * cmPerUnit * POSTURE_ERRORS[k];
  });
}

/** Radians of error that a frame has beyond those of the calibration's own posture. */
export const addedError = (moved, familiarity, doubt) =>
  Math.hypot(...moved, UNFAMILIAR_ERROR * Math.max(1 - familiarity / FAMILIAR, 0), STRANGER_ERROR * doubt);

/** The mean of where the eyes may be, if a place off the window has these `odds` against one in it. */
export function likeliestPoint(point, spread, odds, size) {
  return point.map((value, axis) => {
    const outwards = value - size[axis] / 2;
    const [far, near] = [-1, 1].map((side) => ((side * size[axis]) / 2 - Math.abs(outwards)) / spread[axis]);
    return value - (Math.sign(outwards) * spread[axis] * (density(near) - density(far))) / (normalBelow(near) - normalBelow(far) + odds);
  });
}

/** A Kalman filter for the offset in yaw and pitch. The older a look is, the less it counts. */
export class Drift {
  offset = [0, 0];
  #variance = FIRST_OFFSET ** 2;
  #time = Infinity;
  #stray = null;

  /** A look that is far from the offset is set aside, unless the next one agrees with it. */
  learn(offset, time) {
    const elapsed = time === null ? 1 : Math.max(time - this.#time, 0);
    this.#time = time ?? Infinity;
    this.#variance = Math.min(this.#variance + elapsed * WANDER ** 2, FIRST_OFFSET ** 2);
    const stray = this.#stray;
    this.#stray = null;
    if (distance(offset, this.offset) <= STRAY * Math.sqrt(this.#variance + LOOK ** 2)) {
      const gain = this.#variance / (this.#variance + LOOK ** 2);
      this.offset = this.offset.map((value, axis) => value + gain * (offset[axis] - value));
      this.#variance *= 1 - gain;
    } else if (stray && distance(offset, stray) <= STRAY * Math.SQRT2 * LOOK) {
      this.offset = byColumn([offset, stray], mean);
      this.#variance = LOOK ** 2 / 2;
    } else this.#stray = offset;
  }
}
