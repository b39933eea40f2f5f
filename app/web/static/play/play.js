// The page of `depthsign play`. It draws the state of app/game.py, which has the rules.

import { connectToServer } from "../shared/connection.js";
import { clamp, createElement, getElement, setText } from "../shared/dom.js";
import { sendRequest } from "../shared/http.js";
import { bindPostButton, showToast } from "../shared/messages.js";
import { applyLabelColour, positionElement } from "../shared/overlay.js";

const GAUGE_RANGE_M = 3;
const ADVICE = { near: "Step back a little", far: "Come closer, so that your hands can be seen" };

const cellTemplate = getElement("#cell").content.firstElementChild;
const cellElements = Array.from({ length: 9 }, () => cellTemplate.cloneNode(true));
const opponentButtons = [...getElement("#opponents").children];
const toPercent = (metres) => clamp(metres / GAUGE_RANGE_M, 0, 1) * 100;

function onUpdate({ game, presence, image_area: imageArea }) {
  const [headline, activeMark] = getHeadline(game);
  setText(getElement("#headline"), headline);
  getElement("#headline").className = activeMark ?? "";
  const warning = getWarning(game, presence);
  setText(getElement("#hint"), warning ?? getHint(game));
  getElement("#hint").classList.toggle("warning", Boolean(warning));

  for (const mark of "XO") {
    const card = getElement(`#${mark}`);
    card.classList.toggle("active", mark === activeMark);
    card.classList.toggle("inactive", Boolean(activeMark) && mark !== activeMark);
    setText(card.querySelector("h2"), mark === game.computer_mark ? "Computer" : `Player ${mark}`);
    setText(card.querySelector("output"), `${game.scores[mark]}`);
  }
  setText(getElement("#draws"), game.scores.draw ? `Drawn: ${game.scores.draw}` : "");
  for (const button of opponentButtons) button.ariaPressed = button.value === game.opponent;

  drawBoard(game);
  if (imageArea) zoomToArea(imageArea);
  const gestures = game.gestures.filter(({ rejection }) => rejection !== "inactive");
  getElement("#rings").replaceChildren(...gestures.map(createRing));

  getElement("#range").style.left = `${toPercent(presence.near)}%`;
  getElement("#range").style.right = `${100 - toPercent(presence.far)}%`;
  getElement("#distance-marker").hidden = !presence.distance_m;
  getElement("#distance-marker").style.left = `${toPercent(presence.distance_m)}%`;
}

/** Returns the text, and the mark whose colour it takes. */
function getHeadline({ phase, winner, turn, computer_mark: computerMark }) {
  if (phase === "waiting") return ["Tic-tac-toe"];
  if (phase === "playing") {
    if (!computerMark) return [`${turn} to play`, turn];
    return [turn === computerMark ? "Thinking…" : "Your turn", turn];
  }
  if (!winner) return ["A draw"];
  if (!computerMark) return [`${winner} wins`, winner];
  return [winner === computerMark ? "The computer wins" : "You win", winner];
}

/** Returns why no gesture is taking effect, if the player can do something about it. */
function getWarning({ phase, gestures, turn, computer_mark: computerMark }, presence) {
  if (gestures.some(({ rejection }) => !rejection)) return null;
  const findRejected = (reason) => gestures.find(({ rejection }) => rejection === reason);
  if (findRejected("taken")) return "That cell is taken";
  if (findRejected("outside")) return "Move your hands into a cell";
  if (findRejected("repeat")) {
    return phase === "playing"
      ? `Move your ${turn} to another cell, or lower it and make it again`
      : "Lower your hands, then hold an X or an O to play again";
  }
  if (findRejected("turn") && turn !== computerMark) {
    return computerMark ? `You play ${turn}` : `It is ${turn}'s turn`;
  }
  const bystander = findRejected("bystander");
  if (bystander) return `${bystander.mark} belongs to another player`;
  return gestures.length ? null : ADVICE[presence.exceeded_limit];
}

function getHint({ phase, turn, computer_mark: computerMark }) {
  if (phase === "waiting") return "Hold an X or an O in front of your chest to start";
  if (phase === "over") return "Hold an X or an O to play again";
  return turn === computerMark ? "" : `Hold an ${turn} in a free cell until the ring fills`;
}

function drawBoard({ phase, area, cells, gestures, winning_line: line }) {
  getElement("#board").hidden = phase === "waiting";
  positionElement(getElement("#board"), area);
  cellElements.forEach((element, index) => {
    const gesture =
      phase === "playing" && gestures.find(({ cell, rejection }) => cell === index && !rejection);
    element.dataset.mark = cells[index];
    element.classList.toggle("targeted", Boolean(gesture));
    element.classList.toggle("winning", Boolean(line?.includes(index)));
    applyLabelColour(element, gesture ? gesture.mark : cells[index]);
  });
  const formatCentre = (index) => `${(index % 3) + 0.5} ${Math.floor(index / 3) + 0.5}`;
  const path = line ? `M${formatCentre(line[0])}L${formatCentre(line[2])}` : "";
  getElement("#winning-line path").setAttribute("d", path);
}

/** The server sends only this part of the frame, at full resolution. It fills the stage. */
function zoomToArea(area) {
  const [x, y, side] = area;
  positionElement(getElement("#scene canvas"), area);
  const { style } = getElement("#scene");
  style.transform = `scale(${1 / side}) translate(${-x * 100}%, ${-y * 100}%)`;
  style.setProperty("--zoom", 1 / side);
}

function createRing({ mark, centre, progress, rejection }) {
  const ring = createElement("div", `ring ${rejection ? "rejected" : mark}`, mark);
  ring.style.setProperty("--progress", progress);
  Object.assign(ring.style, { left: `${centre[0] * 100}%`, top: `${centre[1] * 100}%` });
  return ring;
}

for (const button of opponentButtons) {
  const body = { opponent: button.value };
  button.onclick = () => sendRequest("opponent", { body }).catch(showToast);
}
getElement("#full-screen").onclick = () =>
  document.fullscreenElement
    ? document.exitFullscreen()
    : document.documentElement.requestFullscreen();
bindPostButton(getElement("#save-clip"), "save-clip");
getElement("#board").append(...cellElements);
connectToServer({ onUpdate });
