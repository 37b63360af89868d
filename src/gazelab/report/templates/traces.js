"use strict";
{
const LEFT = 62, RIGHT = 20, RIBBON = 12, MARKS = 20, AXIS = 26, MAP = 36, GAP = 12;
const INK = "#1d2733", MUTED = "#66717e", RULE = "#e6eaef";
const LOST = -(2 ** 30), LARGE = -128;

async function inflate(text) {
  const letters = atob(text), packed = new Uint8Array(letters.length);
  for (let i = 0; i < letters.length; i++) packed[i] = letters.charCodeAt(i);
  return new Response(new Response(packed).body.pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
}

// The inverse of _pack in traces.py.
async function unpack({ small, large, usual, step, base }) {
  const changes = new Int8Array(await inflate(small)), planes = new Uint8Array(await inflate(large));
  const values = new Float64Array(changes.length), count = planes.length / 8;
  for (let i = 0, next = 0, level = 0; i < changes.length; i++) {
    let change = changes[i];
    if (change === LARGE) {
      let code = 0;
      for (let plane = 7; plane >= 0; plane--) code = code * 256 + planes[plane * count + next];
      change = code % 2 ? -(code + 1) / 2 : code / 2;
      next++;
    }
    level += usual + change;
    values[i] = level === LOST ? NaN : base + level * step;
  }
  return values;
}

async function unpackAll(value) {
  if (value === null || typeof value !== "object") return value;
  if ("small" in value) return unpack(value);
  for (const key of Object.keys(value)) value[key] = await unpackAll(value[key]);
  return value;
}

function firstAtOrAfter(sorted, value) {
  let low = 0, high = sorted.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < value) low = middle + 1; else high = middle;
  }
  return low;
}

function ticks(low, high, most) {
  const rough = (high - low) / most, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const digits = Math.min(12, Math.max(0, -Math.floor(Math.log10(step)))), found = [];
  for (let n = Math.ceil(low / step); n * step <= high && found.length <= most; n++) {
    found.push([n * step, (n * step).toFixed(digits)]);
  }
  return found;
}

class Viewer {
  constructor(figure, data) {
    Object.assign(this, data);
    this.canvas = figure.querySelector("canvas");
    this.pen = this.canvas.getContext("2d");
    this.readout = figure.querySelector("output");
    this.fit = figure.querySelector("input");
    this.colours = [...this.kinds.map((kind) => kind.colour), MUTED];
    this.kindOf = new Uint8Array(this.time.length).fill(this.kinds.length);
    this.ribbons[0]?.kind.forEach((kind, i) => {
      const { onset, offset } = this.ribbons[0];
      const [from, to] = [onset[i], offset[i]].map((t) => firstAtOrAfter(this.time, t - 1e-7));
      this.kindOf.fill(kind, from, to);
    });
    this.opens = new Uint8Array(this.time.length);
    for (const index of this.breaks) this.opens[index] = 1;
    let top = MARKS + this.ribbons.length * (RIBBON + 3) + GAP / 2;
    for (const channel of this.channels) {
      Object.assign(channel, { top, height: channel.gaze ? 140 : 84 });
      top += channel.height + GAP;
    }
    this.bottom = top - GAP;
    this.height = this.bottom + AXIS + MAP;
    this.canvas.style.height = `${this.height}px`;
    this.readout.textContent = "";
    figure.classList.add("live");
    this.listen(figure);
    this.show(...this.opening);
  }

