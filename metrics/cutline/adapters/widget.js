// Shows the sliders, the chosen label's panel and its charts in a notebook, through anywidget.

import { mountBoard } from "cutline/board.js";
import { createElement } from "cutline/elements.js";
import { mountFocus } from "cutline/focus.js";

/**
 * @typedef {object} Model The part of anywidget's model that is used here.
 * @property {(name: string) => string} get
 * @property {(message: object) => void} send
 * @property {(event: string, listener: () => void) => void} on
 * @property {(event: string, listener: () => void) => void} off
 */

/** @param {{ model: Model, el: HTMLElement }} widget */
function render({ model, el }) {
  const [warnings, board, focus] = ["warnings", "board", "focus"].map((part) =>
    createElement("div", { className: `cutline-${part}` }),
  );
  el.classList.add("cutline-widget", "mathjax_ignore", "tex2jax_ignore");
  // JupyterLab cannot see the focus move inside a shadow root, and would take what is typed there for its commands.
  el.dataset.lmSuppressShortcuts = "true";
  el.addEventListener("keydown", (event) => event.stopPropagation());
  el.append(warnings, board, focus);

  const drawFocus = mountFocus(focus, true);

  function drawBoard() {
    /** @type {Payload & { warnings: string[] }} */
    const data = JSON.parse(model.get("_board"));
    warnings.replaceChildren(...data.warnings.map((text) => createElement("p", { textContent: text })));
    mountBoard(board, data, (message) => model.send(message));
  }

  board.addEventListener("cutline-focus", ({ detail }) => drawFocus(detail));
  model.on("change:_board", drawBoard);
  drawBoard();
  return () => model.off("change:_board", drawBoard);
}

export default { render };
