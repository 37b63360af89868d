// Places are CSS pixels from the window's top left. Times are ms on the clock of performance.now().

/** One frame. `x`, `y` and `error` are null unless the eyes are open and a calibration holds. */
export interface Sample {
  /** When the camera took the frame. Null for a still that was given to `process`. */
  t: number | null;
  x: number | null;
  y: number | null;
  state: "open" | "closed" | "not_seen";
  /** From 0, closed, to 1, as open as in the calibration. */
  openness: number | null;
  /** Degrees from facing the screen: to the participant's right, up, and to their right shoulder. */
  head_yaw: number | null;
  head_pitch: number | null;
  head_roll: number | null;
  /** From the eyes to the camera, for a usual lens and eyes 6.3 cm apart. */
  distance_cm: number | null;
  /** The pixels by which the gaze is expected to miss. Null while a new calibration is checked. */
  error: number | null;
}

export interface Calibration {
  /** The mean error in the calibration's posture, from dots that were left out of the fit. */
  expectedPx: number;
  dots: number;
  dotsRejected: number;
  frames: number;
  distanceCm: number;
}

/** The fields of jsPsych's validation plugin, and a verdict. */
export interface Validation {
  raw_gaze: { x: number; y: number; dx: number; dy: number; t: number }[][];
  validation_points: [number, number][];
  percent_in_roi: number[];
  average_offset: { x: number | null; y: number | null; r: number | null }[];
  samples_per_sec: number | null;
  error_px: number | null;
  passed: boolean;
  window_width: number;
  window_height: number;
}

/** The tab is hidden, the camera has stopped, the window has changed, no face is seen, or it has moved far. */
export type Problem = "hidden" | "camera" | "window" | "face" | "moved";

/** Its message is fit for the participant. */
export interface Refusal extends Error {
  code: "not_loaded" | "too_few" | "not_followed" | "mirrored" | "cleared" | "given_up";
}

export interface Tracker {
  readonly sample: Sample | null;
  readonly calibration: Calibration | null;
  readonly problem: Problem | null;
  /** The worker's time for the last frame. */
  readonly workMs: number;
  /** The screen's scale. Set it before a calibration, if it is known. */
  pxPerCm: number | null;

  /** Downloads the models, without the camera. `start` does it too. */
  load(): Promise<void>;
  /** Opens the camera and tracks until `stop`. An error's message is fit for the participant. */
  start(options?: { width?: number; height?: number; deviceId?: string }): Promise<void>;
  stop(): void;
  /** Calls `listener` for each frame. Returns the function that ends it. */
  onSample(listener: (sample: Sample) => void): () => void;

  /** Shows dots over the page, and replaces the calibration. Rejects with a `Refusal`. */
  calibrate(options?: { dots?: 5 | 9 | 13; headMovement?: boolean; dotMs?: number; introduce?: boolean; note?: string }): Promise<Calibration>;
  /** Shows other dots, at percentages of the window. The limit is a percentage of its diagonal. */
  validate(options?: { points?: [number, number][]; dotMs?: number; maxErrorPercent?: number; roiRadius?: number; introduce?: boolean }): Promise<Validation>;
  /** Call it at the end of a look at a known place. Resolves with whether there were open eyes to learn the offset from. */
  learn(x: number, y: number): Promise<boolean>;
  /** If there is a `problem`, covers the page and helps the participant until it is gone. */
  whenReady(): Promise<"ready" | "recalibrated" | "skipped">;
  /** Shows a line at the top while one of these problems lasts. Returns the function that ends it. */
  showPrompts(problems?: Problem[]): () => void;

  /**
   * For a calibration of your own. Marks the frames of the last 0.25 s, or those captured `since` a
   * time in the last 3 s, as looks at this place. Resolves with their number.
   */
  teach(x: number, y: number, options?: { since?: number }): Promise<number>;
  /** Makes a calibration from all that was taught. Rejects with a `Refusal`. */
  fit(): Promise<Calibration>;
  /** Drops the calibration and what was taught. */
  forget(): void;
  /** Tracks a picture of your own, in place of the camera's. An ImageBitmap or a VideoFrame is used up. */
  process(picture: ImageBitmapSource, time?: number | null): Promise<Sample>;
}

export const tracker: Tracker;

/** Translations of what participants read, by the English sentence. */
export const wording: Record<string, string>;

export type Prediction = Sample & { x: number; y: number; t: number };

export interface WebGazer {
  params: Record<string, unknown>;
  begin(): Promise<WebGazer>;
  end(): WebGazer;
  stopVideo(): WebGazer;
  pause(): WebGazer;
  resume(): Promise<WebGazer>;
  isReady(): boolean;
  detectCompatibility(): boolean;
  getTracker(): { name: string; readonly predictionReady: boolean };
  getCurrentPrediction(): Promise<Prediction | null>;
  setGazeListener(listener: (prediction: Prediction | null, elapsedMs: number) => void): WebGazer;
  clearGazeListener(): WebGazer;
  recordScreenPosition(x: number, y: number, type?: "click" | "move"): WebGazer;
  addMouseEventListeners(): WebGazer;
  removeMouseEventListeners(): WebGazer;
  clearData(): Promise<void>;
  showVideo(on: boolean): WebGazer;
  showVideoPreview(on: boolean): WebGazer;
  showFaceOverlay(on: boolean): WebGazer;
  showFaceFeedbackBox(on: boolean): WebGazer;
  showPredictionPoints(on: boolean): WebGazer;
  setVideoViewerSize(width: number, height: number): WebGazer;
  setCameraConstraints(constraints: { video?: MediaTrackConstraints }): Promise<void>;
  /** These four are accepted, and do nothing. */
  setRegression(name: string): WebGazer;
  setTracker(name: string): WebGazer;
  applyKalmanFilter(on: boolean): WebGazer;
  saveDataAcrossSessions(on: boolean): WebGazer;
  /** gazelab's own: resolves when all that was recorded has been fitted and checked. */
  calibrated(): Promise<Calibration | null>;
  /** gazelab's own: the problems that the participant is told of. At first "camera" and "window". */
  showPrompts(problems: Problem[]): WebGazer;
}

declare const webgazer: WebGazer;
export default webgazer;
