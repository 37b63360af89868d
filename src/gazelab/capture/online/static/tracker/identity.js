// Whether a face is the one that calibrated, as in gazelab.camera.face.identity.
import method from "../models/method.js";
import { Box, cut, sampleMap, shrunk } from "./crop.js";
import { headOf } from "./features.js";
import { byColumn, clip, dot, mean, minus, range, sum, unit } from "./numbers.js";

const { ALIKE, UNLIKE, SIZE, SIDE, BLACK_LEVEL, CONTRAST_BLUR, FLAT, BANDS, TURN_COSTS, CHECK_EVERY_S, JUMP } = method.identity;
const GREY = method.encoders.GREY_AND_RED[0].flat();

/** The face's pattern of light and dark, then the head's roll, yaw and pitch. */
export function signature(image, face) {
  const centre = byColumn(face.mesh, mean);
  const side = SIDE * Math.sqrt(mean(face.mesh.map((point) => sum(minus(point, centre).map((gap) => gap * gap)))));
  const toFrame = new Box(centre[0], centre[1], side, 0).matrix(2 * SIZE);
  const levels = shrunk(cut(image, toFrame, 2 * SIZE, 2 * SIZE), 2 * SIZE, 2, GREY).map((level) => Math.log(level + BLACK_LEVEL));
  const place = (value, corner) => clip(((value - corner) * SIZE) / side - 0.5, 0, SIZE - 1);
  const bands = BANDS.flatMap(([fine, coarse]) => {
    const detail = minus(blurred(levels, fine), blurred(levels, coarse));
    const contrast = blurred(detail.map((value) => value * value), CONTRAST_BLUR);
    const band = detail.map((value, k) => value / Math.sqrt(contrast[k] + FLAT));
    const values = new Float64Array(face.mesh.length);
    face.mesh.forEach(([x, y], k) => sampleMap(band, SIZE, 1, place(x, toFrame[2]), place(y, toFrame[5]), values, k));
    const middle = mean(values);
    return [...unit(values.map((value) => value - middle))];
  });
  const { roll, yaw, pitch } = headOf(face);
  return Float64Array.from([...bands, roll, yaw, pitch]);
}

/** A Gaussian blur with mirrored edges. Each pass blurs the rows and swaps them with the columns. */
function blurred(levels, sigma) {
  const reach = Math.round(4 * sigma);
  const kernel = Float64Array.from(range(2 * reach + 1), (k) => Math.exp(-(((k - reach) / sigma) ** 2) / 2));
  const scale = 1 / sum(kernel);
  const padded = new Float64Array(SIZE + 2 * reach);
  const pass = (values) => {
    const out = new Float64Array(values.length);
    for (let row = 0; row < SIZE; row++) {
      for (let k = 0; k < padded.length; k++) padded[k] = values[row * SIZE + SIZE - 1 - Math.abs(SIZE - 1 - Math.abs(k - reach))];
      for (let column = 0; column < SIZE; column++) {
        let total = 0;
        for (let k = 0; k < kernel.length; k++) total += kernel[k] * padded[column + k];
        out[column * SIZE + row] = total * scale;
      }
    }
    return out;
  };
  return pass(pass(levels));
}

function likeness(first, second) {
  const turn = minus(first.slice(-3), second.slice(-3)).map((angle, axis) => angle * TURN_COSTS[axis]);
  return dot(unit(first.slice(0, -3)), unit(second.slice(0, -3))) + Math.hypot(...turn);
}

/**
 * Unlike in Python, a face that comes back unlike the participant's is still tracked, with a large
 * error. At home that is mostly the same person in another light, and nobody is there to notice.
 */
export class Identity {
  likeness = 1;
  recognised = false;
  #box = null;
  #checked = -Infinity;
  #own;

  constructor(own) {
    this.#own = own;
  }

  /** From 0, for the participant's face, to 1. */
  get doubt() {
    return clip((ALIKE - this.likeness) / (ALIKE - UNLIKE), 0, 1);
  }

  likenessOf(image, face) {
    return likeness(signature(image, face), this.#own);
  }

  update(image, face, time) {
    const before = this.#box;
    this.#box = face?.box;
    if (!face) return;
    const steady = Boolean(before) && face.box.apart(before) < JUMP;
    if (steady && time !== null && time >= this.#checked && time - this.#checked < CHECK_EVERY_S) return;
    this.likeness = likeness(signature(image, face), this.#own);
    this.#checked = time ?? 0;
    this.recognised ||= this.likeness >= ALIKE && time !== null;
  }
}
