// The image, and the boxes that are positioned over it.

import { createElement, getElement } from "./dom.js";

const BUILT_IN_COLOURS = new Map([
  ["X", "#ff6f85"],
  ["O", "#ffd24d"],
  ["none", "#98a3b9"],
]);
const OTHER_COLOURS = ["#c9a7ff", "#c4f06a", "#ffa45c", "#f58ee0"];

export function getLabelColour(label) {
  const hash = [...label].reduce((sum, character) => sum + character.codePointAt(0), 0);
  return BUILT_IN_COLOURS.get(label) ?? OTHER_COLOURS[hash % OTHER_COLOURS.length];
}

export function applyLabelColour(element, label) {
  element.style.setProperty("--colour", getLabelColour(label));
  return element;
}

/** Positions `element` at `box`, which is [x, y, width, height] in a parent of `size`. */
export function positionElement(element, box, size = [1, 1]) {
  ["left", "top", "width", "height"].forEach((property, index) => {
    element.style[property] = `${(box[index] / size[index % 2]) * 100}%`;
  });
  return element;
}

export function createBoxElement(className, label, box, size, caption) {
  const element = createElement("div", `box ${className}`);
  if (caption) element.append(createElement("span", "", caption));
  element.classList.toggle("caption-inside", box[1] < size[1] * 0.06);
  return positionElement(applyLabelColour(element, label), box, size);
}

/** Displays an ImageBitmap, or clears the canvas for null. */
export function drawImage(bitmap) {
  const canvas = getElement(".image canvas");
  if (bitmap && (canvas.width !== bitmap.width || canvas.height !== bitmap.height)) {
    Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
    getElement(".image").style.setProperty("--aspect-ratio", bitmap.width / bitmap.height);
  }
  canvas.getContext("bitmaprenderer").transferFromImageBitmap(bitmap);
}
