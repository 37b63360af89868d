// Frames in, gaze out, as in gazelab.camera.tracker. This is the worker: pictures end here.
import method from "../models/method.js";
import { Drift, addedError, likeliestPoint, strayed } from "./accuracy.js";
import { faceCheck } from "./advice.js";
import { featuresOf, jitterOf, observe, roughAngles } from "./features.js";
import { FaceFollower } from "./follower.js";
import { applyMap } from "./gaze-map.js";
import { Identity, signature } from "./identity.js";
import { faceDetector, faceMesher, modelFile, network, startRuntime } from "./networks.js";
import { byColumn, degrees, median, minus } from "./numbers.js";
import { answer, refusal, startWorker } from "./rpc.js";
import { Sightline, planeOf } from "./sightline.js";

const { SPREAD, MEAN_MISS, ODDS, ROUGH_ODDS } = method.tracker;
const { TYPICAL_OPEN_GAP, CLOSED_OPENNESS } = method.eyes;
const LONG_SIDE = 1280; // Larger frames are scaled down.
const RECENT_S = 3; // how long a frame can still be labelled
const MOST_LESSONS = 3000; // frames, of 3.4 kB each
const RETRY_MS = 10_000;

const pen = new OffscreenCanvas(1, 1).getContext("2d", { alpha: false, willReadFrequently: true });
let follower, filters, fitWorker, farDetector;
let mirrored = false;
let calibration = null;
let roughView = null;
let drift = new Drift();
let lessons = noLessons();
let recent = []; // frames with a face, without their pictures
let seen = null; // the last of those, with its picture

function noLessons() {
  return { frames: [], looks: [], frameSize: null };
}

// Frames and labels take effect in the order of their calls. A fit goes on beside them.
let queue = Promise.resolve();
const inTurn = (work) => (...values) => {
  const done = queue.then(() => work(...values));
  queue = done.catch(() => {});
  return done;
};
answer({ load, fit, process: inTurn(process), label: inTurn(label), learn: inTurn(learn), forget: inTurn(forget) });

async function load() {
  const files = ["near-faces.tflite", "mesh-trunk.tflite", "eye-heads.tflite", "patch-filters.bin"].map(modelFile);
  // The fit's worker starts now, so that a calibration needs no connection.
  const started = [startWorker(new URL("fit.js", import.meta.url), { type: "module" }), startRuntime()];
  const [near, trunk, eyeHeads, patchFilters, call] = await Promise.all([...files, ...started]);
  [filters, fitWorker] = [new Float32Array(patchFilters), call];
  const mesher = faceMesher(await network(trunk), await network(eyeHeads));
  // Tracking need not wait for the network that finds small faces.
  follower = new FaceFollower(mesher, faceDetector(await network(near), method.detector.NEAR_LAYOUT), async () => []);
}

async function loadFarDetector() {
  try {
    follower.far = faceDetector(await network(await modelFile("far-faces.tflite")), method.detector.FAR_LAYOUT);
  } catch {
    setTimeout(loadFarDetector, RETRY_MS);
  }
}

/** From an ImageBitmap or a VideoFrame. */
async function pixelsOf(picture) {
  const size = [picture.displayWidth ?? picture.width, picture.displayHeight ?? picture.height];
  const [width, height] = size.map((side) => Math.round(side * Math.min(1, LONG_SIDE / Math.max(...size))));
  const { format, rotation, flip, visibleRect } = picture;
  if (format && !rotation && !flip && !mirrored && visibleRect.width === width && visibleRect.height === height) {
    // Chromium keeps what is drawn from a camera in a cache of some 600 MB, and not what is copied.
    const image = new ImageData(width, height);
    await picture.copyTo(image.data, { format: "RGBA" });
    return image;
  }
  if (pen.canvas.width !== width || pen.canvas.height !== height) Object.assign(pen.canvas, { width, height });
  pen.setTransform(mirrored ? -1 : 1, 0, 0, 1, mirrored ? width : 0, 0);
  pen.drawImage(picture, 0, 0, width, height);
  return pen.getImageData(0, 0, width, height);
}

/** `time` is in seconds, or null for a still. */
async function process(picture, time) {
  const began = performance.now();
  farDetector ??= loadFarDetector();
  if (time === null) await farDetector;
  const image = await pixelsOf(picture).finally(() => picture.close());
  const frameSize = [image.width, image.height];
  const face = await follower.follow(image, time);
  const now = observe(image, face);
  recent = recent.filter((frame) => time !== null && frame.time !== null && frame.time < time && time - frame.time < RECENT_S);
  const result = { sample: { state: "not_seen" }, moved: null, turned: Boolean(calibration) && String(frameSize) !== String(calibration.frameSize) };
  if (now) {
    seen = now;
    const frame = { time, head: seen.head, lidGap: seen.lidGap, features: featuresOf(seen, filters), sightline: new Sightline(seen.head, frameSize) };
    recent.push(frame);
    result.moved = calibration && strayed(seen.head, calibration.postures);
    result.sample = poseOf(frame);
    if (result.sample.state === "open" && !result.turned) Object.assign(result.sample, gazeOf(frame, result.moved));
  }
  const check = faceCheck(image, now);
  // The preview shows the camera's own picture.
  if (mirrored) for (const box of check.boxes) box[0] = image.width - box[0] - box[2];
  return { ...result, check, workMs: performance.now() - began };
}

