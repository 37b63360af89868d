// Building and switching screens. Text always goes in as text, never as markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The second half of a double click, or a held Enter, must not press what the next screen puts there.
let switched = false;
const swallow = (event) => (event.preventDefault(), event.stopPropagation());
addEventListener("click", (event) => (event.detail > 1 ? switched && swallow(event) : (switched = false)), true);
addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && swallow(event), true);

/** Show the section with this id in place of the other [data-screen] ones, and move focus there. */
export function show(id) {
  switched = true;
  for (const screen of document.querySelectorAll("[data-screen]")) screen.hidden = screen.id !== id;
  const first = $(id).querySelector("[data-focus]") ?? $(id).querySelector("h1") ?? $(id);
  if (first.tabIndex < 0) first.tabIndex = -1;
  first.focus({ preventScroll: true });
  scrollTo(0, 0);
  return $(id);
}

/** Resolves with the frame's time, on the clock of performance.now(). */
export const nextPaint = () => new Promise(requestAnimationFrame);

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** `promise`, unless `signal` is aborted first. */
export async function unless(signal, promise) {
  let stop;
  const aborted = new Promise((_, reject) => {
    stop = () => reject(signal.reason);
    if (signal.aborted) stop();
  });
  signal.addEventListener("abort", stop);
  try {
    return await Promise.race([aborted, promise]);
  } finally {
    signal.removeEventListener("abort", stop);
  }
}

/** Runs `work` with the screen kept from dimming and locking, where the browser allows. */
export async function awake(work) {
  const lock = navigator.wakeLock?.request().catch(() => {});
  try {
    return await work();
  } finally {
    lock?.then((held) => held?.release());
  }
}
