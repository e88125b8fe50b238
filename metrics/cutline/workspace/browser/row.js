// One label's line: its name, goal, lock, slider and bars.

/** @import { Board } from "./board.js" */

import {
  createElement,
  find,
  findAll,
  findControl,
  setName,
  setText,
  setValueUnlessFocused,
  spanBetween,
} from "./elements.js";
import { countText, FORMATS } from "./formats.js";
import { reasonToHide } from "./metrics.js";
import { Slider } from "./slider.js";

/** @type {Record<string, string>} */
const STATUS_NOTES = {
  borrowed: "it has few positives, so its threshold is pooled with the other labels",
  "few-positives": "it has few positives, so its threshold is uncertain",
  unmet: "no threshold meets its goal",
};

export class LabelRow {
  /**
   * @param {Board} board
   * @param {number} label
   */
  constructor(board, label) {
    const element = board.cloneTemplate("label");
    this.board = board;
    this.label = label;
    this.element = element;
    this.name = find(element, ".name");
    this.resetButton = findControl(element, ".link");
    this.lockButton = find(element, ".lock");
    this.goal = findControl(element, ".goal");
    this.testValue = find(element, ".test b");
    this.bars = findAll(element, ".bar").map((bar) => ({ bar, fill: find(bar, "i"), text: find(bar, "b") }));
    this.slider = new Slider(board, element, label);

    const { name } = board.live.row(label);
    setName(this.name, name);
    this.goal.ariaLabel = `Goal of ${name}`;
    this.lockButton.ariaLabel = `Lock ${name}`;
    this.goal.onchange = () => board.act("goal-of", label, this.goal.value);
    this.goal.onkeydown = (event) => {
      if (event.key === "Enter") this.goal.blur();
    };
    this.lockButton.onclick = () => board.act("lock", label, this.lockButton.ariaPressed !== "true");
    this.resetButton.onclick = () => board.act("follow", label);
    element.onclick = () => board.choose(label);
  }

  /** Draw the parts that change only when the server sends a payload. */
  drawPayload() {
    const { live } = this.board;
    const { name, status, note, goal, locked, totals } = live.row(this.label);
    const statusNote = STATUS_NOTES[status ?? ""];
    this.element.dataset.status = status ?? "";
    this.name.title = statusNote ? `${name}: ${note ?? statusNote}` : name;
    this.element.classList.toggle("locked", locked);
    this.lockButton.ariaPressed = String(locked);
    this.lockButton.title = locked
      ? "This threshold is locked, so nothing moves it. Click to unlock it."
      : "Lock this threshold, so that tuning leaves it as it is";
    this.slider.setDisabled(locked);
    setValueUnlessFocused(this.goal, goal ?? "");
    this.goal.title = goal ?? `This label uses the goal ${live.data.goal.text}. Type another to give it its own.`;
    setText(find(this.element, ".support"), countText(totals[0].positives));
    for (const [index, { bar }] of this.bars.entries()) {
      bar.style.setProperty("--colour", live.data.measures[live.data.bars[index]].colour);
    }
    this.drawTrackMarks();
  }

  /** Shade the thresholds that do about as well as the tuned one, and tick those of the other slices. */
  drawTrackMarks() {
    const { live } = this.board;
    const { band, marks } = live.row(this.label);
    const shading = find(this.element, ".band");
    shading.hidden = !band;
    const ends = band?.map((threshold) => live.positionOf(threshold));
    if (ends) spanBetween(shading, ends);
    const ticks = marks.map(([threshold, title]) =>
      createElement("i", { title, style: `left: ${100 * live.positionOf(threshold)}%` }),
    );
    find(this.element, ".marks").replaceChildren(...ticks);
  }

  /** Draw the parts that follow a drag. */
  draw() {
    const { live, movingHandle } = this.board;
    const row = live.row(this.label);
    const { measures, lead, leader } = live.data;
    this.element.classList.toggle("chosen", this.label === live.chosen);
    this.element.classList.toggle("own", row.own);
    setText(this.resetButton, row.own ? "Custom. Reset" : `Uses ${leader}`);
    if (!movingHandle) {
      this.resetButton.disabled = !row.own || row.locked;
      this.resetButton.title = row.own
        ? `This label has its own threshold. Click to use the ${leader} threshold again.`
        : `This label uses the ${leader} threshold`;
    }
    this.slider.draw(row.words);
    this.drawBars(row);
    if (row.totals.length > 1) {
      setText(this.testValue, FORMATS[measures[lead].format](live.labelValue(row, measures[lead], 1)));
    }
  }

  /** @param {LiveLabel} row */
  drawBars(row) {
    const { live } = this.board;
    for (const [index, { bar, fill, text }] of this.bars.entries()) {
      const measure = live.data.measures[live.data.bars[index]];
      const value = live.labelValue(row, measure, 0);
      const reason = reasonToHide(measure, row);
      const filledShare = reason ? 0 : Math.max(0, Math.min(1, value / (measure.full ?? row.full_bar_cost)));
      fill.style.width = `${100 * filledShare}%`;
      if (bar.title !== reason) bar.title = reason;
      setText(text, reason ? "–" : FORMATS[measure.format](value));
    }
  }
}
