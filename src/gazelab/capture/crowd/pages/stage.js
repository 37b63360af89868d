// The white screen of the task: notices, the answer buttons, and what interrupts them.
import { $, show, sleep, unless } from "../web/dom.js";
import { ended } from "./session.js";

const KEYS = { l: "L", arrowleft: "L", r: "R", arrowright: "R", arrowdown: "unsure", "?": "unsure" };
const READING_MS = 1500;

export class Interrupted extends Error {}

/** Ends the dot under way when its geometry changes, and also pauses when attention may be lost. */
export class Watch {
  paused = false;
  #current = new AbortController();
  #listening = new AbortController();

  constructor() {
    const on = (target, type, listener) => target.addEventListener(type, listener, { signal: this.#listening.signal });
    on(document, "visibilitychange", () => document.hidden && this.pause());
    on(document, "fullscreenchange", () => document.fullscreenElement || this.pause());
    on(document, "keydown", (event) => !$("stage").hidden && ["p", "escape"].includes(event.key.toLowerCase()) && this.pause());
    on(document, "click", ({ target }) => target.matches("#pause, [data-cancel]") && this.pause());
    on(ended, "abort", () => this.pause());
    on(window, "resize", () => this.#interrupt());
    on(window, "orientationchange", () => this.#interrupt());
    if (screen.orientation) on(screen.orientation, "change", () => this.#interrupt());
    this.paused = document.hidden;
  }

  /** Aborted, with an Interrupted, by the next interruption. */
  get signal() {
    return this.#current.signal;
  }

  pause() {
    this.paused = true;
    this.#interrupt();
  }

  close() {
    this.#listening.abort();
  }

  #interrupt() {
    const ended = this.#current;
    this.#current = new AbortController();
    ended.abort(new Interrupted());
  }
}

/** Shows `text`, and counts down under it. */
export async function notice({ text = "", swaying = false }, seconds, signal) {
  show("stage");
  $("notice-text").textContent = text;
  $("swaying").hidden = !swaying;
  $("count").textContent = "";
  $("notice").hidden = false;
  try {
    if (text && !seconds) await unless(signal, sleep(READING_MS));
    for (let left = seconds; left > 0; left--) {
      $("count").textContent = left;
      await unless(signal, sleep(1000));
    }
  } finally {
    $("notice").hidden = true;
  }
}

/** Resolves with {answer: "L", "R" or "unsure", time}. */
export async function askLetter(done, total, signal) {
  Object.assign($("progress"), { max: total, value: done });
  $("answers").hidden = false;
  const answered = new Promise((resolve) => {
    $("answers").onclick = ({ target, timeStamp }) => target.matches("button") && resolve({ answer: target.value, time: timeStamp });
    document.onkeydown = ({ key, repeat, ctrlKey, metaKey, timeStamp }) => {
      const answer = KEYS[key.toLowerCase()];
      if (answer && !repeat && !ctrlKey && !metaKey) resolve({ answer, time: timeStamp });
    };
  });
  try {
    return await unless(signal, answered);
  } finally {
    $("answers").hidden = true;
    document.onkeydown = null;
  }
}
