// Stands in for Python's `Workspace`: it does the board's actions, and returns the payload that the board draws.

import { termsOf } from "cutline/live.js";
import { FLAG, FORMULAS } from "cutline/metrics.js";
import { Choice } from "./choice.js";

const MOVED = "A threshold has moved, so the estimate no longer applies. “Reset all” brings it back.";

/** @typedef {{ action: string, choice: Choice }} UndoStep */

/** @type {(row: SentLabel) => number} */
const f1 = ({ counts, totals }) => FORMULAS.fbeta(counts[FLAG][0], totals[0], 1);

/** @type {Record<string, (first: SentLabel, second: SentLabel) => number>} */
const ORDERS = {
  "file order": () => 0,
  name: (first, second) => first.name.localeCompare(second.name),
  "most positives": (first, second) => second.totals[0].positives - first.totals[0].positives,
  "fewest positives": (first, second) => first.totals[0].positives - second.totals[0].positives,
  "lowest F1": (first, second) => f1(first) - f1(second),
  "highest F1": (first, second) => f1(second) - f1(first),
};

export class OfflineWorkspace {
  /** @param {SlidersData} data */
  constructor(data) {
    const { opening } = data;
    this.data = data;
    this.openingChoice = Choice.opening(data);
    this.choice = this.openingChoice;
    /** @type {UndoStep[]} */
    this.done = [];
    /** @type {UndoStep[]} */
    this.undone = [];
    /** @type {Record<string, number>} */
    this.acknowledged = {};
    this.labels = opening.listed;
    /** The labels that match the search, in the chosen order. */
    this.found = this.labels;
    this.view = { ...opening.view, orders: Object.keys(ORDERS) };
    this.chosen = opening.chosen;
    this.layout = opening.metrics.shown;
    this.average = opening.average.shown;
    this.warning = "";
  }

  /**
   * Do the actions of a message from the board. It is answered at once, so the board never repeats one.
   * @param {ActionMessage} message
   */
  receive({ client, actions }) {
    for (const [number, name, ...values] of actions) {
      if (number <= (this.acknowledged[client] ?? 0)) continue;
      this.acknowledged[client] = number;
      if (name !== "choose") this.warning = "";
      /** @type {(...values: unknown[]) => void} */ (this.actions[name])(...values);
    }
  }

  /** @type {Record<string, (...values: never[]) => unknown>} The actions by the names that the board gives them. */
  actions = {
    set: this.setThreshold.bind(this),
    point: this.setThreshold.bind(this),
    share: this.setGlobalThreshold.bind(this),
    follow: this.resetLabel.bind(this),
    "follow-all": () => this.commit("use the global threshold for all labels", this.choice.withoutCustom()),
    reset: () => this.commit("reset", this.openingChoice),
    undo: () => this.step(this.done, this.undone),
    redo: () => this.step(this.undone, this.done),
    list: this.filterAndSort.bind(this),
    page: this.goToPage.bind(this),
    choose: (chosen) => Object.assign(this, { chosen }),
    show: (layout) => Object.assign(this, { layout }),
    average: (average) => Object.assign(this, { average }),
    unfold: (unfolded) => Object.assign(this.view, { unfolded }),
  };

  /**
   * @param {string} action Its name on the Undo button.
   * @param {Choice} choice
   */
  commit(action, choice) {
    if (choice.equals(this.choice)) return;
    this.done.push({ action, choice: this.choice });
    this.undone = [];
    this.choice = choice;
  }

  /**
   * Go to the choice on top of `source`, and put the one that was left on `target`.
   * @param {UndoStep[]} source
   * @param {UndoStep[]} target
   */
  step(source, target) {
    const step = source.pop();
    if (!step) return;
    target.push({ action: step.action, choice: this.choice });
    this.choice = step.choice;
  }

  /**
   * Return the stop that is nearest to a threshold, and tell the reader if that is another number.
   * @param {number | null} label
   * @param {number} threshold
   */
  snapped(label, threshold) {
    const stop = this.choice.tables.stopNear(label, threshold);
    if (stop !== threshold) this.warning = `This file has no counts at ${threshold}, so it took the nearest: ${stop}.`;
    return stop;
  }

  /**
   * @param {number} label
   * @param {number} threshold
   * @param {number} level
   */
  setThreshold(label, threshold, level = FLAG) {
    const moved = this.choice.withThreshold(label, this.snapped(label, threshold), level);
    this.commit(`move “${this.data.opening.rows[label].name}”`, moved);
    this.chosen = label;
  }

  /**
   * @param {number} threshold
   * @param {number} level
   */
  setGlobalThreshold(threshold, level) {
    this.commit("move the global threshold", this.choice.withGlobal(this.snapped(null, threshold), level));
  }

