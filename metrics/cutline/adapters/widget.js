// anywidget's glue for the sliders, which follows their module.

function render({ model, el }) {
  const [warnings, board, focus, charts] = ["warnings", "board", "focus", "charts"].map((part) => make("div", { className: `cutline-${part}` }));
  el.classList.add("cutline-widget", "mathjax_ignore", "tex2jax_ignore");
  el.dataset.lmSuppressShortcuts = "true"; // or JupyterLab takes what is typed into a shadow root for its commands
  el.append(warnings, board, focus, charts);

  const drawFocus = mountFocus(focus);
  let [plots, latest] = [{}, null];
  const mark = () => latest && placeMarkers(latest, (chart, ...place) => plots[chart]?.mark(...place));
  board.addEventListener("cutline-focus", ({ detail }) => {
    drawFocus((latest = detail));
    mark();
  });

  function drawCharts() {
    const outlines = Object.entries(JSON.parse(model.get("_charts")));
    plots = Object.fromEntries(outlines.map(([name, outline]) => [name, new Plot(name, outline, (point) => model.send({ point }))]));
    charts.replaceChildren(...Object.values(plots).map((plot) => plot.element));
    mark();
  }

  function drawBoard() {
    const data = JSON.parse(model.get("_board"));
    warnings.replaceChildren(...data.warnings.map((text) => make("p", { textContent: text })));
    mount(board, data, (message) => model.send(message));
  }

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
