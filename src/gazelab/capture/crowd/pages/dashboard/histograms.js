// The dashboard's two histograms.
import { element } from "../../web/dom.js";

const [WIDTH, HEIGHT, LEFT, BOTTOM, EDGE, SHARPNESS] = [480, 320, 38, 24, 10, 2];

export const spreads = ({ dot_spread, pose_spread }) => [
  histogram("Dots", "cm from the camera (+), to the participant\u2019s right and up", dot_spread, 5),
  histogram("Head poses", "Degrees from facing the camera (+), to the participant\u2019s right and up", pose_spread, 20),
];

/** `cells` are [x, y, count]. Both axes have one scale, and reach at least `reach` from 0. */
function histogram(title, caption, { step, cells }, reach) {
  const canvas = element("canvas", { width: WIDTH * SHARPNESS, height: HEIGHT * SHARPNESS, role: "img", ariaLabel: `${title}: ${caption}` });
  const pen = canvas.getContext("2d");
  pen.scale(SHARPNESS, SHARPNESS);
  const range = (axis) => cells.reduce(([low, high], cell) => [Math.min(low, cell[axis]), Math.max(high, cell[axis])], [-reach, reach]);
  const [[left, right], [low, high]] = [range(0), range(1)];
  const [width, height] = [WIDTH - LEFT - EDGE, HEIGHT - BOTTOM - EDGE];
  const scale = Math.min(width / (right - left + 4 * step), height / (high - low + 4 * step));
  const toX = (x) => LEFT + width / 2 + (x - (left + right) / 2) * scale;
  const toY = (y) => EDGE + height / 2 - (y - (low + high) / 2) * scale;

  const tick = [1, 2, 5, 10, 20, 50, 100, 200, 500].find((each) => each * scale > 36) ?? 1000;
  Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle" });
  const rule = (box, text, x, y, textAlign) => {
    Object.assign(pen, { fillStyle: "#e6e9ee" }).fillRect(...box);
    Object.assign(pen, { fillStyle: "#566173", textAlign }).fillText(text, x, y);
  };
  for (let value = -20 * tick; value <= 20 * tick; value += tick) {
    const [x, y] = [toX(value), toY(value)];
    if (x >= LEFT && x <= LEFT + width) rule([x, EDGE, 1, height], value, x, HEIGHT - BOTTOM / 2, "center");
    if (y >= EDGE && y <= EDGE + height) rule([LEFT, y, width, 1], value, LEFT - 6, y, "right");
  }

  const most = cells.reduce((count, cell) => Math.max(count, cell[2]), 0);
  const side = Math.max(step * scale, 2);
  for (const [x, y, count] of cells) {
    pen.fillStyle = `rgb(29 95 191 / ${0.25 + (0.75 * Math.log1p(count)) / Math.log1p(most)})`;
    pen.fillRect(toX(x) - side / 2, toY(y) - side / 2, side, side);
  }
  pen.fillStyle = "#b3261e";
  pen.fillRect(toX(0) - 6, toY(0) - 1, 12, 2);
  pen.fillRect(toX(0) - 1, toY(0) - 6, 2, 12);
  const legend = most ? `The darkest cell holds ${most}.` : "Nothing is uploaded yet.";
  return element("div", { className: "panel" }, element("h2", {}, title), canvas, element("p", { className: "muted" }, `${caption}. ${legend}`));
}
