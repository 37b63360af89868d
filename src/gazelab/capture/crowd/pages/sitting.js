// The end of a sitting, by Erase or because the server no longer knows it. It must stop the camera,
// the uploads and all saving at once, and a reload cannot do that without a connection.

const ending = new AbortController();

/** Aborted with "erased" or "unknown". */
export const ended = ending.signal;
export const endSitting = (reason) => ending.abort(reason);

/** The outcome of `step()`. Once the sitting has ended, no step begins and none returns. */
export async function whileSitting(step) {
  if (!ended.aborted) {
    const outcome = step();
    await Promise.allSettled([outcome]);
    if (!ended.aborted) return outcome;
  }
  return new Promise(() => {});
}
