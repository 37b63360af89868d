// After the dots: the summary, the upload, the survey and the completion code.
import { $, element, show } from "../web/dom.js";
import { persist } from "../web/requests.js";
import { call } from "./api.js";
import { ask, confirmed, megabytes } from "./forms.js";
import { storage } from "./session.js";

const AT_ONCE = 2;
const total = (dots, field) => dots.reduce((sum, dot) => sum + dot[field], 0);

export async function summarise() {
  const dots = await storage.dots();
  $("reaction").textContent = `${Math.round(total(dots, "reactionMs") / dots.length)} ms`;
  $("errors").textContent = total(dots, "errors");
  $("size").textContent = megabytes(total(dots, "bytes"));
  await ask("summary");
}

/** Sends what the server lacks. Resolves with the completion, or null if dots must be redone. */
export async function upload(session) {
  show("upload");
  const send = (...request) => persist(() => call(session, ...request), (text) => ($("trouble").textContent = text));
  const dots = await storage.dots();
  const stored = new Set((await send("GET", "me")).dots);
  const waiting = dots.filter((dot) => !stored.has(dot.number));
  const bytes = total(dots, "bytes");
  let sent = bytes - total(waiting, "bytes");
  let refused = false;
  const draw = () => {
    Object.assign($("sent"), { max: bytes, value: sent });
    $("sent-text").textContent = `${megabytes(sent)} of ${megabytes(bytes)}`;
  };
  const sendAll = async () => {
    for (let dot; (dot = waiting.shift()); draw()) {
      try {
        await send("PUT", `me/dots/${dot.number}`, { body: await storage.body(dot.number) });
        sent += dot.bytes;
      } catch (failure) {
        if (failure.status !== 422) throw failure;
        await storage.drop(dot.number);
        refused = true;
      }
    }
  };
  draw();
  await Promise.all(Array.from({ length: AT_ONCE }, sendAll));
  return refused ? null : (await send("PUT", "me/finish", { json: { dots: dots.length } })).completion;
}

export async function survey(session) {
  const { study } = session;
  if (!study.survey.length) return;
  const fields = study.survey.map((_, index) =>
    element(index === study.survey.length - 1 ? "textarea" : "input", { maxLength: study.max_answer_length }),
  );
  fields.slice(0, -1).forEach((field, index) => {
    field.enterKeyHint = "next";
    field.onkeydown = (event) => {
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault(); // or it would send the survey
      fields[index + 1].focus();
    };
  });
  $("questions").replaceChildren(...fields.map((field, index) => element("label", {}, study.survey[index], field)));
  await ask("survey", async (choice) => {
    const given = fields.map((field, index) => [study.survey[index], field.value.trim().toWellFormed?.() ?? field.value]);
    const answers = Object.fromEntries(given.filter(([, answer]) => answer));
    if (choice === "send") await call(session, "PUT", "me/survey", { json: { answers } });
  });
}

/** Resolves if the device is handed to another person. */
export async function thank({ number, completion }) {
  $("completion-code").textContent = completion.code;
  $("number").textContent = number;
  Object.assign($("return"), { href: completion.url, hidden: !completion.url });
  $("copy").onclick = () => navigator.clipboard.writeText(completion.code).then(() => ($("copy").textContent = "Copied"), () => {});
  $("last-code").textContent = completion.code;
  $("last-number").textContent = number;
  do await ask("done");
  while (!(await confirmed("hand-over")));
}
