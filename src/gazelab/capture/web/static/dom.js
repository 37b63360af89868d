// Building and switching screens. Text always goes in as text, never as markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Show the section with this id in place of the other [data-screen] ones, and move focus there. */
export function show(id) {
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
