// The instructions, the practice and the dots.
import { $, sleep, unless } from "../web/dom.js";
import { call } from "./api.js";
import { ask, tell } from "./forms.js";
import { angle, enterFullScreen, locate } from "./geometry.js";
import { makePlan, randomDot, showDot, withoutAngle } from "./dots.js";
import { Sensors } from "./sensors.js";
import { askDevice, measure } from "./setup.js";
import { askLetter, Interrupted, notice, Watch } from "./stage.js";
import { storage } from "./session.js";

const SAMPLE_GAP_MS = 600;
const ANSWER_MS = 1200;
const REMINDER = { text: "Keep moving your head, or your device.", swaying: true };

/** Resolves once every dot of the session's plan is in the storage. */
export async function record(session) {
  const done = new Set((await storage.dots()).map((dot) => dot.number));
  if (session.plan?.every((dot) => done.has(dot.number))) return;
  navigator.storage?.persist?.();
  const device = session.setup?.device ?? (await askDevice());
  const sensors = new Sensors(session);
  try {
    await sensors.showPreview("Check the picture", "Sit in good light, with your whole face in view. This picture is not stored.");
    session.setup ??= await measure(device);
    await storage.save(session);
    if (!session.plan) await instruct(session, sensors);
    const { task } = session.study;
    const left = (session.plan ?? makePlan(session.study, device, angle())).length - done.size;
    $("ready-text").textContent = `There are ${left} dots to go: about ${Math.ceil((left * (task.dot_ms + ANSWER_MS)) / 60_000)} min. You can pause at any time.`;
    await ask("ready", enterFullScreen);
    session.plan ??= makePlan(session.study, device, angle());
    await storage.save(session);
    await new MainRun(session, sensors, done).run();
  } finally {
    sensors.close();
    if (document.fullscreenElement) document.exitFullscreen();
  }
}

async function instruct(session, sensors) {
  const { task } = session.study;
  const samples = new AbortController();
  const watched = ask("watch");
  (async () => {
    for (;;) {
      const { u, v } = randomDot();
      const room = $("sample");
      await showDot(room, 40 + u * (room.clientWidth - 80), 40 + v * (room.clientHeight - 80), task, samples.signal);
      await sleep(SAMPLE_GAP_MS);
    }
  })().catch(() => {});
  await watched;
  samples.abort();
  $("practise").textContent = task.practice_dots ? "Practise" : "Continue";
  await ask("reply", enterFullScreen);
  await new Practice(session, sensors).run();
}

/** Shows each of `next()` until it is answered correctly with a face in view. */
class Run {
  /** The notice to count down under before the next dot, or null while the dots flow. */
  lead = {};

  constructor(session, sensors) {
    Object.assign(this, { session, sensors, task: session.study.task });
  }

  async run() {
    this.watch = new Watch();
    this.sensors.onended = () => this.watch.pause();
    if (!this.sensors.isOpen) this.watch.pause(); // lost on an earlier screen
    try {
      for (let dot; (dot = this.next()); ) {
        await this.#step(dot).catch((error) => {
          if (!(error instanceof Interrupted)) throw error;
          this.lead ??= {};
        });
      }
    } finally {
      this.watch.close();
    }
  }

  async #step(dot) {
    if (this.watch.paused) return this.#rest();
    if ((dot.angle ?? angle()) !== angle()) return this.turn(dot);
    const { signal } = this.watch;
    if (this.lead) await notice(this.lead, this.task.countdown_s, signal);
    this.lead = null;
    const margin = this.task.margin_px;
    const [x, y] = [margin + dot.u * (innerWidth - 2 * margin), margin + dot.v * (innerHeight - 2 * margin)];
    const place = locate(this.session.setup, x, y);
    if (place) await this.#attempt(dot, x, y, place, signal);
    else await this.#measureAgain(signal);
  }

  async #attempt(dot, x, y, place, signal) {
    let take, shown, reply, face;
    try {
      shown = await showDot($("stage"), x, y, this.task, signal, (onset) => (take = this.sensors.record(onset, this.task)));
      take.end = Math.min(take.end, shown.end);
      face = take.frames.length ? this.sensors.faceIn([...take.frames]) : null;
      reply = await askLetter(...this.progress(), signal);
    } finally {
      take?.stop();
    }
    const reactionMs = Math.max(Math.round(reply.time - shown.end), 0);
    if (reply.answer !== shown.letter) {
      const unsure = reply.answer === "unsure";
      this.lead = { text: `${unsure ? "" : "Not quite. "}The letter was ${shown.letter}. The dot will come again.` };
      return this.missed(dot, { reason: unsure ? "unsure" : "wrong", reaction_ms: reactionMs });
    }
    if (await (face ?? this.sensors.faceIn(take.frames))) return this.passed(dot, { place, take, shown, reactionMs });
    await this.missed(dot, { reason: "no_face", reaction_ms: reactionMs });
    if (!take.frames.length) this.sensors.close(); // The camera has stalled, so the preview starts it anew.
    await this.sensors.showPreview("Your face was not seen", "Keep your fingers off the camera, face a light, and have both eyes in the picture. The dot will come again.");
    this.lead = {};
  }

  async #rest() {
    this.sensors.close();
    const [done, total] = this.progress();
    $("paused-text").textContent = `The camera is off. ${done} of ${total} dots are done.`;
    await ask("paused", enterFullScreen);
    this.watch.paused = false;
    this.lead ??= {};
    await this.sensors.open();
  }

  async #measureAgain(signal) {
    await unless(signal, sleep(1000)); // A device that is turning reports its angle before its size.
    await tell("The screen has changed", "This is not the screen that you measured. Please measure it again.", "Measure");
    await enterFullScreen();
    this.session.setup = await measure(this.session.setup.device);
    await storage.save(this.session);
    this.lead = {};
  }
}

