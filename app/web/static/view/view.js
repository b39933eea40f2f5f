// The page of `--view`: what the detector sees.

import { connectToServer } from "../shared/connection.js";
import { clamp, createElement, getElement, setText } from "../shared/dom.js";
import { bindPostButton } from "../shared/messages.js";
import { applyLabelColour, createBoxElement } from "../shared/overlay.js";
import { drawPeopleOverlay } from "../shared/people-overlay.js";
import { ScoreCards } from "../shared/score-cards.js";
import { getPersonColour } from "../shared/skeleton.js";
import { drawFloorPlan } from "./floor-plan.js";
import { addThresholdSlider, drawSettings } from "./settings.js";

const MAX_LOG_ROWS = 100;
const ADVICE = { near: "Too near: step back", far: "Too far: come closer" };

const gridCells = Array.from({ length: 9 }, () => createElement("i"));
const scoreCards = new ScoreCards(getElement("#cards"), addThresholdSlider);
const sourceMenu = getElement("#sources");
const getSourceIndex = () => Math.max(sourceMenu.selectedIndex, 0);
const toPercent = (metres, { near, far }) => clamp((metres - near) / (far - near), 0, 1) * 100;

function onConnect({ sources, scale }) {
  const index = Math.min(getSourceIndex(), sources.length - 1);
  sourceMenu.replaceChildren(...sources.map((name) => new Option(name)));
  Object.assign(sourceMenu, { selectedIndex: index, hidden: sources.length === 1 });
  const title = sources.length === 1 ? sources[0] : "";
  Object.assign(getElement("#source"), { title, textContent: title.replace(/^.*[\\/](?=.)/, "") });

  getElement("#colours").style.background = `linear-gradient(to right, ${scale.colours.join()})`;
  getElement("#ticks").replaceChildren();
  for (let metres = Math.ceil(scale.near * 2) / 2; metres <= scale.far; metres += 0.5) {
    const tick = getElement("#ticks").appendChild(createElement("span", "", `${metres} m`));
    tick.style.left = `${toPercent(metres, scale)}%`;
  }
}

function onUpdate(state, hello) {
  drawPeopleOverlay(state, hello.skeleton_edges);
  drawDetections(state);
  drawDistance(state, hello.scale);
  drawHealth(state.health);
  drawFloorPlan(state);
  drawPointers(state);
  drawLog(state);
  scoreCards.drawUpdate(state);
  drawSettings(state, scoreCards.cards);
}

function drawDetections({ geometry, detections, open_events: events }) {
  const boxes = (geometry ? detections : []).map(({ label, box }) =>
    createBoxElement("detection", label, box, geometry.size),
  );
  getElement("#detection-boxes").replaceChildren(...boxes);
  gridCells.forEach((element, index) => {
    const event = events.find(
      ({ label, cell }) => label !== "person" && cell && cell[0] * 3 + cell[1] === index,
    );
    element.classList.toggle("active", Boolean(event));
    if (event) applyLabelColour(element, event.label);
  });
}

function drawDistance({ presence }, scale) {
  getElement("#advice").hidden = !presence.exceeded_limit;
  setText(getElement("#advice"), ADVICE[presence.exceeded_limit] ?? "");
  getElement("#distance-marker").hidden = !presence.distance_m;
  getElement("#distance-marker").style.left = `${toPercent(presence.distance_m, scale)}%`;
  getElement("#range").style.left = `${toPercent(presence.near, scale)}%`;
  getElement("#range").style.right = `${100 - toPercent(presence.far, scale)}%`;
}

function drawHealth(health) {
  setText(getElement("#fps"), health?.fps.toFixed(0) ?? "–");
  setText(getElement("#latency"), health?.latency_ms?.toFixed(1) ?? "–");
  setText(getElement("#skipped"), `${health?.skipped ?? "–"}`);
  setText(getElement("#restarts"), `${health?.restarts ?? "–"}`);
}

/** The pad is what an application would show: x rises to the person's right, mirrored or not. */
function drawPointers({ shapes, open_events: events }) {
  const hasPointer = shapes.some(([label]) => label === "pointer");
  for (const element of document.querySelectorAll(".pointer-pad")) element.hidden = !hasPointer;
  const cursors = events
    .filter(({ pointer }) => pointer)
    .map(({ pointer: [x, y], pressed, person }) => {
      const cursor = createElement("i", pressed ? "pressed" : "");
      const color = getPersonColour(person);
      Object.assign(cursor.style, { left: `${x * 100}%`, top: `${y * 100}%`, color });
      return cursor;
    });
  getElement("#pointers").replaceChildren(...cursors);
}

function drawLog({ is_first: isFirst, log }) {
  const list = getElement("#log");
  if (isFirst) list.replaceChildren();
  for (const event of log) list.prepend(createLogRow(event));
  while (list.children.length > MAX_LOG_ROWS) list.lastChild.remove();
}

function createLogRow({ time, event, id, label, shape, cell, position, score, person, hand }) {
  const name = [createElement("b", "", label), shape === label ? "" : ` ${shape}`, ` #${id}`];
  const details = [
    ...(person ? [`person ${person}`] : []),
    hand ?? (cell ? `cell ${cell.join()}` : "outside"),
    `${position[2].toFixed(1)} m`,
    score.toFixed(2),
  ];
  const row = createElement(
    "li",
    event,
    createElement("span", "muted truncate", `${time.toFixed(time < 1000 ? 2 : 0)} s`),
    createElement("span", "", event),
    createElement("span", "truncate", ...name),
    createElement("span", "muted truncate", details.join(" · ")),
  );
  return applyLabelColour(row, label);
}

bindPostButton(getElement("#save-clip"), "save-clip", () => ({ source: getSourceIndex() }));
getElement("#area").append(...gridCells);
connectToServer({ onConnect, onUpdate, getSourceIndex });
