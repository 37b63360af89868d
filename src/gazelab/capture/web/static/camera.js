// The front camera, as JPEG frames stamped with the moment of capture.
import { element, unless } from "./dom.js";

/** It admits Safari from 16.4, so the pages may use nothing that came later. */
export const TOO_OLD = !window.OffscreenCanvas || !HTMLVideoElement.prototype.requestVideoFrameCallback;
const CLOCK_PAIRS = 15;
const FIRST_FRAME_MS = 30_000;
const REFUSALS = {
  NotAllowedError: "The camera is blocked. Allow it for this page in the browser's settings, and try again.",
  NotFoundError: "No camera was found. Connect one, and try again.",
  NotReadableError: "The camera is busy. Close other programs that use it, and try again.",
};

/**
 * Frames are unmirrored, and scaled down to `width` on their long side. With `whileHidden` they
 * keep coming behind other tabs and windows, in browsers that can do so (`camera.whileHidden`).
 * `convert(picture, time)` takes the place of the JPEG encoder: it resolves with a frame's fields. `grab` takes the picture.
 * An error's message is meant for the person. `camera.onended` is called if the camera is lost.
 */
export async function openCamera({ width = 640, height = 480, quality = 0.92, deviceId, whileHidden = false, convert, grab = (video) => createImageBitmap(video) } = {}) {
  if (!navigator.mediaDevices) throw new Error("Browsers give a camera only to https:// pages and to localhost.");
  if (TOO_OLD) throw new Error("This browser is too old. Update it, or use another one.");
  const which = deviceId ? { deviceId: { exact: deviceId } } : { facingMode: "user" };
  const stream = await navigator.mediaDevices
    .getUserMedia({ video: { width, height, frameRate: 30, ...which } })
    .catch((error) => {
      throw new Error(REFUSALS[error.name] ?? `The camera did not start: ${error.message}`);
    });
  // Safari may pause, or present no frames of, a video that is not in the page or not displayed.
  const video = element("video", { className: "camera-source", ariaHidden: "true", srcObject: stream, muted: true, playsInline: true });
  document.body.append(video);
  const [track] = stream.getVideoTracks();
  const first = await unless(AbortSignal.timeout(FIRST_FRAME_MS), video.play().then(() => nextFrame(video))).catch(() => {
    track.stop();
    video.remove();
    throw new Error("The camera gives no picture. Check that it is switched on, and try again.");
  });
  // A phone that is locked or changes apps pauses the video, and so do a keyboard's media keys.
  const playOn = () => document.hidden || video.play().catch(() => {});
  video.onpause = playOn;
  document.addEventListener("visibilitychange", playOn);
  const encoder = convert ? null : new Worker(new URL("jpeg-worker.js", import.meta.url));
  convert ??= async (picture) => {
    encoder.postMessage({ picture, longSide: camera.longSide, quality }, [picture]);
    return (await new Promise((resolve) => (encoder.onmessage = resolve))).data;
  };
  let listener = null;
  let encoding = false;
  let count = 0;

  const camera = {
    stream,
    label: track.label,
    longSide: Math.max(width, height),
    /** "capture", or "presentation" in a browser that only tells when it got the frame. */
    stamps: first.captureTime ? "capture" : "presentation",
    whileHidden: whileHidden && "MediaStreamTrackProcessor" in window && Boolean(first.captureTime),
    onended: null,
    /**
     * Calls `onFrame({jpeg, width, height, time, index})` for frames whose time `wants` accepts, in place
     * of the last listener. `time` is in ms on the clock of performance.now(). A frame that comes
     * while another is being encoded is dropped, and leaves a gap in `index`.
     * Returns the function that stops it.
     */
    listen(onFrame, wants = () => true) {
      const own = (listener = { onFrame, wants });
      return () => listener === own && (listener = null);
    },
    close() {
      listener = null;
      video.onpause = null;
      document.removeEventListener("visibilitychange", playOn);
      track.stop();
      video.remove();
      encoder?.terminate();
    },
  };
  track.onended = () => camera.onended?.();

  async function offer(time, grab) {
    const asker = listener;
    const index = count++;
    if (encoding || !asker?.wants(time)) return;
    encoding = true;
    try {
      const data = await convert(await grab(), time);
      if (data && listener === asker) asker.onFrame({ ...data, time, index });
    } finally {
      encoding = false;
    }
  }

  if (camera.whileHidden) await readTrack(track, video, offer);
  else readVideo(video, offer, grab);
  return camera;
}

const nextFrame = (video) => new Promise((resolve) => video.requestVideoFrameCallback((_, frame) => resolve(frame)));

async function readVideo(video, offer, grab) {
  for (;;) {
    const frame = await nextFrame(video);
    offer(frame.captureTime ?? frame.presentationTime, () => grab(video));
  }
}

// A track's frames do not wait for the screen to refresh, but their stamps have another origin.
// It is found by pairing the first few with the capture times that the video element reports.
async function readTrack(track, video, offer) {
  let latest, origin;
  const write = (frame) => {
    latest = frame.timestamp / 1000;
    if (origin !== undefined) offer(origin + latest, () => frame.clone());
    frame.close();
  };
  new MediaStreamTrackProcessor({ track, maxBufferSize: 1 }).readable.pipeTo(new WritableStream({ write }));
  const origins = [];
  while (origins.length < CLOCK_PAIRS) {
    const { captureTime } = await nextFrame(video);
    if (latest !== undefined) origins.push(captureTime - latest);
  }
  origin = origins.sort((a, b) => a - b)[CLOCK_PAIRS >> 1];
}
