// The map from features to gaze angles, as in gazelab.camera.calibration.gaze_map: Bayesian linear
// regression that starts from the geometric estimate, with a keen and a cautious fit.
import method from "../models/method.js";
import { byColumn, distance, dot, gram, groups, median, minus, ridgeSolver, sum } from "./numbers.js";

const { DOT_NOISE, FRAME_NOISE, UNFAMILIAR, NOISY, ROBUST_ROUNDS, OUTLYING, LEAST_MISS, UNSURE_TRUST } = method.gaze_map;
const { keen: KEEN, cautious: CAUTIOUS, fragile: FRAGILE } = method.priors;
const SIZE = KEEN.length;

/** The angles for one frame's features, and how familiar those are, from 0 to 1. */
export function applyMap({ centre, offset, keen, cautious, novelty, caution }, features) {
  const centred = minus(features, centre);
  const novel = dot(centred.map((value) => value * value), novelty);
  const familiarity = 1 / (1 + novel ** 2), keenness = 1 / (1 + (caution * novel) ** 2);
  const angle = (axis) => offset[axis] + keenness * dot(centred, keen[axis]) + (1 - keenness) * dot(centred, cautious[axis]);
  return { angles: [angle(0), angle(1)], familiarity };
}

/**
 * One row for each feature, last feature first. The two axes' priors differ only in the first few
 * features, so in this order they share most of a Cholesky factor.
 */
function byFeature(rows) {
  const columns = new Float64Array(SIZE * rows.length);
  rows.forEach((row, index) => {
    for (let k = 0; k < SIZE; k++) columns[(SIZE - 1 - k) * rows.length + index] = row[k];
  });
  return columns;
}

const reachAt = (share) => UNFAMILIAR[0] + (UNFAMILIAR[1] - UNFAMILIAR[0]) * share;

/** The summed squares of the fragile features about their mean. */
function scatter(frames) {
  const rows = frames.map((frame) => frame.features);
  const centre = weightedSum(rows, rows.map(() => 1 / rows.length));
  return sum(rows.map((row) => row.reduce((total, value, k) => total + FRAGILE[k] * (value - centre[k]) ** 2, 0)));
}

/** Fits against `jitter`, which equals training on all the moved crops of every frame. */
export class GazeFitter {
  #jitter;

  constructor(jitter) {
    this.#jitter = gram(byFeature(jitter), SIZE).map((value) => value / Math.max(jitter.length, 1));
  }

  /**
   * Each frame has `features`, true `angles`, and its `look`, which counts once however long it was.
   * The fit starts from those that are `sure`. Any that the rest contradict are weighted down.
   */
  fit(frames) {
    const looks = groups(frames, (frame) => frame.look);
    const lengths = new Map(looks.map((own) => [own[0].look, own.length]));
    const counts = frames.map((frame) => lengths.get(frame.look));
    const usualCount = median(counts);
    let trust = frames.map((frame) => (frame.sure ? 1 : UNSURE_TRUST));
    let shares, system, keen;
    for (let round = 0; round < ROBUST_ROUNDS; round++) {
      shares = counts.map((count, k) => trust[k] / (Math.max(count, usualCount) + FRAME_NOISE));
      system = this.#system(frames, shares);
      keen = system.weights(KEEN);
      const misses = frames.map(({ angles }, k) => distance(angles, keen.map((weights, axis) => system.offset[axis] + dot(system.centred[k], weights))));
      const usual = Math.max(median(misses), LEAST_MISS);
      trust = misses.map((miss) => 1 / (1 + (miss / usual / OUTLYING) ** 2));
    }
    const fragile = Float64Array.from(FRAGILE);
    const variance = dot(shares, system.centred.map((row) => dot(row.map((value) => value * value), fragile))) / sum(shares);
    const reach = reachAt(1 - 1 / usualCount);
    const noisy = sum(looks.map(scatter)) / (scatter(frames) || 1);
    const caution = Math.sqrt(reach / reachAt(Math.min(noisy / NOISY, 1)));
    const novelty = fragile.map((value) => value / (reach * variance || 1));
    return { centre: system.centre, offset: system.offset, keen, cautious: system.weights(CAUTIOUS), novelty, caution };
  }

  /** The weighted means, and the function that gives each axis's weights under a prior's spreads. */
  #system(frames, shares) {
    const total = sum(shares);
    const centre = weightedSum(frames.map((frame) => frame.features), shares).map((value) => value / total);
    const offset = byColumn(frames.map((frame) => frame.angles), (values) => dot(values, shares) / total);
    const centred = frames.map((frame) => minus(frame.features, centre));
    const matrix = gram(byFeature(centred.map((row, k) => row.map((value) => value * Math.sqrt(shares[k])))), SIZE);
    for (let k = 0; k < matrix.length; k++) matrix[k] += total * this.#jitter[k];
    const solve = ridgeSolver(matrix, SIZE);
    const weights = (spreads) =>
      [0, 1].map((axis) => {
        // The first two features are the geometric angles, whose weights start at 1.
        const own = SIZE - 1 - axis;
        const pull = weightedSum(centred, frames.map((frame, k) => shares[k] * (frame.angles[axis] - offset[axis]))).reverse();
        const unexplained = pull.map((value, k) => value - matrix[Math.max(own, k) * SIZE + Math.min(own, k)]);
        const solved = solve(spreads.map((spread) => (DOT_NOISE / spread[axis]) ** 2).reverse(), unexplained);
        solved[own] += 1;
        return solved.reverse();
      });
    return { centre, offset, centred, weights };
  }
}

function weightedSum(rows, weights) {
  const total = new Float64Array(SIZE);
  rows.forEach((row, index) => {
    for (let k = 0; k < SIZE; k++) total[k] += weights[index] * row[k];
  });
  return total;
}
