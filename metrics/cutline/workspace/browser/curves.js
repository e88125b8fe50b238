// What the chosen label's charts show. They are made in the browser, so they change with the label in the same frame.

/** @import { Outline } from "./svg_chart.js" */

import { FORMATS } from "./formats.js";
import { countTable } from "./live.js";
import { FLAG, FORMULAS, metricValue, ratio } from "./metrics.js";

const CURVE_COLOUR = "#7c6bd6";
const GUIDE_COLOUR = "#8b929c";

/**
 * Return the points of the chosen label's curves.
 *
 * The server sends the curve of the label that it knows to be chosen. Until it has heard of another one, as during a
 * drag, the counts at that label's slider stops are used.
 * @param {ChosenLabel} chosen
 */
function curvePoints({ live, row, act }) {
  const sent = live.chosen === live.data.chosen ? live.data.curve : null;
  const { tp, fp } = sent ?? countTable(row).levels[FLAG][0];
  const points = tp.map((_, index) => {
    const counts = { tp: tp[index], fp: fp[index], cost: 0 };
    const [precision, recall, fpr] = ["precision", "recall", "fpr"].map((key) =>
      FORMULAS[key](counts, row.totals[0], 1),
    );
    const rates = `precision ${FORMATS.rate(precision)}, recall ${FORMATS.rate(recall)}`;
    return {
      precision,
      recall,
      fpr,
      hasFlags: counts.tp + counts.fp > 0,
      describe: () => `Click to move the threshold here: ${rates}`,
      choose: () => act(sent ? "point" : "set", row.label, (sent?.cuts ?? countTable(row).stops)[index]),
    };
  });
  return { points, sent };
}

/**
 * @param {string} name
 * @param {number | null | undefined} area It is undefined unless the host has sent it.
 */
function areaText(name, area) {
  if (area === undefined) return "";
  return `${name}: ${area === null ? "undefined" : FORMATS.rate(area)}`;
}

/**
 * Return the precision-recall curve and, if there are negatives, the ROC curve.
 * @param {ChosenLabel} chosen
 * @returns {Record<string, Outline>}
 */
export function curveOutlines(chosen) {
  const { points, sent } = curvePoints(chosen);
  const { hasNegatives } = chosen.live.data;
  const { positives, negatives } = chosen.row.totals[0];
  const prevalence = ratio(positives, positives + negatives);
  /** @type {(targets: (typeof points[0] & { x: number, y: number })[], guide: number[]) => Pick<Outline, "lines" | "targets">} */
  const curve = (targets, [left, right]) => {
    const guidePoints = [
      [0, left],
      [1, right],
    ];
    const guide = { points: guidePoints, colour: GUIDE_COLOUR, name: "random guess", isGuide: true };
    const line = { points: targets.map(({ x, y }) => [x, y]), colour: CURVE_COLOUR };
    return { lines: hasNegatives ? [guide, line] : [line], targets };
  };
  const withFlags = points.filter(({ hasFlags }) => hasFlags);
  const precision = {
    title: "Precision-recall curve",
    subtitle: areaText("Average precision", sent?.averagePrecision),
    across: "Recall",
    up: "Precision",
    ...curve(
      withFlags.map((point) => ({ ...point, x: point.recall, y: point.precision })),
      [prevalence, prevalence],
    ),
  };
  if (!hasNegatives) return { precision };
  const roc = {
    title: "ROC curve",
    subtitle: areaText("Area under the curve", sent?.rocAuc),
    across: "False-positive rate",
    up: "Recall",
    ...curve(
      points.map((point) => ({ ...point, x: point.fpr, y: point.recall })),
      [0, 1],
    ),
  };
  return { precision, roc };
}

/**
 * Return a chart of the bars' metrics against the threshold. A cost has its own scale, so it is drawn alone.
 * @param {ChosenLabel} chosen
 * @returns {Outline}
 */
export function thresholdOutline({ live, row, act }) {
  const { stops, levels } = countTable(row);
  const { tp, fp, cost } = levels[FLAG][0];
  const bars = live.data.bars.map((index) => live.data.measures[index]);
  const costMeasure = bars.find(({ formula }) => formula === "cost");
  const measures = costMeasure ? [costMeasure] : bars.filter(({ over, full }) => over === "flag" && full === 1);
  const values = measures.map((measure) =>
    stops.map((_, stop) =>
      metricValue(measure, { tp: tp[stop], fp: fp[stop], cost: cost?.[stop] ?? 0 }, row.totals[0]),
    ),
  );
  const [low, high] = costMeasure ? [Math.min(...values[0]), Math.max(...values[0])] : [0, 1];
  const positions = stops.map((stop) => live.positionOf(stop));
  return {
    title: "Against the threshold",
    subtitle: "",
    across: "Threshold",
    up: costMeasure ? "Cost per row" : "",
    xTicks: [0, 0.5, 1].map((position) => [position, String(Number(live.thresholdAt(position).toPrecision(3)))]),
    yTicks: costMeasure && [low, high].map((value, position) => [position, FORMATS.amount(value)]),
    lines: measures.map(({ short, colour }, index) => ({
      points: values[index].map((value, stop) => [positions[stop], Math.max(0, ratio(value - low, high - low))]),
      colour,
      name: short,
    })),
    targets: stops.map((stop, index) => ({
      x: positions[index],
      describe: () => `Click to move the threshold to ${stop}`,
      choose: () => act("set", row.label, stop),
    })),
  };
}
