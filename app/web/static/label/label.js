// The page of `depthsign label`: loads data, and keeps the display in step with the editor.

import { getElement, setText, sleep } from "../shared/dom.js";
import { PAGE_NAME, fetchJson, fetchServedPageName, sendRequest } from "../shared/http.js";
import { showOutage, showToast } from "../shared/messages.js";
import { drawImage } from "../shared/overlay.js";
import { EditQueue } from "./edit-queue.js";
import { LabelEditor } from "./editor.js";
import { bindKeyboard, bindPointer } from "./input.js";
import { createLatestLoader } from "./loader.js";
import { drawBoxes, drawNames, drawPeople, drawRows, drawTimeline } from "./render.js";
import { applyEdit, sortRows } from "./rows.js";

const POLL_INTERVAL_MS = 500;
const SLOW_IMAGE_MS = 700;
const URL_UPDATE_INTERVAL_MS = 350; // Browsers refuse to rewrite the URL at the playback rate.

// The URL's fragment holds the pass and the position, so that a reload restores them.
const fragment = new URLSearchParams(location.hash.slice(1));
const session = await fetchSession();
const { sources, pass } = session;
const names = [];
const editQueue = new EditQueue(session.file, drawSaveStatus, handleRejectedEdit);
const editor = new LabelEditor(pass, editQueue);
let playbackTimer = null;
let drawnRowState = [];
let syncError = null;
/** { error, revision, isSynced } for the last edit that the server rejected. */
let rejection = null;
/** The frame to seek to once it has been read, unless the user seeks first. */
let requestedFrame = 0;

async function fetchSession() {
  const query = { pass: fragment.get("pass") ?? "", run: fragment.get("run") ?? "" };
  for (;;) {
    try {
      return await fetchJson("session", query);
    } catch (error) {
      showOutage("Cannot open the labels", `${error.message}. This page keeps trying.`);
      await sleep(POLL_INTERVAL_MS);
    }
  }
}

function drawSaveStatus() {
  const { pending, retryError, revision } = editQueue;
  let error = null;
  if (retryError) error = `Not saved yet: ${retryError.message}`;
  else if (rejection?.revision === revision) error = `Not saved: ${rejection.error.message}`;
  else if (syncError) error = `Cannot read the labels: ${syncError.message}`;
  const text = error ?? (pending.length ? "Saving…" : `Saved in ${session.file}`);
  const status = getElement("#save-status");
  setText(status, text);
  status.title = text;
  status.classList.toggle("error", Boolean(error));
  window.onbeforeunload = retryError ? (event) => event.preventDefault() : null;
}

function handleRejectedEdit(error) {
  rejection = { error, revision: editQueue.revision, isSynced: false };
  showToast(new Error(`Not saved: ${error.message}`));
}

/** Runs a user's action, shows its error if any, and redraws. */
async function runAction(action) {
  try {
    const result = action();
    if (result instanceof Promise) await result;
  } catch (error) {
    showToast(error);
  }
  drawPage();
}

function drawPage() {
  drawNames(names, editor.name, selectName);
  loadImage();
  if (!editor.sourceInfo) return;
  drawBoxes(editor);
  drawTimeline(editor);
  const rowState = [editor.rows, editor.selected, editor.sourceInfo.frame_count];
  if (rowState.some((value, index) => value !== drawnRowState[index])) {
    drawRows(editor, (row) => runAction(() => editor.selectRow(row)));
  }
  drawnRowState = rowState;
  editor.source.row_count = editor.rows.length;
  const menu = getElement("#sources");
  setText(menu.selectedOptions[0], formatSourceOption(editor.source, menu.selectedIndex));
  loadProposals();
  updateUrl();
}

const formatSourceOption = ({ name, row_count: rowCount }, index) =>
  `${index + 1}/${sources.length}  ${name}${rowCount ? `  ✓ ${rowCount}` : ""}`;
