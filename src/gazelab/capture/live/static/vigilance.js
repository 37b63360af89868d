// The vigilance task. The page logs signs and keys, and gazelab scores them.
import { element } from "./web/dom.js";
import { cross, present } from "./stage.js";

const sign = (colour) => element("div", { className: `sign ${colour}`, role: "img", ariaLabel: `${colour} sign` });

export const legend = (task) =>
  Object.entries(task.keys).map(([colour, key]) => element("div", {}, sign(colour), element("kbd", {}, key)));

export async function runVigilance(log, task, minutes) {
  const colours = Object.keys(task.keys);
  const [shortest, longest] = task.interval_s;
  const interval = () => shortest + (longest - shortest) * Math.random();
  const onKey = (event) => {
    // A layout without Latin letters falls back on the key's place.
    const letter = /^[a-z]$/i.test(event.key) ? event.key.toUpperCase() : event.code.replace("Key", "");
    const colour = colours.find((each) => task.keys[each] === letter);
    if (colour && !event.repeat) log("mark", { time: event.timeStamp / 1000, text: `KEY ${colour}` });
  };
  addEventListener("keydown", onKey);
  try {
    const start = await present([cross()]);
    let due = start + interval();
    while (due < start + 60 * minutes) {
      const colour = colours[Math.floor(Math.random() * colours.length)];
      const onset = await present([sign(colour)], due);
      log("mark", { time: onset, text: `SIGN ${colour}` });
      log("mark", { time: await present([cross()], onset + task.shown_s), text: "SIGN_OFF" });
      due = onset + interval();
    }
    // The last sign gets as long for its answer as the others.
    await present([], due);
  } finally {
    removeEventListener("keydown", onKey);
  }
}
