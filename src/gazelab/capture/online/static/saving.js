// Saving an experiment's rows. Each is kept on the device until `gazelab online serve` has it or, on
// any other host, until the end, when JATOS or a downloaded file gets them all.
import { persist, requestsTo } from "./web/requests.js";
import { committed, inLink, linkCode, platformId, randomHex, result } from "./web/sitting.js";

const NAME = `gazelab-online ${location.pathname.replace(/index\.html$/, "")}`;
const BATCH_LETTERS = 2 ** 20;
const BATCH_ROWS = 500;
const MAX_OTHERS = 2000;
const ERASED = "The study no longer knows you: your data has been erased from the server.";

/**
 * Call it once, before the timeline. It stores nothing, and sends only what earlier visits left unsent.
 * @param {{onTrouble?: (text: string) => void}} [options] `onTrouble` hears why the participant is
 *   waiting, and "" when that is over. By default a line at the foot of the page says so.
 * @returns {Promise<Store>}
 */
export async function connect({ onTrouble = showTrouble } = {}) {
  const [api, device] = await Promise.all([persist(findServer, onTrouble), Device.open()]);
  const invited = platformId ?? inLink("participant", "subject", "code");
  // With no ID, only a reload of this tab is known to be the same person.
  const isOwn = ({ token, ...sitting }) => sitting.invited === invited && (invited || token === tab.get());
  const own = (await device.sittings()).filter((sitting) => !sitting.erasing && isOwn(sitting));
  return new Store(api, device, invited, own.sort((a, b) => a.began - b.began).at(-1), onTrouble);
}

class Store {
  /** Whether `gazelab online serve` is the host. */
  hosted;
  /** The ID in the link, or a random one. It stays through a reload. */
  participant;
  /** `{code, redirect}` if this person has already finished on this device, or else null. */
  completion;

  #request; #device; #invited; #sitting; #onTrouble; #earlier; #beginning; #finishing;
  #pageLoad = Math.round(performance.timeOrigin);
  #waiting = []; // {key: [token, page load, index], text}, in order
  #count = 0;
  #saved = new Set();
  #sending = Promise.resolve();
  #isBegun = false;
  #isErased = false;
  #isAwaited = false;

  constructor(api, device, invited, sitting, onTrouble) {
    this.hosted = Boolean(api);
    this.#request = api && requestsTo(api);
    [this.#device, this.#invited, this.#sitting, this.#onTrouble] = [device, invited, sitting, onTrouble];
    this.completion = sitting?.completion ?? null;
    this.participant = invited?.slice(0, 100) ?? (sitting && !sitting.completion ? sitting.participant : randomHex(5));
    this.#earlier = this.hosted ? this.#sendLeftovers() : null;
    // Pages pass these on as callbacks.
    for (const name of ["begin", "save", "finish", "erase"]) this[name] = this[name].bind(this);
  }

  /** Call it after consent. Rows that were saved before are held in memory until then. */
  begin() {
    return (this.#beginning ??= this.#awaited(async () => {
      await this.#earlier;
      if (!this.#sitting || this.#sitting.completion) {
        this.#sitting = { token: randomHex(32), invited: this.#invited, participant: this.participant, began: Date.now() };
      }
      tab.set(this.#sitting.token);
      await this.#device.keep(this.#sitting);
      if (this.hosted) await this.#join();
      this.#isBegun = true;
      this.#queue(this.#waiting);
    }));
  }

