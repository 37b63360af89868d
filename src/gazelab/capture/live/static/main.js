// The steps of the page, in order.
import { openCamera } from "./web/camera.js";
import { cardGauge } from "./web/card.js";
import { $, show } from "./web/dom.js";
import { preview } from "./web/preview.js";
import { drawValidation, runDots } from "./dots.js";
import { connect, request } from "./link.js";
import { listRecordings, record } from "./recording.js";
import { abortStage, during, enterStage, say, screenPixels, wait } from "./stage.js";
import { inNameOrder, isVideo, load, showStimuli, unload } from "./stimuli.js";
import { legend, runVigilance } from "./vigilance.js";
import { liveView } from "./watch.js";

const SCALE_KEY = "gazelab device pixels per cm";
const STALL_MS = 2000;
let backTo, lastFrame;
let settings, link, camera, showCheck, gauge, devicePxPerCm, size, view;
let stopFreeRecording = () => {};
let ended = false;

const distance = () => parseFloat($("distance").value.replace(",", ".")) || null;

/** A control's handler. If it fails, the person is told why, on the screen `fallback`. */
function on(target, type, handler, fallback) {
  (typeof target === "string" ? $(target) : target).addEventListener(type, async (event) => {
    event.preventDefault();
    $("problem").textContent = "";
    try {
      await handler();
    } catch (error) {
      if (ended) return;
      if (fallback) show(fallback);
      $("problem").textContent = error.message;
    }
  });
}

function end(reason) {
  if (ended) return;
  ended = true;
  abortStage(new Error(reason));
  camera?.close();
  link.close();
  onbeforeunload = null;
  $("problem").textContent = "";
  $("reason").textContent = reason;
  show("ended");
}

function onSight(sight) {
  if (sight.error) {
    abortStage(new Error(sight.error));
    stopFreeRecording(new Error(sight.error));
  }
  if (sight.check && !$("position").hidden) {
    showCheck(sight.check);
    if (sight.check.face) $("to-measure").disabled = false;
  }
  if (sight.gaze) view?.update(sight);
}

// A camera that freezes raises no event. A recording goes on, and counts the time as lost.
let wasSilent = false;
setInterval(() => {
  const isSilent = !ended && performance.now() - lastFrame > STALL_MS;
  // Twice in a row, as frames may be waiting behind this very timer on a busy machine.
  if (isSilent && wasSilent) {
    const text = "The camera sends no picture. Check its cable and shutter, and close other programs that use it.";
    view?.stalled(text);
    if (!$("position").hidden) showCheck({ boxes: [], advice: [text] });
    if (document.querySelector(".dot")) abortStage(new Error(`The dots were stopped. ${text}`));
  }
  wasSilent = isSilent;
}, 500);

async function useCamera(deviceId) {
  camera?.close();
  lastFrame = undefined;
  $("to-measure").disabled = true;
  camera = await openCamera({ width: 1280, height: 720, quality: 0.9, whileHidden: true, deviceId });
  camera.onended = () => end("The camera was lost.");
  link ??= connect({ onSight, onClose: end });
  camera.listen((frame) => ((lastFrame = performance.now()), link.sendFrame(frame)));
  showCheck = preview($("preview"), camera);
}

async function start() {
  await useCamera();
  const cameras = (await navigator.mediaDevices.enumerateDevices()).filter(({ kind }) => kind === "videoinput");
  $("cameras").replaceChildren(...cameras.map(({ label, deviceId }) => new Option(label, deviceId, false, label === camera.label)));
  $("camera-choice").hidden = cameras.length < 2;
  if (!ended) show("position");
}

async function listCalibrations() {
  const name = $("name").value;
  settings = await request("GET", `settings?name=${encodeURIComponent(name)}`);
  if (name !== $("name").value) return;
  $("calibrations").replaceChildren(...settings.calibrations.map(({ name, error }) => new Option(`${name} (${error})`, name)));
  $("saved").hidden = !settings.calibrations.length;
}

/** `from` is the screen to which Back leads, for as long as its calibration is in use. */
async function offerCalibration(from) {
  backTo = from;
  $("ready-back").hidden = !from;
  await listCalibrations();
  show("ready");
}

