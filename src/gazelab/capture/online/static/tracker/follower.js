// Staying on one face from frame to frame, as in gazelab.camera.face.follower. Times are seconds.
import method from "../models/method.js";

const { SCAN_EVERY_S, SCAN_ALONE_S, FORGET_BYSTANDER_S, PASSER_BY_S, GONE_S, EARLY_S } = method.follower;
const { SAME_PLACE, BACKGROUND, WELL_IN_FRONT, SETTLED } = method.follower;
const { ALIKE, UNLIKE } = method.identity;

/** A participant is near the camera, and in front of it. */
const prominence = (box, image) => box.side * (1 - Math.abs(box.x / image.width - 0.5));

/** Whether a face is in the background, and the other well in front of it. */
const behind = (box, other, image) => box.side < Math.min(BACKGROUND * Math.min(image.width, image.height), other.side / WELL_IN_FRONT);

/**
 * Faces seen beside the participant's are bystanders, and do not take their place. If the first
 * face turns out to be someone else's, that was in view until `strangerUntil`.
 */
export class FaceFollower {
  /** The face that calibrated, once there is one. */
  identity = null;
  #box; #lost; #rival; #bystanders; #scanned; #firstSeen; #lastSeen;

  constructor(mesher, near, far) {
    Object.assign(this, { mesher, near, far });
    this.#forget();
  }

  #forget(strangerUntil = -Infinity) {
    this.strangerUntil = strangerUntil;
    [this.#box, this.#lost, this.#rival, this.#bystanders] = [null, true, false, []];
    [this.#scanned, this.#firstSeen, this.#lastSeen] = [-Infinity, Infinity, -Infinity];
  }

  /** The participant's face. A frame whose time is null owes nothing to the frames before it. */
  async follow(image, time) {
    if (time === null || time < this.#scanned) this.#forget();
    let face = this.#lost || !this.#box ? null : await this.#settle(image, this.#box, 1);
    face ??= await this.#search(image, time ?? 0);
    if (face && time !== null) {
      const alone = !this.#bystanders.length && time - this.#firstSeen > SCAN_ALONE_S;
      if (time - this.#scanned >= (alone ? SCAN_ALONE_S : SCAN_EVERY_S)) face = await this.#scan(image, time, face);
      [this.#box, this.#firstSeen, this.#lastSeen] = [face.box, Math.min(this.#firstSeen, time), time];
    }
    this.#lost = !face || time === null;
    this.identity?.update(image, face, time);
    return face;
  }

  /** The mesh is biased in a box that is off the face, so it is rerun from its own box. */
  async #settle(image, box, passes) {
    for (let done = 1; ; done++) {
      const face = await this.mesher(image, box);
      if (!face || done === 3 || (done >= passes && box.apart(face.box) < SETTLED)) return face;
      box = face.box;
    }
  }

  async #scan(image, time, face) {
    const others = (await this.far(image)).filter((box) => box.apart(face.box) > SAME_PLACE);
    if (others.length && !(this.identity?.likenessOf(image, face) >= ALIKE)) {
      const own = await this.#recognise(image, others);
      if (own) return own;
      for (const box of others) {
        const nearer = behind(face.box, box, image) && (await this.#settle(image, box, 3));
        if (!nearer) continue;
        this.#giveWay();
        return nearer;
      }
    }
    this.#rival ||= others.length > 0 && !this.#box;
    this.#noteBystanders(others, time);
    this.#scanned = time;
    return face;
  }

  /** Change to the face that calibrated, if it is among these. */
  async #recognise(image, boxes) {
    const face = await this.#withLikeness(image, boxes, ALIKE);
    if (face) this.#giveWay();
    return face;
  }

  async #withLikeness(image, boxes, least) {
    for (const box of this.identity ? boxes : []) {
      const face = await this.#settle(image, box, 3);
      if (face && this.identity.likenessOf(image, face) >= least) return face;
    }
    return null;
  }

  /** The face so far was someone else's, unless the participant was recognised in it. */
  #giveWay() {
    this.#forget(this.identity?.recognised ? this.strangerUntil : this.#lastSeen);
  }

  async #search(image, time) {
    const last = this.#box, stayed = this.#lastSeen - this.#firstSeen, gone = time - this.#lastSeen;
    const leftEarly = (stayed < PASSER_BY_S && gone >= GONE_S) || (this.#rival && stayed < EARLY_S && gone >= stayed / 2);
    const wasPassing = leftEarly && !this.identity?.recognised;
    for (const detector of [this.near, this.far]) {
      const found = await detector(image), further = found.filter((box) => last && behind(box, last, image));
      const leaningBack = await this.#withLikeness(image, further, UNLIKE);
      if (leaningBack) return leaningBack;
      const boxes = found.filter((box) => !further.includes(box));
      const others = boxes.filter((box) => this.#isBystander(box));
      const own = (others.length || boxes.length > 1) && (await this.#recognise(image, boxes));
      if (own) return own;
      this.#noteBystanders(others, time);
      const rank = (box) => (last ? box.apart(last) : -prominence(box, image));
      boxes.sort((a, b) => others.includes(a) - others.includes(b) || rank(a) - rank(b));
      for (const box of boxes) {
        const succeeds = wasPassing && last && (this.#rival || box.side * WELL_IN_FRONT > last.side);
        const face = (succeeds || !others.includes(box)) && (await this.#settle(image, box, 3));
        if (!face) continue;
        if (others.includes(box)) this.#forget(this.#lastSeen);
        return face;
      }
    }
    return null;
  }

  #isBystander(box) {
    const nearest = Math.min(...this.#bystanders.map((other) => box.apart(other.box)));
    return nearest < 1 && (!this.#box || nearest < box.apart(this.#box));
  }

  #noteBystanders(boxes, time) {
    const unseen = this.#bystanders.filter((old) => time - old.time < FORGET_BYSTANDER_S && boxes.every((box) => old.box.apart(box) > SAME_PLACE));
    this.#bystanders = [...unseen, ...boxes.map((box) => ({ box, time }))];
  }
}
