// DOM construction. Users' text enters a page only as text nodes, never as markup.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

export const getElement = (selector) => document.querySelector(selector);
export const clamp = (value, minimum, maximum) => Math.min(Math.max(value, minimum), maximum);
export const sleep = (delayMs) => new Promise((resolve) => setTimeout(resolve, delayMs));

export function createElement(tag, className = "", ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

export function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS(SVG_NAMESPACE, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Writes only a changed text, which avoids a layout pass and a screen reader announcement. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
