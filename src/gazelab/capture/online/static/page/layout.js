// Where the page lies on the screen. A calibration holds for one layout: browsers do not tell
// reliably how a window has moved, so gaze in any other is withheld rather than guessed.

const SLACK = 0.01; // of the window's diagonal: far below the tracker's error
const CAMERA_EDGES = { 90: "left", 180: "bottom", 270: "right" };

export function layoutNow() {
  return {
    size: [innerWidth, innerHeight],
    corner: [screenX, screenY],
    pixelRatio: devicePixelRatio,
    pinch: visualViewport.scale,
    angle: screen.orientation?.angle ?? 0,
    fullscreen: Boolean(document.fullscreenElement),
  };
}

export function isLayout(then) {
  const now = layoutNow(), slack = SLACK * Math.hypot(...then.size);
  const near = (name) => now[name].every((value, axis) => Math.abs(value - then[name][axis]) <= slack);
  const same = (name) => Math.abs(now[name] / then[name] - 1) <= SLACK;
  return near("size") && near("corner") && same("pixelRatio") && same("pinch") && now.angle === then.angle;
}

/** What the worker needs to know. The camera of a phone or tablet turns with it. */
export function viewOf({ size, angle }, pxPerCm) {
  return { size, pxPerCm, cameraEdge: (matchMedia("(pointer: coarse)").matches && CAMERA_EDGES[angle]) || "top" };
}
