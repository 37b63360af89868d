// Running a task inside a recording, and then offering the result.
import { $, awake, element, show } from "./web/dom.js";
import { request } from "./link.js";
import { abortStage, during, now } from "./stage.js";

let latest;

const addressOf = ({ name }) => `recordings/${encodeURIComponent(name)}`;

export async function listRecordings() {
  const recordings = await request("GET", "recordings");
  const item = (one) => {
    const link = (path, text, more) => element("a", { href: `${addressOf(one)}/${path}`, ariaLabel: `${text} of ${one.name}`, ...more }, text);
    const scores = one.vigilance ? [link("vigilance", "vigilance.csv")] : [];
    return element("li", {}, element("span", {}, one.name), link("report", "Report", { target: "_blank" }), link("gaze", ".gaze file"), ...scores);
  };
  $("recordings").replaceChildren(...recordings.map(item));
  $("earlier").hidden = !recordings.length;
}

/** `task(log)` runs while gaze is recorded. However it ends, what was recorded is saved. */
export async function record(link, task, images = []) {
  const problems = [];
  let complete = false;
  for (const image of images) await during(request("PUT", `stimulus?file=${encodeURIComponent(image.name)}`, image));
  await link.ask("start", { time: now(), images: images.map((image) => image.name) });
  onbeforeunload = (event) => event.preventDefault();
  try {
    await awake(() => task((type, fields) => link.ask(type, fields).catch(abortStage)));
    complete = true;
  } catch (error) {
    if (error.name !== "AbortError") problems.push(error.message);
  } finally {
    onbeforeunload = null;
  }
  const saved = await link.ask("stop", { complete, time: now() });
  const address = (latest = addressOf(saved));
  problems.push(...saved.problems);
  $("saved-title").textContent = saved.has_gaze ? "Recording saved" : "Recording saved, with no gaze";
  $("folder").textContent = saved.folder;
  Object.assign($("scores"), { href: `${address}/vigilance`, hidden: !saved.vigilance });
  $("download").href = `${address}/gaze`;
  Object.assign($("report"), { href: `${address}/report`, hidden: true });
  $("report-state").textContent = "Writing the report\u2026";
  $("report-problems").textContent = problems.join(" ");
  show("done");

  const note = (error) => problems.push(error.message);
  const written = await request("POST", `${address}/report`).then(() => true, (error) => !note(error));
  // By now another recording may be running, which nothing must disturb.
  if (address !== latest) return;
  $("report").hidden = !written;
  $("report-state").textContent = complete ? "" : "It was stopped before the end.";
  $("report-problems").textContent = problems.join(" ");
}
