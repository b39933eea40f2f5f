// One card for each shape: how to make it, its recent scores, and its threshold.

import { createElement, createSvgElement, setText } from "./dom.js";
import { applyLabelColour, getLabelColour } from "./overlay.js";

const TRACE_DURATION_S = 10;
const MAX_FULL_SIZE_CARDS = 4;
/** By "label shape": the instruction, and the symbol in gestures.svg. */
const BUILT_IN_SHAPES = new Map([
  ["X cross", ["Cross your forearms in front of you.", "cross"]],
  ["O hands", ["Join fingertips and thumbs in a ring.", "hands"]],
  ["O arms", ["Join your hands over your head, and hold.", "arms"]],
  ["person person", ["Stand in view."]],
  ["raise_hand raise_hand", ["Hold a hand above your head."]],
  ["pointer pointer", ["Hold a hand out in front."]],
  ["swipe_left swipe_left", ["Sweep a hand to your left."]],
  ["swipe_right swipe_right", ["Sweep a hand to your right."]],
  ["wave wave", ["Wave a raised hand."]],
  ["circle_cw circle_cw", ["Draw a circle clockwise."]],
  ["circle_ccw circle_ccw", ["Draw a circle counter-clockwise."]],
  ["push push", ["Push towards the camera."]],
]);

class ScoreCard {
  constructor(label, shape) {
    Object.assign(this, { label, shape });
    const [instruction = "Make the gesture as it was taught.", symbol = "taught"] =
      BUILT_IN_SHAPES.get(`${label} ${shape}`) ?? [];
    const icon = createSvgElement("use", { href: `/shared/gestures.svg#${symbol}` });
    this.score = createElement("output", "score");
    this.canvas = createElement("canvas");
    this.root = createElement(
      "article",
      "card panel",
      createSvgElement("svg", { "aria-hidden": "true" }, icon),
      createElement(
        "h3",
        "truncate",
        createElement("b", "", label),
        createElement("span", "muted", shape === label ? "" : ` ${shape}`),
      ),
      this.score,
      createElement("p", "muted", instruction),
      this.canvas,
    );
    applyLabelColour(this.root, label);
  }

  /** `trace` is a list of [seconds, score], oldest first. */
  drawTrace(trace, threshold) {
    const [now, score] = trace.at(-1) ?? [0, 0];
    setText(this.score, score ? score.toFixed(2) : "–");

    const { canvas } = this;
    const width = (canvas.width = canvas.clientWidth * devicePixelRatio);
    const height = (canvas.height = canvas.clientHeight * devicePixelRatio);
    const context = canvas.getContext("2d");
    const timeToX = (time) => width * (1 - (now - time) / TRACE_DURATION_S);
    const scoreToY = (value) => height * (0.95 - 0.9 * value);

    context.lineWidth = 1.5 * devicePixelRatio;
    context.lineJoin = "round";
    context.strokeStyle = getLabelColour(this.label);
    context.fillStyle = `${getLabelColour(this.label)}30`;
    for (const [time, value] of trace) context.lineTo(timeToX(time), scoreToY(value));
    context.stroke();
    context.lineTo(width, height);
    context.lineTo(timeToX(trace[0]?.[0] ?? now), height);
    context.fill();

    context.beginPath();
    context.setLineDash([height / 10, height / 10]);
    context.lineWidth = devicePixelRatio;
    context.strokeStyle = "#e9edf5a0";
    context.moveTo(0, scoreToY(threshold));
    context.lineTo(width, scoreToY(threshold));
    context.stroke();
  }
}

export class ScoreCards {
  cards = [];
  #trace = [];

  /** `onCreate(card)` may add controls to each new card's `root`. */
  constructor(container, onCreate = () => {}) {
    Object.assign(this, { container, onCreate });
  }

  drawUpdate({ is_first: isFirst, shapes, trace, thresholds, open_events: events }) {
    if (isFirst) {
      this.#trace = [];
      this.cards = shapes.map(([label, shape]) => new ScoreCard(label, shape));
      this.cards.forEach(this.onCreate);
      this.container.replaceChildren(...this.cards.map((card) => card.root));
      this.container.classList.toggle("compact", shapes.length > MAX_FULL_SIZE_CARDS);
    }
    const rows = [...this.#trace, ...trace];
    this.#trace = rows.filter(([time]) => time >= rows.at(-1)[0] - TRACE_DURATION_S);
    this.cards.forEach((card, index) => {
      const isActive = events.some(
        ({ label, shape }) => label === card.label && shape === card.shape,
      );
      card.root.classList.toggle("active", isActive);
      card.drawTrace(
        this.#trace.map((row) => [row[0], row[index + 1]]),
        thresholds[index],
      );
    });
  }
}
