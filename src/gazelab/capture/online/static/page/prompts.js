// Telling the participant what keeps the tracker from working, and how to put it right.
import { element } from "../web/dom.js";
import { POLL_MS, buttons, isStaged, mirror, onStage, panel, paragraph, poll, say } from "./stage.js";

const PATIENCE_MS = 6000; // before the participant is offered a way past the problem
const TEXTS = {
  camera: "The camera has stopped. Check that it is connected and allowed, and that no other program uses it.",
  window: "The window has been resized, moved, turned or zoomed. Please put it back as it was.",
  face: "The camera cannot see your eyes. Please face it.",
};
// For each measure of the posture: what to do if it is too low, and if it is too high.
const WAYS_BACK = [
  ["Please turn your head a little to the left.", "Please turn your head a little to the right."],
  ["Please lower your chin a little.", "Please raise your chin a little."],
  ["Please hold your head upright.", "Please hold your head upright."],
  ["Please move a little to your left.", "Please move a little to your right."],
  ["Please sit a little lower.", "Please sit a little higher."],
  ["Please come a little closer.", "Please move back a little."],
];

function textFor(tracker, problem) {
  if (problem !== "moved") return say(TEXTS[problem] ?? "");
  // A head that has moved is also seen from another side, so its place is put right before its turn.
  const sizes = tracker.strayed.map((error, index) => Math.abs(error) * (index < 3 ? 1 : 2));
  const most = sizes.indexOf(Math.max(...sizes));
  return say(WAYS_BACK[most][Number(tracker.strayed[most] > 0)]);
}

const leftFullscreen = (tracker) => Boolean(tracker.layout?.fullscreen) && !document.fullscreenElement;
const fullscreenButton = () =>
  element("button", { type: "button", className: "primary", onclick: () => document.documentElement.requestFullscreen() }, say("Back to full screen"));

/**
 * Holds the stage until there is no problem, and resolves with "ready". Or the participant chooses
 * one of `ways`, such as {skip: "Go on anyway"}, and it resolves with that key.
 */
export async function waitOn(stage, tracker, ways, ignored = []) {
  const isMinor = (problem) => !problem || ignored.includes(problem);
  if (isMinor(tracker.problem)) return "ready";
  const text = paragraph("", "advice warn"), picture = mirror(tracker), back = fullscreenButton();
  const { row, pressed, each } = buttons(ways);
  row.prepend(back);
  text.role = "status";
  panel(stage, "One moment, please", text, picture, row);
  const began = performance.now();
  return poll(() => {
    const now = tracker.problemOf(0);
    if (isMinor(now)) return "ready";
    if (text.textContent !== textFor(tracker, now)) text.textContent = textFor(tracker, now);
    picture.hidden = !["face", "moved"].includes(now);
    picture.querySelector(".advice")?.toggleAttribute("hidden", now === "moved"); // It would call the place good.
    back.hidden = !leftFullscreen(tracker);
    const patient = performance.now() - began < PATIENCE_MS;
    for (const [key, button] of Object.entries(each)) {
      button.hidden = key === "calibrate" ? now === "camera" || (patient && now !== "window") : patient;
      button.className = "";
    }
  }, pressed);
}

/** Resolves with "ready", with "recalibrated", or with "skipped" if the problem remains. */
export async function whenReady(tracker) {
  for (let result = "ready"; ; result = "recalibrated") {
    if (!tracker.problem) return result;
    const way = await onStage((stage) => waitOn(stage, tracker, { calibrate: "Calibrate again", skip: "Go on anyway" }));
    if (way === "ready") return result;
    if (way === "skip") {
      if (tracker.problem === "moved") tracker.acceptPosture();
      return "skipped";
    }
    if (!(await calibrateAgain(tracker))) return "skipped";
  }
}

/** A participant who asks for a calibration keeps being offered one until it holds. */
async function calibrateAgain(tracker) {
  for (let note; ; ) {
    try {
      return await tracker.calibrate({ note });
    } catch (error) {
      if (!error.code) throw error;
      if (error.code === "given_up") return null;
      note = error.message;
    }
  }
}

/**
 * Shows a line at the top of the window while one of these problems lasts. `mayCalibrate` adds the
 * way out of a window that cannot be put back. Returns the function that ends it.
 */
export function showPrompts(tracker, problems = ["camera", "window", "face", "moved"], mayCalibrate = false) {
  const text = element("span"), back = fullscreenButton();
  const again = element("button", { type: "button", onclick: () => calibrateAgain(tracker) }, say("Calibrate again"));
  const line = element("p", { className: "gazelab-prompt", role: "alert" }, text, back, again);
  const timer = setInterval(() => {
    const problem = tracker.problem;
    if (!problems.includes(problem) || isStaged()) return line.remove();
    if (text.textContent !== textFor(tracker, problem)) text.textContent = textFor(tracker, problem);
    back.style.display = problem === "window" && leftFullscreen(tracker) ? "" : "none";
    again.style.display = problem === "window" && mayCalibrate ? "" : "none";
    if (!line.isConnected) document.body.append(line);
  }, 4 * POLL_MS);
  return () => {
    clearInterval(timer);
    line.remove();
  };
}
