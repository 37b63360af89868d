// Running a task inside a recording, and then offering the result.
import { $, awake, show } from "./web/dom.js";
import { request } from "./link.js";
import { abortStage } from "./stage.js";

let latest;

/** `task(log)` runs while gaze is recorded. However it ends, what was recorded is saved. */
export async function record(link, task, images = []) {
  const problems = [];
  let complete = false;
  await link.ask("start");
  onbeforeunload = (event) => event.preventDefault();
  try {
    await awake(() => task((type, fields) => link.ask(type, fields).catch(abortStage)));
    complete = true;
  } catch (error) {
    if (error.name !== "AbortError") problems.push(error.message);
  } finally {
    onbeforeunload = null;
  }
  const { name, folder } = await link.ask("stop", { complete });
  const address = (latest = `recordings/${encodeURIComponent(name)}`);
  $("folder").textContent = folder;
  $("download").href = `${address}/gaze`;
  Object.assign($("report"), { href: `${address}/report`, hidden: true });
  $("report-state").textContent = "Writing the report\u2026";
  $("report-problems").textContent = problems.join(" ");
  show("done");

  const note = (error) => problems.push(error.message);
  for (const image of images) {
    await request("PUT", `${address}/stimulus?file=${encodeURIComponent(image.name)}`, image).catch(note);
  }
  const written = await request("POST", `${address}/report`).then(() => true, (error) => !note(error));
  // By now another recording may be running, which nothing must disturb.
  if (address !== latest) return;
  $("report").hidden = !written;
  $("report-state").textContent = complete ? "" : "It was stopped before the end.";
  $("report-problems").textContent = problems.join(" ");
}
