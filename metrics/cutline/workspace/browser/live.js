// The thresholds and counts while the pointer moves. Counts are looked up in tables that the server sent.
// A `label` of null means the global slider. types.d.ts explains "side" and "level".

import { atItsLevel, FLAG, metricValue, REVIEW, ratio } from "./metrics.js";

export const FLAG_EVERYTHING = -1; // the threshold that even a probability of 0 exceeds

/**
 * Return the index of the stop that is nearest to `value`. The stops are sorted.
 * @param {number[]} stops
 * @param {number} value
 */
export function nearestStop(stops, value) {
  let [low, high] = [0, stops.length - 1];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (stops[middle] <= value) low = middle;
    else high = middle;
  }
  return value - stops[low] <= stops[high] - value ? low : high;
}

/**
 * Return the stop that is `steps` stops above `value`, or below it if `steps` is negative.
 * @param {number[]} stops
 * @param {number} value It may lie between two stops.
 * @param {number} steps
 */
export function stepFrom(stops, value, steps) {
  const nearest = nearestStop(stops, value);
  const direction = Math.sign(steps);
  const stepAlreadyTaken = Math.sign(stops[nearest] - value) === direction ? direction : 0;
  return stops[Math.max(0, Math.min(stops.length - 1, nearest + steps - stepAlreadyTaken))];
}

/**
 * @param {SentLabel} sent
 * @returns {LiveLabel}
 */
function movableCopy(sent) {
  return { ...sent, sent, thresholds: [...sent.thresholds], counts: [...sent.counts], words: [...sent.words] };
}

/** @param {LiveLabel} row */
export function countTable(row) {
  row.parsedTable ??= /** @type {CountTable} */ (JSON.parse(row.table));
  return row.parsedTable;
}

/**
 * Look up a label's counts at a threshold, for each side.
 * @param {CountTable} table
 * @param {number} level
 * @param {number} threshold
 * @returns {Counts[]}
 */
export function countsAt({ stops, levels }, level, threshold) {
  const stop = nearestStop(stops, threshold);
  return levels[level].map(({ tp, fp, tn, cost }) => ({
    tp: tp[stop],
    fp: fp[stop],
    tn: tn?.[stop],
    cost: cost?.[stop] ?? 0,
  }));
}

/**
 * Return a label's terms in the sums over labels: TP, FP, the cost, 1 if it counts in a macro average, 1 if it
 * counts there but flags nothing, 1 if it counts there and flags every row, and then the value of each measure.
 * @param {Pick<Payload, "skipsAbsentLabels" | "measures">} data
 * @param {Counts} counts
 * @param {Totals} totals
 */
export function termsOf({ skipsAbsentLabels, measures }, counts, totals) {
  const inAverage = Number(!skipsAbsentLabels || totals.positives + counts.tp + counts.fp > 0);
  const values = measures.map((measure) => inAverage * metricValue(measure, counts, totals));
  const flagged = counts.tp + counts.fp;
  const flagsAll = flagged >= totals.positives + totals.negatives;
  return [counts.tp, counts.fp, counts.cost, inAverage, flagged ? 0 : inAverage, flagsAll ? inAverage : 0, ...values];
}

/** The server's last payload, with the moves that were made in the browser since. */
export class LiveState {
  /** @param {Payload} data */
  constructor(data) {
    this.data = data;
    this.chosen = data.chosen;
    this.globalThresholds = [...data.shared.thresholds];
    this.levels = this.globalThresholds.map((_, level) => level);
    this.rows = new Map(data.rows.map((sent) => [sent.label, movableCopy(sent)]));
    this.hasMoved = false;
  }

  /** @param {number} label */
  row(label) {
    return /** @type {LiveLabel} */ (this.rows.get(label));
  }

  /**
   * Return where a threshold lies on the track, from 0 to 1. For probabilities, the track is stretched near its ends.
   * @param {number} threshold
   */
  positionOf(threshold) {
    const { raw, low, high } = this.data.track;
    const share = Math.max(0, Math.min(1, (threshold - low) / (high - low)));
    return raw ? share : (Math.asin(Math.sqrt(share)) * 2) / Math.PI;
  }

  /**
   * The inverse of `positionOf`.
   * @param {number} position
   */
  thresholdAt(position) {
    const { raw, low, high } = this.data.track;
    return raw ? low + (high - low) * position : Math.sin((position * Math.PI) / 2) ** 2;
  }

  /** @param {number} threshold */
  isOnTheTrack(threshold) {
    return threshold >= this.data.track.low && threshold <= this.data.track.high;
  }

  /** @param {number} threshold */
  flagsEverything(threshold) {
    return threshold === FLAG_EVERYTHING && !this.data.track.raw;
  }

