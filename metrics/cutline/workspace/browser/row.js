// One label's line: its name, goal, lock, slider and bars.

/** @import { Board } from "./board.js" */

import { createElement, find, findAll, setText, spanBetween } from "./elements.js";
import { countText, FORMATS } from "./formats.js";
import { GoalPicker } from "./goal_picker.js";
import { reasonToHide } from "./metrics.js";
import { plainSentence } from "./sentences.js";
import { Slider } from "./slider.js";

/** @type {Record<string, { tag: string, note: string }>} What to say of a label, by the status that tuning gave it. */
const STATUSES = {
  borrowed: { tag: "Few positives", note: "It has few positives, so its threshold is pooled with the other labels." },
  "few-positives": { tag: "Few positives", note: "It has few positives, so its threshold is uncertain." },
  unmet: { tag: "Goal not met", note: "No threshold meets its goal." },
};

/**
 * Write a label's own goal in a few letters: "recall ≥ 95%", or "goal: f1".
 * @param {string} goal
 */
function shortGoal(goal) {
  return /[<>]=/.test(goal) ? goal.replaceAll(">=", " ≥ ").replaceAll("<=", " ≤ ") : `goal: ${goal}`;
}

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
    this.resetButton = find(element, ".link");
    this.lockButton = find(element, ".lock");
    this.goalButton = find(element, ".own-goal");
    /** @type {{ element: HTMLElement, picker: GoalPicker } | null} The line under this one, while it is open. */
    this.goalLine = null;
    this.testValue = find(element, ".test b");
    this.sentence = find(element, ".says span");
    this.bars = findAll(element, ".bar").map((bar) => ({ bar, fill: find(bar, "i"), text: find(bar, "b") }));
    this.slider = new Slider(board, element, label);

    const { name, shortName } = board.live.row(label);
    setText(this.name, shortName);
    this.name.title = name;
    this.goalButton.ariaLabel = `Goal of ${name}`;
    this.lockButton.ariaLabel = `Lock ${name}`;
    this.resetButton.ariaLabel = `Reset ${name}`;
    this.goalButton.onclick = () => (this.goalLine ? this.closeGoalLine() : this.openGoalLine());
    this.lockButton.onclick = () => board.act("lock", label, this.lockButton.ariaPressed !== "true");
    this.resetButton.onclick = () => {
      this.slider.handles[0].range.focus(); // The button is about to disappear.
      board.act("follow", label);
    };
    element.onclick = () => board.choose(label);
  }

  openGoalLine() {
    const { board, label } = this;
    for (const row of board.rows.values()) row.closeGoalLine();
    const element = board.cloneTemplate("label-goal");
    const picker = new GoalPicker("This label's goal", (goal) => board.act("goal-of", label, goal));
    find(element, ".goal").append(picker.element);
    find(element, ".close").onclick = () => {
      if (!picker.numberPart.hidden && !picker.number.input.reportValidity()) return;
      this.goalButton.focus();
      this.closeGoalLine();
    };
    this.goalLine = { element, picker };
    this.element.after(element);
    this.drawGoal();
    picker.menu.focus();
  }

  closeGoalLine() {
    this.goalLine?.element.remove();
    this.goalLine = null;
    this.goalButton.ariaExpanded = "false";
  }

  /** Draw the button for the label's own goal. Until it is pointed at, it shows what is special about the label. */
  drawGoal() {
    const { live } = this.board;
    const { status, note, goal, shortfall } = live.row(this.label);
    const mayMiss = shortfall && { tag: "Likely to miss", note: `On new data, expect ${shortfall}.` };
    const special = mayMiss || STATUSES[status ?? ""];
    const ownGoal = goal.text && `Goal: ${goal.words || goal.text}.`;
    const tag = status === "unmet" || mayMiss || !ownGoal ? special?.tag : shortGoal(goal.text);
    setText(find(this.goalButton, ".tag"), tag ?? "");
    setText(find(this.goalButton, ".offer"), ownGoal ? "Change goal" : "Set goal");
    const about = [ownGoal, note ?? special?.note].filter(Boolean).join(" ");
    this.goalButton.title = about || "Give this label a goal of its own";
    this.goalButton.ariaExpanded = String(Boolean(this.goalLine));
    // A file of sliders has no button for the goal, and shows its tag after the sentence.
    Object.assign(find(this.element, ".says .tag"), { textContent: tag ?? "", title: about });
    this.element.dataset.status = mayMiss ? "likely-to-miss" : (status ?? "");
    this.element.classList.toggle("has-goal", Boolean(ownGoal));
    this.goalLine?.picker.draw(live.data.menus.label, goal);
  }

  /** Draw the parts that change only when the server sends a payload. */
  drawPayload() {
    const { live } = this.board;
    const { locked, totals, canReset } = live.row(this.label);
    this.drawGoal();
    this.element.classList.toggle("locked", locked);
    this.lockButton.ariaPressed = String(locked);
    this.lockButton.title = locked
      ? "This threshold is locked, so nothing moves it. Click to unlock it."
      : "Lock this threshold, so that tuning leaves it as it is";
    this.slider.setDisabled(locked);
    this.element.classList.toggle("can-reset", Boolean(canReset));
    this.resetButton.title = live.data.isOffline
      ? "Take back your moves of this slider"
      : `This label has a custom threshold. Click to use the ${live.data.leader} threshold again.`;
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
    const { live } = this.board;
    const row = live.row(this.label);
    const { measures, lead } = live.data;
    this.element.classList.toggle("chosen", this.label === live.chosen);
    this.element.classList.toggle("own", row.own);
    this.slider.draw(row.words);
    this.drawBars(row);
    if (live.data.isOffline) setText(this.sentence, plainSentence(row, live.data.hasNegatives));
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
