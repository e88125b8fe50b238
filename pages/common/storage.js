// Keeps the user's work in the browser's localStorage, under the fingerprint of the data.
// The storage can be full, switched off or hold something else. None of that may stop the page.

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
 * @param {string[]} fingerprints
 * @param {string} memo
 * @param {string | null} tuning
 */
export function saveWork(fingerprints, memo, tuning) {
  const text = JSON.stringify({ at: Date.now(), memo, tuning });
  try {
    for (const fingerprint of fingerprints) storeEntry(PREFIX + fingerprint, text);
  } catch (error) {
    console.warn("cutline could not keep the work in the browser's storage", error);
  }
}

/**
 * @param {string} fingerprint
 * @returns {{ memo: string, tuning: string | null } | null}
 */
export function loadWork(fingerprint) {
  try {
    return JSON.parse(localStorage.getItem(PREFIX + fingerprint) ?? "null");
  } catch (error) {
    console.warn("cutline could not read the browser's storage", error);
    return null;
  }
}
