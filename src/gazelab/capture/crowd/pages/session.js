// Whom the link invites. On a shared device, each link opens only the sitting that it began.
import { committed, linkCode, platformId, result } from "../web/sitting.js";

export { linkCode, platformId };
export const invited = platformId || linkCode || null;

export const isOfThisLink = (session) => session.invited === invited && (session.linkCode ?? linkCode) === linkCode;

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

// What this device keeps through a reload: each sitting's session, its dots until they are uploaded
// or erased, and the erasures that the server has yet to hear of. All go by the sitting's token.

const STORES = ["session", "dots", "bodies"];
export const STORAGE_NAME = `gazelab-capture ${new URL("..", import.meta.url).pathname}`;
let opening, token;

const storesOf = (transaction) => Object.fromEntries(STORES.map((name) => [name, transaction.objectStore(name)]));
const dotsOf = (owner) => IDBKeyRange.bound([owner, 0], [owner, Infinity]);

function open() {
  if (!opening) {
    const request = indexedDB.open(STORAGE_NAME, 2);
    request.onupgradeneeded = ({ oldVersion }) =>
      oldVersion ? keyByToken(storesOf(request.transaction)) : STORES.forEach((name) => request.result.createObjectStore(name));
    opening = result(request);
  }
  return opening;
}

/** Version 1 held one sitting. */
function keyByToken({ session, dots, bodies }) {
  session.get("current").onsuccess = ({ target: { result: old } }) => {
    if (!old) return;
    session.delete("current");
    session.put(old.erasing ? { token: old.token, erasing: { alone: true } } : { ...old, invited: old.invited || null }, old.token);
    for (const store of [dots, bodies]) {
      store.openCursor(IDBKeyRange.bound(0, Infinity)).onsuccess = ({ target: { result: cursor } }) => {
        if (!cursor) return;
        store.put(cursor.value, [old.token, cursor.key]);
        cursor.delete();
        cursor.continue();
      };
    }
  };
}

const read = async (name, query) => result(query((await open()).transaction(name).objectStore(name)));

async function change(apply) {
  const transaction = (await open()).transaction(STORES, "readwrite", { durability: "strict" });
  apply(storesOf(transaction));
  await committed(transaction);
}

/** Everyone's sittings. */
export const device = {
  sessions: () => read("session", (store) => store.getAll()),
  /** Removes these sittings with their dots, and leaves `kept`, if it is given, in the same step. */
  clear: (tokens, kept) =>
    change(({ session, dots, bodies }) => {
      for (const owner of tokens) session.delete(owner), dots.delete(dotsOf(owner)), bodies.delete(dotsOf(owner));
      if (kept) session.put(kept, kept.token);
    }),
};

const own = {
  async session() {
    const session = (await device.sessions()).find(isOfThisLink);
    token = session?.token;
    return session;
  },
  save: (current) => change(({ session }) => session.put(current, (token = current.token))),
  /** The summaries: {number, reactionMs, errors, bytes}. */
  dots: async () => (token ? read("dots", (store) => store.getAll(dotsOf(token))) : []),
  /** A dot as the server takes it. It is an ArrayBuffer, as private windows may refuse Blobs. */
  body: (number) => read("bodies", (store) => store.get([token, number])),
  keep: (summary, body) => change(({ dots, bodies }) => (dots.put(summary, [token, summary.number]), bodies.put(body, [token, summary.number]))),
  drop: (number) => change(({ dots, bodies }) => (dots.delete([token, number]), bodies.delete([token, number]))),
  /** Removes the dots, and leaves `kept` in place of the session. */
  reset: (kept) => device.clear([token], kept),
};

/** This link's sitting. */
export const storage = Object.fromEntries(Object.entries(own).map(([name, step]) => [name, (...values) => whileSitting(() => step(...values))]));
