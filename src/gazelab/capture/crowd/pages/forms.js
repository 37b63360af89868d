// Screens that wait for an answer.
import { $, show } from "../web/dom.js";
import { whileSitting } from "./session.js";

/**
 * Shows a form, with `problem` as its error, and resolves with the value of the button that submits
 * it. `attempt(value)` runs first, while the press still counts as a gesture; if it throws, the form
 * stays with its message.
 */
export const ask = (id, attempt, problem) => whileSitting(() => submitted(id, attempt, problem));

function submitted(id, attempt = () => {}, problem = "") {
  const form = show(id);
  const error = form.querySelector(".error");
  if (error) error.textContent = problem;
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
        if (!error) return reject(failure);
        error.textContent = failure.message;
        busy = false;
      }
    };
  });
}

/** Without a `button`, it never resolves. */
export const tell = (...message) => whileSitting(() => conclude(...message));

/** As `tell`, also after the sitting has ended. */
export function conclude(title, text, button = "") {
  $("message-title").textContent = title;
  $("message-text").textContent = text;
  Object.assign($("message-button"), { textContent: button, hidden: !button });
  return submitted("message");
}

/** Opens a dialog, and resolves with whether its button of the value "yes" was pressed. */
export function confirmed(id) {
  $(id).returnValue = "";
  $(id).showModal();
  return new Promise((resolve) => ($(id).onclose = () => resolve($(id).returnValue === "yes")));
}

export const megabytes = (bytes) => `${(bytes / 1e6).toFixed(bytes < 1e7 ? 1 : 0)} MB`;