  /**
   * Return a label to the threshold that it opened with, or to the global one if it had none of its own.
   * @param {number} label
   */
  resetLabel(label) {
    const reset = this.choice.withCustom(label, this.openingChoice.custom[label]);
    this.commit(`reset “${this.data.opening.rows[label].name}”`, reset);
  }

  /**
   * @param {string} search
   * @param {string} order
   */
  filterAndSort(search, order) {
    const matches = this.data.opening.rows.filter(({ name }) => name.toLowerCase().includes(search.toLowerCase()));
    const rows = matches.map(({ label }) => this.row(label)).sort(ORDERS[order]);
    this.found = rows.map(({ label }) => label);
    Object.assign(this.view, { search, order, page: 0, found: rows.length });
  }

  /** @param {number} page */
  goToPage(page) {
    this.view.page = Math.max(0, Math.min(page, Math.ceil(this.found.length / this.view.size) - 1));
  }

  /** @returns {Payload} */
  payload() {
    const { choice, view } = this;
    const { opening, layouts } = this.data;
    const { tilesByAverage, ...metrics } = layouts[this.layout];
    const listed = this.found.slice(view.page * view.size, (view.page + 1) * view.size);
    const losesEstimates = opening.outcome.estimates.length && choice.labelsMovedFrom(this.openingChoice).length;
    return {
      ...opening,
      ...metrics,
      data_id: "",
      acknowledged: this.acknowledged,
      undo: this.done.at(-1)?.action ?? null,
      redo: this.undone.at(-1)?.action ?? null,
      refusal: null,
      outcome: {
        ...opening.outcome,
        ...(losesEstimates ? { estimates: [], caption: MOVED } : {}),
        warning: this.warning,
      },
      canRestore: false,
      oneRow: false,
      listsRows: false,
      isOffline: true,
      view: { ...view },
      metrics: { ...opening.metrics, shown: this.layout },
      tiles: tilesByAverage[this.average],
      average: { ...opening.average, shown: this.average },
      curve: this.curve(),
      shared: { ...opening.shared, thresholds: choice.globalThresholds },
      followers: choice.custom.filter((positions) => !positions).length,
      sides: opening.sides.map(({ totals }, side) => ({
        totals,
        levels: choice.globalThresholds.map((_, level) => this.sums(side, level)),
      })),
      rows: [...new Set([...listed, this.chosen])].map((label) => this.row(label)),
      listed,
      chosen: this.chosen,
    };
  }

  /**
   * @param {number} label
   * @returns {SentLabel}
   */
  row(label) {
    const { choice, openingChoice } = this;
    const positions = choice.positions(label);
    const own = Boolean(choice.custom[label]);
    const hasMoved = choice.hasMovedFrom(openingChoice, label);
    return {
      ...this.data.opening.rows[label],
      // What the tuning said of the label was about its tuned threshold.
      ...(hasMoved ? { status: null, note: null, shortfall: null } : {}),
      own,
      locked: false,
      thresholds: positions.map(({ threshold }) => threshold),
      words: positions.map(({ words }) => words),
      counts: positions.map(({ counts }) => counts),
      rowsInWords: this.data.labels[label].rowsInWords,
      canReset: openingChoice.custom[label] ? hasMoved || !own : own,
    };
  }

  /**
   * Return the chosen label's curves. Their points are its stops, so a click on one moves the slider to that stop.
   * @returns {Curve}
   */
  curve() {
    const { stops, levels } = this.choice.tables.countTables[this.chosen];
    const { tp, fp } = levels[FLAG][0];
    return { tp, fp, cuts: stops, ...this.data.labels[this.chosen].areas, note: this.data.curveNote };
  }

  /**
   * Return the sums over labels from which the board computes its averages.
   * @param {number} side
   * @param {number} level
   * @returns {LevelSums}
   */
  sums(side, level) {
    const { choice } = this;
    const { opening, layouts } = this.data;
    const terms = { skipsAbsentLabels: opening.skipsAbsentLabels, measures: layouts[this.layout].measures };
    const zeros = termsOf(terms, { tp: 0, fp: 0, cost: 0 }, opening.sides[side].totals).fill(0);
    /** @type {(labels: number[], positionOf: (label: number) => Position) => number[]} */
    const sum = (labels, positionOf) =>
      labels
        .map((label) => termsOf(terms, positionOf(label).counts[side], opening.rows[label].totals[side]))
        .reduce((sums, ofLabel) => sums.map((value, index) => value + ofLabel[index]), zeros);
    /** @type {(label: number) => Position} */
    const present = (label) => choice.positions(label)[level];
    const custom = this.labels.filter((label) => choice.custom[label]);
    const followers = this.labels.filter((label) => !choice.custom[label]);
    return {
      now: sum(this.labels, present),
      own: sum(custom, present),
      following: {
        at: (index) => sum(followers, (label) => choice.tables.position(label, level, opening.shared.stops[index])),
      },
    };
  }
}
