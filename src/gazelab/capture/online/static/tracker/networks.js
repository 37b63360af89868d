// The face networks, run by LiteRT.js on one CPU thread: gazelab.camera.face.detector and .mesh.
import method from "../models/method.js";
import { Tensor, loadAndCompile, loadLiteRt } from "../vendor/litert/index.js";
import { Box, cut, resample, sampleMap, transform } from "./crop.js";
import { clip, dot, range, sum } from "./numbers.js";

const { SIZE, FEATURE_STRIDE, WINDOW, MARGIN, EYE_POINTS, CORNERS } = method.mesh;

export async function startRuntime() {
  const folder = new URL("../vendor/litert/", import.meta.url).href;
  self.Module = { locateFile: (name) => folder + name, printErr() {} };
  // The runtime would wake a laptop's fast GPU, only to leave it idle.
  Object.defineProperty(navigator, "gpu", { value: { requestAdapter: () => ({ features: new Set(), limits: {}, requestDevice: () => null }) } });
  await loadLiteRt(folder);
}

export async function modelFile(name) {
  const response = await fetch(new URL(`../models/${name}`, import.meta.url));
  if (!response.ok) throw new Error(`${response.url} gave the status ${response.status}.`);
  return response.arrayBuffer();
}

/** Resolves with an async function from flat inputs to flat outputs. */
export async function network(file) {
  const model = await loadAndCompile(new Uint8Array(file), { accelerator: "wasm", cpuOptions: { numThreads: 1 } });
  const shapes = model.getInputDetails().map((input) => input.shape);
  return async (...inputs) => {
    const tensors = inputs.map((values, index) => new Tensor(values, shapes[index]));
    const outputs = await model.run(tensors);
    const values = outputs.map((tensor) => tensor.toTypedArray());
    for (const tensor of [...tensors, ...outputs]) tensor.delete();
    return values;
  };
}

/** A BlazeFace network, as a function from a frame to a levelled box around each face. */
export function faceDetector(run, [size, grids]) {
  const anchors = grids.flatMap(([n, each]) =>
    range(n * n * each).map((index) => {
      const cell = Math.floor(index / each);
      return [cell % n, Math.floor(cell / n)].map((place) => ((place + 0.5) * size) / n);
    }),
  );
  return async (image) => {
    const scale = size / Math.max(image.width, image.height);
    const [width, height] = [image.width, image.height].map((side) => Math.max(Math.round(side * scale), 1));
    const corner = [(size - width) >> 1, (size - height) >> 1];
    const small = resample(image, [image.width / width, 0, 0, 0, image.height / height, 0], width, height, 2, false);
    const square = new Float32Array(3 * size * size).fill(-1);
    for (let row = 0; row < height; row++) {
      const start = 3 * ((corner[1] + row) * size + corner[0]);
      for (let k = 0; k < 3 * width; k++) square[start + k] = small[3 * width * row + k] / 127.5 - 1;
    }
    const [regressions, logits] = await run(square);
    const stride = regressions.length / logits.length;
    let found = [];
    logits.forEach((weight, index) => {
      if (weight <= 0) return;
      // Pairs for the centre, the size and the two eyes. All but the size count from the anchor.
      const shift = (k) => (k >> 1 === 1 ? 0 : anchors[index][k % 2] - corner[k % 2]);
      found.push({ weight, points: range(8).map((k) => (regressions[index * stride + k] + shift(k)) / scale) });
    });
    const boxes = [];
    found.sort((a, b) => b.weight - a.weight);
    while (found.length) {
      const best = found[0].points;
      const reach = Math.abs(Math.max(best[2], best[3])) / 2;
      const same = found.filter(({ points }) => Math.hypot(points[0] - best[0], points[1] - best[1]) <= reach);
      const weights = same.map((each) => each.weight);
      const [x, y, w, h, eyeX, eyeY, otherX, otherY] = range(8).map((k) => dot(weights, same.map((each) => each.points[k])) / sum(weights));
      boxes.push(new Box(x, y, method.detector.MESH_MARGIN * Math.max(w, h), Math.atan2(otherY - eyeY, otherX - eyeX)));
      found = found.filter((each) => !same.includes(each));
    }
    return boxes;
  };
}

