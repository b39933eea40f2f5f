// The labeller's state, and every operation on it. This module does not touch the DOM.

import { clamp } from "../shared/dom.js";
import {
  applyEdit,
  coversFrame,
  createEdit,
  formatName,
  getRowKey,
  isEqualRow,
  sortRows,
} from "./rows.js";

const MIN_BOX_SIDE_PX = 4;

const containsCentre = (outer, box) =>
  [0, 1].every((axis) => {
    const offset = box[axis] + box[axis + 2] / 2 - outer[axis];
    return offset >= 0 && offset <= outer[axis + 2];
  });

export class LabelEditor {
  source = null;
  /** { geometry, frame_count, fps, is_complete }, or null until the source is open. */
  sourceInfo = null;
  frame = 0;
  rows = [];
  selected = null;
  /** Whether the selected span has been begun and not yet ended. It grows to take a box. */
  isSpanOpen = false;
  /** The label for new rows. */
  name = "";
  isProposing = false;
  /** The model's latest response: { frameKey, detections } or { frameKey, error }. */
  modelResult = null;

  constructor(pass, editQueue) {
    Object.assign(this, { pass, editQueue });
  }

  /** Identifies the current image. */
  get frameKey() {
    return this.sourceInfo && `${this.frame} ${this.source.path}`;
  }

  get visibleRows() {
    return this.rows.filter((row) => coversFrame(row, this.frame));
  }

  /** The model's detections on this frame that no row has marked. */
  get proposals() {
    if (!this.isProposing || this.modelResult?.frameKey !== this.frameKey) return [];
    const isMarked = ({ label, box }) =>
      this.visibleRows.some(
        (row) => row.label === label && row.box && containsCentre(row.box, box),
      );
    return (this.modelResult.detections ?? []).filter((detection) => !isMarked(detection));
  }

  seekFrame(frame) {
    this.frame = clamp(frame, 0, this.sourceInfo.frame_count - 1);
  }

  selectRow(row) {
    this.isSpanOpen &&= row === this.selected;
    this.selected = row ?? null;
    if (row && !coversFrame(row, this.frame)) this.seekFrame(row.first);
  }

  selectAdjacentRow(step) {
    const index = this.rows.indexOf(this.selected);
    this.selectRow(this.rows.at(index < 0 ? Math.min(step, 0) : (index + step) % this.rows.length));
  }

  beginSpan() {
    this.#editRows([], [this.#createRow(null)]);
    this.isSpanOpen = !this.source.is_photo;
  }

  addSpan(first, last) {
    this.#editRows([], [{ ...this.#createRow(null), first, last }]);
  }

