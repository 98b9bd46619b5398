// The API key, and the form that asks for it.

import { byId } from "./dom.js";

const REFUSED = "The server refused that key.";
const WITHDRAWN = "The server no longer accepts this tab's key. Your request is kept.";

/** It fires `change` when the server has accepted a new key. */
export const key = Object.assign(new EventTarget(), { get: () => sessionStorage.getItem("key") });

function note(text) {
  byId("key-note").textContent = text;
  byId("key").ariaInvalid = text ? "true" : null;
}

function showForm(check) {
  const [form, input, button] = ["key-form", "key", "use-key"].map(byId);
  const focused = document.activeElement;
  form.hidden = false;
  note(key.get() ? WITHDRAWN : "");
  // The rest of an edit that is being typed must not go into the key.
  if (!focused.matches("input, textarea, select")) input.focus();
  form.onsubmit = async (event) => {
    event.preventDefault();
    button.disabled = true; // This stops Enter too.
    note("");
    const typed = input.value.replace(/[^!-~]/g, "");
    try {
      await check(typed);
      sessionStorage.setItem("key", typed);
      form.hidden = true;
      form.reset();
      focused.focus();
      key.dispatchEvent(new Event("change"));
    } catch (error) {
      note(error.status === 401 ? REFUSED : `The key could not be checked: ${error.message}`);
      input.select();
    }
    button.disabled = false;
  };
}

/** Waits for a key that `check` does not reject. Callers that wait together share one form. */
export function askForKey(check, signal) {
  if (byId("key-form").hidden) showForm(check);
  return new Promise((resolve, reject) => {
    key.addEventListener("change", resolve, { once: true });
    signal?.addEventListener("abort", () => reject(signal.reason));
  });
}
