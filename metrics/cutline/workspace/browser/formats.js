// Numbers as text.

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
 * Write a change with its sign, or with ± if it rounds to 0.
 * @param {number} change
 * @param {Measure["format"]} format
 */
export function changeText(change, format) {
  const size = FORMATS[format](Math.abs(change));
  if (!/[1-9]/.test(size)) return `±${size}`;
  return `${change > 0 ? "+" : "−"}${size}`;
}
