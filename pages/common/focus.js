// The chosen label's sentence and 2x2, and markers laid over its Plotly charts: moving them needs no redraw.

function sentence({ row, unit }) {
  const { tp, fp } = row.counts[0];
  const flags = tp + fp;
  const things = /^\d+$/.test(row.name) ? `${unit} of class ${row.name}` : `${row.name} ${unit}`;
  const finds = row.support[0] ? `Finds ${whole(tp)} of ${whole(row.support[0])} ${things}` : `There are no ${things} to find`;
  if (!flags) return `${finds}; it flags nothing.`;
  if (flags === 1) return `${finds}; its one flag is ${fp ? "wrong" : "right"}.`;
  return `${finds}; ${fp ? whole(fp) : "none"} of its ${whole(flags)} flags ${fp > 1 ? "are" : "is"} wrong.`;
}

function mark(chart, x, y) {
  const plot = document.querySelector(`.st-key-chart-${chart} .js-plotly-plot`);
  const { xaxis, yaxis } = plot?._fullLayout ?? {};
  if (!xaxis?.l2p) return;
  let marker = plot.querySelector(".cutline-marker");
  if (!marker) {
    marker = Object.assign(document.createElement("div"), { className: `cutline-marker ${y === undefined ? "rule" : "dot"}` });
    plot.style.position = "relative";
    plot.append(marker);
  }
  marker.hidden = x === null;
  marker.style.transform = `translate(${xaxis._offset + xaxis.l2p(x)}px, ${yaxis._offset + (y === undefined ? 0 : yaxis.l2p(y))}px)`;
  if (y === undefined) marker.style.height = `${yaxis._length}px`;
}

function draw(root) {
  const focus = window.cutlineFocus;
  if (!focus) return;
  const { row, charted, position, unit } = focus;
  const { tp, fp, tn } = row.counts[0];
  const [support, spans] = [row.support[0], unit === "entities"];
  write(root.querySelector(".subject"), focus.scored ? `${row.name}, at threshold ${thresholdText(row.threshold)}` : row.name);
  write(root.querySelector(".sentence"), sentence(focus));
  const negatives = spans ? 0 : row.negatives;
  const cells = { tp: [tp, support], fn: [support - tp, support], fp: [fp, negatives], tn: [tn, negatives] };
  for (const button of root.querySelectorAll("[data-outcome]")) {
    const { outcome } = button.dataset;
    write(button.lastChild, whole(cells[outcome][0]));
    button.style.background = `rgba(124, 107, 214, ${0.08 + 0.45 * share(...cells[outcome])})`;
    button.onclick = () => window.cutlineFocus.act("rows", outcome);
    if (outcome === "tn") {
      write(button.firstChild, spans ? "TN, in tokens" : "TN");
      button.disabled = spans;
    }
  }
  const [precision, recall] = rates(tp, fp, support);
  mark("precision", charted && tp + fp ? recall : null, precision);
  mark("roc", charted ? share(fp, row.negatives) : null, recall);
  mark("threshold", charted ? position : null);
}

export default function ({ parentElement }) {
  const redraw = () => draw(parentElement);
  // Streamlit draws, resizes and replaces the charts without telling us, so the markers also check in by themselves.
  const timer = setInterval(redraw, 150);
  window.addEventListener("cutline-focus", redraw);
  redraw();
  return () => {
    clearInterval(timer);
    window.removeEventListener("cutline-focus", redraw);
  };
}
