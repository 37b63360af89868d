// A participant's way through the study. Each step is saved, so a reload goes on from it.
import { TOO_OLD } from "../web/camera.js";
import { $, awake } from "../web/dom.js";
import { persist, request } from "./api.js";
import { askCode, enrol, invitesAnother } from "./enrol.js";
import { summarise, survey, thank, upload } from "./finish.js";
import { ask, tell } from "./forms.js";
import { record } from "./task.js";
import { vault, VAULT_NAME } from "./vault.js";

// In sessionStorage: erasing begins with a reload, which stops the camera and all uploads at once.
const ERASING = `${VAULT_NAME} erasing`;

async function takePart() {
  let session = await vault.session();
  if (session && (session.erasing || sessionStorage.getItem(ERASING) === session.token)) return erase(session);
  if (session?.completion && invitesAnother(session)) session = await vault.reset();
  if (session) await welcomeBack(session);
  session ??= await enrol();
  const note = (changes) => vault.save(Object.assign(session, changes));
  if (!session.codeAsked) await askCode(session);
  while (!session.completion) {
    if (!session.uploading) {
      await record(session);
      await summarise();
      await note({ uploading: true });
    }
    try {
      session.completion = await awake(() => upload(session));
    } catch (failure) {
      if (failure.status !== 403) throw failure;
      await askCode(session, "required"); // The study has come to need one.
      continue;
    }
    if (session.completion) await vault.reset(session);
    else {
      await note({ uploading: false });
      await tell("Some dots were damaged", "The server could not read them. Please record just those again.", "Continue");
    }
  }
  if (!session.surveyed) await survey(session);
  await note({ surveyed: true });
  await thank(session);
  await vault.reset();
  location.replace(location.pathname); // without the last person's code and ID
}

async function welcomeBack(session) {
  document.title = session.study.title;
  await request(session.token, "GET", "me").catch((failure) => {
    if (!failure.passing) throw failure;
  });
  if (session.uploading) return;
  const done = (await vault.dots()).length;
  $("back-text").textContent = session.plan
    ? `${done} of ${session.plan.length} dots are recorded on this device.`
    : "You have begun this study on this device.";
  await ask("back");
}

async function erase({ token }) {
  await vault.reset({ token, erasing: true });
  sessionStorage.removeItem(ERASING);
  tell("Erasing", "The recording is gone from this device. Asking the server to erase its part\u2026");
  await persist(() => request(token, "DELETE", "me"), (text) => text && ($("message-text").textContent = text)).catch((failure) => {
    if (failure.status !== 401) throw failure;
  });
  await vault.reset();
  await tell("Erased", "Nothing of yours is left on this device or on the server. You can close this page.", "Start again");
  location.reload();
}

async function fail(error) {
  if (error.status === 401) {
    await tell("Your session has ended", "The study no longer knows you: your data has been erased from the server.", "Clear this device and start again");
    await vault.reset();
  } else await tell("Something went wrong", `${error.message} What you have recorded is kept.`, "Try again");
  location.reload();
}

document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-cancel]")) return;
  $("confirm").returnValue = "";
  $("confirm").showModal();
});
$("confirm").onclose = async () => {
  if ($("confirm").returnValue !== "erase") return;
  sessionStorage.setItem(ERASING, (await vault.session()).token);
  location.reload();
};

if (!isSecureContext) tell("This address is not secure", "Browsers give a camera only to addresses that begin with https://. Ask for the study\u2019s secure link.");
else if (!navigator.locks || TOO_OLD) {
  tell("This browser is too old", "Please update it, or open the link in another one.");
} else {
  // Two tabs would record over each other.
  const waiting = setTimeout(() => tell("The study is open in another tab", "Go on there, or close that tab to go on here."), 1000);
  navigator.locks.request(VAULT_NAME, () => (clearTimeout(waiting), takePart().catch(fail)));
}
