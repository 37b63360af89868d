// The WebSocket to gazelab: frames and commands out, gaze and replies back.

/** `onSight` gets the answer to each frame, and `onClose` the reason why the link ended. */
export function connect({ onSight, onClose }) {
  const socket = new WebSocket(new URL("page", location.href.replace(/^http/, "ws")));
  const asked = [];
  let ready = false;
  let unanswered = false;
  let newest = null;

  // One frame is under way at a time, and a newer one replaces the one that waits.
  function sendNewest() {
    if (!ready || unanswered || !newest) return;
    new Float64Array(newest.buffer, 16, 1)[0] = performance.now() / 1000;
    socket.send(newest);
    [unanswered, newest] = [true, null];
  }

  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    if (message.type === "reply") {
      const { resolve, reject } = asked.shift();
      return message.error ? reject(new Error(message.error)) : resolve(message.result);
    }
    [ready, unanswered] = [true, false];
    sendNewest();
    if (message.type === "frame") onSight(message);
  };
  socket.onclose = ({ reason }) => {
    ready = false;
    onClose(reason || "gazelab no longer answers. Run gazelab live again.");
  };

  return {
    async sendFrame({ index, time, jpeg }) {
      newest = new Uint8Array(await new Blob([new Float64Array([index, time / 1000, 0]), jpeg]).arrayBuffer());
      sendNewest();
    },
    ask: (type, fields = {}) =>
      new Promise((resolve, reject) => {
        asked.push({ resolve, reject });
        socket.send(JSON.stringify({ type, ...fields }));
      }),
    close: () => socket.close(),
  };
}

export async function request(method, address, body) {
  const response = await fetch(address, { method, body });
  if (!response.ok) throw new Error((await response.json()).detail);
  return response.json();
}
