// The chosen label: a sentence about it, its confusion matrix, and its charts.

import { LONG_NAME } from "./board.js";
import { curveOutlines, thresholdOutline } from "./curves.js";
import { addShadowRoot, find, findControl, setText } from "./elements.js";
import FOCUS_STYLE from "./focus.css";
import FOCUS_HTML from "./focus.html";
import { countText } from "./formats.js";
import { FLAG, FORMULAS, REVIEW, ratio } from "./metrics.js";
import { SvgChart } from "./svg_chart.js";

const NUMBER = /^\d+$/;

/**
 * Say what the threshold finds: "Finds 293 of 424 spam rows; 228 of its 521 flags are wrong."
 * @param {LiveLabel} row
 * @param {string} unit "rows" or "entities".
 */
function summarySentence(row, unit) {
  const [{ tp, fp }, withReview] = row.counts.map(([ofOpenFile]) => ofOpenFile);
  const { positives } = row.totals[0];
  const named = NUMBER.test(row.name) ? `${unit} of class ${row.name}` : `“${row.name}” ${unit}`;
  const cases = row.name.length > LONG_NAME || row.name === "positive" ? `positive ${unit}` : named;
  const found = positives
    ? `Finds ${countText(tp)} of ${countText(positives)} ${cases}`
    : `There are no ${cases} to find`;
  const sentence = `${found}; ${wrongFlagsText(tp + fp, fp)}.`;
  if (!withReview) return sentence;
  const reviewed = withReview.tp + withReview.fp - (tp + fp);
  return `${sentence} Review gets ${countText(reviewed)}, and finds ${countText(withReview.tp - tp)} more.`;
}

/**
 * @param {number} flags
 * @param {number} wrong
 */
function wrongFlagsText(flags, wrong) {
  if (!flags) return "it flags nothing";
  if (flags === 1) return `its one flag is ${wrong ? "wrong" : "right"}`;
  return `${wrong ? countText(wrong) : "none"} of its ${countText(flags)} flags ${wrong > 1 ? "are" : "is"} wrong`;
}

/**
 * Return, for each cell of the confusion matrix, its count and the total of its line. A review band adds a column.
 * @param {LiveLabel} row
 * @param {boolean} hasNegatives
 */
function confusionCells(row, hasNegatives) {
  const flagged = row.counts[FLAG][0];
  const flaggedOrReviewed = (row.counts[REVIEW] ?? row.counts[FLAG])[0];
  const { positives } = row.totals[0];
  const negatives = hasNegatives ? row.totals[0].negatives : 0;
  return {
    tp: [flagged.tp, positives],
    "review-true": [flaggedOrReviewed.tp - flagged.tp, positives],
    fn: [positives - flaggedOrReviewed.tp, positives],
    fp: [flagged.fp, negatives],
    "review-false": [flaggedOrReviewed.fp - flagged.fp, negatives],
    tn: [hasNegatives ? negatives - flaggedOrReviewed.fp : (flaggedOrReviewed.tn ?? Number.NaN), negatives],
  };
}

/**
 * @param {HTMLElement} root
 * @param {ChosenLabel} chosen
 */
function drawConfusion(root, { live, row, act }) {
  const { hasNegatives, listsRows } = live.data;
  for (const [outcome, [count, lineTotal]] of Object.entries(confusionCells(row, hasNegatives))) {
    const button = findControl(root, `[data-outcome=${outcome}]`);
    const [value, caption] = button.children;
    const countsTokens = outcome === "tn" && !hasNegatives;
    setText(value, Number.isNaN(count) ? "–" : countText(count));
    if (outcome === "tn") setText(caption, countsTokens ? "other tokens (TN)" : "rightly ignored (TN)");
    button.style.background = `rgba(124, 107, 214, ${(0.08 + 0.45 * ratio(count, lineTotal)).toFixed(2)})`;
    button.disabled = countsTokens || !listsRows;
    button.onclick = () => act("rows", outcome);
  }
}

/** The chosen label's charts. They are built again only when the label or the server's payload changes. */
class Charts {
  /**
   * @param {HTMLElement} root
   * @param {boolean} hasThresholdChart
   */
  constructor(root, hasThresholdChart) {
    this.root = root;
    this.hasThresholdChart = hasThresholdChart;
    /** @type {Map<string, SvgChart>} */
    this.charts = new Map();
    /** @type {LiveLabel | null} */
    this.row = null;
  }

  /** @param {ChosenLabel} chosen */
  draw(chosen) {
    if (chosen.row !== this.row) this.build(chosen);
    placeMarkers(chosen, (name, level, x, y) => this.charts.get(name)?.placeMarker(level, x, y));
  }

  /** @param {ChosenLabel} chosen */
  build(chosen) {
    const { curve } = chosen.live.data;
    const outlines = curve ? curveOutlines(chosen) : {};
    if (curve && this.hasThresholdChart) outlines.threshold = thresholdOutline(chosen);
    this.row = chosen.row;
    this.charts = new Map(Object.entries(outlines).map(([name, outline]) => [name, new SvgChart(name, outline)]));
    find(this.root, ".charts").replaceChildren(...[...this.charts.values()].map(({ element }) => element));
    setText(find(this.root, ".note"), curve?.note ?? "");
  }
}

/**
 * Add the chosen label's panel to `element`, and return a function that draws it from a "cutline-focus" event's detail.
 * @param {Element} element
 * @param {boolean} hasThresholdChart Whether to add a chart of the metrics against the threshold to the two curves.
 * @returns {(chosen: ChosenLabel) => void}
 */
export function mountFocus(element, hasThresholdChart) {
  const root = addShadowRoot(element, FOCUS_HTML, FOCUS_STYLE);
  const name = find(root, ".full-name");
  const charts = new Charts(root, hasThresholdChart);
  return (chosen) => {
    const { live, row } = chosen;
    const flaggedScores = row.words[FLAG] ?? (live.flagsEverything(row.thresholds[FLAG]) ? "everything" : null);
    const thresholdText = flaggedScores ? `flags ${flaggedScores}` : `at threshold ${row.thresholds[FLAG]}`;
    root.classList.toggle("reviewed", live.levels.length > 1);
    root.classList.toggle("long", row.name !== row.shortName);
    setText(name, NUMBER.test(row.name) ? `Class ${row.name}` : row.name);
    if (name.title !== row.name) name.title = row.name;
    setText(find(root, ".at"), live.data.scored ? thresholdText : "");
    setText(find(root, ".sentence"), summarySentence(row, live.data.unit));
    drawConfusion(root, chosen);
    charts.draw(chosen);
  };
}

/**
 * Show where the chosen label's thresholds lie on each of its charts.
 * @param {ChosenLabel} chosen
 * @param {PlaceMarker} placeMarker
 */
export function placeMarkers({ live, row }, placeMarker) {
  for (const level of [FLAG, REVIEW]) {
    const exists = level in live.levels;
    const counts = (row.counts[level] ?? row.counts[FLAG])[0];
    const [precision, recall, fpr] = ["precision", "recall", "fpr"].map((key) =>
      FORMULAS[key](counts, row.totals[0], 1),
    );
    const position = exists ? live.positionOf(row.thresholds[level]) : null;
    placeMarker("precision", level, exists && counts.tp + counts.fp ? recall : null, precision);
    placeMarker("roc", level, exists ? fpr : null, recall);
    placeMarker("threshold", level, position);
    placeMarker("cost", level, position);
  }
}
