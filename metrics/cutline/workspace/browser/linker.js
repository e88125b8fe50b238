// Loads ES modules that arrive as text, since neither Streamlit nor a notebook serves our files to the browser.

/**
 * Import the last of `modules`. Each module is a list of pieces of source text, in which a number stands for the URL
 * of the earlier module with that index.
 * @param {(string | number)[][]} modules
 */
export function importFromText(modules) {
  /** @type {string[]} */
  const urls = [];
  for (const pieces of modules) {
    const source = pieces.map((piece) => (typeof piece === "number" ? urls[piece] : piece));
    urls.push(URL.createObjectURL(new Blob(source, { type: "text/javascript" })));
  }
  return import(urls[urls.length - 1]);
}
