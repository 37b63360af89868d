// The tracker as a page sees it. gazelab.d.ts documents what is public here.
import method from "../models/method.js";
import { refusal, startWorker } from "../tracker/rpc.js";
import { openCamera } from "../web/camera.js";
import { calibrate, validate } from "./dots.js";
import { isLayout, layoutNow, viewOf } from "./layout.js";
import { showPrompts, whenReady } from "./prompts.js";
import { loadStyles } from "./stage.js";

const STALLED_MS = 1500, REOPEN_MS = 4000, LASTING_MS = 1000;
const LOOK_MS = 1000 * method.tracker.LOOK_S;
const MOVED = 0.025; // radians of added error: 8 cm to the side, or 6 degrees of nodding beyond the calibration's
const EMPTY = { x: null, y: null, state: "not_seen", openness: null, head_yaw: null, head_pitch: null, head_roll: null, distance_cm: null, error: null };

// A VideoFrame spares the page's thread a copy. It is safe only where it tells how a phone is turned.
const HAS_FRAMES = "rotation" in (globalThis.VideoFrame?.prototype ?? {});
const grab = (video) => (HAS_FRAMES ? new VideoFrame(video) : createImageBitmap(video));

export class Tracker {
  sample = null;
  calibration = null;
  camera = null;
  /** What the last frame showed, as preview.js takes it. */
  check = null;
  /** The worker's time for the last frame. */
  workMs = 0;
  /** By how much each measure of the posture has left the calibration's. */
  strayed = null;
  /** The layout in which the dots were shown. */
  layout = null;

  #worker; #loading; #starting; #watchdog; #card; #fitting; #refitting;
  #listeners = new Set();
  #hasGaze = false;
  #turned = false;
  #sitting = 0;
  #tolerated = MOVED;
  #answered = 0; // when the worker last answered a frame
  #watchedSince = 0; // since when frames could be expected
  #since = { face: null, moved: null };

