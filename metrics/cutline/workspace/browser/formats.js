// Numbers as text.

const EXACT_DIGITS = 15; // A float's digits beyond these come from its binary rounding.
const EVERY_DIGIT = new Intl.NumberFormat("en-US", { maximumSignificantDigits: EXACT_DIGITS, useGrouping: false });
const NO_FRACTION = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const TWO_DIGITS = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 2 });
const THREE_DIGITS = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3, minimumSignificantDigits: 3 });

/**
 * Round a count. Weighted counts have fractions, and a small one must not read as 0.
 * @param {number} count
 */
export function countText(count) {
  if (Math.abs(count) < 1e-9) return "0";
  return (count < 1 ? TWO_DIGITS : NO_FRACTION).format(count);
}

/** @type {Record<Measure["format"], (value: number) => string>} */
export const FORMATS = {
  rate: (value) => (Math.abs(value) < 5e-4 ? 0 : value).toFixed(3),
  percent: (value) => `${(100 * Math.max(value, 0)).toFixed(value < 0.0995 ? 2 : 1)}%`,
  count: countText,
  amount(value) {
    if (Math.abs(value) < 1e-12) return "0";
    return (Math.abs(value) < 1000 ? THREE_DIGITS : NO_FRACTION).format(value);
  },
};

/**
 * Return the share that a typed rate means, or null. As in workspace/rates.py, a bare number up to 1 is a share, and one
 * above 1 is a percentage.
 * @param {string} text
 */
export function readRate(text) {
  const match = /^((?:\d+\.?\d*|\.\d+)(?:e-?\d{1,3})?)\s*(%?)$/i.exec(text.trim().replace(",", "."));
  if (!match) return null;
  const number = Number(match[1]);
  const share = match[2] || number > 1 ? Number((number / 100).toPrecision(EXACT_DIGITS)) : number;
  return share <= 1 ? share : null;
}

/** @param {number} share */
export function percentText(share) {
  return `${EVERY_DIGIT.format(100 * share)}%`;
}
