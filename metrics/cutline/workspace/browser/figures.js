// The arithmetic of workspace/measures.py, on counts that the server sent.
// `c` holds tp, fp and cost at a threshold; `t` holds the totals: positives, negatives and rows.

const [FLAG, REVIEW] = [0, 1];

const share = (top, bottom) => (bottom ? top / bottom : 0);

const FORMULAS = {
  precision: (c) => share(c.tp, c.tp + c.fp),
  recall: (c, t) => share(c.tp, t.positives),
  fbeta: (c, t, beta) => share((1 + beta ** 2) * c.tp, c.tp + c.fp + beta ** 2 * t.positives),
  fpr: (c, t) => share(c.fp, t.negatives),
  specificity: (c, t) => share(t.negatives - c.fp, t.negatives),
  npv: (c, t) => share(t.negatives - c.fp, t.negatives - c.fp + t.positives - c.tp),
  youden: (c, t) => share(c.tp, t.positives) - share(c.fp, t.negatives),
  mcc(c, t) {
    const [flagged, all] = [c.tp + c.fp, t.positives + t.negatives];
    const spread = Math.sqrt(Math.max(flagged * (all - flagged) * t.positives * t.negatives, 0));
    return share(c.tp * t.negatives - c.fp * t.positives, spread);
  },
  flagged: (c, t, volume) => volume * share(c.tp + c.fp, t.rows),
  coverage: (c, t) => share(c.tp + c.fp, t.positives),
  cost: (c, t) => share(c.cost, t.rows),
};

// Where a figure is 0 only by convention, a bar says why in place of the number.
const UNDEFINED = {
  precision: (c) => !(c.tp + c.fp) && "Nothing is flagged",
  recall: (c, t) => !t.positives && "It has no positives",
  npv: (c, t) => c.tp + c.fp >= t.positives + t.negatives && "Everything is flagged",
  fbeta: (c, t) => !(c.tp + c.fp + t.positives) && "It has no positives, and nothing is flagged",
};

const UNSUPPORTED = "Whether a row has truth depends on its score, so these rows cannot tell";

const figure = (measure, counts, totals) => FORMULAS[measure.formula](counts, totals, measure.factor);

// A measure is taken at the cut that flags, at the review cut, or over the band between the two.
function over(measure, valueAt) {
  if (measure.over === "band") return valueAt(REVIEW) - valueAt(FLAG);
  return valueAt(measure.over === "review" ? REVIEW : FLAG);
}

const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const THREE_DIGITS = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3, minimumSignificantDigits: 3 });
const FEW_DIGITS = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 2 });

// Weighted counts have fractions, and a small one must not read as none.
const whole = (number) => (Math.abs(number) < 1e-9 ? "0" : (number < 1 ? FEW_DIGITS : WHOLE).format(number));

const FORMATS = {
  rate: (value) => (Math.abs(value) < 5e-4 ? 0 : value).toFixed(3),
  percent: (value) => `${(100 * Math.max(value, 0)).toFixed(value < 0.0995 ? 2 : 1)}%`,
  count: whole,
  amount: (value) => (Math.abs(value) < 1e-12 ? "0" : (Math.abs(value) < 1000 ? THREE_DIGITS : WHOLE).format(value)),
};

function changeText(change, format) {
  const size = FORMATS[format](Math.abs(change));
  return `${/[1-9]/.test(size) ? (change > 0 ? "+" : "−") : "±"}${size}`;
}
