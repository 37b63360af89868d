// What this device keeps through a reload: the session, and the dots until upload or erasure.

const STORES = ["session", "dots", "bodies"];
export const VAULT_NAME = `gazelab-capture ${new URL("..", import.meta.url).pathname}`;
let opening;

const result = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

function open() {
  if (!opening) {
    const request = indexedDB.open(VAULT_NAME, 1);
    request.onupgradeneeded = () => STORES.forEach((name) => request.result.createObjectStore(name));
    opening = result(request);
  }
  return opening;
}

const read = async (name, query) => result(query((await open()).transaction(name).objectStore(name)));

async function change(apply) {
  const transaction = (await open()).transaction(STORES, "readwrite", { durability: "strict" });
  apply(Object.fromEntries(STORES.map((name) => [name, transaction.objectStore(name)])));
  await new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error);
  });
}

export const vault = {
  session: () => read("session", (store) => store.get("current")),
  save: (current) => change(({ session }) => session.put(current, "current")),
  /** The summaries: {number, reactionMs, errors, bytes}. */
  dots: () => read("dots", (store) => store.getAll()),
  /** A dot as the server takes it. It is an ArrayBuffer, as private windows may refuse Blobs. */
  body: (number) => read("bodies", (store) => store.get(number)),
  keep: (summary, body) => change(({ dots, bodies }) => (dots.put(summary, summary.number), bodies.put(body, summary.number))),
  drop: (number) => change(({ dots, bodies }) => (dots.delete(number), bodies.delete(number))),
  /** Removes every dot, and leaves only `current`, if it is given. */
  reset: (current) =>
    change((stores) => {
      Object.values(stores).forEach((store) => store.clear());
      if (current) stores.session.put(current, "current");
    }),
};
