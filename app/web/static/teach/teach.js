// The page of `teach --view`: record takes, review them, train, and try the model.

import { connectToServer } from "../shared/connection.js";
import { getElement, setText } from "../shared/dom.js";
import { bindPostButton, showToast } from "../shared/messages.js";
import { drawPeopleOverlay } from "../shared/people-overlay.js";
import { ScoreCards } from "../shared/score-cards.js";
import { loadTakes } from "./takes.js";

const scoreCards = new ScoreCards(getElement("#cards"));
const takeCountInput = getElement("#take-count");
let takesRevision = null;

function onUpdate(state, hello) {
  const { teaching } = state;
  const { activity, step, report } = teaching;
  drawPeopleOverlay(state, hello.skeleton_edges);
  scoreCards.drawUpdate(state);

  setText(getElement("#name"), state.name);
  setText(getElement("#prompt"), step?.text ?? getIdlePrompt(state));
  setText(getElement("#countdown"), step?.remaining_s ? `${Math.ceil(step.remaining_s)}` : "");
  getElement("#instruction").classList.toggle("gesture", Boolean(step?.is_gesture));
  if (step) getElement("#progress").value = step.fraction;
  else getElement("#progress").removeAttribute("value");

  takeCountInput.defaultValue ||= state.default_take_count;
  getElement("#record").disabled = Boolean(activity);
  getElement("#stop").disabled = !activity;
  getElement("#train").disabled = Boolean(activity) || !state.take_count;
  getElement("#takes").inert = Boolean(activity);
  getElement("#report").hidden = !report.length;
  getElement("#report").classList.toggle("error", teaching.has_failed);
  setText(getElement("#report"), report.join("\n"));

  if (teaching.takes_revision !== takesRevision && !state.has_ended) {
    loadTakes(hello.skeleton_edges, takesRevision !== null).catch(showToast);
    takesRevision = teaching.takes_revision;
  }
}

function getIdlePrompt({ shapes, open_events: events, name, teaching }) {
  if (teaching.has_untrained_takes) return "Delete any bad take, then press Train";
  if (!shapes.length) return "Press Record, then step back and follow the prompts";
  return events.length ? `Recognized: ${events[0].label}` : `Try it: ${name}`;
}

bindPostButton(getElement("#record"), "record", () => ({ takes: takeCountInput.value }));
bindPostButton(getElement("#stop"), "stop");
bindPostButton(getElement("#train"), "train");
connectToServer({ onConnect: () => (takesRevision = null), onUpdate });
