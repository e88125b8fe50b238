// The reader's choice of thresholds. It follows the same rules as `Sliders` in workspace/sliders.py, but only at the
// stops, whose counts and cuts Python has put in the file.

import { countsAt, nearestStop } from "cutline/live.js";
import { FLAG, REVIEW } from "cutline/metrics.js";

/** Everything that Python computed, ready to be looked up. */
export class Tables {
  /** @param {SlidersData} data */
  constructor({ opening, labels, cuts }) {
    this.globalStops = opening.shared.stops;
    this.lowerIsPositive = opening.track.lowerIsPositive;
    this.cuts = new Map(cuts);
    /** @type {CountTable[]} */
    this.countTables = opening.rows.map(({ table }) => JSON.parse(table));
    /** @type {Position[][]} By label, then level. */
    this.openingPositions = opening.rows.map(({ label, thresholds, counts, words }) =>
      thresholds.map((threshold, level) => ({
        threshold,
        cut: labels[label].openingCuts[level],
        counts: counts[level],
        words: words[level],
      })),
    );
  }

  /**
   * Return the stop of a slider that is nearest to a threshold. A `label` of null means the global slider.
   * @param {number | null} label
   * @param {number} threshold
   */
  stopNear(label, threshold) {
    const stops = label === null ? this.globalStops : this.countTables[label].stops;
    return stops[nearestStop(stops, threshold)];
  }

  /**
   * @param {number} label
   * @param {number} level
   * @param {number} stop
   * @returns {Position}
   */
  position(label, level, stop) {
    const table = this.countTables[label];
    const words = table.words?.[nearestStop(table.stops, stop)];
    return { threshold: stop, cut: this.cutOf(stop), counts: countsAt(table, level, stop), words };
  }

  /** @param {number} stop */
  cutOf(stop) {
    return /** @type {number} */ (this.cuts.get(stop));
  }

  /**
   * Return a slider's handles, with the review handle moved to the one that flags if it has passed it.
   * @template Handle
   * @param {Handle[]} handles
   * @param {(handle: Handle) => number} cutOf
   */
  uncrossed(handles, cutOf) {
    if (handles.length === 1) return handles;
    const [flag, review] = [cutOf(handles[FLAG]), cutOf(handles[REVIEW])];
    const areCrossed = this.lowerIsPositive ? review < flag : review > flag;
    return areCrossed ? [handles[FLAG], handles[FLAG]] : handles;
  }
}

/** The position of every slider. It never changes: a move gives a new `Choice`, so undoing is a return to an old one. */
export class Choice {
  /**
   * @param {Tables} tables
   * @param {number[]} globalThresholds By level.
   * @param {(Position[] | null)[]} custom For each label, its own positions, or null if it follows the global slider.
   */
  constructor(tables, globalThresholds, custom) {
    this.tables = tables;
    this.globalThresholds = globalThresholds;
    this.custom = custom;
  }

  /** @param {SlidersData} data */
  static opening(data) {
    const tables = new Tables(data);
    const custom = data.opening.rows.map(({ label, own }) => (own ? tables.openingPositions[label] : null));
    return new Choice(tables, data.opening.shared.thresholds, custom);
  }

  /**
   * Return a label's positions, by level.
   * @param {number} label
   */
  positions(label) {
    return this.custom[label] ?? this.globalThresholds.map((stop, level) => this.tables.position(label, level, stop));
  }

  /**
   * Return whether a label's cuts differ from those of another choice.
   * @param {Choice} other
   * @param {number} label
   */
  hasMovedFrom(other, label) {
    const before = other.positions(label);
    return this.positions(label).some(({ cut }, level) => cut !== before[level].cut);
  }

  /**
   * Return the labels whose cuts differ from those of another choice.
   * @param {Choice} other
   */
  labelsMovedFrom(other) {
    return [...this.custom.keys()].filter((label) => this.hasMovedFrom(other, label));
  }

  /** @param {Choice} other */
  equals(other) {
    return (
      this.globalThresholds.every((threshold, level) => threshold === other.globalThresholds[level]) &&
      this.custom.every((positions, label) => !positions === !other.custom[label]) &&
      !this.labelsMovedFrom(other).length
    );
  }

  /**
   * @param {number} stop
   * @param {number} level
   */
  withGlobal(stop, level) {
    const { tables } = this;
    const thresholds = tables.uncrossed(this.globalThresholds.with(level, stop), (each) => tables.cutOf(each));
    return new Choice(tables, thresholds, this.custom);
  }

  /**
   * Give a label a threshold of its own.
   * @param {number} label
   * @param {number} stop
   * @param {number} level
   */
  withThreshold(label, stop, level) {
    const positions = this.positions(label).with(level, this.tables.position(label, level, stop));
    return this.withCustom(
      label,
      this.tables.uncrossed(positions, ({ cut }) => cut),
    );
  }

  /**
   * @param {number} label
   * @param {Position[] | null} positions
   */
  withCustom(label, positions) {
    return new Choice(this.tables, this.globalThresholds, this.custom.with(label, positions));
  }

  /** Let every label follow the global slider. */
  withoutCustom() {
    const custom = this.custom.map(() => null);
    return new Choice(this.tables, this.globalThresholds, custom);
  }
}
