// The headline metrics of the open file, and the switch between their macro and micro average.

/** @import { Board } from "./board.js" */

import { find, findAll, setText } from "./elements.js";
import { countText, FORMATS } from "./formats.js";
import { SILENT_LABELS } from "./live.js";
import { FLAG } from "./metrics.js";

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
  build({ tiles, measures, average, slices }) {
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
      const { format, formula } = measures[tile.measure];
      // A metric that counts rows across labels comes from the server, so it is stale until the release.
      const [value, testValue] = tile.counted ?? sumsBySide.map((sums, side) => live.overallValue(tile, sums, side));
      element.classList.toggle("stale", Boolean(tile.counted) && live.hasMoved);
      const silentLabels = Math.round(sumsBySide[0][FLAG][SILENT_LABELS]);
      const isPrecision = formula === "precision";
      const isUndefined = isPrecision && silentLabels === live.data.labels;
      setText(valueElement, unsupported.includes(formula) || isUndefined ? "–" : FORMATS[format](value));
      setText(testElement, testValue === undefined ? "" : `Test file: ${FORMATS[format](testValue)}`);
    }
    setText(find(this.root, ".measured .caption"), this.caption(Math.round(sumsBySide[0][FLAG][SILENT_LABELS])));
  }

  /**
   * Say what the average means, or else that labels which flag nothing pull the macro precision down.
   * @param {number} silentLabels
   */
  caption(silentLabels) {
    const { tiles, measures, average, labels } = this.board.live.data;
    if (labels === 1) return "";
    const hasMacroPrecision = tiles.some(
      ({ mean, measure }) => mean === "macro" && measures[measure].formula === "precision",
    );
    if (hasMacroPrecision && silentLabels && silentLabels < labels) {
      const subject = silentLabels === 1 ? "One label flags" : `${countText(silentLabels)} labels flag`;
      return `${subject} nothing, which counts as a precision of 0.`;
    }
    return average.help[average.shown];
  }
}
