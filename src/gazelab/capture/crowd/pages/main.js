// A participant's way through the study. Each step is saved, so a reload goes on from it.
import { TOO_OLD } from "../web/camera.js";
import { $, awake } from "../web/dom.js";
import { call } from "./api.js";
import { askCode, enrol } from "./enrol.js";
import { erase, finishErasures } from "./erase.js";
import { summarise, survey, thank, upload } from "./finish.js";
import { ask, conclude, confirmed, tell } from "./forms.js";
import { record } from "./task.js";
import { STORAGE_NAME, device, ended, invited, linkCode, storage } from "./session.js";

let session;

async function takePart() {
  await finishErasures();
  session = await storage.session();
  if (session) await welcomeBack();
  session ??= await enrol();
  $("message-cancel").hidden = false;
  const note = (changes) => storage.save(Object.assign(session, changes));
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
      await askCode(session, "required", failure.message);
      continue;
    }
    if (session.completion) await storage.reset(session);
    else {
      await note({ uploading: false });
      await tell("Some dots were damaged", "The server could not read them. Please record just those again.", "Continue");
    }
  }
  if (!session.surveyed) await survey(session);
  await note({ surveyed: true });
  await thank(session);
  await storage.reset({ token: session.token }); // by which Erase reaches it, if the same person comes back
  location.replace(location.pathname); // without the last person's code and ID
}

async function welcomeBack() {
  document.title = session.study.title;
  await call(session, "GET", "me").catch((failure) => {
    if (!failure.passing) throw failure;
  });
  if (session.uploading) return;
  const began = new Date(session.consentedAt).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const progress = session.plan ? ` ${(await storage.dots()).length} of ${session.plan.length} dots are recorded.` : "";
  $("back-text").textContent = `Someone agreed to this study on this device on ${began}.${progress} Was that you?`;
  while ((await ask("back")) === "other") {
    if (await confirmed("take-over")) await erase(session, { alone: true });
  }
}

async function fail(error) {
  await conclude("Something went wrong", ended.aborted ? error.message : `${error.message} What you have recorded is kept.`, "Try again");
  location.reload();
}

ended.addEventListener("abort", async () => {
  $("message-cancel").hidden = true;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  if (document.fullscreenElement) document.exitFullscreen();
  if (ended.reason !== "unknown") return;
  await conclude("Your session has ended", "The study no longer knows you: your data has been erased from the server. The camera is off.", "Clear this device and start again");
  await device.clear([session.token]);
  location.reload();
});

document.addEventListener("click", async ({ target }) => {
  if (target.matches("[data-cancel]") && (await confirmed("confirm"))) await erase(session).catch(fail);
});

if (!isSecureContext) tell("This address is not secure", "Browsers give a camera only to addresses that begin with https://. Ask for the study\u2019s secure link.");
else if (!navigator.locks || TOO_OLD) {
  tell("This browser is too old", "Please update it, or open the link in another one.");
} else {
  // Two tabs of one sitting would record over each other.
  const waiting = setTimeout(() => tell("The study is open in another tab", "Go on there, or close that tab to go on here."), 1000);
  navigator.locks.request(`${STORAGE_NAME} ${invited} ${linkCode}`, () => (clearTimeout(waiting), takePart().catch(fail)));
}
