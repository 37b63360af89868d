// Turned, scaled cut-outs of a frame, as in gazelab.camera.face.crop.
// A frame is an ImageData. A matrix is six numbers: the two rows of a map into the frame.
import method from "../models/method.js";

const { SPARSE_STEP, HUGE_STEP } = method.crop;

/** A square in the frame, turned clockwise by `angle` radians. */
export class Box {
  constructor(x, y, side, angle) {
    Object.assign(this, { x, y, side, angle });
  }

  /** How far this differs from another in place and size, in the other's sides. */
  apart(other) {
    return Math.hypot(this.x - other.x, this.y - other.y, (this.side - other.side) / 2) / other.side;
  }

  matrix(size) {
    const [cos, sin] = [Math.cos, Math.sin].map((f) => (this.side / size) * f(this.angle));
    return [cos, -sin, this.x - (size / 2) * (cos - sin), sin, cos, this.y - (size / 2) * (sin + cos)];
  }
}

export const transform = (m, x, y) => [m[0] * x + m[1] * y + m[2], m[3] * x + m[4] * y + m[5]];

/** RGB levels of the frame through `matrix`. A large face is sampled densely and averaged. */
export function cut(image, matrix, width, height, out) {
  const step = Math.hypot(matrix[0], matrix[3]);
  return resample(image, matrix, width, height, step < SPARSE_STEP ? 1 : 2, step >= HUGE_STEP, out);
}

/** Each pixel is the mean of `factor` x `factor` samples, rounded as OpenCV rounds. */
export function resample(image, matrix, width, height, factor, nearest, out = new Float32Array(3 * width * height)) {
  const { data, width: stride } = image;
  const lastX = image.width - 1, lastY = image.height - 1, share = 1 / (factor * factor);
  const a = matrix[0] / factor, b = matrix[1] / factor, c = matrix[2] + (a + b - 1) / 2;
  const d = matrix[3] / factor, e = matrix[4] / factor, f = matrix[5] + (d + e - 1) / 2;
  const pixels = new Int32Array(data.buffer, data.byteOffset, stride * image.height);
  out.fill(0);
  for (let row = 0; row < height * factor; row++) {
    const start = 3 * width * ((row / factor) | 0);
    for (let column = 0; column < width * factor; column++) {
      let x = a * column + b * row + c, y = d * column + e * row + f;
      x = x < 0 ? 0 : x > lastX ? lastX : x;
      y = y < 0 ? 0 : y > lastY ? lastY : y;
      const at = start + 3 * (column >> (factor - 1));
      if (nearest) {
        const pixel = pixels[((y + 0.5) | 0) * stride + ((x + 0.5) | 0)];
        out[at] += pixel & 255;
        out[at + 1] += (pixel >> 8) & 255;
        out[at + 2] += (pixel >> 16) & 255;
        continue;
      }
      const left = x | 0, top = y | 0, right = x - left, down = y - top;
      const first = top * stride + left, across = left < lastX ? 1 : 0, below = top < lastY ? stride : 0;
      const p = pixels[first], q = pixels[first + across], r = pixels[first + below], s = pixels[first + below + across];
      const ws = right * down, wq = right - ws, wr = down - ws, wp = 1 - right - wr;
      out[at] += (wp * (p & 255) + wq * (q & 255) + wr * (r & 255) + ws * (s & 255) + 0.5) | 0;
      out[at + 1] += (wp * ((p >> 8) & 255) + wq * ((q >> 8) & 255) + wr * ((r >> 8) & 255) + ws * ((s >> 8) & 255) + 0.5) | 0;
      out[at + 2] += (wp * ((p >> 16) & 255) + wq * ((q >> 16) & 255) + wr * ((r >> 16) & 255) + ws * ((s >> 16) & 255) + 0.5) | 0;
    }
  }
  if (factor > 1) for (let at = 0; at < out.length; at++) out[at] = (out[at] * share + 0.5) | 0;
  return out;
}

/** One channel, mixed from RGB by `weights`, as the means of blocks of `block` x `block` pixels. */
export function shrunk(rgb, width, block, [red, green, blue]) {
  const out = new Float64Array(rgb.length / 3 / block ** 2);
  for (let pixel = 0; pixel < rgb.length / 3; pixel++) {
    const level = red * rgb[3 * pixel] + green * rgb[3 * pixel + 1] + blue * rgb[3 * pixel + 2];
    out[((pixel / width / block) | 0) * (width / block) + (((pixel % width) / block) | 0)] += level / (block * block);
  }
  return out;
}

/** Writes the bilinear sample of a square map with `depth` channels to `out`, from `at` on. */
export function sampleMap(map, side, depth, x, y, out, at) {
  const left = Math.min(x | 0, side - 2), top = Math.min(y | 0, side - 2), right = x - left, down = y - top;
  const upper = (top * side + left) * depth, lower = upper + side * depth;
  for (let k = 0; k < depth; k++) {
    const above = map[upper + k] + (map[upper + depth + k] - map[upper + k]) * right;
    const below = map[lower + k] + (map[lower + depth + k] - map[lower + k]) * right;
    out[at + k] = above + (below - above) * down;
  }
}
