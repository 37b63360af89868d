// Age, consent and the participation code. Nothing is sent or stored before consent.
import { $, element } from "../web/dom.js";
import { randomHex } from "../web/sitting.js";
import { call, request } from "./api.js";
import { ask, tell } from "./forms.js";
import { invited, linkCode, platformId, storage } from "./session.js";

/** Resolves with a new session. */
export async function enrol() {
  const study = await request(null, "GET", "study");
  document.title = $("study-title").textContent = study.title;
  if (study.minimum_age && !(await oldEnough(study.minimum_age))) {
    await tell("Sorry", `You must be at least ${study.minimum_age} to take part. Nothing has been recorded.`);
  }
  $("consent-text").replaceChildren(...study.consent.split(/\n\s*\n/).map((text) => element("p", {}, text)));
  const token = randomHex(32);
  const json = { old_enough: true, terms: study.terms, platform_id: platformId?.slice(0, 100) };
  let number;
  const choice = await ask("consent", async (value) => {
    if (value === "accept") ({ number } = await request(token, "PUT", "me", { json }));
  });
  if (choice !== "accept") await tell("Thank you for your time", "Nothing has been recorded. You can close this page.");
  const session = { token, number, invited, linkCode, study, consentedAt: Date.now(), misses: {} };
  await storage.save(session);
  return session;
}

async function oldEnough(years) {
  const today = new Date();
  const iso = (year) => [year, today.getMonth() + 1, today.getDate()].map((part) => String(part).padStart(2, "0")).join("-");
  $("born").max = `${today.getFullYear()}-12-31`;
  await ask("age");
  const born = $("born").value;
  $("born").value = "";
  return born <= iso(today.getFullYear() - years);
}

export async function askCode(session, rule = session.study.participation_code, problem = "") {
  if (rule !== "none") {
    $("skip-code").hidden = rule === "required";
    $("code-field").value = linkCode;
    const check = (value) => value === "skip" || call(session, "PUT", "me/code", { json: { code: $("code-field").value } });
    await ask("code", check, problem);
  }
  session.codeAsked = true;
  await storage.save(session);
}
