// Draws people into an SVG whose viewBox is the frame, in pixels.
// A `geometry` is { size, focal, centre }, and a keypoint is [x, y, z, score] in metres.

import { createSvgElement } from "./dom.js";

const MIN_VISIBLE_SCORE = 0.5;
const HEAD_RADIUS_M = 0.1;
const MIN_DEPTH_M = 0.1;
const PERSON_COLOURS = ["#ffa45c", "#f58ee0", "#c4f06a", "#ff8f8f", "#c9a7ff", "#fff09a"];

export const getPersonColour = (id) => PERSON_COLOURS[(id - 1) % PERSON_COLOURS.length];

const getPixelsPerMetre = (z, { focal }) => focal / Math.max(z, MIN_DEPTH_M);

function projectPoint([x, y, z], geometry) {
  const scale = getPixelsPerMetre(z, geometry);
  return [geometry.centre[0] + x * scale, geometry.centre[1] + y * scale];
}

const formatPath = (points, geometry) =>
  `M${points.map((point) => projectPoint(point, geometry).map(Math.round)).join("L")}`;

/** Returns a person's bones, head and id. Bones with a hidden keypoint are faint. */
export function createSkeleton({ id, keypoints }, edges, geometry) {
  const paths = { visible: "", estimated: "" };
  for (const names of edges) {
    const ends = names.map((name) => keypoints[name]);
    const isVisible = ends.every((keypoint) => keypoint[3] >= MIN_VISIBLE_SCORE);
    paths[isVisible ? "visible" : "estimated"] += formatPath(ends, geometry);
  }
  const [x, y] = projectPoint(keypoints.head, geometry);
  const radius = HEAD_RADIUS_M * getPixelsPerMetre(keypoints.head[2], geometry);
  const fontSize = geometry.size[0] / 28;
  const idY = Math.max(y - radius - fontSize / 3, fontSize);
  return createSvgElement(
    "g",
    { class: "skeleton", color: getPersonColour(id) },
    createSvgElement("path", { class: "estimated", d: paths.estimated }),
    createSvgElement("path", { class: "visible", d: paths.visible }),
    createSvgElement("circle", { cx: x, cy: y, r: radius }),
    createSvgElement("text", { x, y: idY, "font-size": fontSize }, `${id}`),
  );
}

/** Returns the path of a hand through these keypoints. */
export const createTrail = (points, geometry) =>
  createSvgElement("path", { class: "trail", d: formatPath(points, geometry) });

/** Replaces the content of `svg`. */
export function drawFigures(svg, geometry, figures) {
  if (geometry) svg.setAttribute("viewBox", `0 0 ${geometry.size.join(" ")}`);
  svg.replaceChildren(...figures);
}
