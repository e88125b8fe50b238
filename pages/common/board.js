// Shows the sliders as a Streamlit component.

import { mountBoard } from "cutline/board.js";

// The chosen label's panel may load after the board has raised its event, so the last one is kept for it.
window.addEventListener(
  "cutline-focus",
  ({ detail }) => {
    window.cutlineFocus = detail;
  },
  true,
);

/** @param {ComponentArguments<Payload>} component */
export default function ({ data, parentElement }) {
  mountBoard(parentElement, data, (message) => window.cutlineConnection.send(message));
}
