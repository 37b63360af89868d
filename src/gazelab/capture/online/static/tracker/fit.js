// Making a calibration from labelled frames, or refusing it:
// gazelab.camera.calibration.fit and .targets. It runs in a worker of its own.
import method from "../models/method.js";
import { expectedError, postureOf, scatterOf } from "./accuracy.js";
import { GazeFitter, applyMap } from "./gaze-map.js";
import { byColumn, dot, groups, mean, median, minus, quantile, range, sum } from "./numbers.js";
import { answer, refusal } from "./rpc.js";
import { Sightline, planeOf } from "./sightline.js";

const { MAX_FOLDS, POSE_STEP, OPEN_QUANTILE, POSTURE_QUANTILES, MIRRORED } = method.fit;
const { MIN_DOTS, ON_A_LINE, NO_BETTER, TRIALS, TRIAL_FRAMES, REFITS, AGREES, GROSS, OUTLYING, NOISE, GAIN_SPREAD } = method.targets;
const { TYPICAL_OPEN_GAP, CLOSED_OPENNESS } = method.eyes;
// Neighbouring frames say nearly the same, and the participant is waiting.
const FRAMES_TO_FIT = 600, FRAMES_A_FOLD = 150;

let drafted;
answer({ draft, check });

/**
 * The map, without its error. Each frame has its `head`, `lidGap`, `features`, `target`, `sitting`,
 * and a `place` that is the same for all frames on one dot.
 */
function draft({ frames, jitter, signatures, frameSize, view }) {
  const openGap = Math.max(quantile(frames.map((frame) => frame.lidGap), OPEN_QUANTILE) || 0, TYPICAL_OPEN_GAP / 2);
  frames = frames.filter((frame) => frame.lidGap >= CLOSED_OPENNESS * openGap);
  checkSpread(frames, view.size);
  // In a true picture the eyes turn to the frame's left to see the window's right.
  const [xx, xy, yy] = scatterOf(frames.map((frame) => [frame.features[0], frame.target[0]])).squares;
  // Eyes that stare move by noise alone, which may run either way.
  const yaws = frames.map((frame) => frame.features[0]);
  const moved = quantile(yaws, 0.9) - quantile(yaws, 0.1) > 3 * method.gaze_map.LEAST_MISS;
  if (moved && xy / Math.sqrt(xx * yy) >= MIRRORED) throw refusal("mirrored", "The camera gives a mirror image, which is now turned back.");

  for (const frame of frames) frame.sightline = new Sightline(frame.head, frameSize);
  const distanceCm = median(frames.map((frame) => frame.sightline.distanceCm));
  const plane = planeOf(view, distanceCm);
  for (const frame of frames) frame.angles = frame.sightline.angles(frame.target, plane);
  const shown = groups(frames, (frame) => String(frame.place));
  const dots = followed(frames, shown).sort(([a], [b]) => a.place[0] - b.place[0] || a.place[1] - b.place[1]);
  dots.forEach(nameLooks);
  frames = dots.flat();
  checkSpread(frames, view.size);

  const fitter = new GazeFitter(jitter);
  drafted = { fitter, frames, plane, distanceCm };
  const postures = frames.map((frame) => postureOf(frame.head));
  return {
    map: fitter.fit(thinned(frames, FRAMES_TO_FIT)),
    plane,
    frameSize,
    openGap,
    postures: POSTURE_QUANTILES.map((share) => byColumn(postures, (values) => quantile(values, share))),
    signature: Float64Array.from(byColumn(signatures, median)),
    summary: { dots: dots.length, dotsRejected: shown.length - dots.length, frames: frames.length, distanceCm },
  };
}

/** The draft's expected error in pixels, from whole dots that are left out. */
function check() {
  const { fitter, frames, plane, distanceCm } = drafted;
  const some = thinned(frames, FRAMES_A_FOLD);
  for (const fold of groups(frames, (frame) => frame.dot % MAX_FOLDS)) {
    const map = fitter.fit(some.filter((frame) => frame.dot % MAX_FOLDS !== fold[0].dot % MAX_FOLDS));
    for (const frame of fold) frame.miss = minus(frame.sightline.point(applyMap(map, frame.features).angles, plane), frame.target);
  }
  const sure = frames.filter((frame) => frame.sure);
  const chance = mean(scatterOf(sure.map((frame) => frame.target)).centred.map((offset) => Math.hypot(...offset)));
  if (!(mean(sure.map((frame) => Math.hypot(...frame.miss))) <= NO_BETTER * chance)) {
    throw refusal("not_followed", "The eyes did not follow the dots.");
  }
  return expectedError(frames, distanceCm * plane.pxPerCm);
}