async function setUp(text) {
  await enterStage(text);
  size = screenPixels();
  view = null;
  $("ready-back").hidden = true;
  await link.ask("set_up", {
    name: $("name").value,
    width_px: size[0],
    height_px: size[1],
    width_cm: size[0] / devicePxPerCm,
    height_cm: size[1] / devicePxPerCm,
    distance_cm: distance(),
    camera_at: $("camera-at").value,
    camera: camera.label,
    stamps: camera.stamps,
  });
}

/** Back on the stage after set-up: a calibration holds only on the screen that it was made on. */
async function resume(text) {
  await enterStage(text);
  if (screenPixels().some((side, axis) => Math.abs(side / size[axis] - 1) > 0.01)) {
    throw new Error("This is another screen than the one calibrated. Move the window back, or reload and calibrate again.");
  }
}

async function validate() {
  drawValidation(await runDots(link, "validate", settings.validation_dots), size);
  show("result");
}

async function fitAndValidate(purpose, places) {
  await runDots(link, purpose, places);
  listCalibrations().catch(() => {}); // It is on offer, should the validation be broken off.
  await say("Now some new dots, to measure the error.");
  await wait(2);
  await validate();
}

function watch(calibrated) {
  view = liveView(size, devicePxPerCm, calibrated);
  show("live");
}

const LOOK = "Look at the middle of each dot.";

on("start-camera", "click", async () => {
  $("start-camera").disabled = true;
  await start().finally(() => ($("start-camera").disabled = false));
});
on("cameras", "change", async () => {
  $("cameras").disabled = true; // or a second change would leave two cameras running
  await useCamera($("cameras").value).finally(() => {
    $("cameras").disabled = false;
    $("cameras").focus();
  });
});
on("to-measure", "click", () => {
  gauge = cardGauge($("card"), localStorage[SCALE_KEY] / devicePixelRatio || undefined);
  show("measure");
});
on("measure", "submit", async () => {
  if (distance()) await link.ask("check_distance", { distance_cm: distance() });
  // A pinch on the touchpad enlarges the card too.
  localStorage[SCALE_KEY] = devicePxPerCm = gauge.pxPerCm * devicePixelRatio * visualViewport.scale;
  return offerCalibration();
});
on("ready", "submit", () => setUp(LOOK).then(() => fitAndValidate("calibrate", settings.calibration_dots)), "ready");
on("reuse", "click", () => setUp(LOOK).then(() => link.ask("load", { calibration: $("calibrations").value })).then(validate), "ready");
on("rough", "click", () => setUp("Without a calibration, gaze is 4 to 10 degrees off.").then(() => watch(false)), "ready");
on("recentre", "click", () => resume(LOOK).then(() => fitAndValidate("recentre", [[0.5, 0.5], [0.5, 0.5]])), "ready");
on("accept", "click", () => watch(true));
on("again", "click", () => offerCalibration("result"));
on("recalibrate", "click", () => offerCalibration("live"));
on("ready-back", "click", () => show(backTo));
on("to-position", "click", () => {
  show("position");
  showCheck = preview($("preview"), camera);
});
on("name", "input", listCalibrations);
on("full-screen", "click", () => document.documentElement.requestFullscreen());
on("clear-heat", "click", () => view.clear());
for (const button of document.querySelectorAll("[data-back]")) on(button, "click", () => show("live"));

on("to-media", "click", () => show("media"));
on("media", "submit", async () => {
  const files = inNameOrder($("files").files);
  await resume("Look freely.");
  for (const file of files) unload(await during(load(file)));
  await record(link, (log) => showStimuli(log, files, $("seconds").valueAsNumber), files.filter((file) => !isVideo(file)));
}, "media");

on("to-vigilance", "click", () => {
  $("signs").replaceChildren(...legend(settings.vigilance));
  show("vigilance");
});
on("vigilance", "submit", async () => {
  await resume(`Rest your fingers on ${Object.values(settings.vigilance.keys).join(", ")}.`);
  await record(link, (log) => runVigilance(log, settings.vigilance, $("minutes").valueAsNumber));
}, "vigilance");

on("record", "click", () => {
  $("recording-note").textContent = camera.whileHidden
    ? "Gaze is recorded until you stop, also while you use other tabs and programs."
    : "Gaze is recorded until you stop. This browser pauses the camera when the page is hidden, so keep some of this window in view.";
  show("recording");
  const stopped = new Promise((resolve, reject) => (stopFreeRecording = (error) => (error ? reject(error) : resolve())));
  return record(link, () => stopped);
}, "live");
on("stop", "click", () => stopFreeRecording());

listRecordings();
