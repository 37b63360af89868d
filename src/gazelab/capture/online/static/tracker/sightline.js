// Between gaze angles at the eyes and points in the window, as in gazelab.camera.sightline.
import method from "../models/method.js";
import { dot, minus, unit } from "./numbers.js";

const { EYE_SPAN_CM } = method.face;

/**
 * The window as a plane that holds the camera. `view` is {size, pxPerCm, cameraEdge}. Without
 * `pxPerCm` the size is guessed from the person's distance, and a calibration absorbs the error.
 */
export function planeOf({ size, pxPerCm, cameraEdge = "top" }, distanceCm) {
  pxPerCm ??= Math.hypot(...size) / (method.fit.STAND_IN_DIAGONAL * distanceCm);
  const [width, height] = size, gap = method.camera_gap_cm * pxPerCm;
  const places = { top: [width / 2, -gap], bottom: [width / 2, height + gap], left: [-gap, height / 2], right: [width + gap, height / 2] };
  return { size, pxPerCm, camera: places[cameraEdge] };
}

/** The line from a head to the camera. Its axes are x to the frame's right, y down, z to the person. */
export class Sightline {
  constructor({ x, y, span, roll }, [width, height]) {
    const focal = Math.hypot(width, height) / 2 / Math.tan((method.fov_deg * Math.PI) / 360);
    this.eyes = [x - width / 2, y - height / 2, focal].map((offset) => (offset * EYE_SPAN_CM) / span);
    this.distanceCm = Math.hypot(...this.eyes);
    const away = (this.away = unit(this.eyes));
    const level = [Math.cos(roll), Math.sin(roll), 0];
    const right = (this.right = unit(minus(level, away.map((value) => value * dot(level, away)))));
    this.down = [0, 1, 2].map((k) => away[(k + 1) % 3] * right[(k + 2) % 3] - away[(k + 2) % 3] * right[(k + 1) % 3]);
  }

  /** Yaw and pitch in radians, to the frame's right and down, of a look at this point. */
  angles([x, y], { camera, pxPerCm }) {
    const ray = unit(minus([(camera[0] - x) / pxPerCm, (y - camera[1]) / pxPerCm, 0], this.eyes));
    return [Math.atan2(dot(ray, this.right), -dot(ray, this.away)), Math.asin(dot(ray, this.down))];
  }

  direction([yaw, pitch]) {
    const level = (k) => Math.sin(yaw) * this.right[k] - Math.cos(yaw) * this.away[k];
    return [0, 1, 2].map((k) => Math.cos(pitch) * level(k) + Math.sin(pitch) * this.down[k]);
  }

  point(angles, { camera, pxPerCm }) {
    const ray = this.direction(angles);
    const reach = this.eyes[2] / Math.max(-ray[2], method.sightline.GRAZING);
    return [camera[0] - (this.eyes[0] + reach * ray[0]) * pxPerCm, camera[1] + (this.eyes[1] + reach * ray[1]) * pxPerCm];
  }
}
