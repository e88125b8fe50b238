// Writes the reader's choice into the thresholds file that Python put in the page.

/** @import { Choice } from "./choice.js" */

import { FLAG, REVIEW } from "cutline/metrics.js";

/**
 * Return the text of the thresholds file for `choice`.
 *
 * Whatever was true only of the opening thresholds is left out: a moved label's estimates, the estimates for all labels
 * together, and the findings that are about all labels or about a moved one. So are a moved label's histogram and the
 * test vectors, which only Python can make. It writes new vectors whenever it saves the file.
 * @param {SlidersData} data
 * @param {Choice} openingChoice
 * @param {Choice} choice
 */
export function thresholdsText(data, openingChoice, choice) {
  if (choice.equals(openingChoice)) return data.thresholdsFile;
  const { rows } = data.opening;
  /** @type {ThresholdsDocument} */
  const opening = JSON.parse(data.thresholdsFile);
  const moved = new Map(choice.labelsMovedFrom(openingChoice).map((label) => [rows[label].name, label]));
  const labels = opening.labels.map((entry) => {
    const label = moved.get(entry.name);
    return label === undefined ? entry : movedLabel(data, entry, label, choice.positions(label));
  });
  const isAtGlobal = (/** @type {number} */ label) =>
    choice.custom[label]?.every(({ threshold }, level) => threshold === choice.globalThresholds[level]);
  const pinned = rows.filter(({ label }) => isAtGlobal(label)).map(({ name }) => name);
  const workspace = { ...opening.tuning.workspace, global: choice.globalThresholds, pinned };
  const withoutStaleParts = {
    expected: {},
    findings: opening.findings.filter(
      ({ code, labels }) => code === "labels-corrected" || (labels.length && !labels.some((name) => moved.has(name))),
    ),
    data: { ...opening.data, in_review: undefined },
    test_vectors: undefined,
  };
  const document = {
    ...opening,
    labels,
    tuning: { ...opening.tuning, workspace },
    ...(moved.size ? withoutStaleParts : {}),
  };
  return `${JSON.stringify(document, null, 2)}\n`;
}

/**
 * Return a moved label's entry in the file. Of its opening `entry`, it keeps only what no threshold affects.
 * @param {SlidersData} data
 * @param {ThresholdsDocument["labels"][number]} entry
 * @param {number} label
 * @param {Position[]} positions
 */
function movedLabel(data, entry, label, positions) {
  const { goalIfMoved, reviewGoalIfMoved, countsEveryRowOnce } = data.labels[label];
  const { threshold, cut, counts, words } = positions[FLAG];
  const review = positions[REVIEW];
  const [{ tp, fp }] = counts;
  const [{ positives, negatives }] = data.opening.rows[label].totals;
  const tn = data.opening.hasNegatives ? negatives - fp : undefined;
  return {
    name: entry.name,
    threshold,
    cut,
    review: review && { threshold: review.threshold, cut: review.cut },
    goal: goalIfMoved ?? `fixed:${threshold}`,
    status: "fixed",
    note: null,
    band: null,
    expected: null,
    // `cutline check` takes these for plain numbers of rows, and compares the flag rate of new data with theirs.
    tuned_on: countsEveryRowOnce ? { ...entry.tuned_on, tp, fp, fn: positives - tp, tn } : {},
    flags: words ?? undefined,
    review_goal: reviewGoalIfMoved ?? undefined,
    calibration: entry.calibration,
  };
}
