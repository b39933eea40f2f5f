// The settings controls. Each shows the server's value, except while the user is changing it.

import { getElement, setText, sleep } from "../shared/dom.js";
import { computeBox, trackDrag } from "../shared/drag.js";
import { sendRequest } from "../shared/http.js";
import { bindPostButton, showToast } from "../shared/messages.js";
import { positionElement } from "../shared/overlay.js";

const MIN_DRAGGED_AREA = 0.05;
const STALE_UPDATE_MS = 200; // An update that was built before a change may arrive after it.

const roundValue = (value) => Number(value.toFixed(4));

/** Groups of number inputs: the option's default, and conversions to and from the inputs. */
const FIELD_GROUPS = {
  area: {
    defaultValue: [0, 0, 1, 1],
    toFields: ([x, y, width, height]) => [x, y, x + width, y + height].map((edge) => edge * 100),
    fromFields: ([x0, y0, x1, y1]) => computeBox([x0 / 100, y0 / 100], [x1 / 100, y1 / 100]),
  },
  zone: {
    defaultValue: null,
    toFields: (zone) => (zone ? [zone[0], zone[2], zone[1], zone[3]] : []),
    fromFields: ([x0, x1, y0, y1]) => [x0, y0, x1, y1],
  },
  mount: {
    defaultValue: "auto",
    toFields: (mount) => (mount === "auto" ? [] : mount),
    fromFields: (values) => values,
  },
};

let settings;
let draggedArea = null;
let lastRequest = Promise.resolve();

/** Sends changes in order, so that the last one wins. `control` keeps its value meanwhile. */
async function sendChange(change, control) {
  control?.classList.add("editing");
  const request = (lastRequest = lastRequest
    .then(() => sendRequest("settings", { body: change }))
    .catch(showToast));
  await request;
  await sleep(STALE_UPDATE_MS);
  if (request !== lastRequest) return;
  for (const element of document.querySelectorAll(".editing:not(:active)")) {
    element.classList.remove("editing");
  }
}

function bindSlider(slider, buildChange) {
  slider.oninput = () => slider.classList.add("editing");
  slider.onchange = () => sendChange(buildChange(slider.valueAsNumber), slider);
}

function drawSlider(slider, value, unit = "") {
  if (slider.matches(".editing")) value = slider.valueAsNumber;
  else Object.assign(slider, { max: Math.max(slider.max, value), value });
  setText(slider.nextElementSibling, value.toFixed(2) + unit);
}

function bindFieldGroup(name, { defaultValue, fromFields }) {
  const group = getElement(`#${name}-fields`);
  group.onchange = () => {
    const values = [...group.querySelectorAll("input")].map((input) => input.valueAsNumber);
    if (values.some(Number.isNaN)) group.classList.add("editing");
    else sendChange({ [name]: fromFields(values).map(roundValue) }, group);
  };
  group.querySelector("button").onclick = () => sendChange({ [name]: defaultValue }, group);
}

function drawFieldGroup(name, { toFields }) {
  const group = getElement(`#${name}-fields`);
  if (group.matches(".editing, :has(input:focus)")) return;
  const values = toFields(settings[name]).map(roundValue);
  group.querySelectorAll("input").forEach((input, index) => (input.value = values[index] ?? ""));
}

export function addThresholdSlider(card) {
  card.root.append(getElement("#threshold").content.cloneNode(true));
  card.slider = card.root.querySelector("input");
  card.slider.ariaLabel = `Threshold of ${card.shape}`;
  bindSlider(card.slider, (score) => ({ shape_scores: { [card.shape]: score } }));
}

export function drawSettings(state, cards) {
  ({ settings } = state);
  cards.forEach((card, index) => drawSlider(card.slider, state.thresholds[index]));
  drawSlider(getElement("#near"), settings.near, " m");
  drawSlider(getElement("#far"), settings.far, " m");
  for (const [name, group] of Object.entries(FIELD_GROUPS)) drawFieldGroup(name, group);
  getElement("#mirror").ariaPressed = settings.mirror;
  const follow = getElement("#follow");
  if (!follow.matches(".editing, :focus")) follow.value = settings.follow;
  positionElement(getElement("#area"), draggedArea ?? settings.area);
}

function dragArea(event) {
  if (event.pointerType === "touch") return; // A touch scrolls the page; the fields set the area.
  trackDrag(getElement(".image"), event, async (start, end, isFinished) => {
    const corners = [start, end].map((point) => point.map((value) => Number(value.toFixed(2))));
    const area = computeBox(...corners).map(roundValue);
    draggedArea = Math.min(area[2], area[3]) > MIN_DRAGGED_AREA ? area : null;
    if (!isFinished) return;
    if (draggedArea) await sendChange({ area });
    draggedArea = null;
  });
}

bindSlider(getElement("#near"), (near) => ({ near }));
bindSlider(getElement("#far"), (far) => ({ far }));
for (const [name, group] of Object.entries(FIELD_GROUPS)) bindFieldGroup(name, group);
getElement("#follow").onchange = ({ target }) => sendChange({ follow: target.value }, target);
getElement("#mirror").onclick = () => sendChange({ mirror: !settings?.mirror });
getElement(".image").onpointerdown = dragArea;
// Clicking the button blurs a field, whose change must reach the server first.
bindPostButton(getElement("#save-settings"), "save-settings", () => lastRequest.then(() => ({})));
