// What a tuning gave: the estimate for new data, and any unmet goals with the ways out.

/** @import { Board } from "./board.js" */

import { createElement, find, setText } from "./elements.js";

const FEW_UNMET = 3; // so few labels are listed without being asked for

export class OutcomePanel {
  /** @param {Board} board */
  constructor(board) {
    this.board = board;
    this.root = board.root;
    this.drawnUnmet = "null";
  }

  /** @param {Payload} data */
  draw({ outcome, canRestore, refusal }) {
    const estimates = outcome.estimates.map(({ title, value, interval }) => {
      const element = this.board.cloneTemplate("estimate");
      setText(find(element, ".title"), title);
      setText(find(element, "b"), value);
      setText(find(element, ".interval"), interval && `95% interval ${interval}`);
      return element;
    });
    find(this.root, ".estimates").replaceChildren(...estimates);
    find(this.root, ".expected").dataset.estimates = String(estimates.length);
    setText(find(this.root, ".expected .caption"), outcome.caption);
    const restore = find(this.root, "[data-action=restore]");
    if (!canRestore && restore.matches(":focus")) find(this.root, ".tune").focus();
    restore.hidden = !canRestore;

    const status = find(this.root, ".status");
    const error = refusal || outcome.error;
    setText(status, error || outcome.warning);
    status.dataset.isShown = String(Boolean(error || outcome.warning));
    status.dataset.tone = error ? "error" : "warning";
    this.drawUnmet(outcome.unmet);
  }

  /** @param {Payload["outcome"]["unmet"]} unmet */
  drawUnmet(unmet) {
    if (this.drawnUnmet === JSON.stringify(unmet)) return;
    this.drawnUnmet = JSON.stringify(unmet);
    const panel = find(this.root, ".unmet");
    if (panel.matches(":focus-within")) find(this.root, ".tune").focus();
    panel.hidden = !unmet;
    if (!unmet) return;
    setText(find(panel, ".sentence-of-unmet"), unmet.sentence);
    const buttons = unmet.ways_out.map(({ key, title, help }) =>
      createElement("button", {
        textContent: title,
        title: help,
        onclick: () => this.board.tuning.tune("way-out", key),
      }),
    );
    find(panel, ".ways-out").replaceChildren(...buttons);
    const lines = unmet.labels.flatMap(({ name, reach }) => [
      createElement("dt", { textContent: name }),
      createElement("dd", { textContent: reach }),
    ]);
    find(panel, "dl").replaceChildren(...lines);
    Object.assign(find(panel, "details"), { open: unmet.labels.length <= FEW_UNMET, hidden: !unmet.labels.length });
  }
}
