// Saves a chart as a picture, with no network: Plotly is in this very file.
for (const link of document.querySelectorAll("a[data-format]")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const { chart, format, name } = link.dataset;
    Plotly.downloadImage(chart, { format, filename: name, scale: format === "png" ? 3 : 1 });
  });
}
