// The full screen on which dots and stimuli are shown.
import { $, element, nextPaint, show, sleep, unless } from "./web/dom.js";

let run = new AbortController();
const breakOff = () => run.abort(new DOMException("Stopped, since the full screen was left.", "AbortError"));
document.addEventListener("fullscreenchange", () => document.fullscreenElement || breakOff());
document.addEventListener("visibilitychange", () => document.hidden && breakOff());
addEventListener("keydown", ({ key }) => key === "Escape" && breakOff());

export const abortStage = (error) => run.abort(error);

/** The page in the display's own pixels, in which gaze is given. */
export const screenPixels = () => [innerWidth, innerHeight].map((side) => Math.round(side * devicePixelRatio));

/** Must follow a key or a click. It says `text` while the browser settles into the full screen. */
export async function enterStage(text) {
  // The stage shows at once, so that a second click cannot start a second run.
  show("stage").replaceChildren();
  await document.documentElement.requestFullscreen();
  run = new AbortController();
  await say(text);
  await wait(2);
}

/** `promise`, unless the run is broken off first. */
export const during = (promise) => unless(run.signal, promise);

export const wait = (seconds) => during(sleep(1000 * seconds));

export const now = () => performance.now() / 1000;

/**
 * Put `content` on the stage at the refresh nearest to `at`, and return when it showed. That is
 * the start of the frame after the one that drew it. The display's own delay is unknown.
 */
export async function present(content, at = 0) {
  if (at - now() > 0.1) await wait(at - now() - 0.1);
  let last = await during(nextPaint());
  for (let step = 0; last + 1.5 * step < 1000 * at; ) {
    const time = await during(nextPaint());
    [step, last] = [time - last, time];
  }
  $("stage").replaceChildren(...content);
  return (await during(nextPaint())) / 1000;
}

export const say = (text) => present([element("p", { role: "status" }, text)]);

export const cross = () => element("div", { className: "cross" }, "+");
