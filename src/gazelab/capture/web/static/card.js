// The screen's scale, from a bank card held against it.
import { element } from "./dom.js";

const LONG_CM = 8.56;
const SHORT_CM = 5.398;
const STEP = 0.1;

/** Fills `container`. The result's `pxPerCm` is in CSS pixels and follows the controls. */
export function cardGauge(container, pxPerCm = matchMedia("(pointer: coarse)").matches ? 58 : 44) {
  const card = element("div", { className: "bank-card" });
  const slider = element("input", { type: "range", min: 12, max: 110, step: STEP, ariaLabel: "Size of the card" });
  slider.value = pxPerCm;
  const draw = () => {
    // A phone is narrower than a card is long.
    const upright = innerWidth < 600 && innerHeight > innerWidth;
    const [width, height] = upright ? [SHORT_CM, LONG_CM] : [LONG_CM, SHORT_CM];
    card.classList.toggle("upright", upright);
    card.style.width = `${width * slider.value}px`;
    card.style.height = `${height * slider.value}px`;
  };
  const nudge = (text, ariaLabel, steps) =>
    element("button", { type: "button", ariaLabel, onclick: () => (slider.stepUp(steps), draw()) }, text);
  slider.oninput = draw;
  addEventListener("resize", draw);
  // The controls stand above the card, so that they stay put while it grows.
  container.replaceChildren(
    element("div", { className: "card-controls" }, nudge("\u2212", "Smaller", -2), slider, nudge("+", "Larger", 2)),
    element("div", { className: "card-room" }, card),
  );
  draw();
  return {
    get pxPerCm() {
      return slider.valueAsNumber;
    },
  };
}
