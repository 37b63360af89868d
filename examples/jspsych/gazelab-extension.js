// A jsPsych extension that adds gaze from `gazelab live` to each trial's data.
// The page must fill the screen. The data has WebGazer's layout, which `gazelab report` reads.
class GazelabExtension {
  static info = { name: "gazelab", version: "1.0.0", data: {} };

  initialize({ url = "ws://127.0.0.1:8750/gaze" } = {}) {
    this.socket = new WebSocket(url);
    this.socket.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      if (event.type === "screen") this.screen = event;
      if (event.type !== "gaze" || !this.samples || 1000 * event.time < this.onset) return;
      this.samples.push({
        x: event.x && (event.x * innerWidth) / this.screen.width_px,
        y: event.y && (event.y * innerHeight) / this.screen.height_px,
        t: 1000 * event.time - this.onset,
      });
    };
    return new Promise((resolve, reject) => {
      this.socket.onopen = resolve;
      this.socket.onerror = () => reject(new Error(`Run: gazelab live --allow-origin ${location.origin}`));
    });
  }

  on_start() {}

  on_load({ label = "trial" } = {}) {
    [this.onset, this.samples] = [Date.now(), []];
    this.socket.send(JSON.stringify({ type: "message", text: `start ${label}`, time: this.onset / 1000 }));
  }

  on_finish() {
    const webgazer_data = this.samples;
    this.samples = null;
    this.socket.send(JSON.stringify({ type: "message", text: "end", time: Date.now() / 1000 }));
    return { webgazer_data };
  }
}
