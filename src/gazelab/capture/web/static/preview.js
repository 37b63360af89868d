// The mirrored camera picture, with boxes and advice from the server's face_check.
import { element } from "./dom.js";

/** Fills `container`, and returns the function that shows a check's result. */
export function preview(container, camera) {
  const video = element("video", { srcObject: camera.stream, muted: true, playsInline: true, autoplay: true });
  const canvas = element("canvas");
  const advice = element("p", { className: "advice muted", role: "status" }, "Looking for your face\u2026");
  container.replaceChildren(element("div", { className: "preview" }, video, canvas), advice);
  let pending = { text: "", since: 0 };

  return (check) => {
    [canvas.width, canvas.height] = [video.videoWidth, video.videoHeight];
    const pen = canvas.getContext("2d");
    pen.lineWidth = canvas.width / 220;
    check.boxes.forEach((box, index) => {
      pen.strokeStyle = index ? "#ffd43b" : "#38d977";
      pen.strokeRect(...box);
    });
    // Advice must hold for a moment, or it would flicker at a threshold.
    const text = check.advice.join(" ") || "Light and distance are good.";
    if (text !== pending.text) pending = { text, since: performance.now() };
    if (text !== advice.textContent && performance.now() - pending.since > 400) {
      advice.textContent = text;
      advice.className = `advice ${check.advice.length ? "warn" : "good"}`;
    }
  };
}
