// The WebSocket to a running depthsign; app/web/live_pages/live_page.py describes the protocol.
// The next update is requested only after the last is drawn, so a slow or hidden tab gets fewer.

import { sleep } from "./dom.js";
import { PAGE_NAME, fetchServedPageName } from "./http.js";
import { showOutage } from "./messages.js";
import { drawImage } from "./overlay.js";

const RECONNECT_DELAY_MS = 500;
const RESPONSE_TIMEOUT_MS = 2500; // The server answers within a second, even without a new frame.
const NEWLINE = 10;

/**
 * Connects, and reconnects for as long as the tab is open. Calls `onConnect(hello)` for each
 * connection, and `onUpdate(state, hello)` after each update's image is drawn.
 */
export function connectToServer(handlers) {
  const { onConnect, onUpdate, getSourceIndex = () => 0 } = handlers;
  const socket = new WebSocket(`ws://${location.host}/api/live`);
  socket.binaryType = "arraybuffer";
  let hello, timeoutTimer;

  function requestUpdate() {
    if (socket.readyState !== WebSocket.OPEN) return;
    socket.send(`${getSourceIndex()}`);
    timeoutTimer = setTimeout(
      () => showStatus("suspended", "depthsign is not responding", "It may be suspended."),
      RESPONSE_TIMEOUT_MS,
    );
  }

  async function handleMessage(data) {
    clearTimeout(timeoutTimer);
    if (typeof data === "string") {
      hello = JSON.parse(data);
      if (hello.page !== PAGE_NAME) return location.reload();
      onConnect?.(hello);
      return requestUpdate();
    }
    const bytes = new Uint8Array(data);
    const headerLength = bytes.indexOf(NEWLINE);
    const state = JSON.parse(new TextDecoder().decode(bytes.subarray(0, headerLength)));
    const jpeg = bytes.subarray(headerLength + 1);
    if (jpeg.length) drawImage(await createImageBitmap(new Blob([jpeg])));
    else if (!state.geometry) drawImage(null);
    requestAnimationFrame(requestUpdate);
    showStatus(...describeStatus(state));
    onUpdate(state, hello);
  }

  // The final update is unrequested, and must not overtake an image that is being decoded.
  let lastMessage = Promise.resolve();
  socket.onmessage = ({ data }) => {
    lastMessage = lastMessage.then(() => handleMessage(data)).catch(reportError);
  };
  socket.onclose = async () => {
    await lastMessage;
    clearTimeout(timeoutTimer);
    if (document.body.dataset.status !== "ended") {
      showStatus("disconnected", "depthsign is not running", "This page reconnects when it is.");
    }
    let pageName;
    do await sleep(RECONNECT_DELAY_MS);
    while (!(pageName = await fetchServedPageName()));
    if (pageName === PAGE_NAME) connectToServer(handlers);
    else location.reload();
  };
}

function describeStatus({ has_ended: hasEnded, outage }) {
  if (hasEnded)
    return ["ended", "depthsign has finished", "This page reconnects when it restarts."];
  return outage ? ["waiting", ...outage] : ["live"];
}

function showStatus(status, title, detail) {
  document.body.dataset.status = status;
  showOutage(title, detail);
}
