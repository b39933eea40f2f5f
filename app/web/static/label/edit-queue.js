// The edits that are waiting to be saved, and the undo history. Both survive a reload.

import { sleep } from "../shared/dom.js";
import { sendRequest } from "../shared/http.js";
import { invertEdit } from "./rows.js";

const MAX_UNDO_STEPS = 300;
const RETRY_DELAY_MS = 1000;
const HTTP_CONFLICT = 409;

export class EditQueue {
  pending = [];
  undoStack = [];
  redoStack = [];
  /** Counts the queued edits, and gives each its id. */
  revision = 0;
  /** Why the first pending edit cannot be saved at present. */
  retryError = null;

  /** Calls `onChange()` when `pending` or `retryError` changes, and `onReject(error)`. */
  constructor(file, onChange, onReject) {
    Object.assign(this, { file, onChange, onReject });
    Object.assign(this, JSON.parse(sessionStorage.getItem(`edits:${file}`)));
    queueMicrotask(() => this.#sendPending());
  }

  /** `edit` also has `source`, `pass`, and the `frame` at which it was made. */
  submitEdit(edit) {
    this.undoStack = this.undoStack.slice(1 - MAX_UNDO_STEPS);
    this.redoStack = [];
    return this.#enqueueEdit(edit, this.undoStack);
  }

  undoEdit(pass) {
    return this.#revertLastEdit(this.undoStack, this.redoStack, pass);
  }

  redoEdit(pass) {
    return this.#revertLastEdit(this.redoStack, this.undoStack, pass);
  }

  /** Only within `pass`, because reverting another pass's edit would reveal its rows. */
  #revertLastEdit(sourceStack, targetStack, pass) {
    const index = sourceStack.findLastIndex((edit) => edit.pass === pass);
    if (index < 0) return null;
    return this.#enqueueEdit(invertEdit(sourceStack.splice(index, 1)[0]), targetStack);
  }

  #enqueueEdit(edit, stack) {
    edit = { ...edit, id: ++this.revision };
    stack.push(edit);
    this.pending.push(edit);
    this.#storeState();
    if (this.pending.length === 1) this.#sendPending();
    return edit;
  }

  #storeState() {
    const { pending, undoStack, redoStack, revision } = this;
    const state = { pending, undoStack, redoStack, revision };
    sessionStorage.setItem(`edits:${this.file}`, JSON.stringify(state));
  }

  /** Edits are idempotent, so one whose response was lost can be sent again. */
  async #sendPending() {
    this.onChange();
    while (this.pending.length) {
      const [edit] = this.pending;
      const body = { file: this.file, ...edit };
      const error = await sendRequest("edit", { body }).then(
        () => null,
        (failure) => failure,
      );
      const isRejected = error?.status === HTTP_CONFLICT;
      this.retryError = isRejected ? null : error;
      if (!this.retryError) this.pending.shift();
      if (isRejected) {
        this.undoStack = this.undoStack.filter(({ id }) => id !== edit.id);
        this.redoStack = this.redoStack.filter(({ id }) => id !== edit.id);
        this.onReject(error);
      }
      this.#storeState();
      this.onChange();
      if (this.retryError) await sleep(RETRY_DELAY_MS);
    }
  }
}
