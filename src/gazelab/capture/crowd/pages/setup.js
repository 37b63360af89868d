// The kind of device, the screen's size and the camera's place.
import { cardGauge } from "../web/card.js";
import { $, sleep } from "../web/dom.js";
import { ask } from "./forms.js";
import { angle, enterFullScreen, likelyDevice, measuredSetup, placement } from "./geometry.js";

const EDGES = ["top", "left", "bottom", "right"]; // where the device's top is at 0, 90, 180 and 270 degrees
const USUAL_GAP_MM = { phone: -4, tablet: 6, computer: 8 };
const POINTER_PX = 14;
const RESIZING_MS = 1500;

export async function askDevice() {
  const choices = $("device").elements.device;
  choices.value = likelyDevice();
  await ask("device");
  return choices.value;
}

export async function measure(device) {
  const gauge = cardGauge($("gauge"));
  await ask("card", backInFullScreen);
  // In the screen's own pixels, which stay the same if the page is zoomed on the next screen.
  const screenPxPerCm = gauge.pxPerCm * placement(device).zoom;
  const lens = await askLens(device);
  return measuredSetup(device, screenPxPerCm / placement(device).zoom, lens);
}

/** After Esc. A window hides the browser's zoom, by which every centimetre would then be off. */
async function backInFullScreen() {
  if (document.fullscreenElement) return;
  await enterFullScreen();
  if (document.fullscreenElement) await sleep(RESIZING_MS);
}

async function askLens(device) {
  let shownAt;
  const draw = () => {
    if (shownAt !== angle()) {
      shownAt = angle();
      $("edge").value = device === "computer" ? "top" : EDGES[shownAt / 90];
      $("along").value = 0.5;
    }
    const page = placement(device);
    const [x, y] = [$("along").value * page.width - page.left, $("along").value * page.height - page.top];
    const [left, top, turn] = {
      top: [x, POINTER_PX, 0],
      bottom: [x, innerHeight - POINTER_PX, 180],
      left: [POINTER_PX, y, 270],
      right: [innerWidth - POINTER_PX, y, 90],
    }[$("edge").value];
    Object.assign($("pointer").style, { left: `${left}px`, top: `${top}px`, rotate: `${turn}deg` });
    const gap = $("gap").valueAsNumber;
    $("gap-text").value = `${Math.abs(gap)} mm ${gap < 0 ? "inside" : "outside"} the lit screen`;
  };
  $("gap").value = USUAL_GAP_MM[device];
  $("lens").oninput = draw;
  addEventListener("resize", draw);
  draw();
  await ask("lens");
  removeEventListener("resize", draw);
  return { edge: $("edge").value, along: $("along").valueAsNumber, gapCm: $("gap").valueAsNumber / 10 };
}
