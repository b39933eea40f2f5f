// Loads only the latest of a changing series of resources, so that scrubbing builds no queue.

import { sleep } from "../shared/dom.js";

const RETRY_DELAY_MS = 1000;

/**
 * Returns a function that runs `load(key)`, one call at a time, until the result of `getKey()` has
 * been loaded. A falsy key loads nothing. A failure goes to `onError(error, key)`, and is retried
 * if the server was unreachable.
 */
export function createLatestLoader(getKey, load, onError) {
  let [isBusy, loadedKey] = [false, null];
  return async () => {
    if (isBusy) return;
    isBusy = true;
    while (getKey() !== loadedKey) {
      const key = (loadedKey = getKey());
      try {
        if (key) await load(key);
      } catch (error) {
        onError(error, key);
        if (error.status) continue;
        loadedKey = undefined;
        await sleep(RETRY_DELAY_MS);
      }
    }
    isBusy = false;
  };
}
