// Saves a chart as a picture. It needs no network, because Plotly is inside the report.
for (const link of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("a[data-format]"))) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const { chart, format, name } = link.dataset;
    window.Plotly.downloadImage(chart, { format, filename: name, scale: format === "png" ? 3 : 1 });
  });
}