function checkSpread(frames, size) {
  const points = groups(frames, (frame) => String(frame.place)).map(([{ place }]) => place.map((value, axis) => value / size[axis]));
  if (points.length < MIN_DOTS) throw refusal("too_few", "Open eyes were seen on too few dots.");
  const [xx, xy, yy] = scatterOf(points).squares;
  const narrowest = ((xx + yy) / 2 - Math.hypot((xx - yy) / 2, xy)) / (points.length - 1);
  if (narrowest < ON_A_LINE ** 2) throw refusal("too_few", "The dots lie on one line.");
}

/** A look is the frames of one sitting on one dot, with the head in one pose. */
function nameLooks(frames, dotNumber) {
  const turn = ({ head }) => [head.yaw, head.pitch];
  const usual = byColumn(frames.map(turn), median);
  for (const frame of frames) {
    const pose = minus(turn(frame), usual).map((angle) => Math.round(angle / POSE_STEP));
    Object.assign(frame, { dot: dotNumber, look: `${dotNumber} ${frame.sitting} ${pose}` });
  }
}

/** About `most` frames. Long looks lose theirs evenly, and none is lost altogether. */
function thinned(frames, most) {
  if (frames.length <= most) return frames;
  const looks = groups(frames, (frame) => frame.look);
  const each = Math.ceil(most / looks.length);
  return looks.flatMap((own) => (own.length <= each ? own : range(each).map((k) => own[Math.floor(((k + 0.5) * own.length) / each)])));
}

/**
 * Marks the frames that are `sure` to be on their target, and returns the dots that can be kept.
 * Pixels could fit any label, so the judge is the geometric estimate with a gain and an offset.
 */
function followed(frames, dots) {
  const [xx, , yy] = scatterOf(frames.map((frame) => frame.angles)).squares;
  const spread = Math.sqrt((xx + yy) / frames.length);
  let seed = 1;
  const draw = () => frames[(seed = (seed * 48271) % 2147483647) % frames.length];
  let misses, least = Infinity;
  for (let trial = 0; trial < TRIALS; trial++) {
    const tried = missesOf(frames, range(TRIAL_FRAMES).map(draw));
    const cost = sum(tried.map((miss) => Math.min(miss, AGREES * spread) ** 2));
    if (cost < least) [misses, least] = [tried, cost];
  }
  for (let round = 0; round < REFITS; round++) {
    const most = Math.max(OUTLYING * median(misses), GROSS * spread);
    frames.forEach((frame, k) => (frame.sure = misses[k] <= most));
    misses = missesOf(frames, frames.filter((frame) => frame.sure));
  }
  const good = dots.filter((own) => own.filter((frame) => frame.sure).length >= own.length / 2);
  if (good.length >= MIN_DOTS) return good;
  for (const frame of frames) frame.sure = true; // There are too few to outvote one of them.
  return dots;
}

/** Each frame's miss, by the gain and offset that suit the `fitted` ones. */
function missesOf(frames, fitted) {
  const estimates = fitted.map(({ features }) => [features[0], features[1]]);
  const [middleX, middleY] = byColumn(estimates, mean);
  const { centred, squares: [xx, xy, yy] } = scatterOf(estimates);
  const [yaw, pitch] = [0, 1].map((axis) => {
    const level = mean(fitted.map((frame) => frame.angles[axis]));
    const residuals = fitted.map((frame, k) => frame.angles[axis] - level - centred[k][axis]);
    const [pullX, pullY] = byColumn(centred, (values) => dot(values, residuals));
    const [a, d] = [xx, yy].map((square, k) => square + fitted.length * (NOISE / GAIN_SPREAD[axis][k] / 2) ** 2);
    const gains = [d * pullX - xy * pullY, a * pullY - xy * pullX].map((value) => value / (a * d - xy * xy));
    gains[axis] += 1;
    return ({ features, angles }) => angles[axis] - level - gains[0] * (features[0] - middleX) - gains[1] * (features[1] - middleY);
  });
  return frames.map((frame) => Math.hypot(yaw(frame), pitch(frame)));
}
