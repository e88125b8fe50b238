// The formulas of the metric table (measures/metrics.py), so that metrics follow a drag without asking the server.

export const FLAG = 0;
export const REVIEW = 1;

/**
 * Divide, giving 0 where the denominator is 0, as the package does.
 * @param {number} numerator
 * @param {number} denominator
 */
export function ratio(numerator, denominator) {
  return denominator ? numerator / denominator : 0;
}

/** @type {Record<string, (counts: Counts, totals: Totals, factor: number) => number>} */
export const FORMULAS = {
  precision: ({ tp, fp }) => ratio(tp, tp + fp),
  recall: ({ tp }, { positives }) => ratio(tp, positives),
  fbeta: ({ tp, fp }, { positives }, beta) => ratio((1 + beta ** 2) * tp, tp + fp + beta ** 2 * positives),
  fpr: ({ fp }, { negatives }) => ratio(fp, negatives),
  specificity: ({ fp }, { negatives }) => ratio(negatives - fp, negatives),
  npv: ({ tp, fp }, { positives, negatives }) => ratio(negatives - fp, negatives - fp + positives - tp),
  youden: ({ tp, fp }, { positives, negatives }) => ratio(tp, positives) - ratio(fp, negatives),
  mcc({ tp, fp }, { positives, negatives }) {
    const flagged = tp + fp;
    const unflagged = positives + negatives - flagged;
    const denominator = Math.sqrt(Math.max(flagged * unflagged * positives * negatives, 0));
    return ratio(tp * negatives - fp * positives, denominator);
  },
  balanced_accuracy({ tp, fp }, { positives, negatives }) {
    const classesPresent = Number(positives > 0) + Number(negatives > 0);
    return ratio(ratio(tp, positives) + ratio(negatives - fp, negatives), classesPresent);
  },
  flagged: ({ tp, fp }, { rows }, volume) => volume * ratio(tp + fp, rows),
  coverage: ({ tp, fp }, { rows }) => ratio(tp + fp, rows),
  cost: ({ cost }, { rows }) => ratio(cost, rows),
};

/** @type {Record<string, (counts: Counts, totals: Totals) => string | false>} */
const REASONS_TO_BE_UNDEFINED = {
  precision: ({ tp, fp }) => !(tp + fp) && "Nothing is flagged",
  recall: (_, { positives }) => !positives && "This label has no positives",
  npv: ({ tp, fp }, { positives, negatives }) => tp + fp >= positives + negatives && "Everything is flagged",
  fbeta: ({ tp, fp }, { positives }) => !(tp + fp + positives) && "This label has no positives, and nothing is flagged",
};

/**
 * Say why a label's bar should show no number, or return "" if it should show one.
 * @param {Measure} measure
 * @param {LiveLabel} row
 */
export function reasonToHide(measure, row) {
  if (row.unsupported.includes(measure.formula)) {
    return "This metric would mislead, because whether a row has a true label depends on its score";
  }
  return REASONS_TO_BE_UNDEFINED[measure.formula]?.(row.counts[FLAG][0], row.totals[0]) || "";
}

/**
 * @param {Measure} measure
 * @param {Counts} counts
 * @param {Totals} totals
 */
export function metricValue(measure, counts, totals) {
  return FORMULAS[measure.formula](counts, totals, measure.factor);
}

/**
 * Take a metric where it applies: at the threshold that flags, at the review threshold, or between the two.
 * @param {Measure} measure
 * @param {(level: number) => number} valueAt
 */
export function atItsLevel(measure, valueAt) {
  if (measure.over === "band") return valueAt(REVIEW) - valueAt(FLAG);
  return valueAt(measure.over === "review" ? REVIEW : FLAG);
}