  /** Call it from `on_data_update`. It takes the row as it is now, and returns at once. */
  save(row) {
    if (this.#isErased) return;
    this.#saved.add(row.trial_index);
    const own = { participant: this.participant, page_load: this.#pageLoad };
    const size = { window_width: innerWidth, window_height: innerHeight };
    // What tells the format comes first, as readers look only at a file's start.
    const text = JSON.stringify({ time_elapsed: row.time_elapsed, ...own, ...size, ...row });
    const entry = { key: [null, this.#pageLoad, this.#count++], text };
    this.#waiting.push(entry);
    if (this.#isBegun) this.#queue([entry]);
  }

  /**
   * Resolves with `{code, redirect}` once all is stored. If the server refuses for good, the
   * participant gets the rest as a file, and it rejects. Without `begin` it stores nothing.
   */
  finish(jsPsych) {
    return (this.#finishing ??= this.#awaited(async () => {
      await this.#beginning;
      if (!this.#isBegun || this.#isErased) return { code: null, redirect: null };
      for (const row of jsPsych?.data.get().values() ?? []) if (!this.#saved.has(row.trial_index)) this.save(row);
      const completion = await (this.hosted ? this.#finishOnServer() : this.#handOver());
      if (!this.#isErased) await this.#device.keep(Object.assign(this.#sitting, { completion }));
      return (this.completion = completion);
    }));
  }

  /**
   * Erases this person from the device and from gazelab's server; nothing is saved afterwards. Resolves
   * with `{elsewhere}`: how many sittings under their ID, from other browsers, the researcher must erase.
   */
  erase() {
    return this.#awaited(async () => {
      this.#isErased = true;
      this.#waiting = [];
      this.completion = null;
      if (!this.#sitting) return { elsewhere: 0 };
      const { token } = this.#sitting;
      const others = (await this.#device.sittings()).filter((other) => this.#invited && other.invited === this.#invited);
      const erasing = { token, erasing: others.map((other) => other.token).slice(0, MAX_OTHERS) };
      // Only the tokens stay, so that the next visit can ask the server if this one cannot.
      await this.#device.clear([token, ...erasing.erasing], this.hosted && erasing);
      return { elsewhere: this.hosted ? await this.#eraseOnServer(erasing) : 0 };
    });
  }

  async #awaited(work) {
    this.#isAwaited = true;
    try {
      return await work();
    } finally {
      this.#isAwaited = false;
      this.#onTrouble("");
    }
  }

  /** Trouble is never shown during a trial, where it would draw the eyes. */
  #ask(...call) {
    return persist(() => this.#request(...call), (text) => this.#isAwaited && this.#onTrouble(text));
  }

  async #join() {
    const { token } = this.#sitting;
    // The researcher finds a person by the ID that their rows have.
    const state = await this.#ask(token, "PUT", "me", { json: { platform_id: this.participant } });
    if (state.participation_code === "none" || state.has_code) return;
    await this.#giveCode(linkCode, state.participation_code === "required");
  }

  async #giveCode(code, isRequired, problem = "") {
    for (; code || isRequired; code = "") {
      try {
        const json = { code: code || (await askCode(problem)) };
        return await this.#ask(this.#sitting.token, "PUT", "me/code", { json });
      } catch (failure) {
        if (![409, 422].includes(failure.status)) throw failure;
        problem = failure.message;
      }
    }
  }

  #queue(entries) {
    if (this.#isErased) return;
    for (const { key } of entries) key[0] = this.#sitting.token;
    this.#device.add(entries);
    // A refusal leaves the rows waiting, and `finish` meets it again.
    if (this.hosted) this.#sending = this.#sending.then(() => this.#send(this.#waiting)).catch((failure) => this.#refused(failure));
  }

  async #refused(failure) {
    if (failure.status !== 401) return;
    this.#waiting = [];
    await this.#device.clear([this.#sitting.token]);
  }

  /** Empties `entries`, which are of one sitting. */
  async #send(entries) {
    while (entries.length && !(this.#isErased && entries[0].key[0] === this.#sitting?.token)) {
      const [token, pageLoad, first] = entries[0].key;
      const batch = [];
      let letters = 0;
      for (const entry of entries) {
        const follows = entry.key[1] === pageLoad && entry.key[2] === first + batch.length;
        if (batch.length && (!follows || batch.length === BATCH_ROWS || letters + entry.text.length > BATCH_LETTERS)) break;
        batch.push(entry);
        letters += entry.text.length;
      }
      const body = new TextEncoder().encode(batch.map((entry) => entry.text).join("\n"));
      await this.#ask(token, "PUT", `me/rows/${pageLoad}/${first}`, { body });
      entries.splice(0, batch.length);
      await this.#device.drop(batch);
    }
  }

  async #sendLeftovers() {
    for (const sitting of await this.#device.sittings()) {
      try {
        await (sitting.erasing ? this.#eraseOnServer(sitting) : this.#send(await this.#device.rows(sitting.token)));
      } catch (failure) {
        if (failure.status === 401) await this.#device.clear([sitting.token]);
      }
    }
  }

  async #finishOnServer() {
    const { token } = this.#sitting;
    for (;;) {
      try {
        await this.#sending;
        await this.#send(this.#waiting);
        await this.#send(await this.#device.rows(token)); // of a page load that had no valid code
        const { completion } = await this.#ask(token, "PUT", "me/finish", { json: { page_load: this.#pageLoad, rows: this.#count } });
        return { code: completion.code, redirect: completion.url || null };
      } catch (failure) {
        if (failure.status === 403) await this.#giveCode("", true, failure.message);
        else if (failure.status === 401) throw new Error(ERASED);
        else {
          download(await this.#unsent(), this.participant);
          throw new Error(`${failure.message} The rest of your data is in a downloaded file. Please send it to the researcher.`);
        }
      }
    }
  }

  async #handOver() {
    const [text, { jatos }] = [await this.#unsent(), globalThis];
    if (jatos) {
      await new Promise((resolve) => jatos.onLoad(resolve));
      const submit = async () => jatos.submitResultData(text);
      await submit().catch((cause) => {
        download(text, this.participant);
        throw new Error("JATOS did not take your data. It is in a downloaded file. Please send it to the researcher.", { cause });
      });
    } else download(text, this.participant);
    await this.#device.clear([this.#sitting.token]);
    return { code: null, redirect: null };
  }

  /** As a JSON list, with the rows from before a reload. */
  async #unsent() {
    const earlier = (await this.#device.rows(this.#sitting.token)).filter(({ key }) => key[1] !== this.#pageLoad);
    return `[${[...earlier, ...this.#waiting].map((entry) => entry.text).join(",\n")}]\n`;
  }

  async #eraseOnServer({ token, erasing: tokens }) {
    // A token that the server does not know has been erased already.
    const ask = (...call) => this.#ask(...call).catch((failure) => (failure.status === 401 ? null : Promise.reject(failure)));
    const claim = await ask(token, "PUT", "me/withdrawal", { json: { tokens } });
    for (const each of new Set([...tokens, token])) await ask(each, "DELETE", "me");
    await this.#device.clear([token]);
    return claim?.elsewhere ?? 0;
  }
}

/** The address of gazelab's server, which names it when it sends this file. Null on other hosts. */
async function findServer() {
  const response = await fetch(import.meta.url, { method: "HEAD", cache: "no-store", redirect: "manual" }).catch(() => null);
  if (!response || [502, 503, 504].includes(response.status)) {
    throw Object.assign(new Error("There is no connection to the server."), { passing: true });
  }
  const path = response.headers.get("Gazelab-Api");
  return path && new URL(path, import.meta.url);
}

const rowsOf = (token) => IDBKeyRange.bound([token, 0], [token, Infinity]);

/** What outlives the page. Where the browser refuses storage, rows are safe only once they are sent. */
class Device {
  static async open() {
    const device = new Device();
    // Opening would make the database, and nothing may be stored before consent.
    const known = await (async () => indexedDB.databases())().catch(() => [{ name: NAME }]);
    if (known.some(({ name }) => name === NAME)) await device.#open();
    return device;
  }

  #database;

  async #open() {
    try {
      const request = indexedDB.open(NAME, 1);
      request.onupgradeneeded = () => {
        request.result.createObjectStore("sittings", { keyPath: "token" });
        request.result.createObjectStore("rows", { keyPath: "key" });
      };
      this.#database = await result(request);
    } catch (error) {
      console.warn("gazelab cannot keep trials on this device.", error);
    }
  }

  async #read(name, range) {
    try {
      return await result(this.#database.transaction(name).objectStore(name).getAll(range));
    } catch {
      return [];
    }
  }

  async #change(apply) {
    if (!this.#database) return;
    try {
      const transaction = this.#database.transaction(["sittings", "rows"], "readwrite", { durability: "strict" });
      apply(transaction.objectStore("sittings"), transaction.objectStore("rows"));
      transaction.commit(); // now, so that it needs nothing more of a page that is closing
      await committed(transaction);
    } catch (error) {
      console.warn("gazelab cannot keep trials on this device.", error);
    }
  }

  sittings = () => this.#read("sittings");
  rows = (token) => this.#read("rows", rowsOf(token));
  add = (entries) => this.#change((_, rows) => entries.forEach((entry) => rows.put(entry)));
  drop = (entries) => this.#change((_, rows) => entries.forEach(({ key }) => rows.delete(key)));

  async keep(sitting) {
    if (!this.#database) await this.#open();
    await this.#change((sittings) => sittings.put(sitting));
  }

  /** Removes these sittings with their rows, and leaves `kept`, if it is given, in the same step. */
  clear(tokens, kept) {
    return this.#change((sittings, rows) => {
      for (const token of tokens) sittings.delete(token), rows.delete(rowsOf(token));
      if (kept) sittings.put(kept);
    });
  }
}

/** The token of this tab's sitting. A browser that refuses storage throws at its very mention. */
const tab = {
  get() {
    try {
      return sessionStorage.getItem(NAME);
    } catch {
      return null;
    }
  },
  set(token) {
    try {
      sessionStorage.setItem(NAME, token);
    } catch {}
  },
};

function download(text, participant) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download: `${participant.replace(/[^\w-]/g, "_")}.json` }).click();
}