  /**
   * Return a slider's thresholds, by level.
   * @param {number | null} label
   */
  thresholds(label) {
    return label === null ? this.globalThresholds : this.row(label).thresholds;
  }

  /**
   * Return the thresholds that a slider can be dragged to.
   * @param {number | null} label
   */
  stops(label) {
    if (label === null) return this.data.shared.stops;
    const { stops, steps } = countTable(this.row(label));
    return steps ?? stops;
  }

  /**
   * Move one handle. The review handle stops at the one that flags, and the one that flags pushes it along.
   * @param {number | null} label
   * @param {number} level
   * @param {number} threshold
   */
  move(label, level, threshold) {
    const current = this.thresholds(label);
    /** @type {(flag: number, review: number) => boolean} */
    const areCrossed = (flag, review) => (this.data.track.lowerIsPositive ? review < flag : review > flag);
    const isBlocked = level === REVIEW && areCrossed(current[FLAG], threshold);
    this.setThreshold(label, level, isBlocked ? this.reviewLimit(label) : threshold);
    if (level === FLAG && current.length > 1 && areCrossed(threshold, current[REVIEW])) {
      this.setThreshold(label, REVIEW, threshold);
    }
    this.chosen = label ?? this.chosen;
    this.hasMoved = true;
  }

  /**
   * Return the last stop that the review handle can reach. The threshold that flags need not be a stop itself.
   * @param {number | null} label
   */
  reviewLimit(label) {
    const stops = this.stops(label);
    const flag = this.thresholds(label)[FLAG];
    return stops.includes(flag) ? flag : stepFrom(stops, flag, this.data.track.lowerIsPositive ? 1 : -1);
  }

  /**
   * Set a threshold and look up the new counts, for one label or for all that follow the global slider.
   * @param {number | null} label
   * @param {number} level
   * @param {number} threshold
   */
  setThreshold(label, level, threshold) {
    if (label === null) this.globalThresholds[level] = threshold;
    else this.row(label).own = true;
    const moved = label === null ? [...this.rows.values()].filter((row) => !row.own) : [this.row(label)];
    for (const row of moved) {
      const table = countTable(row);
      row.thresholds[level] = threshold;
      row.counts[level] = countsAt(table, level, threshold);
      row.words[level] = table.words?.[nearestStop(table.stops, threshold)];
    }
  }

  /**
   * Return the server's sums of `termsOf` over all labels, corrected for the labels that have moved here since.
   * @param {number} side
   * @param {number} level
   */
  sums(side, level) {
    const { shared, sides } = this.data;
    const { now, own, following } = sides[side].levels[level];
    const globalThreshold = this.globalThresholds[level];
    const globalHasMoved = globalThreshold !== shared.thresholds[level];
    const followingSums = globalHasMoved && following.at(nearestStop(shared.stops, globalThreshold));
    const sums = followingSums ? own.map((value, index) => value + followingSums[index]) : [...now];
    for (const row of this.rows.values()) {
      const wasSummedAsFollowing = globalHasMoved && !row.sent.own;
      const hasMoved = row.counts[level] !== row.sent.counts[level];
      if (!row.own || !(wasSummedAsFollowing || hasMoved)) continue;
      const summedCounts = wasSummedAsFollowing
        ? countsAt(countTable(row), level, globalThreshold)
        : row.sent.counts[level];
      const before = termsOf(this.data, summedCounts[side], row.totals[side]);
      const after = termsOf(this.data, row.counts[level][side], row.totals[side]);
      for (let index = 0; index < sums.length; index++) sums[index] += after[index] - before[index];
    }
    return sums;
  }

  /**
   * Return a tile's metric for all labels together.
   * @param {Tile} tile
   * @param {number[][]} sumsByLevel
   * @param {number} side
   */
  overallValue(tile, sumsByLevel, side) {
    const measure = this.data.measures[tile.measure];
    return atItsLevel(measure, (level) => {
      const [tp, fp, cost, labels, , , ...values] = sumsByLevel[level];
      if (tile.mean === "micro") return metricValue(measure, { tp, fp, cost }, this.data.sides[side].totals);
      return ratio(values[tile.measure], tile.mean === "macro" ? labels : 1);
    });
  }

  /**
   * Return a metric for one label.
   * @param {LiveLabel} row
   * @param {Measure} measure
   * @param {number} side
   */
  labelValue(row, measure, side) {
    return atItsLevel(measure, (level) => metricValue(measure, row.counts[level][side], row.totals[side]));
  }

  /** Count the labels that follow the global slider. */
  followers() {
    return this.data.followers - [...this.rows.values()].filter((row) => row.own && !row.sent.own).length;
  }
}
