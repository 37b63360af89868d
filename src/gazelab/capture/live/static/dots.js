// Showing dots, and drawing how far the gaze was from them.
import { $, element } from "./web/dom.js";
import { present, say, screenPixels, wait } from "./stage.js";

const DOT_S = 1.5;
const TURNS = ["left", "right", "up", "down"];

/**
 * Show dots at fractions of the screen, and return what gazelab makes of them. A calibration ends
 * with a dot on which the head turns.
 */
export async function runDots(link, purpose, places) {
  const [width, height] = screenPixels();
  const dots = [];
  const showAll = async (some, beside = () => []) => {
    let last = null;
    for (const [index, place] of [...some, null].entries()) {
      const time = await present(place ? [dotAt(place), ...beside(index)] : [], last ? last.onset + DOT_S : 0);
      if (last) last.offset = time;
      if (place) dots.push((last = { onset: time, x: place[0] * width, y: place[1] * height }));
    }
  };
  await link.ask("begin_dots", { purpose });
  try {
    if (purpose === "calibrate") {
      await showAll(places.slice(0, -TURNS.length));
      await say("Keep your eyes on the next dot, and slowly turn your head as the arrow shows.");
      await wait(4);
      await showAll(places.slice(-TURNS.length), (index) => [arrow(index)]);
    } else await showAll(places);
    await say("One moment\u2026");
  } catch (error) {
    link.ask("end_dots", { dots: [] });
    throw error;
  }
  return link.ask("end_dots", { dots });
}

function dotAt([x, y]) {
  const dot = element("div", { className: "dot" });
  Object.assign(dot.style, { left: `${100 * x}%`, top: `${100 * y}%` });
  return dot;
}

/** Large enough to be seen without looking away from the dot. */
const arrow = (index) => element("div", { className: `turn ${TURNS[index]}` });

export function drawValidation(result, [width, height]) {
  const advice = {
    good: "",
    fair: " That tells large regions apart.",
    poor: " Try more light from the front, and sit closer.",
  }[result.grade];
  $("verdict").textContent = `${result.grade[0].toUpperCase()}${result.grade.slice(1)}: off by ${result.deg.toFixed(1)}\u00b0`;
  $("figures").textContent =
    `On ${result.dots.length} new dots the mean error was ${result.cm.toFixed(1)} cm, or ${result.px.toFixed(0)} pixels. ` +
    `Always answering the screen's centre would be off by ${result.centre_px.toFixed(0)}.${advice}`;
  $("result-note").textContent =
    "Rings are the dots, and specks your gaze. If all specks lie to one side, correct the offset." +
    (result.missed ? ` Your eyes were not seen on ${result.missed} more.` : "");

  const canvas = Object.assign($("misses"), { width, height });
  const pen = canvas.getContext("2d");
  const unit = width / 200;
  const circle = (x, y, radius) => (pen.beginPath(), pen.arc(x, y, radius, 0, 2 * Math.PI));
  Object.assign(pen, { lineWidth: 0.45 * unit, strokeStyle: "#1c2430", textAlign: "center", font: `${4.2 * unit}px system-ui` });
  for (const dot of result.dots) {
    pen.fillStyle = "#1d5fbf66";
    for (const [x, y] of dot.gaze) circle(x, y, 0.7 * unit), pen.fill();
    circle(dot.x, dot.y, 2.6 * unit), pen.stroke();
    pen.fillStyle = "#1c2430";
    pen.fillText(`${dot.deg.toFixed(1)}\u00b0`, dot.x, dot.y - 5 * unit);
  }
}
