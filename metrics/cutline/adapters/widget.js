// Shows the sliders, the chosen label's panel and its charts in a notebook, through anywidget.

import { mountBoard } from "cutline/board.js";
import { createElement } from "cutline/elements.js";
import { mountFocus, placeMarkers } from "cutline/focus.js";
import { SvgChart } from "./widget_charts.js";

/**
 * @typedef {object} Model The part of anywidget's model that is used here.
 * @property {(name: string) => string} get
 * @property {(message: object) => void} send
 * @property {(event: string, listener: () => void) => void} on
 * @property {(event: string, listener: () => void) => void} off
 */

/** @param {{ model: Model, el: HTMLElement }} widget */
function render({ model, el }) {
  const [warnings, board, focus, chartArea] = ["warnings", "board", "focus", "charts"].map((part) =>
    createElement("div", { className: `cutline-${part}` }),
  );
  el.classList.add("cutline-widget", "mathjax_ignore", "tex2jax_ignore");
  el.dataset.lmSuppressShortcuts = "true"; // or JupyterLab takes what is typed into a shadow root for its commands
  el.append(warnings, board, focus, chartArea);

  const drawFocus = mountFocus(focus);
  /** @type {Map<string, SvgChart>} */
  const charts = new Map();
  /** @type {ChosenLabel | null} */
  let chosen = null;

  function drawMarkers() {
    if (chosen) placeMarkers(chosen, (name, level, x, y) => charts.get(name)?.placeMarker(level, x, y));
  }

  function drawCharts() {
    charts.clear();
    for (const [name, outline] of Object.entries(JSON.parse(model.get("_charts")))) {
      charts.set(name, new SvgChart(name, outline, (point) => model.send({ point })));
    }
    chartArea.replaceChildren(...[...charts.values()].map((chart) => chart.element));
    drawMarkers();
  }

  function drawBoard() {
    /** @type {Payload & { warnings: string[] }} */
    const data = JSON.parse(model.get("_board"));
    warnings.replaceChildren(...data.warnings.map((text) => createElement("p", { textContent: text })));
    mountBoard(board, data, (message) => model.send(message));
  }

  board.addEventListener("cutline-focus", ({ detail }) => {
    chosen = detail;
    drawFocus(detail);
    drawMarkers();
  });
  model.on("change:_charts", drawCharts);
  model.on("change:_board", drawBoard);
  drawCharts();
  drawBoard();
  return () => {
    model.off("change:_charts", drawCharts);
    model.off("change:_board", drawBoard);
  };
}

export default { render };