const getFrameQuery = () => ({ source: editor.source.path, frame: editor.frame });

const fetchImage = async (query) =>
  createImageBitmap(await (await sendRequest("image", { query })).blob());

// The image is covered whenever it stays behind the frame that the page names.
const loadImage = createLatestLoader(
  () => editor.frameKey,
  async () => {
    const query = getFrameQuery();
    const timer = setTimeout(() => showOutage("Loading…"), SLOW_IMAGE_MS);
    try {
      const [bitmap, people] = await Promise.all([fetchImage(query), fetchJson("people", query)]);
      if (query.source !== editor.source.path || !editor.sourceInfo) return;
      drawImage(bitmap);
      drawPeople(people, session.skeleton_edges, editor.sourceInfo.geometry);
      getElement(".image").dataset.frame = query.frame;
      showOutage();
    } finally {
      clearTimeout(timer);
    }
  },
  (error) => showOutage("Cannot show this frame", error.message),
);

const loadProposals = createLatestLoader(
  () => editor.isProposing && !playbackTimer && editor.frameKey,
  async (frameKey) => {
    editor.modelResult = { frameKey, detections: await fetchJson("proposals", getFrameQuery()) };
    if (editor.sourceInfo) drawBoxes(editor);
  },
  (error, frameKey) => (editor.modelResult = { frameKey, error }),
);

function writeUrl(fields = { ...getFrameQuery(), name: editor.name }) {
  const parameters = new URLSearchParams({ run: session.run, pass, ...fields });
  history.replaceState(null, "", `#${parameters}`);
}

const updateUrl = createLatestLoader(
  () => editor.frameKey && `${editor.frameKey} ${editor.name}`,
  async () => {
    writeUrl();
    await sleep(URL_UPDATE_INTERVAL_MS);
  },
  reportError,
);

function reloadPage(fields) {
  writeUrl(fields);
  editor.sourceInfo = null; // Stops `updateUrl`.
  location.reload();
}

async function openSource(source, frame = 0) {
  if (!source) return;
  pausePlayback();
  Object.assign(editor, { source, sourceInfo: null, rows: [], selected: null, isSpanOpen: false });
  requestedFrame = frame;
  getElement("#sources").selectedIndex = sources.indexOf(source);
  for (const id of ["boxes", "span-tags", "proposals", "people", "rows", "spans"]) {
    getElement(`#${id}`).replaceChildren();
  }
  drawImage(null);
  delete getElement(".image").dataset.frame;
  await loadSource();
}

async function loadSource() {
  const { source } = editor;
  const query = { source: source.path, pass };
  const pending = editQueue.pending.filter(
    (edit) => edit.source === source.path && edit.pass === pass,
  );
  try {
    const [{ rows }, info] = await Promise.all([
      fetchJson("rows", query),
      fetchJson("source", query),
    ]);
    if (editor.source !== source || editor.sourceInfo) return;
    editor.rows = pending.reduce(applyEdit, sortRows(rows));
    editor.sourceInfo = info;
    editor.seekFrame(requestedFrame);
  } catch (error) {
    if (editor.source === source) showOutage("Cannot open this file", error.message);
  }
}

/** A long recording can be labelled while the rest of it is read. */
async function refreshSourceInfo() {
  const { source, sourceInfo } = editor;
  const info = await fetchJson("source", { source: source.path });
  if (editor.sourceInfo !== sourceInfo) return;
  const isWaiting = editor.frame === sourceInfo.frame_count - 1 && editor.frame < requestedFrame;
  editor.sourceInfo = info;
  if (isWaiting) editor.seekFrame(requestedFrame);
  drawPage();
}

