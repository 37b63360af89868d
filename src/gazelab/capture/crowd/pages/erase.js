// Erasing: the device at once, and the server when it can be reached, on this visit or the next.
import { $ } from "../web/dom.js";
import { persist } from "../web/requests.js";
import { request } from "./api.js";
import { conclude } from "./forms.js";
import { device, endSitting } from "./session.js";

const MAX_OTHERS = 2000;
const WAITING = "Keep this page open, or open the study\u2019s link again when you have a connection. The server\u2019s part is then erased.";

/** With `alone`, the person's other sittings stay. Only the tokens are kept, to ask the server with. */
export async function erase({ token, invited }, { alone = false } = {}) {
  endSitting("erased");
  await device.clear([token], { token, erasing: { alone } });
  for (const other of await device.sessions()) {
    if (!alone && invited && other.invited === invited) await device.clear([other.token], { token: other.token });
  }
  await finishErasures();
}

/** If any is waiting, it never resolves. */
export async function finishErasures() {
  const waiting = (await device.sessions()).filter((session) => session.erasing);
  if (!waiting.length) return;
  conclude("Erasing", "The recording is gone from this device. Asking the server to erase its part\u2026");
  let elsewhere = 0;
  for (const sitting of waiting) elsewhere += await eraseOnServer(sitting);
  if (elsewhere) {
    const text = "Nothing of this sitting is left on this device or on the server. But the server has another sitting under the same ID or code, which was made in another browser and which this page may not erase. The researchers can see that you have asked. To be sure, press Erase in that browser, or write to the person who invited you.";
    await conclude("Another sitting is not erased", text, "Start again");
  } else if (waiting.every(({ erasing }) => erasing.alone)) {
    await conclude("Erased", "Nothing of that sitting is left on this device or on the server.", "Start again");
  } else {
    const text = "Nothing of this sitting, or of any other under the same ID or code, is left on this device or on the server. If you have also taken part with no ID or code, or under another, give that participant number to the person who invited you.";
    await conclude("Erased", text, "Start again");
  }
  location.reload();
  await new Promise(() => {});
}

/** Resolves with the number of the person's sittings that this device has no token of. */
async function eraseOnServer({ token, erasing }) {
  if (!erasing.alone && !erasing.claim) {
    const tokens = (await device.sessions()).map((session) => session.token).slice(0, MAX_OTHERS);
    erasing.claim = await send(token, "PUT", "me/withdrawal", { json: { tokens } });
    // The server cannot tell this again once the sitting is gone.
    await device.clear(erasing.claim?.tokens ?? [], { token, erasing });
  }
  for (const each of [...(erasing.claim?.tokens ?? []), token]) await send(each, "DELETE", "me");
  await device.clear([token]);
  return erasing.claim?.elsewhere ?? 0;
}

/** A token that the server does not know has been erased already. */
function send(...call) {
  const onTrouble = (text) => text && ($("message-text").textContent = `The recording is gone from this device. ${text} ${WAITING}`);
  return persist(() => request(...call), onTrouble).catch((failure) => {
    if (failure.status !== 401) throw failure;
  });
}
