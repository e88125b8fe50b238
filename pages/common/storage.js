// Keeps the user's work in the browser, under the fingerprint of the data. localStorage has the latest work of any tab.
// sessionStorage, which belongs to one tab and survives its refresh, has that tab's own work and its id.
// The storage can be full, switched off or hold something else. None of that may stop the page.

const TAB_KEY = "cutline-tab";
const PREFIX = "cutline:";
const MOST_ENTRIES = 20;
const LONGEST_ENTRY = 2e6; // characters. A longer one might not fit even alone, so nothing is removed for it.

function keysOldestFirst() {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
  const times = new Map(keys.map((key) => [key, JSON.parse(localStorage[key]).at]));
  return keys.sort((first, second) => times.get(first) - times.get(second));
}

/**
 * Store an entry, removing the oldest ones if there is no room for it.
 * @param {string} key
 * @param {string} text
 */
function storeEntry(key, text) {
  if (!(key in localStorage)) {
    for (const oldKey of keysOldestFirst().slice(0, 1 - MOST_ENTRIES)) localStorage.removeItem(oldKey);
  }
  try {
    localStorage.setItem(key, text);
  } catch (error) {
    const oldest = keysOldestFirst().find((other) => other !== key);
    if (!oldest || text.length > LONGEST_ENTRY) throw error;
    localStorage.removeItem(oldest);
    storeEntry(key, text);
  }
}

/**
 * Return the result of `useStorage`, or null if it fails.
 * @template Result
 * @param {() => Result} useStorage
 */
function attempt(useStorage) {
  try {
    return useStorage();
  } catch (error) {
    console.warn("cutline could not use the browser's storage", error);
    return null;
  }
}

/**
 * Split a memo into the part that holds the corrected labels, which is last and may be empty, and the part before it.
 * @param {string} memo
 */
function splitMemo(memo) {
  const start = memo.indexOf(',"corrections":{');
  return { rest: memo.slice(0, start), corrections: start < 0 ? "" : memo.slice(start, -1) };
}

/**
 * Return the memo to share with other tabs. Unless this tab has just changed its corrected labels, it gets the stored
 * ones. Otherwise, moving a slider in one tab would erase the labels that were corrected in another.
 * @param {string} memo
 * @param {string} earlierMemo This tab's.
 * @param {string} storedMemo
 */
function withLatestCorrections(memo, earlierMemo, storedMemo) {
  const { rest, corrections } = splitMemo(memo);
  if (corrections !== splitMemo(earlierMemo).corrections) return memo;
  return `${rest}${splitMemo(storedMemo).corrections}}`;
}

/**
 * @param {string[]} fingerprints
 * @param {string} memo
 * @param {string | null} tuning
 */
export function saveWork(fingerprints, memo, tuning) {
  const textOf = (/** @type {string} */ memo) => JSON.stringify({ at: Date.now(), memo, tuning });
  for (const key of fingerprints.map((fingerprint) => PREFIX + fingerprint)) {
    // A refresh is no new work, and must not replace what another tab has stored since.
    const earlier = readEntry("sessionStorage", key)?.memo ?? "";
    const stored = readEntry("localStorage", key)?.memo ?? memo;
    if (earlier !== memo || stored === memo) {
      attempt(() => storeEntry(key, textOf(withLatestCorrections(memo, earlier, stored))));
    }
    attempt(() => {
      sessionStorage.removeItem(key); // If there is no room, older work must not remain in its place.
      sessionStorage.setItem(key, textOf(memo));
    });
  }
}

/**
 * @param {"localStorage" | "sessionStorage"} storage
 * @param {string} key
 * @returns {{ memo: string, tuning: string | null } | null}
 */
function readEntry(storage, key) {
  return attempt(() => JSON.parse(window[storage].getItem(key) ?? "null"));
}

/** @param {string} fingerprint */
export function loadWork(fingerprint) {
  return readEntry("sessionStorage", PREFIX + fingerprint) ?? readEntry("localStorage", PREFIX + fingerprint);
}

/** @param {string} id */
export function saveTabId(id) {
  attempt(() => sessionStorage.setItem(TAB_KEY, id));
}

/** Return the id that the server last gave this tab, or "" if the tab is new. */
export function loadTabId() {
  return attempt(() => sessionStorage.getItem(TAB_KEY)) ?? "";
}