  /** Moves the selected row's `boundary`, "first" or "last", to this frame. */
  moveBoundary(boundary) {
    const { first, last } = { ...this.#getSelectedSpan(), [boundary]: this.frame };
    this.#updateSelected({ first: Math.min(first, last), last: Math.max(first, last) });
    if (boundary === "last") this.isSpanOpen = false;
  }

  /** Steps forward by one frame, and extends the selected row to it. */
  extendSpan() {
    const span = this.#getSelectedSpan();
    this.seekFrame(this.frame + 1);
    if (this.frame > span.last) this.#updateSelected({ first: span.first, last: this.frame });
    this.isSpanOpen = false;
  }

  /** Splits the selected row before this frame, so that the second part can have its own box. */
  splitSpan() {
    const span = this.#getSelectedSpan();
    if (!(span.first < this.frame && this.frame <= span.last)) {
      throw new Error(`Go to a frame after ${span.first}, up to ${span.last}, to split the span.`);
    }
    const parts = [
      { ...span, last: this.frame - 1 },
      { ...span, first: this.frame },
    ];
    this.#editRows([this.selected], parts);
  }

  /** Gives the box to the open span, or to a selected span without one; else adds a row. */
  addBox(box) {
    const row = this.selected;
    const acceptsBox = this.isSpanOpen || (row && !row.box && coversFrame(row, this.frame));
    if (acceptsBox && row.label !== "none") this.setBox(box);
    else if (this.name === "none") throw new Error("A box needs a label other than none.");
    else this.#editRows([], [this.#createRow(this.#clampBox(box))]);
  }

  setBox(box) {
    this.#updateSelected({ ...this.#extendOpenSpan(), box: this.#clampBox(box) });
  }

  /** `steps` is the change to [x, y, width, height], in steps of about 1/320 of the image. */
  nudgeBox(steps) {
    const row = this.selected;
    if (!row?.box || !coversFrame(row, this.frame)) throw new Error("Draw or select a box first.");
    const stepPx = Math.ceil(Math.max(...this.sourceInfo.geometry.size) / 320);
    this.setBox(row.box.map((value, index) => value + steps[index] * stepPx));
  }

  /** The best proposal goes to a span of its label that is open or has no box; others add rows. */
  acceptProposals() {
    if (!this.isProposing) throw new Error("Proposals are off; press M.");
    if (this.modelResult?.frameKey !== this.frameKey) {
      throw new Error(
        "The model is still working on this frame; press Enter when it has finished.",
      );
    }
    if (this.modelResult.error) throw this.modelResult.error;
    const { proposals } = this;
    if (!proposals.length) throw new Error("The model proposes nothing new here.");

    const [best] = proposals;
    const rows = proposals.map((one) => this.#createRow(this.#clampBox(one.box), formatName(one)));
    const isOpen = this.isSpanOpen && this.selected.label === best.label;
    const span = isOpen
      ? this.selected
      : this.visibleRows.find((row) => !row.box && row.label === best.label);
    if (!span) return this.#editRows([], rows);
    const updated = { ...span, ...(isOpen && this.#extendOpenSpan()), box: rows[0].box };
    this.#editRows([span], [updated, ...rows.slice(1)], updated);
    this.isSpanOpen = isOpen;
  }

  relabelRow() {
    const { label, shape } = this.#createRow(null);
    this.#updateSelected({ label, shape, box: label === "none" ? null : this.#getSelected().box });
  }

  deleteRow() {
    this.#editRows([this.#getSelected()], []);
  }

  /** Displays an edit that has been queued. */
  showEdit(edit, rowToSelect = edit.add.at(-1)) {
    this.rows = applyEdit(this.rows, edit);
    this.selected = this.#findEqualRow(rowToSelect);
    this.isSpanOpen = false;
  }

  /** Adopts the file's rows, and returns whether they differ from those displayed. */
  syncRows(rows) {
    const serializeRows = (list) => list.map(getRowKey).sort().join();
    if (serializeRows(rows) === serializeRows(this.rows)) return false;
    this.rows = sortRows(rows);
    this.selected = this.#findEqualRow(this.selected);
    this.isSpanOpen &&= Boolean(this.selected);
    return true;
  }

  #findEqualRow(row) {
    return (row && this.rows.findLast((other) => isEqualRow(other, row))) ?? null;
  }

  #getSelected() {
    if (!this.selected) throw new Error("Mark or select a row first.");
    return this.selected;
  }

  /** The selected row with both boundaries, which a file omits to mean the whole recording. */
  #getSelectedSpan() {
    const row = this.#getSelected();
    return { ...row, first: row.first ?? 0, last: row.last ?? this.sourceInfo.frame_count - 1 };
  }

  #extendOpenSpan() {
    if (!this.isSpanOpen) return {};
    const { first, last } = this.selected;
    return { first: Math.min(first, this.frame), last: Math.max(last, this.frame) };
  }

  #createRow(box, name = this.name) {
    if (!name) throw new Error("First name a label: press L.");
    const [, label, shape = ""] = name.match(/^(.+?)(?:\/(.+))?$/);
    const frame = this.source.is_photo ? null : this.frame;
    const defaults = { object: "", extra_columns: [], is_ignored: false };
    return { label, shape, first: frame, last: frame, box, ...defaults };
  }

  /** Rounds to whole pixels, and moves the box inside the image. */
  #clampBox([x, y, ...sides]) {
    const { size } = this.sourceInfo.geometry;
    const [w, h] = sides.map((side, axis) => clamp(Math.round(side), MIN_BOX_SIDE_PX, size[axis]));
    return [clamp(Math.round(x), 0, size[0] - w), clamp(Math.round(y), 0, size[1] - h), w, h];
  }

  #updateSelected(changes) {
    const { isSpanOpen } = this;
    this.#editRows([this.#getSelected()], [{ ...this.selected, ...changes }]);
    this.isSpanOpen = isSpanOpen;
  }

  /** The nth row of `add` replaces the nth row of `remove` in the file. */
  #editRows(remove, add, rowToSelect = add.at(-1)) {
    // A repeated key press must not add a second, identical row.
    if (!remove.length) add = add.filter((row) => !this.#findEqualRow(row));
    const edit = createEdit(this.rows, remove, add);
    if (`${remove.map(getRowKey)}` !== `${add.map(getRowKey)}`) {
      const { source, pass, frame } = this;
      this.editQueue.submitEdit({ ...edit, source: source.path, pass, frame });
    }
    this.showEdit(edit, rowToSelect);
  }
}
