// Before the dots: the camera with advice on light and place, and the screen's scale.
import { median } from "../tracker/numbers.js";
import { cardGauge } from "../web/card.js";
import { element, sleep } from "../web/dom.js";
import { ask, buttons, loadStyles, mirror, onStage, panel, paragraph, poll } from "./stage.js";

const ADVICE_MS = 8000; // Some light cannot be mended, so advice holds a person back only this long.
const GIVE_UP_MS = 20_000;
const DISTANCE_MS = 1500;

/** Resolves once the face is seen well, or with `camera_error` if the participant gives up. */
export async function setUp(tracker, cameraOptions) {
  await loadStyles().catch(() => {}); // `start` reports it.
  return onStage(async (stage) => {
    for (;;) {
      panel(stage, "Your camera", paragraph("Please allow the camera. Its pictures stay on this device."));
      const error = await tracker.start(cameraOptions).then(() => null, (failure) => failure);
      if (!error) return checkFace(stage, tracker);
      const way = await ask(stage, "Your camera", [error.message], { again: "Try again", leave: "Leave the study" });
      if (way === "leave") return { camera_error: error.message };
    }
  });
}

async function checkFace(stage, tracker) {
  const { row, pressed, each } = buttons({ go: "Continue", leave: "Leave the study" });
  const stalled = paragraph("The camera has stopped. Check that it is connected and allowed, and that no other program uses it.", "error");
  panel(stage, "Your camera", paragraph("Sit comfortably, with your face evenly lit and in the middle of the picture."), mirror(tracker), stalled, row);
  const began = performance.now();
  const way = await poll(() => {
    const waited = performance.now() - began, { check, problem } = tracker;
    stalled.hidden = problem !== "camera";
    each.go.disabled = !check?.face || problem === "camera" || (check.advice.length > 0 && waited < ADVICE_MS);
    each.leave.hidden = waited < GIVE_UP_MS;
  }, pressed);
  if (way === "leave") return { camera_error: "The participant left while the camera was being set up." };
  const { width, height } = tracker.camera.stream.getVideoTracks()[0].getSettings();
  return { camera_error: null, camera_width: width, camera_height: height, time_stamps: tracker.camera.stamps, advice: tracker.check.advice.join(" ") };
}

/** The scale from a bank card, and the distance from the face. What is not measured is null. */
export async function measureScreen(tracker) {
  await tracker.start();
  return onStage(async (stage) => {
    const room = element("div"), { row, pressed } = buttons({ fits: "It fits", none: "I have no card" });
    const text = paragraph("Hold a bank card against the screen, and make the picture just as large. The camera need not see the card.");
    panel(stage, "The size of your screen", text, room, row);
    stage.firstChild.style.alignContent = "start"; // or the slider would move as the card grows
    const gauge = cardGauge(room);
    if ((await pressed) === "none") return { px2mm: null, view_dist_mm: null, px2deg: null };
    tracker.pxPerCm = gauge.pxPerCm;

    await ask(stage, "Your distance", ["Put the card away, and sit as you will for the rest of the study."], { go: "Continue" });
    panel(stage, "Your distance", paragraph("One moment\u2026"));
    const distances = [];
    const stop = tracker.onSample((sample) => sample.distance_cm && distances.push(sample.distance_cm));
    await sleep(DISTANCE_MS);
    stop();
    const px2mm = tracker.pxPerCm / 10, view_dist_mm = distances.length ? Math.round(10 * median(distances)) : null;
    return { px2mm, view_dist_mm, px2deg: view_dist_mm && 2 * view_dist_mm * Math.tan(Math.PI / 360) * px2mm };
  });
}
