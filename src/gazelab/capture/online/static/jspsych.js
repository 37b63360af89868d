// An extension and plugins for jsPsych 8. Their rows keep the field names of jsPsych's own for
// WebGazer and the virtual chinrest, so that analysis scripts written for those read them too.
import method from "./models/method.js";
import { VALIDATION_POINTS } from "./page/dots.js";
import { isLayout, layoutNow } from "./page/layout.js";
import { measureScreen, setUp } from "./page/setup.js";
import { onStage } from "./page/stage.js";
import { tracker } from "./page/tracker.js";
import { element, sleep } from "./web/dom.js";

export { wording } from "./page/stage.js";
export { tracker };

// jsPsych's ParameterType, by value: a page has it under one of several names, or none.
const [BOOL, STRING, INT, FLOAT, COMPLEX] = [0, 1, 2, 3, 13];
const DECIMALS = { x: 0, y: 0, t: 0, openness: 2, head_yaw: 1, head_pitch: 1, head_roll: 1, distance_cm: 1, error: 0 };
const WINDOW = { window_width: INT, window_height: INT };

const mapped = (object, change) => Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value, name)]));
const rounded = (sample) => mapped(sample, (value, name) => (typeof value === "number" ? Number(value.toFixed(DECIMALS[name])) : value));
const windowSize = () => ({ window_width: innerWidth, window_height: innerHeight });

/** `parameters` holds a type and a default for each name, and `data` a type. */
function about(name, parameters, data) {
  return {
    name,
    version: method.version,
    parameters: mapped(parameters, ([type, value]) => ({ type, default: value, array: Array.isArray(value) })),
    data: mapped(data, (type) => ({ type })),
  };
}

/** A plugin whose row is what `run(trial)` resolves with. */
function plugin(info, run) {
  return class {
    static info = info;

    async trial(_, trial, onLoad) {
      await Promise.resolve(); // jsPsych first has to see that this trial is asynchronous.
      onLoad();
      return run(trial);
    }
  };
}

/** Records every frame of a trial. `params.targets` are selectors of the elements whose places to keep. */
export class GazeExtension {
  static info = about("gazelab", {}, { webgazer_data: COMPLEX, webgazer_targets: COMPLEX, gaze_problems: STRING, ...WINDOW });

  constructor(jsPsych) {
    this.jsPsych = jsPsych;
  }

  /** Advice on the posture waits for the fixation cross: during a trial it would draw the eyes. */
  async initialize({ prompts = ["camera", "window", "face"] } = {}) {
    this.prompts = prompts;
  }

  on_start() {
    this.finish = () => ({ webgazer_data: [], webgazer_targets: {}, gaze_problems: "", ...windowSize() });
  }

  on_load({ targets: selectors = [] } = {}) {
    const began = performance.now(), layout = layoutNow(), size = windowSize();
    const samples = [], targets = {}, problems = new Set();
    const look = () => {
      if (tracker.problem) problems.add(tracker.problem);
      if (!isLayout(layout)) return problems.add("window");
      for (const selector of selectors.filter((each) => !targets[each])) {
        const box = this.jsPsych.getDisplayElement().querySelector(selector)?.getBoundingClientRect();
        if (box?.width && box.height) targets[selector] = box.toJSON(); // An image has no size until it has loaded.
      }
    };
    const stopListening = tracker.onSample((sample) => {
      if (sample.t < began) return;
      look();
      // The targets' places are those of the window as the trial found it.
      const withheld = isLayout(layout) ? {} : { x: null, y: null, error: null };
      samples.push(rounded({ ...sample, ...withheld, t: sample.t - began }));
    });
    const stopPrompts = tracker.showPrompts(this.prompts), timer = setInterval(look, 200);
    document.addEventListener("visibilitychange", look);
    look();
    this.finish = () => {
      stopListening();
      stopPrompts();
      clearInterval(timer);
      document.removeEventListener("visibilitychange", look);
      return { webgazer_data: samples, webgazer_targets: targets, gaze_problems: [...problems].join(" "), ...size };
    };
  }

  on_finish() {
    return this.finish();
  }
}

/** Starts the camera, and advises on light and place. `camera_error` is null unless the participant gave up. */
export const SetupPlugin = plugin(
  about("gazelab-setup", { width: [INT, 640], height: [INT, 480] },
    { camera_error: STRING, camera_width: INT, camera_height: INT, time_stamps: STRING, advice: STRING }),
  ({ width, height }) => setUp(tracker, { width, height }),
);

