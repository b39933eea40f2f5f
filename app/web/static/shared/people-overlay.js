// Draws a live update's people and open events over the image, with a trail for each movement.

import { getElement } from "./dom.js";
import { createBoxElement } from "./overlay.js";
import { createSkeleton, createTrail, drawFigures } from "./skeleton.js";

const TRAIL_LENGTH_MS = 900;
const TRAIL_DISPLAY_MS = 1500;
const SKELETON_LABELS = ["person", "pointer"]; // The skeleton and the pointer pad show these.
const NO_TRAIL_LABELS = [...SKELETON_LABELS, "raise_hand", "X", "O"];

let samples = [];
let trails = [];

export function drawPeopleOverlay(state, edges) {
  const { geometry, people, open_events: events } = state;
  updateTrails(state);
  const figures = geometry && [
    ...people.map((person) => createSkeleton(person, edges, geometry)),
    ...trails.map(({ points }) => createTrail(points, geometry)),
  ];
  drawFigures(getElement("#people"), geometry, figures ?? []);

  const boxes = events
    .filter(({ label }) => geometry && !SKELETON_LABELS.includes(label))
    .map(({ label, box, position }) =>
      createBoxElement(
        "event",
        label,
        box,
        geometry.size,
        `${label} · ${position[2].toFixed(1)} m`,
      ),
    );
  getElement("#event-boxes").replaceChildren(...boxes);
}

/** A movement starts its event after most of its stroke, so its trail is taken from the past. */
function updateTrails({ is_first: isFirst, people, log }) {
  const now = performance.now();
  if (isFirst) [samples, trails] = [[], []];
  samples = [...samples.filter(({ time }) => now - time < TRAIL_LENGTH_MS), { time: now, people }];
  trails = trails.filter(({ time }) => now - time < TRAIL_DISPLAY_MS);
  for (const { event, label, person, hand } of isFirst ? [] : log) {
    if (event !== "start" || NO_TRAIL_LABELS.includes(label)) continue;
    const poses = samples.flatMap((sample) => sample.people.filter(({ id }) => id === person));
    if (!poses.length) continue;
    for (const side of ["left", "right"].includes(hand) ? [hand] : ["left", "right"]) {
      trails.push({ time: now, points: poses.map(({ keypoints }) => keypoints[`${side}_hand`]) });
    }
  }
}