  listen(figure) {
    const { canvas } = this, menu = figure.querySelector("select");
    for (const button of figure.querySelectorAll("button")) {
      button.onclick = () => this.zoom(+button.dataset.zoom);
    }
    this.trials.name.forEach((name, i) => menu.add(new Option(name, i)));
    menu.hidden = this.trials.name.length < 2;
    menu.onchange = () => {
      if (menu.value) this.show(this.trials.onset[menu.value], this.trials.offset[menu.value]);
    };
    this.fit.onchange = () => this.redraw();
    canvas.addEventListener("wheel", (event) => {
      // Until the reader clicks the plot, the wheel scrolls the page.
      if (!event.ctrlKey && document.activeElement !== canvas) return;
      event.preventDefault();
      if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(event.deltaX / this.width);
      else this.zoom(event.deltaY > 0 ? 1.25 : 0.8, this.timeAt(event.offsetX));
    }, { passive: false });
    canvas.ondblclick = (event) => this.zoom(0.3, this.timeAt(event.offsetX));
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.drag = { x: event.offsetX, onMap: event.offsetY > this.height - MAP };
      canvas.onpointermove(event);
    };
    canvas.onpointerup = canvas.onpointercancel = () => { this.drag = null; };
    canvas.onpointermove = ({ offsetX }) => {
      if (!this.drag) return this.describe(this.timeAt(offsetX));
      const [first, last] = this.span, half = (this.to - this.from) / 2;
      const centre = first + ((offsetX - LEFT) / this.width) * (last - first);
      if (this.drag.onMap) this.show(centre - half, centre + half);
      else this.pan((this.drag.x - offsetX) / this.width);
      this.drag.x = offsetX;
    };
    canvas.onkeydown = (event) => {
      const shift = { ArrowLeft: -0.25, ArrowRight: 0.25 }[event.key];
      const factor = { "+": 0.5, "=": 0.5, "-": 2 }[event.key];
      if (event.ctrlKey || event.metaKey || !(shift || factor)) return;
      event.preventDefault();
      if (shift) this.pan(shift); else this.zoom(factor);
    };
    new ResizeObserver(() => this.redraw()).observe(canvas);
  }

  timeAt(x) { return this.from + ((x - LEFT) / this.width) * (this.to - this.from); }
  xAt(time) { return LEFT + ((time - this.from) / (this.to - this.from)) * this.width; }

  pan(share) {
    const by = share * (this.to - this.from);
    this.show(this.from + by, this.to + by);
  }

  zoom(factor, about = (this.from + this.to) / 2) {
    factor = Math.max(factor, 0.02 / (this.to - this.from));
    this.show(about - (about - this.from) * factor, about + (this.to - about) * factor);
  }

  show(from, to) {
    const [first, last] = this.span, length = Math.min(Math.max(to - from, 0.02), last - first);
    this.from = Math.max(first, Math.min(from, last - length));
    this.to = this.from + length;
    this.redraw();
  }

  redraw() {
    clearTimeout(this.pending);
    this.pending = setTimeout(() => this.draw());
  }

  draw() {
    const { canvas, pen } = this, scale = devicePixelRatio;
    this.width = canvas.clientWidth - LEFT - RIGHT;
    if (this.width <= 0) return;
    canvas.width = canvas.clientWidth * scale;
    canvas.height = this.height * scale;
    pen.scale(scale, scale);
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
    for (const [time, label] of ticks(this.from, this.to, Math.ceil(this.width / 90))) {
      this.box(RULE, this.xAt(time), MARKS, 1, this.bottom - MARKS + 4);
      this.label(`${label} s`, this.xAt(time), this.bottom + 13, "center");
    }
    this.ribbons.forEach((ribbon, row) => {
      const top = MARKS + row * (RIBBON + 3);
      this.label(ribbon.name, LEFT - 6, top + RIBBON / 2, "right");
      this.drawShares(ribbon, this.from, this.to, top, RIBBON);
    });
    for (const channel of this.channels) this.drawChannel(channel);
    this.drawMarks();
    const [first, last] = this.span, top = this.height - MAP + 2;
    const [left, right] = [this.from, this.to].map((t) => LEFT + ((t - first) / (last - first)) * this.width);
    this.label("whole", LEFT - 6, top + MAP / 2, "right");
    this.box("#f3f5f8", LEFT, top + 3, this.width, MAP - 10);
    pen.globalAlpha = 0.6;
    if (this.ribbons.length) this.drawShares(this.ribbons[0], first, last, top + 3, MAP - 10);
    Object.assign(pen, { globalAlpha: 1, strokeStyle: INK, lineWidth: 2 });
    pen.strokeRect(left, top, Math.max(right - left, 2), MAP - 4);
    Object.assign(canvas.dataset, { from: this.from, to: this.to });
  }

  box(colour, ...edges) {
    this.pen.fillStyle = colour;
    this.pen.fillRect(...edges);
  }

  label(text, x, y, textAlign, fillStyle = MUTED) {
    Object.assign(this.pen, { textAlign, fillStyle }).fillText(text, x, y);
  }

  // Each pixel column is divided among the kinds by their time in it, so no zoom hides a kind.
  drawShares({ onset, offset, kind }, from, to, top, height, only) {
    const columns = Math.floor(this.width), count = this.kinds.length;
    const shares = new Float32Array(columns * count), perSecond = this.width / (to - from);
    for (let i = 0, last = firstAtOrAfter(onset, to); i < last; i++) {
      if (only && !this.kinds[kind[i]][only]) continue;
      const start = Math.max(0, (onset[i] - from) * perSecond);
      const end = Math.min(columns, (offset[i] - from) * perSecond);
      for (let column = Math.floor(start); column < end; column++) {
        shares[column * count + kind[i]] += Math.min(end, column + 1) - Math.max(start, column);
      }
    }
    for (let column = 0; column < columns; column++) {
      for (let k = 0, used = 0; k < count; k++) {
        const share = Math.min(shares[column * count + k], 1 - used);
        if (share > 0) this.box(this.colours[k], LEFT + column, top + used * height, 1, share * height);
        used += share;
      }
    }
  }

  drawChannel({ name, values, range, top, height, downward }) {
    const { pen, time } = this;
    const first = Math.max(0, firstAtOrAfter(time, this.from) - 1);
    const last = Math.min(time.length, firstAtOrAfter(time, this.to) + 1);
    let [low, high] = range;
    if (this.fit.checked) {
      let least = Infinity, most = -Infinity;
      for (let i = first; i < last; i++) {
        if (values[i] < least) least = values[i];
        if (values[i] > most) most = values[i];
      }
      if (most > least) [low, high] = [least - (most - least) / 20, most + (most - least) / 20];
    }
    const yAt = (value) => top + (height * (downward ? value - low : high - value)) / (high - low);
    for (const [value, label] of ticks(low, high, height > 100 ? 6 : 5)) {
      this.box(RULE, LEFT, yAt(value), this.width, 1);
      this.label(label, LEFT - 6, yAt(value), "right");
    }
    pen.save();
    pen.rotate(-Math.PI / 2);
    this.label(name, -top - height / 2, 7, "center", INK);
    pen.restore();
    pen.save();
    pen.beginPath();
    pen.rect(LEFT, top, this.width, height);
    pen.clip();
    pen.globalAlpha = 0.16;
    if (this.ribbons.length) this.drawShares(this.ribbons[0], this.from, this.to, top, height, "shaded");
    pen.globalAlpha = 1;
    if (last - first > 25 * this.width) this.drawRanges(values, first, last, yAt);
    else this.drawLines(values, first, last, yAt);
    pen.restore();
  }

  drawLines(values, first, last, yAt) {
    const { pen } = this, paths = this.colours.map(() => new Path2D());
    const dotted = this.dots && last - first < this.width / 7;
    for (let i = first; i < last; i++) {
      if (Number.isNaN(values[i])) continue;
      const path = paths[this.kindOf[i]], x = this.xAt(this.time[i]), y = yAt(values[i]);
      const joins = i + 1 < last && !this.opens[i + 1] && !Number.isNaN(values[i + 1]);
      path.moveTo(x, y);
      if (joins) path.lineTo(this.xAt(this.time[i + 1]), yAt(values[i + 1]));
      else path.lineTo(x + 0.5, y);
      if (dotted) path.rect(x - 1, y - 1, 2, 2);
    }
    Object.assign(pen, { lineWidth: 1.4, lineCap: "round" });
    paths.forEach((path, kind) => Object.assign(pen, { strokeStyle: this.colours[kind] }).stroke(path));
  }

  // Too many samples for lines: each column shows how far each kind ranged, fixations on top.
  drawRanges(values, first, last, yAt) {
    const count = this.colours.length, low = new Float64Array(count), high = new Float64Array(count);
    for (let i = first, x = LEFT; i < last && x < LEFT + this.width; x++) {
      low.fill(Infinity);
      high.fill(-Infinity);
      for (const end = this.timeAt(x + 1); i < last && this.time[i] < end; i++) {
        const kind = this.kindOf[i];
        if (values[i] < low[kind]) low[kind] = values[i];
        if (values[i] > high[kind]) high[kind] = values[i];
      }
      for (let kind = count - 1; kind >= 0; kind--) {
        if (low[kind] > high[kind]) continue;
        const [a, b] = [yAt(low[kind]), yAt(high[kind])];
        this.box(this.colours[kind], x, Math.min(a, b) - 0.7, 1, Math.abs(b - a) + 1.4);
      }
    }
  }

  drawMarks() {
    const { pen, trials, messages } = this;
    let free = -Infinity;
    const mark = (time, text, colour, reach) => {
      const x = this.xAt(time);
      if (x < LEFT || x > LEFT + this.width || x < free) return;
      this.box(colour, x, 2, 1, reach);
      this.label(text, x + 4, 9, "left", colour);
      free = x + pen.measureText(text).width + 12;
    };
    const shown = firstAtOrAfter(trials.onset, this.to) - firstAtOrAfter(trials.onset, this.from);
    const reach = shown > 12 ? MARKS - 3 : this.bottom;
    const marks = trials.name.map((name, i) => [trials.onset[i], `trial ${name}`, INK, reach]);
    const [first, last] = [this.from, this.to].map((t) => firstAtOrAfter(messages.time, t));
    for (let i = first; i < last && last - first < 200; i++) {
      this.box(MUTED, this.xAt(messages.time[i]), MARKS - 5, 1, 4);
      const text = messages.texts[messages.which[i]].slice(0, 28);
      const next = trials.onset[firstAtOrAfter(trials.onset, messages.time[i] - 1e-4)] ?? Infinity;
      const room = this.xAt(next) - this.xAt(messages.time[i]);
      if (room > pen.measureText(text).width + 12) marks.push([messages.time[i], text, MUTED, MARKS - 3]);
    }
    for (const entry of marks.sort((a, b) => a[0] - b[0])) mark(...entry);
  }

  describe(at) {
    const nearest = (times) => {
      const i = firstAtOrAfter(times, at), found = at - times[i - 1] < (times[i] ?? Infinity) - at ? i - 1 : i;
      return Math.abs(this.xAt(times[found]) - this.xAt(at)) < 12 ? found : -1;
    };
    const parts = [`${at.toFixed(3)} s`], sample = nearest(this.time), said = nearest(this.messages.time);
    for (const { name, values, digits } of sample < 0 ? [] : this.channels) {
      parts.push(`${name} ${Number.isNaN(values[sample]) ? "lost" : values[sample].toFixed(digits)}`);
    }
    for (const { name, onset, offset, kind } of this.ribbons) {
      const i = firstAtOrAfter(onset, at) - 1, ms = Math.round(1000 * (offset[i] - onset[i]));
      if (at < offset[i]) parts.push(`${name}: ${this.kinds[kind[i]].name}, ${ms} ms`);
    }
    if (said >= 0) parts.push(this.messages.texts[this.messages.which[said]]);
    this.readout.textContent = parts.join("   \u00b7   ");
  }
}

// Samples are unpacked when their plot first comes near the window, since a page may hold many.
const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (!isIntersecting) continue;
    watcher.unobserve(target);
    unpackAll(JSON.parse(target.querySelector("script").textContent)).then((data) => {
      target.viewer = new Viewer(target, data);
    });
  }
}, { rootMargin: "4000px" });
for (const figure of document.querySelectorAll(".traces")) watcher.observe(figure);
}
