// What every study's page needs for a sitting: whom the link invites, a token, and IndexedDB as promises.

const query = new URLSearchParams(location.search);

/** The first of these values that the link has. A placeholder such as {{%PROLIFIC_PID%}} names nobody. */
export const inLink = (...names) => names.map((name) => query.get(name)).find((given) => given && !given.includes("{")) ?? null;

export const platformId = inLink("PROLIFIC_PID", "workerId");
export const linkCode = query.get("code") ?? "";

export const randomHex = (bytes) => Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (byte) => byte.toString(16).padStart(2, "0")).join("");

export const result = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

export const committed = (transaction) =>
  new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error);
  });