function poseOf({ head, lidGap, sightline }) {
  const [right, down, away] = sightline.direction([head.yaw, head.pitch]);
  const openness = Math.min(lidGap / (calibration?.openGap ?? TYPICAL_OPEN_GAP), 1);
  return {
    state: openness < CLOSED_OPENNESS ? "closed" : "open",
    openness,
    head_yaw: degrees(Math.atan2(-right, -away)),
    head_pitch: degrees(Math.asin(-down)),
    head_roll: degrees(-head.roll),
    distance_cm: sightline.distanceCm,
  };
}

/** The likeliest gaze and its error, in pixels. The frame keeps its `angles`, for `learn`. */
function gazeOf(frame, moved) {
  if (!calibration && !roughView) return {};
  const { sightline } = frame;
  const plane = calibration?.plane ?? (roughView.plane ??= planeOf(roughView, sightline.distanceCm));
  const { angles, familiarity } = calibration ? applyMap(calibration.map, frame.features) : { angles: roughAngles(seen) };
  Object.assign(frame, { angles, plane });
  let point = sightline.point(angles.map((angle, axis) => angle + drift.offset[axis]), plane);
  let error = null; // until the fit has been checked
  const pxPerRadian = sightline.distanceCm * plane.pxPerCm;
  if (!calibration) {
    const spread = method.accuracy.ROUGH_SPREAD.map((radians) => radians * pxPerRadian);
    // Places that are spread evenly over a side have a twelfth of its square as their variance.
    error = MEAN_MISS * Math.hypot(...spread.map((px, axis) => (px ** -2 + 12 / plane.size[axis] ** 2) ** -0.5));
    point = likeliestPoint(point, spread, ROUGH_ODDS, plane.size);
  } else if (calibration.expectedPx) {
    error = Math.hypot(calibration.expectedPx, addedError(moved, familiarity, follower.identity.doubt) * pxPerRadian);
    point = likeliestPoint(point, [SPREAD * error, SPREAD * error], ODDS, plane.size);
  }
  return { x: point[0], y: point[1], error };
}

/** The frames that were captured from this time on, or the last still. */
const framesSince = (time) => recent.filter((frame) => frame.time === null || frame.time >= time);

/** Takes the present offset out of later samples. Returns whether there were open eyes to learn from. */
function learn(target, since) {
  const frames = framesSince(since).filter((frame) => frame.angles);
  const offsets = frames.map(({ sightline, plane, angles }) => minus(sightline.angles(target, plane), angles));
  if (frames.length) drift.learn(byColumn(offsets, median), frames.at(-1).time);
  for (const frame of frames) frame.angles = null;
  return frames.length > 0;
}

/** Keeps frames for the next fit, and returns their number. */
async function label({ target, place, sitting, since }) {
  const frames = framesSince(since).filter((frame) => !frame.labelled);
  if (!frames.length) return 0;
  const frameSize = [seen.image.width, seen.image.height];
  if (String(frameSize) !== String(lessons.frameSize)) lessons = { ...noLessons(), frameSize };
  for (const frame of frames) {
    frame.labelled = true;
    lessons.frames.push({ time: frame.time, head: frame.head, lidGap: frame.lidGap, features: frame.features, target, place, sitting });
  }
  lessons.frames = lessons.frames.slice(-MOST_LESSONS);
  // The jitter takes as long as five frames, so it is measured once a dot.
  const name = `${sitting} ${place}`;
  if (lessons.looks.at(-1)?.name !== name) {
    const look = { name, jitter: await jitterOf(seen, filters, follower.mesher), signature: signature(seen.image, seen.face) };
    lessons.looks = [...lessons.looks, look].slice(-2 * method.footage.JITTERED_FRAMES);
  }
  return frames.length;
}

/** Drops the calibration and its frames. With a `view`, gaze then comes from geometry alone. */
function forget(view = null) {
  [lessons, roughView] = [noLessons(), view];
  use(null);
}

function use(made) {
  [calibration, drift] = [made, new Drift()];
  follower.identity = made && new Identity(made.signature);
}

/** Gaze flows from the draft while it is checked. If it is refused, the calibration before it stays. */
async function fit(view) {
  await queue;
  const [own, before] = [lessons, calibration];
  const frames = own.frames.filter((frame) => frame.time === null || frame.time > follower.strangerUntil);
  const jitter = own.looks.flatMap((look) => look.jitter), signatures = own.looks.map((look) => look.signature);
  const ifCurrent = inTurn((work) => {
    if (lessons !== own) throw refusal("cleared", "The calibration was cleared while it was being made.");
    work();
  });
  try {
    const draft = await fitWorker("draft", [{ frames, jitter, signatures, frameSize: own.frameSize, view }]);
    await ifCurrent(() => use(draft));
    const expectedPx = await fitWorker("check");
    await ifCurrent(() => (draft.expectedPx = expectedPx));
    return { ...draft.summary, expectedPx };
  } catch (error) {
    await ifCurrent(() => {
      if (calibration !== before) use(before);
      if (error.code !== "mirrored") return;
      [mirrored, recent] = [!mirrored, []];
      forget(roughView);
    });
    throw error;
  }
}
