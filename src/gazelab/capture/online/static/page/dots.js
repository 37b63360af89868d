// Calibration and validation by looking at dots, with no mouse.
import method from "../models/method.js";
import { distance, mean, median } from "../tracker/numbers.js";
import { refusal } from "../tracker/rpc.js";
import { awake, element, nextPaint, sleep } from "../web/dom.js";
import { isLayout, layoutNow } from "./layout.js";
import { waitOn } from "./prompts.js";
import { ask, onStage, say } from "./stage.js";

const SETTLE_MS = 1000 * method.alignment.SETTLE_S;
const TURNS = [180, 0, -90, 90]; // the arrow's degrees: left, right, up and down
const READING_MS = 3500;
const LEAST_SEEN = 0.75; // of the dots of a validation
/** Percentages of the window. None is a calibration dot. */
export const VALIDATION_POINTS = [[20, 20], [72, 50], [20, 80], [50, 28], [80, 80], [28, 50], [80, 20], [50, 72]];

const note = (text) => element("p", { className: "gazelab-note", role: "status" }, say(text));
const givenUp = () => refusal("given_up", "The participant went on without a calibration.");

/** Shows one dot, and resolves with when and where, the samples, and whether it was `disturbed`. */
async function showDot(stage, tracker, [left, top], duration, ...beside) {
  const dot = element("div", { className: "gazelab-dot" });
  Object.assign(dot.style, { left: `${left}%`, top: `${top}%` });
  stage.replaceChildren(dot, ...beside);
  const onset = await nextPaint();
  const box = dot.getBoundingClientRect();
  const since = onset + Math.min(SETTLE_MS, (2 * duration) / 3), samples = [];
  let disturbed = false;
  const disturb = () => (disturbed = true);
  const stop = tracker.onSample((sample) => sample.t >= since && samples.push(sample));
  document.addEventListener("visibilitychange", disturb);
  addEventListener("resize", disturb);
  await sleep(duration);
  document.removeEventListener("visibilitychange", disturb);
  removeEventListener("resize", disturb);
  stop();
  return { x: box.x + box.width / 2, y: box.y + box.height / 2, since, samples, disturbed };
}

/**
 * Shows a dot again while the tab or the camera spoils it. Resolves with null if the participant
 * gives up. A face that is not seen earns one repeat: a miss must also be able to count as one.
 */
async function insistOn(stage, tracker, ignored, ...dot) {
  for (let repeats = 0; ; repeats++) {
    if ((await waitOn(stage, tracker, { skip: "Go on anyway" }, ignored)) === "skip") return null;
    const shown = await showDot(stage, tracker, ...dot);
    const seen = shown.samples.some((sample) => sample.state === "open");
    if (!shown.disturbed && (seen || (shown.samples.length && repeats))) return shown;
  }
}

export async function calibrate(tracker, { dots = 13, headMovement = true, dotMs = 1500, introduce = true, note: reason } = {}) {
  if (!method.dots[dots]) throw new RangeError(`There is no pattern of ${dots} dots. Choose 5, 9 or 13.`);
  if (!(dotMs >= 300 && dotMs <= 3000)) throw new RangeError(`A dot cannot last ${dotMs} ms. Give 300 to 3000.`);
  await tracker.start();
  const teach = async (stage) => {
    tracker.forget();
    const layout = layoutNow();
    const lesson = async (place, ...beside) => {
      const shown = await insistOn(stage, tracker, [], place, dotMs, ...beside);
      if (!shown) throw givenUp();
      if (!isLayout(layout)) return false;
      await tracker.teach(shown.x, shown.y, { since: shown.since });
      return true;
    };
    for (const place of method.dots[dots]) if (!(await lesson(place.map((share) => 100 * share)))) return false;
    if (!headMovement) return true;
    stage.replaceChildren(note("Keep your eyes on the next dot, and turn your head a little as the arrow shows."));
    await sleep(READING_MS);
    for (const turn of TURNS) {
      const arrow = element("div", { className: "gazelab-turn" });
      arrow.style.setProperty("--turn", `${turn}deg`);
      if (!(await lesson([50, 50], arrow))) return false;
    }
    return true;
  };
  return onStage(async (stage) => {
    if (introduce || reason) {
      const texts = [...(reason ? [reason] : []), "Dots will appear one after another. Look at the middle of each, and sit as you will for the rest of the study."];
      const way = await ask(stage, "Calibration", texts, { start: "Start", ...(reason && { skip: "Go on anyway" }) });
      if (way === "skip") throw givenUp();
    }
    while (!(await awake(() => teach(stage)))) {
      await ask(stage, "Calibration", ["The window has changed, so the dots start again."], { start: "Start" });
    }
    stage.replaceChildren(note("One moment\u2026"));
    const made = await tracker.fit();
    if (made.dots >= method.fit.LEAST_FOLLOWED * dots) return made;
    tracker.forget();
    throw refusal("not_followed", "The eyes did not follow the dots.");
  });
}

export async function validate(tracker, { points = VALIDATION_POINTS, dotMs = 1500, maxErrorPercent = 10, roiRadius = 200, introduce = true } = {}) {
  await tracker.start();
  const began = performance.now(), shown = [];
  await onStage(async (stage) => {
    if (introduce && points.length) await ask(stage, "A check of the tracker", ["Look at the middle of each dot until it moves on."], { start: "Start" });
    await awake(async () => {
      for (const point of points) {
        const dot = await insistOn(stage, tracker, ["moved"], point, dotMs);
        if (!dot) return;
        shown.push(dot);
      }
    });
  });
  const gazeOn = (dot) =>
    (dot?.samples ?? []).filter((sample) => sample.x !== null).map(({ x, y, t }) => ({
      x: Math.round(x), y: Math.round(y), dx: Math.round(x - dot.x), dy: Math.round(y - dot.y), t: Math.round(t - began),
    }));
  const raw = points.map((_, index) => gazeOn(shown[index]));
  return { raw_gaze: raw, validation_points: points, ...scores(raw, roiRadius, (maxErrorPercent / 100) * Math.hypot(innerWidth, innerHeight)) };
}

/** A dot's error is the mean over its frames, so it holds both offset and noise. */
function scores(raw, roiRadius, maxError) {
  const miss = ({ dx, dy }) => Math.hypot(dx, dy);
  const seen = raw.filter((gaze) => gaze.length);
  const error = seen.length ? mean(seen.map((gaze) => mean(gaze.map(miss)))) : null;
  const steps = seen.flatMap((gaze) => gaze.slice(1).map((each, index) => each.t - gaze[index].t));
  const offset = (gaze) => {
    const middle = [mean(gaze.map(({ dx }) => dx)), mean(gaze.map(({ dy }) => dy))];
    return { x: middle[0], y: middle[1], r: median(gaze.map(({ dx, dy }) => distance([dx, dy], middle))) };
  };
  return {
    percent_in_roi: raw.map((gaze) => (100 * gaze.filter((each) => miss(each) <= roiRadius).length) / Math.max(gaze.length, 1)),
    average_offset: raw.map((gaze) => (gaze.length ? offset(gaze) : { x: null, y: null, r: null })),
    samples_per_sec: steps.length ? 1000 / mean(steps) : null,
    error_px: error,
    passed: error !== null && seen.length >= LEAST_SEEN * raw.length && error <= maxError,
    window_width: innerWidth,
    window_height: innerHeight,
  };
}
