// Requests to the page's own server.

export const PAGE_NAME = document.body.dataset.page;

/** `status` is the HTTP status, or 0 if this page's command is not running. */
export class RequestError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** Sends a GET, or a POST if there is a `body`. Throws a RequestError with the server's message. */
export async function sendRequest(path, { query, body } = {}) {
  const url = `/api/${path}?${new URLSearchParams(query)}`;
  const options = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(url, options).catch(() => null);
  if (response?.headers.get("Depthsign-Page") !== PAGE_NAME) {
    throw new RequestError("depthsign is not running", 0);
  }
  if (!response.ok) throw new RequestError(await response.text(), response.status);
  return response;
}

export const fetchJson = async (path, query) => (await sendRequest(path, { query })).json();

/** Resolves to the name of the page that is now served on this port, or null if there is none. */
export async function fetchServedPageName() {
  const response = await fetch("/", { method: "HEAD" }).catch(() => null);
  return response?.headers.get("Depthsign-Page") ?? null;
}