  load() {
    const load = async () => {
      const call = await startWorker(new URL("../tracker/worker.js", import.meta.url));
      await call("load").catch((error) => {
        call.terminate();
        throw error;
      });
      this.#worker = call;
    };
    return (this.#loading ??= loadStyles().then(load).catch((cause) => {
      this.#loading = null;
      throw Object.assign(refusal("not_loaded", "The eye tracker did not load. Check your connection, and try again."), { cause });
    }));
  }

  start(options = {}) {
    const start = async () => {
      // The download goes on while the person is asked for the camera.
      const loading = this.load();
      loading.catch(() => {});
      await loadStyles().catch(() => loading);
      const camera = await this.#open(options);
      await loading.catch((error) => {
        camera.close();
        throw error;
      });
      if (this.#starting !== starting) return camera.close();
      this.#listen(camera);
      this.#watch({ ...options, deviceId: camera.stream.getVideoTracks()[0].getSettings().deviceId });
    };
    const starting = (this.#starting ??= start().catch((error) => {
      this.#starting = null;
      throw error;
    }));
    return starting;
  }

  stop() {
    this.#watchdog?.abort();
    this.camera?.close();
    this.camera = this.sample = this.#starting = null;
  }

  #open(options) {
    return openCamera({ ...options, grab, convert: (picture, time) => this.process(picture, time) });
  }

  #listen(camera) {
    // The camera drops the frames that come while one is with the worker.
    camera.listen(() => {}, () => !document.hidden);
    [this.camera, this.#watchedSince] = [camera, performance.now()];
  }

  /** Opens the same camera again whenever it has stopped giving frames. */
  #watch(options) {
    const { signal } = (this.#watchdog = new AbortController());
    document.addEventListener("visibilitychange", () => (this.#watchedSince = performance.now()), { signal });
    const look = async () => {
      if (signal.aborted) return;
      if (!document.hidden && this.#silentMs > REOPEN_MS) {
        this.camera.close();
        const camera = await this.#open(options).catch(() => null);
        if (signal.aborted) camera?.close();
        else if (camera) this.#listen(camera);
      }
      setTimeout(look, LASTING_MS);
    };
    look();
  }

  get #silentMs() {
    return performance.now() - Math.max(this.#answered, this.#watchedSince);
  }

  onSample(listener) {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  async process(source, time = null) {
    const picture = source instanceof ImageBitmap || (HAS_FRAMES && source instanceof VideoFrame) ? source : await createImageBitmap(source);
    if (!this.#worker) await this.load();
    const result = await this.#worker("process", [picture, time === null ? null : time / 1000], [picture]);
    const sample = { t: time, ...EMPTY, ...result.sample };
    [this.check, this.workMs, this.strayed, this.#turned] = [result.check, result.workMs, result.moved, result.turned];
    if (document.hidden || !this.#hasGaze || this.#isMisplaced) sample.x = sample.y = sample.error = null;
    const now = (this.#answered = performance.now());
    const holds = { face: sample.state === "not_seen", moved: Math.hypot(...(result.moved ?? [])) > this.#tolerated };
    for (const name in holds) this.#since[name] = holds[name] ? (this.#since[name] ?? now) : null;
    this.sample = sample;
    for (const listener of [...this.#listeners]) {
      try {
        listener(sample);
      } catch (error) {
        reportError(error); // One listener's fault must not cost another its data.
      }
    }
    return sample;
  }

  get #isMisplaced() {
    return this.#hasGaze && (this.#turned || !isLayout(this.layout));
  }

  get problem() {
    return this.problemOf(LASTING_MS);
  }

  /** A face that is lost or has moved counts once it has been so for this long. */
  problemOf(ms) {
    const lasts = (name) => this.#since[name] !== null && performance.now() - this.#since[name] >= ms;
    if (document.hidden) return "hidden";
    if (this.camera && this.#silentMs > STALLED_MS) return "camera";
    if (this.#isMisplaced) return "window";
    return ["face", "moved"].find(lasts) ?? null;
  }

  /** Ask no more about the present posture. The samples' `error` still tells of it. */
  acceptPosture() {
    this.#tolerated = MOVED + Math.hypot(...(this.strayed ?? []));
    this.#since.moved = null;
  }

  /** It follows the page's zoom. */
  get pxPerCm() {
    return this.#card ? this.#card / devicePixelRatio : null;
  }

  set pxPerCm(value) {
    if (value !== null) finite(value);
    this.#card = value * devicePixelRatio;
  }

  /** The capture time from which frames show a look that ends now. A slow camera's last one may be older. */
  get #lookBegan() {
    if (!this.camera) return this.sample.t - LOOK_MS;
    const now = performance.now();
    return Math.max(Math.min(now - LOOK_MS, this.sample.t), now - 2 * LOOK_MS);
  }

  async learn(x, y) {
    finite(x, y);
    return Boolean(this.sample) && !this.#isMisplaced && this.#worker("learn", [[x, y], this.#lookBegan / 1000]);
  }

  async teach(x, y, { since, place = [x, y] } = {}) {
    finite(x, y);
    if (!this.sample) return 0;
    if (this.layout && !isLayout(this.layout)) this.forget();
    this.layout ??= layoutNow();
    return this.#worker("label", [{ target: [x, y], place, sitting: this.#sitting, since: (since ?? this.#lookBegan) / 1000 }]);
  }

  /** Later looks at the same places count as new ones. */
  newSitting() {
    this.#sitting++;
  }

  /** One fit runs at a time, and all that are asked for meanwhile share the next. */
  fit() {
    if (!this.#fitting) return (this.#fitting = this.#fit().finally(() => (this.#fitting = null)));
    return (this.#refitting ??= this.#fitting.catch(() => {}).then(() => {
      this.#refitting = null;
      return this.fit();
    }));
  }

  async #fit() {
    const layout = this.layout;
    if (!layout) throw refusal("too_few", "Open eyes were seen on too few dots.");
    const hadGaze = this.#hasGaze;
    this.#hasGaze = true;
    try {
      const made = await this.#worker("fit", [viewOf(layout, this.pxPerCm)]);
      if (this.layout !== layout) throw refusal("cleared", "The calibration was cleared while it was being made.");
      this.calibration = made;
    } catch (error) {
      if (this.layout === layout) this.#hasGaze = hadGaze;
      if (error.code === "mirrored") this.calibration = null;
      throw error;
    }
    this.#tolerated = MOVED;
    return this.calibration;
  }

  forget({ rough = false } = {}) {
    [this.calibration, this.#hasGaze, this.layout] = [null, rough, rough ? layoutNow() : null];
    this.#worker?.("forget", [rough ? viewOf(this.layout, this.pxPerCm) : null]);
  }

  calibrate(options) {
    return calibrate(this, options);
  }

  validate(options) {
    return validate(this, options);
  }

  whenReady() {
    return whenReady(this);
  }

  showPrompts(problems) {
    return showPrompts(this, problems);
  }
}

function finite(...values) {
  if (!values.every(Number.isFinite)) throw new TypeError(`gazelab needs numbers here, and was given ${values.join(", ")}.`);
}

/** A page has one camera, so the plugins and WebGazer's interface share this tracker. */
export const tracker = new Tracker();
