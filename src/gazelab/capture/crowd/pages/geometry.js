// Where the page lies on the physical screen, and how the device is turned.

const SAME_SHAPE = 0.03;
const MAX_CUTOUT = 0.15;
// With no full screen, as on an iPhone, this share of the browser's bars is taken to be on top.
const BARS_ON_TOP_UPRIGHT = 1 / 3;

/** Degrees by which the device is turned anticlockwise. iOS reports it reliably only the old way. */
export const angle = () => ((window.orientation ?? screen.orientation?.angle ?? 0) + 360) % 360;

const screenSides = () => [screen.width, screen.height].sort((a, b) => a - b).join("x");

export const enterFullScreen = () => document.documentElement.requestFullscreen?.({ navigationUI: "hide" }).catch(() => {});

export function likelyDevice() {
  if (!matchMedia("(pointer: coarse)").matches) return "computer";
  return Math.min(screen.width, screen.height) < 600 ? "phone" : "tablet";
}

/**
 * The screen's size and the page's corner on it, in the page's pixels. No browser tells the corner
 * of a page that leaves part of the screen free, so `uncertainty` is the most it can be off.
 */
export function placement(device, knownZoom = 1) {
  let [width, height] = [screen.width, screen.height];
  const upright = innerHeight > innerWidth;
  if (device !== "computer" && upright !== height > width) [width, height] = [height, width]; // iOS never swaps them
  const ratios = [width / innerWidth, height / innerHeight];
  const full = Boolean(document.fullscreenElement) && Math.max(...ratios) / Math.min(...ratios) < 1 + MAX_CUTOUT;
  // A zoomed page has pixels of its own, which shows where it spans the screen.
  const zoom = full || (device === "phone" && upright) ? Math.min(...ratios) : Math.min(knownZoom, ...ratios);
  [width, height] = [width / zoom, height / zoom];
  const spare = [width - innerWidth, height - innerHeight];
  // In full screen, what is left out is the strip around the camera at the device's top.
  const shares = full ? [Number(angle() === 90), Number(angle() === 0)] : [0.5, upright ? BARS_ON_TOP_UPRIGHT : 1];
  const [left, top] = spare.map((length, axis) => length * shares[axis]);
  const uncertainty = Math.hypot(...spare.map((length, axis) => length * Math.max(shares[axis], 1 - shares[axis])));
  return { width, height, left, top, zoom, uncertainty };
}

/** What the card and the arrow measured. `lens` is {edge, along: 0 to 1, gapCm: outwards}. */
export function measuredSetup(device, pxPerCm, { edge, along, gapCm }) {
  const { width, height, zoom } = placement(device);
  const [widthCm, heightCm] = [width / pxPerCm, height / pxPerCm];
  const camera = {
    top: [along * widthCm, -gapCm],
    bottom: [along * widthCm, heightCm + gapCm],
    left: [-gapCm, along * heightCm],
    right: [widthCm + gapCm, along * heightCm],
  }[edge];
  const size = { width_px: Math.round(width), height_px: Math.round(height), width_cm: widthCm, height_cm: heightCm };
  return { device, zoom, angle: angle(), sides: screenSides(), screen: { ...size, camera_cm: camera } };
}

/** A point of the page in the server's terms, or null if this is not the screen that was measured. */
export function locate(setup, x, y) {
  const turns = ((setup.angle - angle() + 360) % 360) / 90;
  const sides = [setup.screen.width_px, setup.screen.height_px];
  const [width, height] = turns % 2 ? sides.reverse() : sides;
  const page = placement(setup.device, setup.zoom);
  const [xScale, yScale] = [width / page.width, height / page.height];
  if (screenSides() !== setup.sides || Math.abs(xScale / yScale - 1) > SAME_SHAPE) return null;
  const within = (value, most) => Math.min(Math.max(Math.round(value * 100) / 100, 0), most);
  return {
    device: setup.device,
    screen: setup.screen,
    quarter_turns: turns,
    x: within((page.left + x) * xScale, width),
    y: within((page.top + y) * yScale, height),
    uncertainty_px: Math.round(page.uncertainty * xScale),
  };
}
