// gazelab's eye tracker for the browser. The default export has WebGazer's interface, and
// gazelab.d.ts describes the rest. The plugins for jsPsych are in jspsych.js.
import { webgazer } from "./page/webgazer.js";

export { wording } from "./page/stage.js";
export { tracker } from "./page/tracker.js";
export default webgazer;

// jsPsych's extension looks here, so this script can take the place of WebGazer's tag.
globalThis.webgazer ??= webgazer;
