// The pulsing dot and its flashed letter.
import { element, nextPaint, unless } from "../web/dom.js";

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
