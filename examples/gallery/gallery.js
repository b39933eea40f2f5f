const PORT = Number(new URLSearchParams(location.search).get("port") ?? 8766);
const PAGE_COUNT = 4;
const IMAGES_PER_PAGE = 6;
const RECONNECT_DELAY_MS = 1000;

const grid = document.querySelector("main");
const statusLine = document.querySelector("p");
const cursor = document.querySelector("#cursor");

const personEventIds = new Set();
let pointerEventId = null;
let pageIndex = 0;
let selectedImage = null;

function renderPage() {
  const figures = Array.from({ length: IMAGES_PER_PAGE }, (_, index) => {
    const number = pageIndex * IMAGES_PER_PAGE + index + 1;
    const figure = document.createElement("figure");
    figure.textContent = number;
    // For your own images: figure.style.backgroundImage = `url(${number}.jpg)`.
    const hue = number * 47;
    figure.style.backgroundImage = `linear-gradient(hsl(${hue} 60% 50%), hsl(${hue + 50} 60% 25%))`;
    return figure;
  });
  grid.replaceChildren(...figures);
  selectedImage = null;
}

function renderStatus() {
  const isAwake = personEventIds.size > 0;
  document.body.classList.toggle("awake", isAwake);
  const hint = selectedImage ? `Selected image ${selectedImage}` : "Swipe, or point and press";
  statusLine.textContent = isAwake ? `Page ${pageIndex + 1} of ${PAGE_COUNT}. ${hint}` : "Step closer";
}

function turnPage(step) {
  pageIndex = (pageIndex + step + PAGE_COUNT) % PAGE_COUNT;
  renderPage();
}

function markFigure(className, target) {
  for (const figure of grid.children) figure.classList.toggle(className, figure === target);
}

function hideCursor() {
  pointerEventId = null;
  cursor.hidden = true;
  cursor.classList.remove("pressed");
  markFigure("hovered", null);
}

function handlePointer(event) {
  pointerEventId ??= event.id; // the first hand keeps the cursor until its event ends
  if (event.id !== pointerEventId) return;
  if (event.event === "end") return hideCursor();

  // `pointer` runs from 0 to 1, to the person's right and downwards, as screen coordinates do.
  const x = event.pointer[0] * (grid.clientWidth - 1);
  const y = event.pointer[1] * (grid.clientHeight - 1);
  Object.assign(cursor.style, { left: `${x}px`, top: `${y}px` });
  cursor.hidden = false;
  const figure = document.elementFromPoint(x, y)?.closest("figure");
  markFigure("hovered", figure);
  if (figure && event.pressed && !cursor.classList.contains("pressed")) {
    selectedImage = figure.textContent;
    markFigure("selected", figure);
  }
  cursor.classList.toggle("pressed", event.pressed);
}

function handleEvent(event) {
  const isStart = event.event === "start";
  if (event.label === "person" && isStart) personEventIds.add(event.id);
  if (event.label === "person" && event.event === "end") personEventIds.delete(event.id);
  if (event.label === "swipe_left" && isStart) turnPage(1);
  if (event.label === "swipe_right" && isStart) turnPage(-1);
  if (event.label === "pointer") handlePointer(event);
  renderStatus();
}

function connectSocket() {
  const socket = new WebSocket(`ws://127.0.0.1:${PORT}`);
  socket.onopen = renderStatus;
  socket.onmessage = (message) => handleEvent(JSON.parse(message.data));
  socket.onclose = () => {
    // No end can arrive for the open events. A new connection resends their starts.
    personEventIds.clear();
    hideCursor();
    renderStatus();
    statusLine.textContent = `Waiting for depthsign --websocket ${PORT} --allow-origin ${origin}`;
    setTimeout(connectSocket, RECONNECT_DELAY_MS);
  };
}

renderPage();
connectSocket();