/**
 * A function from a frame and a box to the face in it, or null. Points are in frame pixels: `mesh`
 * has 468 with depth, and each of the `eyes` has its 71 `EYE_POINTS` and then the iris's centre and rim.
 */
export function faceMesher(trunk, eyeHeads) {
  const crop = new Float32Array(3 * SIZE * SIZE);
  return async (image, box) => {
    const toFrame = box.matrix(SIZE);
    cut(image, toFrame, SIZE, SIZE, crop);
    for (let k = 0; k < crop.length; k++) crop[k] *= 1 / 255;
    const [coarse, [logit], features] = await trunk(crop);
    if (logit < 0) return null;
    const cell = (index) => [coarse[3 * index] / FEATURE_STRIDE, coarse[3 * index + 1] / FEATURE_STRIDE];
    const windows = EYE_POINTS.map((points, eye) => eyeWindow(points.map(cell), CORNERS[eye].map(cell)));
    const outputs = await eyeHeads(...windows.map((window) => windowOf(features, window)));
    const eyes = windows.map((window, eye) => {
      // The heads answer in input pixels from their window's corner.
      const values = [...outputs[2 * eye], ...outputs[2 * eye + 1]];
      return range(values.length / 2).map((k) => {
        const [x, y] = transform(window, values[2 * k] / FEATURE_STRIDE, values[2 * k + 1] / FEATURE_STRIDE);
        return transform(toFrame, x * FEATURE_STRIDE, y * FEATURE_STRIDE);
      });
    });
    const mesh = range(coarse.length / 3).map((k) => {
      const [x, y] = transform(toFrame, coarse[3 * k], coarse[3 * k + 1]);
      return [x, y, (coarse[3 * k + 2] * box.side) / SIZE];
    });
    const next = levelledBounds(mesh, mesh[CORNERS[0][0]], mesh[CORNERS[1][1]]);
    return { mesh, eyes, box: new Box(next.x, next.y, MARGIN * Math.max(next.width, next.height), next.angle) };
  };
}

/** The points' bounds along the line from `start` to `end`. */
export function levelledBounds(points, start, end) {
  const angle = Math.atan2(end[1] - start[1], end[0] - start[0]);
  const cos = Math.cos(angle), sin = Math.sin(angle);
  let left = Infinity, right = -Infinity, top = Infinity, bottom = -Infinity;
  for (const point of points) {
    const along = cos * point[0] + sin * point[1], across = cos * point[1] - sin * point[0];
    left = Math.min(left, along);
    right = Math.max(right, along);
    top = Math.min(top, across);
    bottom = Math.max(bottom, across);
  }
  const u = (left + right) / 2, v = (top + bottom) / 2;
  return { x: u * cos - v * sin, y: u * sin + v * cos, width: right - left, height: bottom - top, angle };
}

/** The map from an eye head's window to the feature map. */
function eyeWindow(points, corners) {
  const { x, y, width, height, angle } = levelledBounds(points, ...corners);
  const [cos, sin] = [Math.cos, Math.sin].map((f) => (f(angle) * MARGIN) / WINDOW);
  const row = (a, b, middle) => [a, b, middle - ((a + b) * WINDOW) / 2];
  return [...row(cos * width, -sin * height, x), ...row(sin * width, cos * height, y)];
}

function windowOf(features, window) {
  const side = SIZE / FEATURE_STRIDE, depth = features.length / side ** 2;
  const out = new Float32Array(WINDOW * WINDOW * depth);
  for (let k = 0; k < WINDOW * WINDOW; k++) {
    const [x, y] = transform(window, k % WINDOW, Math.floor(k / WINDOW));
    sampleMap(features, side, depth, clip(x, 0, side - 1), clip(y, 0, side - 1), out, k * depth);
  }
  return out;
}
