// Pointer drags, in coordinates normalized to the dragged-over element.

import { clamp } from "./dom.js";

function getNormalizedPoint(element, { clientX, clientY }) {
  const { left, top, width, height } = element.getBoundingClientRect();
  return [clamp((clientX - left) / width, 0, 1), clamp((clientY - top) / height, 0, 1)];
}

/** Returns the [x, y, width, height] that has these opposite corners. */
export function computeBox([x1, y1], [x2, y2]) {
  return [Math.min(x1, x2), Math.min(y1, y2), Math.abs(x2 - x1), Math.abs(y2 - y1)];
}

/**
 * Calls `onMove(start, end, isFinished)` during the drag that the pointerdown `event` begins.
 * A cancelled drag finishes at its start.
 */
export function trackDrag(element, event, onMove) {
  if (event.button !== 0) return;
  const start = getNormalizedPoint(element, event);
  element.setPointerCapture(event.pointerId);
  element.onpointermove = (move) => onMove(start, getNormalizedPoint(element, move), false);
  element.onpointerup = element.onpointercancel = (last) => {
    element.onpointermove = element.onpointerup = element.onpointercancel = null;
    onMove(start, last.type === "pointerup" ? getNormalizedPoint(element, last) : start, true);
  };
}