/** Adopts the file's rows, so that the page never shows as saved what the file lacks. */
async function syncWithFile() {
  const { source } = editor;
  const { revision } = editQueue;
  const file = await fetchJson("rows", { source: source.path, pass });
  if (editQueue.revision !== revision || editor.source !== source) return;
  if (file.run !== session.run) return reloadPage();
  const nameCount = names.length;
  file.names.forEach(addName);
  const hasChanged = editor.sourceInfo && editor.syncRows(file.rows);
  const isExplained = rejection?.isSynced === false;
  if (rejection) rejection.isSynced = true;
  if (hasChanged && !isExplained) showToast("Another program has changed these rows.");
  if (hasChanged || names.length > nameCount) drawPage();
}

async function pollServer() {
  for (;;) {
    await sleep(POLL_INTERVAL_MS);
    try {
      if (!editQueue.pending.length) await syncWithFile();
      if (!editor.sourceInfo) await runAction(loadSource);
      else if (!editor.sourceInfo.is_complete) await refreshSourceInfo();
      syncError = null;
    } catch (error) {
      syncError = error;
      const pageName = !error.status && (await fetchServedPageName());
      if (pageName && pageName !== PAGE_NAME && !editQueue.pending.length) reloadPage();
    }
    drawSaveStatus();
  }
}

/** Names that differ only in letter case are one name, as they are to the label reader. */
function addName(name) {
  const known = ["none", ...names].find((other) => other.toLowerCase() === name.toLowerCase());
  if (!known) names.push(name);
  return known ?? name;
}

function selectName(name) {
  runAction(() => (editor.name = name ?? editor.name));
}

function pausePlayback() {
  clearInterval(playbackTimer);
  playbackTimer = null;
}

function togglePlayback() {
  if (playbackTimer) return pausePlayback();
  const isAtEnd = () => editor.frame === editor.sourceInfo.frame_count - 1;
  if (isAtEnd()) editor.seekFrame(0);
  playbackTimer = setInterval(() => {
    editor.seekFrame(editor.frame + 1);
    if (isAtEnd()) pausePlayback();
    drawPage();
  }, 1000 / editor.sourceInfo.fps);
}

/** Goes to where an undone or redone edit was made. */
async function revealEdit(edit) {
  if (!edit) return;
  if (edit.source !== editor.source.path) return openSource(findSource(edit.source), edit.frame);
  editor.seekFrame(edit.frame);
  editor.showEdit(edit);
}

function toggleProposals() {
  if (!session.has_model) throw new Error("Start with --model to get proposals.");
  editor.isProposing = !editor.isProposing;
  showToast(editor.isProposing ? "Proposals are on." : "Proposals are off.");
}

const findSource = (path) => sources.find((source) => source.path === path);
const openAdjacent = (step) => openSource(sources[sources.indexOf(editor.source) + step]);

const commands = { selectName, togglePlayback, toggleProposals, revealEdit, openAdjacent };
bindKeyboard(editor, { runAction, names, ...commands });
bindPointer(editor, runAction);
getElement("#name-form").onsubmit = (event) => {
  event.preventDefault();
  const input = getElement("#name");
  const name = input.value
    .normalize()
    .replace(/[\p{C}\p{Z}]+/gu, " ")
    .replace(/ ?\/ ?/, "/")
    .trim();
  if (name) selectName(addName(name));
  input.value = "";
  input.blur();
};
getElement("#sources").onchange = ({ target }) => {
  target.blur();
  runAction(() => openSource(sources[target.selectedIndex]));
};
for (const button of getElement("#passes").children) {
  button.ariaPressed = button.value === pass;
  button.onclick = () => reloadPage({ pass: button.value, source: editor.source.path });
}
sources.forEach((source, index) => {
  getElement("#sources").add(new Option(formatSourceOption(source, index)));
});

session.names.forEach(addName);
editor.name = fragment.get("name") ? addName(fragment.get("name")) : (names[0] ?? "");
// Accepting the same proposals in both passes would look like agreement between them.
editor.isProposing = session.has_model && pass === "1";
const initialFrame = Math.trunc(fragment.get("frame")) || 0;
await runAction(() => openSource(findSource(fragment.get("source")) ?? sources[0], initialFrame));
pollServer();
