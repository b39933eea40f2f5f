// A top view of the room in centimetres, with the camera at the bottom. World x is up, and y left.

import { createSvgElement, getElement, setText } from "../shared/dom.js";
import { getPersonColour } from "../shared/skeleton.js";

const MIN_RANGE_M = 4.5;
const DEFAULT_HALF_WIDTH_RATIO = 0.55;

/** Left and right follow the image beside the plan, so a mirrored image gets a mirrored plan. */
const toPlanPoint = ([x, y], isMirrored) => [(isMirrored ? y : -y) * 100, -x * 100];

export function drawFloorPlan({ geometry, people, settings: { far, zone } }) {
  const range = Math.max(far, MIN_RANGE_M) * 100;
  const ratio = geometry ? geometry.size[0] / 2 / geometry.focal : DEFAULT_HALF_WIDTH_RATIO;
  const [halfWidth, fontSize] = [range * ratio, range / 11];
  const isMirrored = geometry?.mirrored;
  const fieldOfView = `M0 0L${-halfWidth} ${-range}H${halfWidth}z`;
  const shapes = [createSvgElement("path", { class: "field-of-view", d: fieldOfView })];

  for (let y = 100; y <= range; y += range > 800 ? 200 : 100) {
    shapes.push(
      createSvgElement("path", { class: "grid", d: `M${-halfWidth} ${-y}H${halfWidth}` }),
      createSvgElement("text", { x: -halfWidth - fontSize * 1.2, y: -y }, `${y / 100} m`),
    );
  }
  if (zone) {
    const [[x0, y0], [x1, y1]] = [zone, zone.slice(2)].map((xy) => toPlanPoint(xy, isMirrored));
    shapes.push(createSvgElement("path", { class: "zone", d: `M${x0} ${y0}H${x1}V${y1}H${x0}z` }));
  }
  for (const { id, world, position } of people) {
    const [x, y] = world ? toPlanPoint(world, isMirrored) : [position[0] * 100, -position[2] * 100];
    const marker = createSvgElement(
      "g",
      { class: "person", transform: `translate(${x} ${y})` },
      createSvgElement("circle", { r: fontSize * 0.8, fill: getPersonColour(id) }),
      createSvgElement("text", {}, `${id}`),
    );
    shapes.push(marker);
  }

  const plan = getElement("#floor-plan");
  const margin = halfWidth + fontSize * 2.4;
  plan.setAttribute("viewBox", `${-margin} ${-range} ${2 * margin} ${range}`);
  plan.setAttribute("font-size", fontSize);
  plan.replaceChildren(...shapes);
  const isFloorUnknown = people.some(({ world }) => !world);
  setText(getElement("#floor-note"), isFloorUnknown ? "floor not found; set the mount" : "");
}
