// The camera and the motion sensors during a dot, and the check for a face.
import { openCamera } from "../web/camera.js";
import { $, sleep } from "../web/dom.js";
import { preview } from "../web/preview.js";
import { call } from "./api.js";
import { ask, tell } from "./forms.js";
import { enterFullScreen } from "./geometry.js";
import { ended, whileSitting } from "./session.js";

const FRAME_SLACK_MS = 8;
const LOOK_EVERY_MS = 200;
const LOOK_TIMEOUT_MS = 10_000;
const STALLED_MS = 6000;
const OFFLINE_FOR_MS = 20_000;

const axes = (reading, ...names) => {
  const values = names.map((name) => reading?.[name]);
  return values.every(Number.isFinite) ? values.map((value) => Math.round(value * 1e4) / 1e4) : null;
};

export class Sensors {
  #camera = null;
  #endPreview = null;
  #attitude = null;
  #offlineUntil = 0;

  constructor(session) {
    this.session = session;
    ended.addEventListener("abort", () => this.close());
    addEventListener("deviceorientation", (event) => (this.#attitude = axes(event, "alpha", "beta", "gamma")));
  }

  async open() {
    while (!this.#camera) {
      tell("Starting the camera", "If the browser asks, please allow it.");
      try {
        this.#camera = await whileSitting(async () => {
          const camera = await openCamera();
          if (ended.aborted) camera.close();
          return camera;
        });
        this.#camera.onended = () => (this.close(), this.#endPreview?.(false), this.onended?.());
      } catch (error) {
        await tell("The camera is needed", error.message, "Try again");
      }
    }
  }

  get isOpen() {
    return Boolean(this.#camera);
  }

  close() {
    this.#camera?.close();
    this.#camera = null;
  }

  /** The picture with boxes and advice, until the person goes on with their face in view. */
  async showPreview(title, text) {
    $("preview-title").textContent = title;
    $("preview-text").textContent = text;
    do await this.open();
    while (!(await this.#preview()));
  }

  /** False if the camera was lost first. */
  async #preview() {
    $("preview-next").disabled = true;
    const draw = preview($("picture"), this.#camera);
    let [busy, open] = [false, true];
    const look = async ({ jpeg }) => {
      busy = true;
      const check = await this.#look(jpeg);
      if (open) {
        draw(check ?? { boxes: [], advice: ["The picture cannot be checked just now. See that your face is in view."] });
        if (check?.face !== false) $("preview-next").disabled = false;
      }
      await sleep(LOOK_EVERY_MS);
      busy = false;
    };
    let alive = true;
    const stop = this.#camera.listen(look, () => ((alive = true), !busy));
    // A camera can stall with no word of it, and Continue would then never come on.
    const watchdog = setInterval(() => {
      if (!alive && !document.hidden) this.close(), this.#endPreview(false);
      alive = false;
    }, STALLED_MS);
    const accepted = ask("preview", () => {
      window.DeviceMotionEvent?.requestPermission?.().catch(() => {}); // iOS asks, and only on a press
      return enterFullScreen();
    });
    const whole = await Promise.race([accepted.then(() => true), new Promise((resolve) => (this.#endPreview = resolve))]);
    open = false;
    clearInterval(watchdog);
    stop();
    $("picture").replaceChildren();
    return whole;
  }

  /** Collects until `stop()`. Frames that were captured before `take.end` may arrive after it. */
  record(onset, task) {
    const take = { onset, end: onset + task.dot_ms, frames: [], motion: [], stamps: this.#camera.stamps };
    let last = -Infinity;
    const wants = (time) => {
      const wanted = time >= onset + task.record_from_ms && time < take.end && time - last > 1000 / task.frame_rate_hz - FRAME_SLACK_MS;
      if (wanted) last = time;
      return wanted;
    };
    const stopCamera = this.#camera.listen((frame) => take.frames.push(frame), wants);
    const onMotion = (event) => {
      const sample = {
        acceleration: axes(event.acceleration, "x", "y", "z"),
        acceleration_with_gravity: axes(event.accelerationIncludingGravity, "x", "y", "z"),
        rotation_rate: axes(event.rotationRate, "alpha", "beta", "gamma"),
      };
      const during = event.timeStamp >= onset && event.timeStamp < take.end;
      if (during && Object.values(sample).some(Boolean)) take.motion.push({ time: event.timeStamp, ...sample, attitude: this.#attitude });
    };
    addEventListener("devicemotion", onMotion);
    take.stop = () => (stopCamera(), removeEventListener("devicemotion", onMotion));
    return take;
  }

  /** False only if the server looked and found none: a lost connection does not stop the task. */
  async faceIn(frames) {
    for (const frame of new Set([frames[frames.length >> 1], frames.at(-1), frames[0]])) {
      if (frame && (await this.#look(frame.jpeg))?.face !== false) return true;
    }
    return false;
  }

  async #look(body) {
    if (performance.now() < this.#offlineUntil) return null;
    try {
      return await call(this.session, "POST", "me/look", { body, timeout: LOOK_TIMEOUT_MS });
    } catch (failure) {
      if (!failure.status) this.#offlineUntil = performance.now() + OFFLINE_FOR_MS;
      return null;
    }
  }
}
