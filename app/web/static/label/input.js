// Binds the keyboard and the pointer to the editor.

import { createElement, getElement } from "../shared/dom.js";
import { computeBox, trackDrag } from "../shared/drag.js";
import { drawBoxes, drawTimeline } from "./render.js";

const MIN_NEW_BOX_DRAG = 0.008;
const MIN_MOVE_DRAG = 1e-4;
const DIRECTIONS = { d: [1, 0], a: [-1, 0], w: [0, -1], s: [0, 1] };

/**
 * Each shortcut is [description, keys as displayed, action by key, whether it needs a recording].
 * Its button runs the first action.
 */
function listShortcuts(editor, { togglePlayback, toggleProposals, revealEdit, openAdjacent }) {
  const bindStep = (frameCount) => () => editor.seekFrame(editor.frame + frameCount);
  const bindSelect = (step) => () => editor.selectAdjacentRow(step);
  const bindNudges = (prefix, getSteps) =>
    Object.fromEntries(
      Object.entries(DIRECTIONS).map(([key, [x, y]]) => [
        prefix + key,
        () => editor.nudgeBox(getSteps(x, y)),
      ]),
    );
  const undoEdit = () => revealEdit(editor.editQueue.undoEdit(editor.pass));
  const redoEdit = () => revealEdit(editor.editQueue.redoEdit(editor.pass));
  const deleteRow = () => editor.deleteRow();
  const addCentredBox = () => {
    const { size } = editor.sourceInfo.geometry;
    editor.addBox([0.4, 0.4, 0.2, 0.2].map((fraction, index) => fraction * size[index % 2]));
  };

  return [
    ["Step", "← →", { arrowright: bindStep(1), arrowleft: bindStep(-1) }, true],
    ["Ten frames", "⇧ ← →", { "⇧arrowright": bindStep(10), "⇧arrowleft": bindStep(-10) }, true],
    ["Play", "Space", { " ": togglePlayback }, true],
    ["First, last", "Home End", { home: bindStep(-Infinity), end: bindStep(Infinity) }, true],
    ["Begin span", "I", { i: () => editor.beginSpan() }, true],
    ["End span here", "O", { o: () => editor.moveBoundary("last") }, true],
    ["Move start here", "⇧ I", { "⇧i": () => editor.moveBoundary("first") }, true],
    ["Split span", "K", { k: () => editor.splitSpan() }, true],
    ["New box", "B", { b: addCentredBox }],
    ["Extend span", "C", { c: () => editor.extendSpan() }, true],
    ["Move box", "W A S D", bindNudges("", (x, y) => [x, y, 0, 0])],
    ["Resize box", "⇧ W A S D", bindNudges("⇧", (x, y) => [0, 0, x, y])],
    ["Accept proposals", "Enter", { enter: () => editor.acceptProposals() }],
    ["Proposals on, off", "M", { m: toggleProposals }],
    ["Select row", "↑ ↓", { arrowdown: bindSelect(1), arrowup: bindSelect(-1) }],
    ["Relabel row", "R", { r: () => editor.relabelRow() }],
    ["Delete row", "Del", { delete: deleteRow, backspace: deleteRow }],
    ["Next, previous file", "N P", { n: () => openAdjacent(1), p: () => openAdjacent(-1) }],
    ["Undo", "Z", { z: undoEdit }],
    ["Redo", "Y", { y: redoEdit, "⇧z": redoEdit }],
  ];
}

export function bindKeyboard(editor, { runAction, names, selectName, ...commands }) {
  const shortcuts = listShortcuts(editor, commands);

  /** Returns whether `key` is a shortcut. */
  function runShortcut(key) {
    const [, , actions, needsRecording] = shortcuts.find((row) => Object.hasOwn(row[2], key)) ?? [];
    if (!actions) return false;
    // A photo has no spans, so "I" only marks all of it as none.
    const isAllowed =
      !(needsRecording && editor.source.is_photo) || (key === "i" && editor.name === "none");
    if (isAllowed && (editor.sourceInfo || "np".includes(key))) runAction(actions[key]);
    return true;
  }

  document.onkeydown = (event) => {
    const key = event.key.toLowerCase();
    if (key === "escape") {
      event.target.blur();
      runAction(() => editor.selectRow(null));
      return;
    }
    if (event.target.matches("input, select") || event.altKey) return;
    if (event.target.matches("button") && ["enter", " "].includes(key)) return;
    if ((event.ctrlKey || event.metaKey) && !["z", "y"].includes(key)) return;
    if (key === "l") getElement("#name").focus();
    else if (/^\d$/.test(key)) selectName(key === "0" ? "none" : names[key - 1]);
    else if (!runShortcut((event.shiftKey ? "⇧" : "") + key)) return;
    event.preventDefault();
  };
  // A clicked button must not take the focus, because it would then consume Enter and Space.
  document.onmousedown = (event) => event.target.closest("button") && event.preventDefault();

  for (const [description, keys, actions] of shortcuts) {
    const button = createElement("button", "", description, createElement("kbd", "", keys));
    Object.assign(button, { tabIndex: -1, onclick: () => runShortcut(Object.keys(actions)[0]) });
    getElement("#shortcuts").append(button);
  }
}

export function bindPointer(editor, runAction) {
  const [image, timeline] = [getElement(".image"), getElement("#timeline")];

  image.onpointerdown = (event) => {
    if (!editor.sourceInfo || !getElement(".outage").hidden) return;
    const { row, corner } = event.target;
    const { size } = editor.sourceInfo.geometry;
    const toPixels = ([x, y]) => [x * size[0], y * size[1]];
    if (row) editor.selectRow(row);
    trackDrag(image, event, (start, end, isFinished) => {
      const box = computeDraggedBox(row, corner, toPixels(start), toPixels(end));
      const distance = Math.hypot(end[0] - start[0], end[1] - start[1]);
      if (!isFinished) drawBoxes(editor, { row, box });
      else if (distance >= (row ? MIN_MOVE_DRAG : MIN_NEW_BOX_DRAG)) {
        runAction(() => (row ? editor.setBox(box) : editor.addBox(box)));
      } else runAction(() => editor.isSpanOpen || editor.selectRow(row));
    });
  };

  // A drag seeks. With Shift, it also marks the frames that it crosses as a span.
  timeline.onpointerdown = (event) => {
    if (!editor.sourceInfo) return;
    const count = editor.sourceInfo.frame_count;
    const toFrame = ([x]) => Math.min(Math.floor(x * count), count - 1);
    trackDrag(timeline, event, (start, end, isFinished) => {
      const frames = [toFrame(start), toFrame(end)];
      runAction(() => {
        editor.seekFrame(frames[1]);
        if (event.shiftKey && isFinished) editor.addSpan(Math.min(...frames), Math.max(...frames));
      });
      if (event.shiftKey && !isFinished) drawTimeline(editor, frames[0]);
    });
  };
}

/** A drag resizes `row` by its `corner`, moves `row`, or draws a new box. Points are in pixels. */
function computeDraggedBox(row, corner, start, end) {
  if (corner) {
    const opposite = corner.map((side, axis) => row.box[axis] + (1 - side) * row.box[axis + 2]);
    return computeBox(opposite, end);
  }
  if (!row) return computeBox(start, end);
  return row.box.map((value, index) => (index < 2 ? value + end[index] - start[index] : value));
}
