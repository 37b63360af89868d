// Requests to a study's server, and the patience to repeat them.

const SLOWEST_BYTES_A_MS = 4;
const MAX_WAIT_MS = 15_000;

/** `status` is 0 if there was no answer. */
export class Failure extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  get passing() {
    return [0, 408, 429].includes(this.status) || this.status >= 500;
  }
}

/** `request(token, method, path, options)`, for paths below `base`. */
export const requestsTo = (base) => (token, method, path, options) => request(token, method, new URL(path, base), options);

async function request(token, method, url, { json, body, timeout = 60_000, signal } = {}) {
  let response, text;
  const stop = new AbortController();
  const abort = () => stop.abort();
  const timer = setTimeout(abort, timeout + (body?.byteLength ?? 0) / SLOWEST_BYTES_A_MS);
  signal?.addEventListener("abort", abort);
  try {
    response = await fetch(url, {
      method,
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      body: json ? JSON.stringify(json) : body,
      signal: stop.signal,
    });
    text = await response.text();
  } catch {
    throw new Failure(0, "There is no connection to the server.");
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", abort);
  }
  // A proxy or a hotel's sign-in page may answer in the server's place, and acknowledges nothing.
  if (!response.headers.get("Content-Type")?.startsWith("application/json")) {
    throw new Failure(0, `The server is out of reach (${response.status}).`);
  }
  if (!response.ok) throw new Failure(response.status, String(JSON.parse(text).detail));
  return JSON.parse(text);
}

/** Repeats `send` until it gets a lasting answer. `onTrouble` gets each reason, and "" at the end. */
export async function persist(send, onTrouble) {
  for (let wait = 500; ; wait = Math.min(wait * 2, MAX_WAIT_MS)) {
    try {
      const result = await send();
      onTrouble("");
      return result;
    } catch (failure) {
      if (!failure.passing) throw failure;
      onTrouble(`${failure.message} Trying again\u2026`);
    }
    // At random, so that a server that comes back is not met by everyone at once.
    let wake;
    await new Promise((resolve) => {
      addEventListener("online", (wake = resolve));
      setTimeout(resolve, wait * (0.5 + Math.random()));
    });
    removeEventListener("online", wake);
  }
}