/** Needs its dots right in a row. Nothing is kept. */
class Practice extends Run {
  #inARow = 0;
  #dot = randomDot();
  lead = { text: "Practice" };

  next = () => this.#inARow < this.task.practice_dots && this.#dot;
  progress = () => [this.#inARow, this.task.practice_dots];
  missed = () => (this.#inARow = 0);

  passed() {
    this.#inARow++;
    this.#dot = randomDot();
  }
}

class MainRun extends Run {
  constructor(session, sensors, done) {
    super(session, sensors);
    this.done = done;
    this.#report();
  }

  next = () => this.session.plan.find((dot) => !this.done.has(dot.number));
  progress = () => [this.done.size, this.session.plan.length];

  async turn(dot) {
    this.lead ??= {};
    $("arrow").style.rotate = `${dot.angle - angle()}deg`;
    await unless(this.watch.signal, ask("rotate"));
    this.session.plan = withoutAngle(this.session.study, this.session.plan, this.done, dot.angle, angle());
    await storage.save(this.session);
  }

  async missed(dot, miss) {
    const misses = (this.session.misses[dot.number] ??= []);
    if (misses.length < this.session.study.max_misses) misses.push(miss);
    await storage.save(this.session);
  }

  async passed(dot, attempt) {
    const misses = this.session.misses[dot.number] ?? [];
    const body = await pack(this.session, dot, misses, attempt);
    const errors = misses.filter((miss) => miss.reason !== "no_face").length;
    const summary = { number: dot.number, reactionMs: attempt.reactionMs, errors, bytes: body.byteLength };
    while (!(await storage.keep(summary, body).then(() => true, () => false))) {
      await tell("This device is full", "Free some space on it, and try again. What you have recorded is kept.", "Try again");
      this.lead = {};
    }
    this.done.add(dot.number);
    this.#report();
    if (this.done.size % this.task.remind_every === 0) this.lead = REMINDER;
  }

  #report() {
    const [done, planned] = this.progress();
    call(this.session, "PUT", "me/progress", { json: { done, planned } }).catch(() => {});
  }
}

/** The body of the dot's upload: four bytes of length, the description, and the JPEGs. */
function pack(session, dot, misses, { place, take, shown, reactionMs }) {
  const seconds = (ms) => Math.round(ms * 10) / 10_000;
  // A camera that has just been turned may still give a frame of the old shape.
  const frames = take.frames.filter((frame) => frame.width === take.frames.at(-1).width);
  const description = new Blob([
    JSON.stringify({
      ...place,
      fixed: dot.fixed,
      onset: seconds(Date.now() - performance.now() + take.onset - session.consentedAt),
      letter: shown.letter,
      letter_ms: Math.min(Math.round(shown.letterMs * 10) / 10, 60_000),
      reaction_ms: reactionMs,
      misses,
      stamps: take.stamps,
      frames: frames.map((frame) => ({ time: seconds(frame.time - take.onset), n_bytes: frame.jpeg.size })),
      motion: take.motion.slice(0, session.study.max_motion_samples).map((sample) => ({ ...sample, time: seconds(sample.time - take.onset) })),
    }),
  ]);
  const length = new DataView(new ArrayBuffer(4));
  length.setUint32(0, description.size);
  return new Blob([length, description, ...frames.map((frame) => frame.jpeg)]).arrayBuffer();
}
