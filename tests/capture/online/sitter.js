// A camera that shows the drawn participant, who looks at whatever dot or cross the page shows.
// It sends no frame while the next face is being drawn, so a slow machine cannot mislabel one.
window.sitter = { moment: {}, rests: null, stalled: false, refuses: false, follows: true };

const TARGETS = ".gazelab-dot, .gazelab-cross, #calibration-point, .validation-point";
const faces = new Map();

function wanted() {
  const box = sitter.follows && document.querySelector(TARGETS)?.getBoundingClientRect();
  const [x, y] = box ? [box.x + box.width / 2, box.y + box.height / 2] : (sitter.rests ?? [innerWidth / 2, innerHeight / 2]);
  const turn = document.querySelector(".gazelab-turn")?.style.getPropertyValue("--turn");
  const head = { "180deg": [-8, 0, 0], "0deg": [8, 0, 0], "-90deg": [0, 6, 0], "90deg": [0, -6, 0] }[turn];
  return JSON.stringify({ x: Math.round(x), y: Math.round(y), head, ...sitter.moment });
}

navigator.mediaDevices.getUserMedia = async () => {
  if (sitter.refuses) throw new DOMException("Permission denied", "NotAllowedError");
  const pen = document.createElement("canvas").getContext("2d", { alpha: false });
  [pen.canvas.width, pen.canvas.height] = sitter.frameSize;
  const stream = pen.canvas.captureStream();
  const timer = setInterval(async () => {
    if (stream.getTracks()[0].readyState === "ended") return clearInterval(timer);
    const key = wanted();
    if (!faces.has(key)) {
      faces.set(key, null);
      const png = Uint8Array.from(atob(await drawFace(key)), (letter) => letter.charCodeAt(0));
      faces.set(key, await createImageBitmap(new Blob([png])));
    } else if (faces.get(key) && !sitter.stalled) pen.drawImage(faces.get(key), 0, 0);
  }, 1000 / 15);
  return stream;
};
