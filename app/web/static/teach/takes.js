// The list of takes. Each plays in a loop with its skeleton, and can be deleted.

import { createElement, createSvgElement, getElement } from "../shared/dom.js";
import { fetchJson } from "../shared/http.js";
import { bindPostButton } from "../shared/messages.js";
import { createSkeleton, drawFigures } from "../shared/skeleton.js";

const ANIMATION_INTERVAL_MS = 60;

let cards = new Map();
let latestRequest;

function decodeJpeg(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return createImageBitmap(new Blob([bytes]));
}

class TakeCard {
  #frames = [];
  #drawnFrame = null;

  constructor(id, edges) {
    Object.assign(this, { id, edges });
    this.canvas = createElement("canvas");
    this.svg = createSvgElement("svg", { "aria-hidden": "true" });
    this.caption = createElement("span");
    this.warning = createElement("span", "warning");
    this.button = createElement("button", "", "Delete");
    const text = createElement("p", "", this.caption, this.warning);
    this.root = createElement("article", "take", this.canvas, this.svg, text, this.button);
    bindPostButton(this.button, "delete-take", () => ({ id }));
  }

  async loadPreview() {
    const { geometry, frames } = await fetchJson("take", { id: this.id });
    for (const frame of frames) frame.bitmap = await decodeJpeg(frame.jpeg);
    [this.geometry, this.#frames] = [geometry, frames];
    if (!frames.length) this.warning.textContent = ": unreadable";
    else if (!frames.some(({ people }) => people.length)) this.warning.textContent = ": no person";
  }

  drawFrame(clockS) {
    if (!this.#frames.length) return;
    const [start, end] = [this.#frames[0].time, this.#frames.at(-1).time];
    const time = start + (clockS % (end - start + 0.5));
    const frame = this.#frames.findLast((candidate) => candidate.time <= time);
    if (frame === this.#drawnFrame) return;
    this.#drawnFrame = frame;
    Object.assign(this.canvas, { width: frame.bitmap.width, height: frame.bitmap.height });
    this.canvas.getContext("2d").drawImage(frame.bitmap, 0, 0);
    const skeletons = frame.people.map((person) =>
      createSkeleton(person, this.edges, this.geometry),
    );
    drawFigures(this.svg, this.geometry, skeletons);
  }
}

/** Fetches the list. Ids are valid for one connection, so a new one must not `reuseCards`. */
export async function loadTakes(edges, reuseCards) {
  if (!reuseCards) cards = new Map();
  const request = (latestRequest = fetchJson("takes"));
  const ids = await request;
  if (request !== latestRequest) return;
  const previous = cards;
  cards = new Map(ids.map((id) => [id, previous.get(id) ?? new TakeCard(id, edges)]));
  const list = [...cards.values()];
  list.forEach((card, index) => {
    card.caption.textContent = `Take ${index + 1}`;
    card.button.ariaLabel = `Delete take ${index + 1}`;
  });
  getElement("#takes").replaceChildren(...list.map((card) => card.root));
  await Promise.all(list.filter(({ id }) => !previous.has(id)).map((card) => card.loadPreview()));
}

setInterval(() => {
  for (const card of cards.values()) card.drawFrame(performance.now() / 1000);
}, ANIMATION_INTERVAL_MS);
