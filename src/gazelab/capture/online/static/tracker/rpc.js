// Calling a worker's functions.

/** An error with a `code` that callers can tell it by. Its message is fit for the participant. */
export const refusal = (code, message) => Object.assign(new Error(message), { code });

/** In a worker: answers calls of these functions. */
export function answer(functions) {
  self.onmessage = async ({ data: { id, name, values } }) => {
    try {
      postMessage({ id, result: await functions[name](...values) });
    } catch (error) {
      postMessage({ id, error: { code: error.code, message: error.message ?? String(error) } });
    }
  };
  postMessage({ id: 0 });
}

/** Starts a worker, and resolves with `call(name, values, transfer)` once it answers. */
export async function startWorker(url, options) {
  const worker = new Worker(url, options);
  const waiting = new Map();
  const reply = (id) => new Promise((resolve, reject) => waiting.set(id, { resolve, reject }));
  let count = 0;
  worker.onmessage = ({ data: { id, result, error } }) => {
    if (error) waiting.get(id).reject(refusal(error.code, error.message));
    else waiting.get(id).resolve(result);
    waiting.delete(id);
  };
  worker.onerror = (event) => waiting.get(0)?.reject(new Error(event.message ?? `${url} did not load.`));
  await reply(0).catch((error) => {
    worker.terminate();
    throw error;
  });
  const call = (name, values = [], transfer = []) => {
    worker.postMessage({ id: ++count, name, values }, transfer);
    return reply(count);
  };
  return Object.assign(call, { terminate: () => worker.terminate() });
}
