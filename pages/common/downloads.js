// The browser's side of a download: which button was clicked, and saving the file that the server made.

// Streamlit documents that an element's key becomes a class "st-key-...". downloads.py ends the key with a code.
const BUTTON = '[class*="st-key-"][class*="-download-"]';
const CODE = /-download-([0-9a-f]{8})(\s|$)/;
const SECONDS_TO_SAVE = 600; // The browser may first ask the user where to put the file.

/**
 * Return the code of the download button that was clicked, or undefined if the click was on something else.
 * @param {MouseEvent} event
 */
export function clickedDownload({ target }) {
  const button = target instanceof Element ? target.closest("button") : null;
  return button?.closest(BUTTON)?.className.match(CODE)?.[1];
}

/**
 * @param {string} name
 * @param {string} text
 */
export function saveFile(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 1000 * SECONDS_TO_SAVE);
}
