// Shows the chosen label's panel as a Streamlit component, and lays markers over a page's Plotly charts.
// A marker is an element of its own, so moving it does not redraw the chart.

import { createElement } from "cutline/elements.js";
import { mountFocus, placeMarkers } from "cutline/focus.js";
import { FLAG } from "cutline/metrics.js";

const MARKER_REFRESH_MS = 150;

/** @type {WeakMap<Element, (chosen: ChosenLabel) => void>} */
const panels = new WeakMap();

/** @type {PlaceMarker} */
function placeOnPlotly(chart, level, x, y) {
  /** @type {PlotlyChart | null} */
  const plot = document.querySelector(`.st-key-chart-${chart} .js-plotly-plot`);
  if (!plot?._fullLayout?.xaxis?.l2p) return;
  const kind = level === FLAG ? "cutline-marker" : "cutline-review-marker";
  /** @type {Marker | null} */
  let marker = plot.querySelector(`:scope > .${kind}`);
  if (!marker) {
    if (x === null) return;
    const className = `${kind} ${y === undefined ? "rule" : "dot"}`;
    marker = /** @type {Marker} */ (plot.appendChild(createElement("div", { className })));
    plot.style.position = "relative";
  }
  marker.point = { x, y };
  marker.style.display = x === null ? "none" : "";
  if (x === null) return;
  const { xaxis, yaxis } = plot._fullLayout;
  const left = xaxis._offset + xaxis.l2p(x);
  const top = yaxis._offset + (y === undefined ? 0 : yaxis.l2p(y));
  marker.style.transform = `translate(${left}px, ${top}px)`;
  if (y === undefined) marker.style.height = `${yaxis._length}px`;
}

/** @param {ComponentArguments<{ panel: boolean }>} component */
export default function ({ data, parentElement }) {
  if (data.panel && !panels.has(parentElement)) panels.set(parentElement, mountFocus(parentElement, false));

  function drawMarkers() {
    if (window.cutlineFocus) placeMarkers(window.cutlineFocus, placeOnPlotly);
  }

  function draw() {
    if (window.cutlineFocus) panels.get(parentElement)?.(window.cutlineFocus);
    drawMarkers();
  }

  // Streamlit draws, resizes and replaces the charts without telling us, so the markers are also placed on a timer.
  const timer = setInterval(drawMarkers, MARKER_REFRESH_MS);
  window.addEventListener("cutline-focus", draw);
  draw();
  return () => {
    clearInterval(timer);
    window.removeEventListener("cutline-focus", draw);
  };
}
