// The chosen label's sentence and its 2x2, which is a 2x3 with a review band.

function sentence(row, unit) {
  const [{ tp, fp }, withReview] = row.counts.map(([here]) => here);
  const [flags, { positives }] = [tp + fp, row.totals[0]];
  const named = /^\d+$/.test(row.name) ? `${unit} of class ${row.name}` : `${row.name} ${unit}`;
  const things = row.name.length > LONG_NAME ? `true ${unit}` : named;
  const finds = positives ? `Finds ${whole(tp)} of ${whole(positives)} ${things}` : `There are no ${things} to find`;
  const review = withReview ? ` Review gets ${whole(withReview.tp + withReview.fp - flags)}, and finds ${whole(withReview.tp - tp)} more.` : "";
  if (!flags) return `${finds}; it flags nothing.${review}`;
  if (flags === 1) return `${finds}; its one flag is ${fp ? "wrong" : "right"}.${review}`;
  return `${finds}; ${fp ? whole(fp) : "none"} of its ${whole(flags)} flags ${fp > 1 ? "are" : "is"} wrong.${review}`;
}

// Each cell's count, and the total of its line.
function cells(row, hasNegatives) {
  const [flagged, passed] = [row.counts[FLAG][0], row.counts.at(-1)[0]];
  const { positives, negatives } = row.totals[0];
  const line = hasNegatives ? negatives : 0;
  return {
    tp: [flagged.tp, positives],
    "review-true": [passed.tp - flagged.tp, positives],
    fn: [positives - passed.tp, positives],
    fp: [flagged.fp, line],
    "review-false": [passed.fp - flagged.fp, line],
    tn: [hasNegatives ? negatives - passed.fp : (passed.tn ?? NaN), line],
  };
}

export function mountFocus(element) {
  const root = shadowIn(element, FOCUS_HTML);
  const name = root.querySelector(".name");
  return ({ live, row, act }) => {
    const { unit, scored, hasNegatives, listsRows } = live.data;
    const words = row.words[FLAG] ?? (live.flagsEverything(row.thresholds[FLAG]) ? "everything" : null);
    const at = words ? `flags ${words}` : `at threshold ${row.thresholds[FLAG]}`;
    root.classList.toggle("reviewed", live.levels.length > 1);
    if (name.title !== row.name) writeName(Object.assign(name, { title: row.name }), row.name);
    write(root.querySelector(".at"), scored ? at : "");
    write(root.querySelector(".sentence"), sentence(row, unit));
    for (const [outcome, [count, line]] of Object.entries(cells(row, hasNegatives))) {
      const button = root.querySelector(`[data-outcome=${outcome}]`);
      const countsTokens = outcome === "tn" && !hasNegatives;
      write(button.lastChild, Number.isNaN(count) ? "–" : whole(count));
      if (outcome === "tn") write(button.firstChild, countsTokens ? "TN, in tokens" : "TN");
      button.style.background = `rgba(124, 107, 214, ${(0.08 + 0.45 * share(count, line)).toFixed(2)})`;
      button.disabled = countsTokens || !listsRows;
      button.onclick = () => act("rows", outcome);
    }
  };
}

// `mark(chart, level, x, y)` puts a dot on a chart, or a rule if there is no y. A null x hides it.
export function placeMarkers({ live, row }, mark) {
  for (const level of [FLAG, REVIEW]) {
    // The charts are the server's, so they show the label that it last heard of.
    const isCharted = live.chosen === live.data.chosen && level in live.levels;
    const [counts, totals] = [(row.counts[level] ?? row.counts[FLAG])[0], row.totals[0]];
    const [precision, recall, fpr] = ["precision", "recall", "fpr"].map((name) => FORMULAS[name](counts, totals));
    mark("precision", level, isCharted && counts.tp + counts.fp ? recall : null, precision);
    mark("roc", level, isCharted ? fpr : null, recall);
    for (const chart of ["threshold", "cost"]) mark(chart, level, isCharted ? live.position(row.thresholds[level]) : null);
  }
}