/** Measures the screen with a bank card, and the distance by the face. */
export const CardPlugin = plugin(about("gazelab-card", {}, { px2mm: FLOAT, view_dist_mm: FLOAT, px2deg: FLOAT }), () => measureScreen(tracker));

export const CalibratePlugin = plugin(
  about("gazelab-calibrate", { dots: [INT, 13], head_movement: [BOOL, true], dot_duration: [INT, 1500], note: [STRING, null] },
    { calibrated: BOOL, refusal: STRING, gave_up: BOOL, expected_error_px: FLOAT, dots_used: INT, frames_used: INT, ...WINDOW }),
  async (trial) => {
    try {
      const made = await tracker.calibrate({ dots: trial.dots, headMovement: trial.head_movement, dotMs: trial.dot_duration, note: trial.note });
      return { calibrated: true, expected_error_px: made.expectedPx, dots_used: made.dots, frames_used: made.frames, ...windowSize() };
    } catch (error) {
      if (!error.code) throw error;
      return { calibrated: false, refusal: error.message, gave_up: error.code === "given_up", ...windowSize() };
    }
  },
);

/** With `exclude`, a participant who does not pass is marked as `excluded`. */
export const ValidatePlugin = plugin(
  about("gazelab-validate",
    { validation_points: [INT, VALIDATION_POINTS], dot_duration: [INT, 1500], max_error_percent: [FLOAT, 10], roi_radius: [INT, 200], exclude: [BOOL, false] },
    { raw_gaze: COMPLEX, validation_points: COMPLEX, percent_in_roi: COMPLEX, average_offset: COMPLEX, samples_per_sec: FLOAT, error_px: FLOAT, passed: BOOL, excluded: BOOL, ...WINDOW }),
  async (trial) => {
    const options = { points: trial.validation_points, dotMs: trial.dot_duration, maxErrorPercent: trial.max_error_percent, roiRadius: trial.roi_radius };
    const result = await tracker.validate(options);
    return { ...result, excluded: trial.exclude && !result.passed };
  },
);

/** A cross in the middle of the window. It waits until the tracker works, and then learns its offset. */
export const FixationPlugin = plugin(
  about("gazelab-fixation", { duration: [INT, 1000], learn: [BOOL, true] },
    { learnt: BOOL, offset_x: INT, offset_y: INT, recalibrated: BOOL, gaze_problems: STRING, ...WINDOW }),
  async (trial) => {
    const row = { recalibrated: false };
    for (;;) {
      const readiness = await tracker.whenReady();
      row.recalibrated ||= readiness === "recalibrated";
      const done = await onStage(async (stage) => {
        const cross = stage.appendChild(element("div", { className: "gazelab-cross" }));
        await sleep(trial.duration);
        if (tracker.problem && readiness !== "skipped") return false;
        const box = cross.getBoundingClientRect(), [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
        const gaze = tracker.problem === "camera" ? null : tracker.sample;
        [row.offset_x, row.offset_y] = gaze?.x == null ? [null, null] : [gaze.x - x, gaze.y - y].map(Math.round);
        row.learnt = trial.learn && (await tracker.learn(x, y));
        return true;
      });
      if (done) return { ...row, gaze_problems: tracker.problem ?? "", ...windowSize() };
    }
  },
);

/**
 * A part of a timeline that calibrates and validates until the participant passes. After `attempts`
 * failures, their last validation row has `excluded: true`. `calibration` and `validation` hold the
 * two plugins' parameters.
 */
export function calibrateAndValidate({ attempts = 3, calibration = {}, validation = {} } = {}) {
  let made = 0, last = {};
  const isLast = () => made >= attempts || Boolean(last.gave_up);
  const note = () => (made ? (last.refusal ?? "That was not accurate enough. More light on your face, and sitting closer, will help.") : null);
  const counted = (row) => {
    last = row;
    row.attempt = ++made;
    return calibration.on_finish?.(row);
  };
  return {
    timeline: [
      { type: CalibratePlugin, note, ...calibration, on_finish: counted },
      { timeline: [{ type: ValidatePlugin, exclude: isLast, ...validation }], conditional_function: () => last.calibrated },
      // With nothing to validate, a row without dots records the exclusion.
      { timeline: [{ type: ValidatePlugin, exclude: true, validation_points: [] }], conditional_function: () => !last.calibrated && isLast() },
    ],
    loop_function(rows) {
      if (!isLast() && !rows.filter({ passed: true }).count()) return true;
      [made, last] = [0, {}]; // for the next time that the timeline comes here
      return false;
    },
  };
}
