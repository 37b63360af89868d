// The live view: the gaze dot, the heat map, the pace and the drowsiness alarm.
import { $ } from "./web/dom.js";

const COLUMNS = 128;
const BLUR = 0.025; // of the screen's width
const FADE_S = 20;
const REDRAW_S = 0.1;
const RAMP = [[40, 90, 220, 0], [40, 190, 190, 150], [250, 220, 50, 200], [220, 40, 30, 220]];
const LEVELS = {
  unknown: "Alertness not yet known",
  alert: "Alert",
  questionable: "Getting tired",
  drowsy: "Drowsy",
  microsleep: "Microsleep",
};

const setText = (id, text) => $(id).textContent !== text && ($(id).textContent = text);

const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

/** `size` is the screen in pixels. */
export function liveView(size, pxPerCm, calibrated) {
  const heat = heatMap($("heat"), size[1] / size[0]);
  const recent = [];
  let speaker;
  let beeped = 0;

  function beep(time) {
    if (!$("sound").checked || time - beeped < 1) return;
    beeped = time;
    speaker ??= new AudioContext();
    const tone = new OscillatorNode(speaker, { frequency: 880 });
    tone.connect(new GainNode(speaker, { gain: 0.2 })).connect(speaker.destination);
    tone.start();
    tone.stop(speaker.currentTime + 0.3);
  }

  function update({ time, gaze, check, ringing }) {
    if (ringing && $("stage").hidden) beep(time);
    setText("recording-state", check.face ? "" : check.advice[0]);
    if ($("live").hidden) return;
    // In a window, the page does not know where on the screen it is.
    const placed = gaze.x !== null && Boolean(document.fullscreenElement);
    $("gaze-dot").hidden = !placed;
    $("full-screen").hidden = Boolean(document.fullscreenElement);
    if (placed) {
      const place = [gaze.x / size[0], gaze.y / size[1]];
      const [x, y] = place.map((share) => Math.min(Math.max(share, 0), 1));
      $("gaze-dot").style.translate = `${100 * x}vw ${100 * y}vh`;
      heat.add(time, ...place);
    }
    $("live").classList.toggle("ringing", ringing);
    const tracking = calibrated ? "Tracking." : "Tracking roughly, with no calibration.";
    const state = gaze.state === "closed" ? "Eyes closed." : gaze.off_screen ? "Looking off the screen." : tracking;
    setText("state", check.face ? state : check.advice[0]);
    setText("alertness", `${LEVELS[gaze.alertness]}.`);
    setText("perclos", gaze.perclos === null ? "" : `Eyes shut ${(100 * gaze.perclos).toFixed(0)}% of the last minute (PERCLOS)`);

    recent.push({ time, error: gaze.error, delay: performance.now() - 1000 * time });
    if (time - recent[0].time < 1) return;
    const rate = (recent.length - 1) / (time - recent[0].time);
    const delay = median(recent.map((frame) => frame.delay));
    const error = median(recent.map((frame) => frame.error).filter((px) => px !== null));
    setText("expected", error === undefined ? "" : `Expected error ${(error / pxPerCm).toFixed(1)} cm.`);
    setText("pace", `${rate.toFixed(0)} frames a second, ${delay.toFixed(0)} ms from camera to page`);
    recent.length = 0;
  }

  /** Nothing that the last frame said holds any longer. */
  function stalled(text) {
    for (const id of ["state", "recording-state"]) setText(id, text);
    for (const id of ["expected", "pace", "perclos"]) setText(id, "");
    setText("alertness", `${LEVELS.unknown}.`);
    $("gaze-dot").hidden = true;
    recent.length = 0;
  }

  return { update, stalled, clear: heat.clear };
}

function heatMap(canvas, aspect) {
  const rows = Math.round(COLUMNS * aspect);
  const pen = Object.assign(canvas, { width: COLUMNS, height: rows }).getContext("2d");
  const picture = pen.createImageData(COLUMNS, rows);
  const density = new Float32Array(COLUMNS * rows);
  const bell = (length, centre) =>
    Array.from({ length }, (_, cell) => Math.exp(-0.5 * ((cell + 0.5 - centre) / (BLUR * COLUMNS)) ** 2));
  let drawn = 0;

  function draw(fade) {
    // The floor keeps one stray frame from filling the whole scale.
    const peak = density.reduce((most, value) => Math.max(most, value), 10);
    density.forEach((value, cell) => {
      const level = Math.min(value / peak, 0.999) * (RAMP.length - 1);
      const [low, high] = [RAMP[Math.floor(level)], RAMP[Math.floor(level) + 1]];
      for (let c = 0; c < 4; c++) picture.data[4 * cell + c] = low[c] + (high[c] - low[c]) * (level % 1);
      density[cell] = value * fade;
    });
    pen.putImageData(picture, 0, 0);
  }

  return {
    add(time, x, y) {
      const [across, down] = [bell(COLUMNS, x * COLUMNS), bell(rows, y * rows)];
      down.forEach((weight, row) => {
        if (weight > 1e-3) across.forEach((other, column) => (density[row * COLUMNS + column] += weight * other));
      });
      if (time - drawn < REDRAW_S) return;
      draw(Math.exp((drawn - time) / FADE_S));
      drawn = time;
    },
    clear: () => (density.fill(0), draw(1)),
  };
}
