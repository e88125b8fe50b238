// The chosen label's sentence and 2x2, and markers laid over its Plotly charts: moving them needs no redraw.

function mark(chart, level, x, y) {
  const plot = document.querySelector(`.st-key-chart-${chart} .js-plotly-plot`);
  const { xaxis, yaxis } = plot?._fullLayout ?? {};
  if (!xaxis?.l2p) return;
  const kind = level === FLAG ? "cutline-marker" : "cutline-review-marker";
  if (!plot[kind]?.isConnected) {
    if (x === null) return;
    plot[kind] = plot.appendChild(make("div", { className: `${kind} ${y === undefined ? "rule" : "dot"}` }));
    plot.style.position = "relative";
  }
  const { style } = Object.assign(plot[kind], { point: { x, y } });
  style.display = x === null ? "none" : "";
  style.transform = `translate(${xaxis._offset + xaxis.l2p(x)}px, ${yaxis._offset + (y === undefined ? 0 : yaxis.l2p(y))}px)`;
  if (y === undefined) style.height = `${yaxis._length}px`;
}

export default function ({ data, parentElement }) {
  const drawFocus = data.panel ? (parentElement.drawFocus ??= mountFocus(parentElement)) : null;
  const redraw = () => {
    if (!window.cutlineFocus) return;
    drawFocus?.(window.cutlineFocus);
    placeMarkers(window.cutlineFocus, mark);
  };
  // Streamlit draws, resizes and replaces the charts without telling us, so the markers also check in by themselves.
  const timer = setInterval(() => window.cutlineFocus && placeMarkers(window.cutlineFocus, mark), 150);
  window.addEventListener("cutline-focus", redraw);
  redraw();
  return () => {
    clearInterval(timer);
    window.removeEventListener("cutline-focus", redraw);
  };
}
