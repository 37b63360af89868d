// Screens that wait for an answer.
import { $, show } from "../web/dom.js";

/**
 * Shows a form, and resolves with the value of the button that submits it. `attempt(value)` runs
 * first, while the press still counts as a gesture; if it throws, the form stays with its message.
 */
export function ask(id, attempt = () => {}) {
  const form = show(id);
  const error = form.querySelector(".error");
  if (error) error.textContent = "";
  let busy = false;
  return new Promise((resolve, reject) => {
    form.onsubmit = async (event) => {
      event.preventDefault();
      if (busy) return;
      busy = true;
      try {
        const value = event.submitter?.value;
        await attempt(value);
        resolve(value);
      } catch (failure) {
        if (!error || failure.status === 401) return reject(failure);
        error.textContent = failure.message;
        busy = false;
      }
    };
  });
}

/** Without a `button`, it never resolves. */
export function tell(title, text, button = "") {
  $("message-title").textContent = title;
  $("message-text").textContent = text;
  Object.assign($("message-button"), { textContent: button, hidden: !button });
  return ask("message");
}

export const megabytes = (bytes) => `${(bytes / 1e6).toFixed(bytes < 1e7 ? 1 : 0)} MB`;
