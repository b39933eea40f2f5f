// Messages over the image, where they cover no control: a brief toast and a persistent outage.

import { getElement, setText } from "./dom.js";
import { sendRequest } from "./http.js";

const TOAST_DURATION_MS = 8000;

let toastTimer;

/** Shows a string, or an Error's message. */
export function showToast(message) {
  const toast = getElement("#toast");
  const isError = message instanceof Error;
  Object.assign(toast, { textContent: isError ? message.message : message, hidden: false });
  toast.classList.toggle("error", isError);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.hidden = true), TOAST_DURATION_MS);
}

/** Covers the image with the reason why it is out of date. No `title` uncovers it. */
export function showOutage(title = "", detail = "") {
  getElement(".outage").hidden = !title;
  setText(getElement(".outage strong"), title);
  setText(getElement(".outage span"), detail);
}

/** Makes `button` post to `path`, and shows the response. `getQuery` may be asynchronous. */
export function bindPostButton(button, path, getQuery = () => ({})) {
  button.onclick = async () => {
    if (button.ariaBusy) return;
    button.ariaBusy = "true"; // `disabled` would drop the keyboard focus.
    try {
      const text = await (await sendRequest(path, { query: await getQuery(), body: {} })).text();
      if (text) showToast(text);
    } catch (error) {
      showToast(error);
    }
    button.ariaBusy = null;
  };
}
