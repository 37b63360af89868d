// The mirrored camera picture, with boxes and advice from the server's face_check.
import { element } from "./dom.js";

/** The face's box, then the eyes'. */
export function drawBoxes(canvas, boxes) {
  const pen = canvas.getContext("2d");
  pen.lineWidth = canvas.width / 200;
  boxes.forEach((box, index) => Object.assign(pen, { strokeStyle: index ? "#ffd43b" : "#38d977" }).strokeRect(...box));
}

/** Fills `container`, and returns the function that shows a check's result. `say` translates. */
export function preview(container, camera, say = (text) => text) {
  const video = element("video", { srcObject: camera.stream, muted: true, playsInline: true, autoplay: true });
  const canvas = element("canvas");
  const advice = element("p", { className: "advice muted", role: "status" }, say("Looking for your face\u2026"));
  container.replaceChildren(element("div", { className: "preview" }, video, canvas), advice);
  let pending = { text: "", since: 0 };

  return (check) => {
    // Boxes are in the pixels of the frames sent, and a camera may give larger ones than asked.
    const scale = Math.min(1, camera.longSide / Math.max(video.videoWidth, video.videoHeight));
    [canvas.width, canvas.height] = [scale * video.videoWidth, scale * video.videoHeight];
    drawBoxes(canvas, check.boxes);
    // Advice must hold for a moment, or it would flicker at a threshold.
    const text = check.advice.map(say).join(" ") || say("Light and distance are good.");
    if (text !== pending.text) pending = { text, since: performance.now() };
    if (text !== advice.textContent && performance.now() - pending.since > 400) {
      advice.textContent = text;
      advice.className = `advice ${check.advice.length ? "warn" : "good"}`;
    }
  };
}
