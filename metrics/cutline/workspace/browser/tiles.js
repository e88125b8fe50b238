// The headline metrics of the open file, and the switch between their macro and micro average.

/** @import { Board } from "./board.js" */

import { find, findAll, setText } from "./elements.js";
import { countText, FORMATS } from "./formats.js";
import { FLAG, REVIEW } from "./metrics.js";

/**
 * The metrics that a label can lack: the index among `termsOf` that counts such labels, and words for them.
 * @type {Record<string, { term: number, what: string, zero: string } | undefined>}
 */
const LACKING = {
  precision: { term: 4, what: "nothing", zero: "a precision of 0" },
  npv: { term: 5, what: "every row", zero: "an NPV of 0" },
};

/**
 * Return how many labels have no value of a metric.
 * @param {string} formula
 * @param {number[]} sums
 */
function labelsWithout(formula, sums) {
  const lacking = LACKING[formula];
  return lacking ? Math.round(sums[lacking.term]) : 0;
}

export class Tiles {
  /** @param {Board} board */
  constructor(board) {
    this.board = board;
    this.root = board.root;
    /** @type {HTMLElement[]} */
    this.elements = [];
    this.switches = findAll(this.root, "[data-average]");
    for (const button of this.switches) button.onclick = () => board.act("average", button.dataset.average);
  }

  /** @param {Payload} data */
  build({ tiles, tilesCaption, measures, average, slices }) {
    this.elements = tiles.map(({ title, help, measure }) => {
      const element = this.board.cloneTemplate("tile");
      element.title = help;
      element.dataset.metric = title;
      element.style.setProperty("--colour", measures[measure].colour);
      setText(find(element, ".title"), title);
      return element;
    });
    find(this.root, ".tiles").replaceChildren(...this.elements);
    setText(find(this.root, ".measured .heading"), slices.shown ? "On this slice's rows" : "On this file's rows");
    find(this.root, ".measured .switch").style.visibility = tilesCaption ? "hidden" : "";
    for (const button of this.switches) {
      button.ariaPressed = String(button.dataset.average === average.shown);
      button.title = average.help[String(button.dataset.average)];
    }
  }

  /** Draw the parts that follow a drag. */
  draw() {
    const { live } = this.board;
    const { tiles, measures, sides, unsupported } = live.data;
    const sumsBySide = sides.map((_, side) => live.levels.map((level) => live.sums(side, level)));
    for (const [index, tile] of tiles.entries()) {
      const element = this.elements[index];
      const [, valueElement, testElement] = element.children;
      const { format, formula, over } = measures[tile.measure];
      // A metric that counts rows across labels comes from the server, so it is stale until the release.
      const [value, testValue] = tile.counted ?? sumsBySide.map((sums, side) => live.overallValue(tile, sums, side));
      element.classList.toggle("stale", Boolean(tile.counted) && live.hasMoved);
      /** @type {(side: number, shown: number | null) => string} */
      const text = (side, shown) =>
        shown === null ||
        labelsWithout(formula, sumsBySide[side][over === "review" ? REVIEW : FLAG]) === live.data.labels
          ? "–"
          : FORMATS[format](shown);
      setText(valueElement, unsupported.includes(formula) ? "–" : text(0, value));
      setText(testElement, testValue === undefined ? "" : `Test file: ${text(1, testValue)}`);
    }
    setText(find(this.root, ".measured .caption"), this.caption(sumsBySide[0][FLAG]));
  }

  /**
   * Say what the average means, or else that labels with no precision or no NPV pull its macro average down.
   * @param {number[]} sums
   */
  caption(sums) {
    const { tiles, tilesCaption, measures, average, labels } = this.board.live.data;
    if (labels === 1 || tilesCaption) return tilesCaption;
    for (const { mean, measure } of tiles) {
      const { formula } = measures[measure];
      const [lacking, count] = [LACKING[formula], labelsWithout(formula, sums)];
      if (mean === "macro" && lacking && count && count < labels) {
        const subject = count === 1 ? "One label flags" : `${countText(count)} labels flag`;
        return `${subject} ${lacking.what}, which counts as ${lacking.zero}.`;
      }
    }
    return average.help[average.shown];
  }
}
