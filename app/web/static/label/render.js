// Draws the editor's state: people, boxes, the timeline, the row list and the label buttons.

import { createElement, getElement, setText } from "../shared/dom.js";
import { applyLabelColour, createBoxElement, positionElement } from "../shared/overlay.js";
import { createSkeleton, createTrail, drawFigures } from "../shared/skeleton.js";
import { formatName } from "./rows.js";

const MAX_LISTED_ROWS = 200;
const FULL_SCALE_SPEED_M_S = 2;
const CORNERS = [
  [0, 0],
  [1, 0],
  [0, 1],
  [1, 1],
];

export function drawPeople(people, edges, geometry) {
  const figures = people.flatMap((person) => [
    ...person.trails.map((points) => createTrail(points, geometry)),
    createSkeleton(person, edges, geometry),
  ]);
  drawFigures(getElement("#people"), geometry, figures);
}

/** `dragged` is the box under the pointer: { row, box }, without `row` for a new one. */
export function drawBoxes(editor, dragged = null) {
  const { size } = editor.sourceInfo.geometry;
  const { visibleRows } = editor;
  const boxes = visibleRows
    .filter((row) => row.box)
    .map((row) => {
      const box = row === dragged?.row ? dragged.box : row.box;
      const caption = formatName(row) + (row.is_ignored ? " (ignored)" : "");
      const element = Object.assign(createBoxElement("", row.label, box, size, caption), { row });
      for (const corner of row === editor.selected ? CORNERS : []) {
        const handle = Object.assign(element.appendChild(createElement("i")), { row, corner });
        Object.assign(handle.style, { left: `${corner[0] * 100}%`, top: `${corner[1] * 100}%` });
      }
      return element;
    });
  if (dragged && !dragged.row) {
    boxes.push(createBoxElement("", editor.name.split("/")[0], dragged.box, size));
  }
  getElement("#boxes").replaceChildren(...boxes);

  const tags = visibleRows
    .filter((row) => !row.box)
    .map((row) => applyLabelColour(createElement("b", "", formatName(row)), row.label));
  getElement("#span-tags").replaceChildren(...tags);
  const proposals = editor.proposals.map(({ label, box, score }) =>
    createBoxElement("proposal", label, box, size, `${label}? ${score.toFixed(2)} · Enter`),
  );
  getElement("#proposals").replaceChildren(...proposals);
}

/** `spanStart` is the frame at which a span that is still being marked begins. */
export function drawTimeline(editor, spanStart = editor.isSpanOpen ? editor.selected.first : null) {
  const { frame } = editor;
  const { frame_count: count, is_complete: isComplete, read_error: error } = editor.sourceInfo;
  getElement("#timeline-panel").hidden = editor.source.is_photo;
  setText(getElement("#frame"), `Frame ${frame}`);
  const suffix = (isComplete ? "" : ", still reading") + (error ? `. ${error}` : "");
  setText(getElement("#frame-range"), `of 0–${count - 1}${suffix}`);
  Object.assign(getElement("#timeline"), { ariaValueNow: frame, ariaValueMax: count - 1 });
  getElement("#playhead").style.left = `${((frame + 0.5) / count) * 100}%`;

  const pendingBox = [Math.min(spanStart, frame), 0, Math.abs(frame - spanStart) + 1, 1];
  positionElement(getElement("#pending-span"), pendingBox, [count, 1]).hidden = spanStart === null;
}

/** Draws the timeline's spans and the row list. They change only with the rows. */
export function drawRows(editor, onSelect) {
  const { rows, selected } = editor;
  const frameCount = editor.sourceInfo.frame_count;
  const applyRowStyle = (element, row) => {
    element.classList.toggle("selected", row === selected);
    return applyLabelColour(element, row.label);
  };

  const laneEnds = [];
  const spanBoxes = rows.map((row) => {
    const [first, last] = [row.first ?? 0, row.last ?? frameCount - 1];
    const freeLane = laneEnds.findIndex((end) => end < first);
    const lane = freeLane < 0 ? laneEnds.length : freeLane;
    laneEnds[lane] = last;
    return [first, lane + 0.08, last - first + 1, 0.84];
  });
  const spans = document.createDocumentFragment();
  rows.forEach((row, index) => {
    const span = applyRowStyle(createElement("i"), row);
    spans.append(positionElement(span, spanBoxes[index], [frameCount, laneEnds.length]));
  });
  getElement("#spans").replaceChildren(spans);
  drawHandSpeeds(editor.sourceInfo.hand_speeds ?? [0]);

  const start = Math.max(rows.indexOf(selected) - MAX_LISTED_ROWS / 2, 0);
  const buttons = rows.slice(start, start + MAX_LISTED_ROWS).map((row) => {
    const button = createElement(
      "button",
      "",
      createElement("b", "truncate", formatName(row)),
      createElement("span", "muted truncate", row.extra_columns.map(([, text]) => text).join(", ")),
      createElement("span", "", row.first === null ? "" : `${row.first}–${row.last}`),
      createElement("span", "muted", row.box?.slice(2).map(Math.round).join("×") ?? "no box"),
    );
    button.onclick = () => onSelect(row);
    return applyRowStyle(button, row);
  });
  const list = getElement("#rows");
  list.replaceChildren(...buttons);
  // scrollIntoView would also scroll a narrow page away from the control that was just used.
  const offset = list.querySelector(".selected")?.offsetTop;
  if (offset !== undefined) list.scrollTop = offset - list.clientHeight / 2;
}

function drawHandSpeeds(speeds) {
  const steps = speeds.map((speed) => `V${-speed / FULL_SCALE_SPEED_M_S}h1`);
  getElement("#hand-speed").setAttribute("viewBox", `0 -1 ${speeds.length} 1`);
  getElement("#hand-speed path").setAttribute("d", `M0 0${steps.join("")}V0z`);
}

export function drawNames(names, currentName, onSelect) {
  const buttons = [...names, "none"].map((name, index) => {
    const digit = name === "none" ? 0 : index + 1;
    const shortcut = createElement("kbd", "", digit < 10 ? `${digit}` : "");
    const button = createElement("button", "truncate", shortcut, name);
    Object.assign(button, { ariaPressed: name === currentName, onclick: () => onSelect(name) });
    return applyLabelColour(button, name.split("/")[0]);
  });
  getElement("#names").replaceChildren(...buttons);
}
