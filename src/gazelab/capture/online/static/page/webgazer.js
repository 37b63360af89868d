// The interface that jsPsych's extension and plugins, and pages written for WebGazer, call.
// It was written from jsPsych's side of those calls, and holds no code of WebGazer.
import method from "../models/method.js";
import { distance } from "../tracker/numbers.js";
import { element } from "../web/dom.js";
import { drawBoxes } from "../web/preview.js";
import { showPrompts } from "./prompts.js";
import { isStaged } from "./stage.js";
import { tracker } from "./tracker.js";

const { JUMP, DWELL_S, CELLS } = method.alignment;
const FRESH_MS = 250; // A prediction is not given later than this, nor waited for longer.
const FIT_AFTER_MS = 300;

const shown = { video: true, overlay: true, box: true, dot: true };
let parts, stopPrompts, stopListening, beganAt;
let prompted = ["camera", "window"], cameraOptions = {};
let paused = false, listener = null, polledAt = -Infinity;
let unread = null, waiter = null;
let lastLook = null, isTaught = false, fitTimer, fitted = Promise.resolve();

function styled(tag, id, css, properties) {
  const made = element(tag, { id, ...properties });
  made.style.cssText = css;
  return made;
}

function build() {
  const fill = "position:absolute;inset:0;width:100%;height:100%;object-fit:contain;transform:scaleX(-1)";
  const video = styled("video", "webgazerVideoFeed", fill, { muted: true, playsInline: true, autoplay: true });
  const overlay = styled("canvas", "webgazerFaceOverlay", fill);
  const box = styled("div", "webgazerFaceFeedbackBox", "position:absolute;inset:10% 20%;border:4px solid red");
  const container = styled("div", "webgazerVideoContainer", "position:fixed;top:0;left:0;width:320px;height:240px;pointer-events:none");
  const dot = styled("div", "webgazerGazeDot", "position:fixed;z-index:99999;top:-6px;left:-6px;width:12px;height:12px;border-radius:50%;background:#e03131;pointer-events:none;display:none");
  container.append(video, overlay, box);
  document.body.append(container, dot);
  return { container, video, overlay, box, dot };
}

function show(names, on) {
  for (const name of names) shown[name] = Boolean(on);
  if (!parts) return webgazer;
  for (const name of ["video", "overlay", "box"]) parts[name].style.display = shown[name] ? "" : "none";
  parts.container.style.display = shown.video ? "" : "none";
  if (!shown.dot) parts.dot.style.display = "none";
  if (!shown.video) parts.video.srcObject = null;
  return webgazer;
}

function draw(prediction) {
  const { video, overlay, box, dot } = parts;
  const colour = tracker.check.face ? "green" : "red";
  // jsPsych's camera plugin sees only the first change of style in a task, so this gets its own.
  if (box.style.borderColor !== colour) setTimeout(() => (box.style.borderColor = colour));
  if (shown.video && video.srcObject !== tracker.camera.stream) video.srcObject = tracker.camera.stream;
  if (shown.video && shown.overlay) {
    [overlay.width, overlay.height] = [video.videoWidth, video.videoHeight];
    drawBoxes(overlay, tracker.check.boxes);
  }
  if (!shown.dot) return;
  dot.style.display = prediction && !paused ? "" : "none";
  if (prediction) dot.style.transform = `translate(${prediction.x}px, ${prediction.y}px)`;
}

function onSample(sample) {
  if (!tracker.camera) return;
  const prediction = sample.x === null || isStaged() ? null : sample;
  draw(prediction);
  if (waiter) deliver(prediction);
  else unread = { prediction, at: performance.now() };
  if (!paused) listener?.(prediction, sample.t - beganAt);
}

function deliver(prediction) {
  clearTimeout(waiter.timer);
  waiter.resolve(prediction);
  waiter = null;
}

/** Along a moving target's path, the cells of a grid stand in for dots. */
function placeOf(point) {
  const size = [innerWidth, innerHeight], now = performance.now();
  const step = lastLook ? distance(point, lastLook.point) / Math.hypot(...size) : Infinity;
  if (step > 0) lastLook = { point, since: now, moving: step < JUMP && now - lastLook.since < 1000 * DWELL_S };
  if (!lastLook.moving) return point;
  return point.map((value, axis) => ((Math.min(Math.floor((CELLS * value) / size[axis]), CELLS - 1) + 0.5) * size[axis]) / CELLS);
}