let troubleLine;

function showTrouble(text) {
  if (!text) return troubleLine?.remove();
  troubleLine ??= Object.assign(document.createElement("p"), { role: "status" });
  troubleLine.style.cssText = "position:fixed;inset:auto 0 0;margin:0;padding:1em;text-align:center;font:16px system-ui;background:#fff3cd;color:#000;z-index:2147483647";
  troubleLine.textContent = `${text} Please keep this page open.`;
  document.body.append(troubleLine);
}

function askCode(problem) {
  const dialog = document.createElement("dialog");
  dialog.style.cssText = "font:18px/1.5 system-ui;box-sizing:border-box;max-width:90vw;border-radius:8px;padding:1.5em";
  dialog.innerHTML = `<form><label>Your participation code<br><input required maxlength="100" autocomplete="off" style="font:inherit;width:12em"></label>
    <button style="font:inherit">Continue</button><p role="alert" style="color:#a00;margin-bottom:0"></p></form>`;
  dialog.querySelector("p").textContent = problem;
  document.body.append(dialog);
  dialog.showModal();
  dialog.onclose = () => dialog.isConnected && dialog.showModal();
  dialog.onkeydown = (event) => event.stopPropagation(); // or jsPsych would take it as a response
  return new Promise((resolve) => {
    dialog.onsubmit = (event) => {
      event.preventDefault();
      dialog.remove();
      resolve(dialog.querySelector("input").value);
    };
  });
}
