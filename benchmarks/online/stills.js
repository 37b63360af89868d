// A camera that shows stills, and a participant who calibrates and is tracked through `webgazer`.
const pen = document.createElement("canvas").getContext("2d", { alpha: false });
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
let picture, video;

/** Resolves with a prediction for the picture, once it has been before the camera for `ms`. */
async function show(address, ms) {
  picture = await createImageBitmap(await (await fetch(address)).blob());
  if (!video) return;
  for (let frame = 0; frame < 3; frame++) await new Promise((resolve) => video.requestVideoFrameCallback(resolve));
  await sleep(ms);
  if (!webgazer.calibrated) {
    // WebGazer's next result may be of a frame that it took earlier, and the one after is not.
    await nextResult();
    return nextResult();
  }
  const shown = performance.now(), { tracker } = await import("./gazelab/gazelab.js");
  while (!(tracker.sample?.t > shown)) await sleep(5);
  return webgazer.getCurrentPrediction();
}

const nextResult = () => new Promise((resolve) => webgazer.setGazeListener(resolve));

async function begin(first) {
  await show(first.address);
  [pen.canvas.width, pen.canvas.height] = [picture.width, picture.height];
  const stream = pen.canvas.captureStream();
  setInterval(() => pen.drawImage(picture, 0, 0), 1000 / 30);
  navigator.mediaDevices.getUserMedia = async () => stream;
  video = Object.assign(document.createElement("video"), { srcObject: stream, muted: true, width: 8 });
  document.body.append(video);
  await video.play();
  webgazer.saveDataAcrossSessions(false).applyKalmanFilter(false).showPredictionPoints(false);
  await webgazer.begin();
  webgazer.removeMouseEventListeners().showVideoPreview(false);
}

/** As in jsPsych's plugin, the eyes get time to reach each dot. */
async function calibrate(stills) {
  if (!video) await begin(stills[0]);
  await webgazer.clearData();
  let last;
  for (const { address, x, y } of stills) {
    await show(address, last?.x === x && last.y === y ? 0 : 300);
    webgazer.recordScreenPosition(x, y, "click");
    last = { x, y };
  }
  await webgazer.calibrated?.();
}

async function track(stills) {
  const points = [];
  for (const { address } of stills) {
    const prediction = await show(address, 0);
    points.push(prediction ? [prediction.x, prediction.y] : [NaN, NaN]);
  }
  return points;
}

window.participant = { calibrate, track };
