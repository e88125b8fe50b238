// What a label's thresholds do, in words that need no knowledge of metrics.

import { countText } from "./formats.js";

/**
 * Say what a label flags and misses: "Of 1,000 rows, it flags 123; 69 are right, and it misses 31."
 * @param {LiveLabel} row
 * @param {boolean} hasNegatives False for entities, which are not counted out of a number of rows.
 */
export function plainSentence(row, hasNegatives) {
  const [flagged, withReview = flagged] = row.counts.map(([ofOpenFile]) => ofOpenFile);
  const { positives, rows } = row.totals[0];
  const flags = flagged.tp + flagged.fp;
  const start = hasNegatives
    ? `Of ${countText(rows)} ${row.rowsInWords}, it flags ${amount(flags)}`
    : `It flags ${flags ? countText(flags) : "no"} ${amount(flags) === "1" ? "entity" : "entities"}`;
  const right = flags
    ? `; ${amount(flagged.tp)} ${["1", "none"].includes(amount(flagged.tp)) ? "is" : "are"} right`
    : "";
  const sentence = `${start}${right}, and it misses ${amount(positives - withReview.tp)}.`;
  if (row.counts.length === 1) return sentence;
  const reviewed = withReview.tp + withReview.fp - flags;
  const found = reviewed ? `, which finds ${amount(withReview.tp - flagged.tp)}` : "";
  return `${sentence} It sends ${amount(reviewed)} to review${found}.`;
}

/** @param {number} count */
function amount(count) {
  const text = countText(count);
  return text === "0" ? "none" : text;
}
