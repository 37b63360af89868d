// Which dots are shown, in which orientations, and the pulsing dot with its flashed letter.
import { element, nextPaint, unless } from "../web/dom.js";

// Few phones will turn upside down.
const ANGLES = { phone: [0, 90, 270], tablet: [0, 90, 180, 270], computer: [] };

/** Dots as {number, angle, u, v, fixed}, where u and v run from 0 to 1 between the margins. */
export function makePlan({ task, fixed_dots }, device, angleNow) {
  const possible = task.rotate ? ANGLES[device] : [];
  const angles = [angleNow, ...possible.filter((angle) => angle !== angleNow)];
  return angles
    .flatMap((angle) => {
      const fixed = fixed_dots.map(([u, v]) => ({ u, v, fixed: true }));
      const dots = [...fixed, ...Array.from({ length: task.random_dots }, randomDot)];
      return shuffled(dots).map((dot) => ({ ...dot, angle }));
    })
    .map((dot, number) => ({ ...dot, number }));
}

export const randomDot = () => ({ u: Math.random(), v: Math.random(), fixed: false });

const shuffled = (items) =>
  items.map((item) => [Math.random(), item]).sort(([a], [b]) => a - b).map(([, item]) => item);

/**
 * The plan for a screen that will not turn to `angle`. Its dots are dropped if one orientation's
 * worth is `done`, and are otherwise shown as the device is held.
 */
export function withoutAngle({ task, fixed_dots }, plan, done, angle, angleNow) {
  const open = (dot) => dot.angle === angle && !done.has(dot.number);
  if (done.size >= task.random_dots + fixed_dots.length) return plan.filter((dot) => !open(dot));
  return plan.map((dot) => (open(dot) ? { ...dot, angle: angleNow } : dot));
}

const HALF_REFRESH_MS = 8;

/**
 * Shows a dot in `container`. `onShown(time)` is called as it appears. Resolves with the letter,
 * how long that was really shown, and when the dot went, on the clock of performance.now().
 */
export async function showDot(container, left, top, task, signal, onShown = () => {}) {
  const letter = Math.random() < 0.5 ? "L" : "R";
  const [centre, flash] = [element("b"), element("span", { hidden: true }, letter)];
  const dot = element("div", { className: "dot" }, element("i"), centre, flash);
  Object.assign(dot.style, { left: `${left}px`, top: `${top}px` });
  const paintAt = async (time) => {
    for (;;) {
      const now = await unless(signal, nextPaint()); // A hidden page is never painted.
      if (now >= time - HALF_REFRESH_MS) return now;
    }
  };
  try {
    const onset = await paintAt(0);
    container.append(dot);
    onShown(onset);
    const flashed = await paintAt(onset + task.dot_ms - task.letter_ms);
    [centre.hidden, flash.hidden] = [true, false];
    const end = await paintAt(flashed + task.letter_ms);
    return { letter, letterMs: end - flashed, end };
  } finally {
    dot.remove();
  }
}