/** `isLast` when a calibration has ended, which nothing but a pause signals. */
function fit(isLast) {
  clearTimeout(fitTimer);
  fitted = tracker.fit().catch((error) => {
    if (!error.code) throw error;
    if (!isLast || error.code === "cleared" || (error.code === "too_few" && tracker.calibration)) return;
    // With no gaze at all, jsPsych's validation scores NaN, which passes the usual tests for a poor one.
    console.warn(`gazelab: ${error.message} Gaze is only rough until the next calibration.`);
    tracker.forget({ rough: true });
  });
}

function endCalibration() {
  if (isTaught) fit(true);
  isTaught = false;
  tracker.newSitting();
}

const onClick = (event) => event.detail && !isStaged() && webgazer.recordScreenPosition(event.clientX, event.clientY);
const ignored = () => webgazer;

export const webgazer = {
  params: {},
  detectCompatibility: () => Boolean(navigator.mediaDevices),
  isReady: () => Boolean(tracker.camera),
  getTracker: () => ({ name: "gazelab", get predictionReady() { return Boolean(tracker.camera && tracker.check?.face); } }),

  async begin() {
    await tracker.start(cameraOptions);
    [paused, beganAt] = [false, performance.now()];
    parts ??= build();
    stopListening ??= tracker.onSample(onSample);
    return show([]).showPrompts(prompted).addMouseEventListeners();
  },

  end() {
    stopListening?.();
    stopPrompts?.();
    parts?.container.remove();
    parts?.dot.remove();
    parts = stopListening = unread = null;
    tracker.stop();
    return webgazer.removeMouseEventListeners();
  },
  stopVideo: () => webgazer.end(),

  /** The worker goes on following the face, since jsPsych asks for predictions while paused. */
  pause() {
    paused = true;
    endCalibration();
    return webgazer;
  },

  async resume() {
    paused = false;
    return webgazer;
  },

  /** Each frame is given once, so that a slow camera does not fill the data with copies. */
  getCurrentPrediction() {
    const last = unread;
    [unread, polledAt] = [null, performance.now()];
    if (last && polledAt - last.at < FRESH_MS) return Promise.resolve(last.prediction);
    if (waiter) deliver(null);
    return new Promise((resolve) => (waiter = { resolve, timer: setTimeout(deliver, FRESH_MS, null) }));
  },

  setGazeListener(onGaze) {
    listener = onGaze;
    return webgazer;
  },
  clearGazeListener: () => webgazer.setGazeListener(null),

  /** The mouse's path says too little about the eyes, so only the type "click" counts. */
  recordScreenPosition(x, y, type = "click") {
    if (type !== "click") return webgazer;
    isTaught = true;
    tracker.teach(x, y, { place: placeOf([x, y]) });
    // Fit between the dots only for a page that is using the gaze meanwhile.
    clearTimeout(fitTimer);
    const fitIfWanted = () => {
      if (listener || shown.dot || performance.now() - polledAt < FIT_AFTER_MS) fit(false);
      else fitTimer = setTimeout(fitIfWanted, FIT_AFTER_MS / 3);
    };
    fitTimer = setTimeout(fitIfWanted, FIT_AFTER_MS);
    return webgazer;
  },

  addMouseEventListeners() {
    document.addEventListener("click", onClick, true);
    return webgazer;
  },

  removeMouseEventListeners() {
    document.removeEventListener("click", onClick, true);
    return webgazer;
  },

  async clearData() {
    clearTimeout(fitTimer);
    [isTaught, unread] = [false, null];
    tracker.forget();
  },

  showVideo: (on) => show(["video"], on),
  showVideoPreview: (on) => show(["video", "overlay", "box"], on),
  showFaceOverlay: (on) => show(["overlay"], on),
  showFaceFeedbackBox: (on) => show(["box"], on),
  showPredictionPoints: (on) => show(["dot"], on),

  setVideoViewerSize(width, height) {
    if (parts) Object.assign(parts.container.style, { width: `${width}px`, height: `${height}px` });
    return webgazer;
  },

  /** Call it before `begin`. */
  async setCameraConstraints({ video: { width, height, deviceId } = {} }) {
    cameraOptions = Object.fromEntries(Object.entries({ width, height, deviceId }).map(([name, value]) => [name, value?.exact ?? value?.ideal ?? value]));
  },

  // There is one tracker and one regression. Gaze is not smoothed, and no calibration is stored.
  setRegression: ignored,
  setTracker: ignored,
  applyKalmanFilter: ignored,
  saveDataAcrossSessions: ignored,

  /** gazelab's own: resolves when all that was recorded has been fitted and checked. */
  async calibrated() {
    endCalibration();
    await fitted;
    return tracker.calibration;
  },

  /** gazelab's own: the problems that the participant is told of. */
  showPrompts(problems) {
    prompted = problems;
    stopPrompts?.();
    stopPrompts = parts && showPrompts(tracker, problems, true);
    return webgazer;
  },
};
