// The surface on which the tracker talks to the participant, above whatever the page shows.
import { element, sleep } from "../web/dom.js";
import { preview } from "../web/preview.js";

/** Translations, by the English sentence. */
export const wording = {};
export const say = (text) => wording[text] ?? text;

export const POLL_MS = 50;

let loading, sheets;

/** They are fetched once, so that no later screen needs the connection. */
export function loadStyles() {
  const fetched = async (path) => {
    const response = await fetch(new URL(path, import.meta.url));
    if (!response.ok) throw new Error(`${response.url} gave the status ${response.status}.`);
    return new CSSStyleSheet().replace(await response.text());
  };
  return (loading ??= Promise.all(["../web/app.css", "gazelab.css"].map(fetched)).then(
    (both) => {
      sheets = both;
      document.adoptedStyleSheets = [...document.adoptedStyleSheets, both[1]];
    },
    (error) => {
      loading = null;
      throw error;
    },
  ));
}

/** Runs `work(stage)` on a layer that covers the window. */
export async function onStage(work) {
  const stage = element("div", { className: "gazelab-stage" });
  // The screen lights the face, so the dots are shown on the page's own colour.
  const colours = [document.body, document.documentElement].map((each) => getComputedStyle(each).backgroundColor);
  stage.style.background = colours.find((colour) => colour.startsWith("rgb(")) ?? "#fff";
  document.body.append(stage);
  try {
    return await work(stage);
  } finally {
    stage.remove();
  }
}

/** Whether the page is covered. */
export const isStaged = () => Boolean(document.querySelector(".gazelab-stage"));

/** Fills the stage with a panel. Its styles and the experiment's cannot reach each other. */
export function panel(stage, title, ...children) {
  const host = element("div", { className: "gazelab-panel" });
  const root = host.attachShadow({ mode: "open" });
  root.adoptedStyleSheets = sheets ?? [];
  const heading = element("h1", { tabIndex: -1 }, say(title));
  root.append(element("section", { className: "screen" }, heading, ...children));
  stage.replaceChildren(host);
  heading.focus({ preventScroll: true });
}

export const paragraph = (text, className = "") => element("p", { className }, say(text));

/** A row of buttons, of which the first stands out. `pressed` resolves with the key of the one that is. */
export function buttons(labels) {
  const row = element("div", { className: "actions" }), each = {};
  const pressed = new Promise((resolve) => {
    for (const [key, label] of Object.entries(labels)) {
      const className = row.firstChild ? "" : "primary";
      // The second half of a double click belongs to the screen before.
      row.append((each[key] = element("button", { type: "button", className, onclick: (event) => event.detail < 2 && resolve(key) }, say(label))));
    }
  });
  return { row, pressed, each };
}

/** Resolves with the key of the button that is pressed under these paragraphs. */
export function ask(stage, title, texts, labels) {
  const { row, pressed } = buttons(labels);
  panel(stage, title, ...texts.map((text) => paragraph(text)), row);
  return pressed;
}

/** The camera's picture with advice, for as long as it is in the page. */
export function mirror(tracker) {
  const container = element("div");
  let camera, show;
  const stop = tracker.onSample(() => {
    if (!container.isConnected) return stop();
    if (camera !== tracker.camera) show = preview(container, (camera = tracker.camera), say);
    show(tracker.check);
  });
  return container;
}

/** Calls `step` often until it returns something or `promise` resolves, and resolves with that. */
export async function poll(step, promise) {
  let result;
  promise?.then((value) => (result ??= value));
  while (!(result ??= step() || undefined)) await sleep(POLL_MS);
  return result;
}
