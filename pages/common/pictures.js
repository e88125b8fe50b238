// Saves a chart as a picture. It is black on white whatever the theme, since it is meant for paper.

const NARROWEST = 560; // pixels
const TEXT_COLOUR = "#1f2430";
const AXIS = { automargin: true, gridcolor: "#e8e9ed" };

/**
 * Return the chart's markers as Plotly shapes. On screen they only lie over the chart, so a picture would lack them.
 * @param {PlotlyChart} plot
 */
function markerShapes(plot) {
  const markers = /** @type {Marker[]} */ ([...plot.querySelectorAll(":scope > :is(.dot, .rule)")]);
  return markers
    .filter(({ point }) => point.x !== null)
    .map((marker) => {
      const { x, y } = marker.point;
      const color = getComputedStyle(marker).backgroundColor;
      if (y === undefined) return { type: "line", x0: x, x1: x, y0: 0, y1: 1, yref: "paper", line: { color } };
      const size = { xsizemode: "pixel", ysizemode: "pixel", x0: -5, x1: 5, y0: -5, y1: 5 };
      return { type: "circle", xanchor: x, yanchor: y, ...size, fillcolor: color, line: { color } };
    });
}

/** @param {HTMLElement} button Its `data-save` is the format, and its `data-name` the file's name. */
export function savePicture(button) {
  const container = button.closest('[class*="st-key-chart-"]');
  const plot = /** @type {PlotlyChart} */ (container?.querySelector(".js-plotly-plot"));
  const { title, meta: subject, shapes = [] } = plot.layout;
  const layout = {
    ...plot.layout,
    title: { ...title, text: subject ? `${subject}: ${title.text}` : title.text, pad: { t: 6, l: 6 } },
    shapes: [...shapes, ...markerShapes(plot)],
    template: { layout: { xaxis: AXIS, yaxis: AXIS } },
    paper_bgcolor: "white",
    plot_bgcolor: "white",
    font: { color: TEXT_COLOUR },
  };
  const data = plot.data.map((trace) =>
    trace.textfont ? { ...trace, textfont: { ...trace.textfont, color: TEXT_COLOUR } } : trace,
  );
  const { save: format, name: filename } = button.dataset;
  const size = { width: Math.max(plot._fullLayout.width, NARROWEST), height: plot._fullLayout.height };
  window.Plotly.downloadImage({ data, layout }, { format, filename, ...size, scale: format === "png" ? 3 : 1 });
}
