// A slider's handles and their value boxes. The range input is invisible, and serves the pointer, the keyboard and
// screen readers. What shows is a knob and a text, which can move without laying out a form control in every frame.

/** @import { Board } from "./board.js" */

import { find, findControl, setText, spanBetween } from "./elements.js";
import { readRate } from "./formats.js";
import { FLAG_EVERYTHING, nearestStop, stepFrom } from "./live.js";
import { FLAG } from "./metrics.js";

/** @type {Record<string, number>} How many stops each key moves. */
const BOX_KEYS = { ArrowUp: 1, ArrowDown: -1, PageUp: 10, PageDown: -10 };
const RANGE_KEYS = { ...BOX_KEYS, ArrowRight: 1, ArrowLeft: -1 };

/** One handle, with the box in which its threshold can be typed. */
export class Handle {
  /**
   * @param {Board} board
   * @param {HTMLElement} element The line that holds the slider.
   * @param {number | null} label
   * @param {number} level
   */
  constructor(board, element, label, level) {
    this.board = board;
    this.label = label;
    this.level = level;
    this.isTyping = false;
    /** @type {number | null} A typed threshold that the server has not yet acknowledged. */
    this.entered = null;
    const kind = level === FLAG ? "flag" : "review";
    this.range = findControl(element, `.track input.${kind}`);
    this.knob = find(element, `.knob.${kind}`);
    this.box = findControl(element, `.entry.${kind} input`);
    this.text = find(element, `.entry.${kind} span`);
    const what = level === FLAG ? "threshold" : "review threshold";
    const name = label === null ? null : board.live.row(label).name;
    this.range.ariaLabel = name === null ? `Global ${what}` : `The ${what} of ${name}`;
    this.box.ariaLabel = name === null ? `Type the global ${what}` : `Type the ${what} of ${name}`;
    this.listenToRange();
    this.listenToBox();
  }

  get live() {
    return this.board.live;
  }

  get threshold() {
    return this.live.thresholds(this.label)[this.level];
  }

  listenToRange() {
    const { range } = this;
    range.oninput = () => {
      const stops = this.live.stops(this.label);
      this.slideTo(stops[nearestStop(stops, this.live.thresholdAt(Number(range.value)))]);
    };
    range.onkeydown = (event) => this.stepByKey(event, RANGE_KEYS);
    // Assigned, not added, so that a new handle on the same input replaces the old one's handlers.
    range.onchange = range.onpointerup = range.onpointercancel = range.onkeyup = range.onblur = () => this.release();
  }

  listenToBox() {
    const { box } = this;
    box.onfocus = () => box.select();
    box.oninput = () => {
      this.isTyping = true;
      box.setCustomValidity("");
    };
    box.onkeydown = (event) => {
      if (event.key === "Enter") this.submitTyped();
      else if (event.key === "Escape") this.stopTyping();
      else this.stepByKey(event, BOX_KEYS);
    };
    box.onkeyup = () => this.release();
    box.onblur = () => {
      this.release();
      if (this.isTyping && this.typedThreshold() !== null) this.submitTyped();
      else if (this.isTyping) this.stopTyping();
    };
  }

  /** Return the number in the box, or null if it is not a valid threshold. */
  typedThreshold() {
    const text = this.box.value.trim().replace(",", ".");
    const value = text ? Number(text) : Number.NaN;
    if (this.live.data.track.raw) return Number.isFinite(value) ? value : null;
    return value === FLAG_EVERYTHING ? value : readRate(text);
  }

  /** Send the typed threshold, even if it is the present one: that gives the label a threshold of its own. */
  submitTyped() {
    const threshold = this.typedThreshold();
    if (threshold === null) {
      this.box.setCustomValidity(
        this.live.data.track.raw ? "Type a number." : "Type a probability, such as 0.7 or 70%.",
      );
      this.box.reportValidity();
      return;
    }
    this.isTyping = false;
    this.entered = threshold;
    setText(this.text, String(threshold));
    this.send(threshold);
  }

  stopTyping() {
    this.isTyping = false;
    this.box.setCustomValidity("");
    this.box.value = String(this.entered ?? this.threshold);
  }

  /**
   * @param {KeyboardEvent} event
   * @param {Record<string, number>} keys
   */
  stepByKey(event, keys) {
    if (!(event.key in keys)) return;
    event.preventDefault();
    const start = (this.isTyping ? this.typedThreshold() : null) ?? this.entered ?? this.threshold;
    const steps = keys[event.key] * (event.shiftKey ? 10 : 1);
    this.slideTo(stepFrom(this.live.stops(this.label), start, steps));
    this.stopTyping();
  }

  /**
   * Move in the browser only. The server is told on release.
   * @param {number} threshold
   */
  slideTo(threshold) {
    this.entered = null;
    this.board.movingHandle = this;
    this.live.move(this.label, this.level, threshold);
    this.board.drawSoon();
  }

  release() {
    if (this.board.movingHandle !== this) return;
    this.board.movingHandle = null;
    this.board.drawSoon();
    this.send(this.threshold);
  }

  /** @param {number} threshold */
  send(threshold) {
    if (this.label === null) this.board.act("share", threshold, this.level);
    else this.board.act("set", this.label, threshold, this.level);
  }

  /**
   * Draw the knob and the value. The value is never rounded, so that whoever copies it gets the same decisions.
   * @param {string | null | undefined} words Shown in place of the number if the scores are grades: "6 or more".
   */
  draw(words) {
    const { movingHandle, unacknowledged } = this.board;
    if (!unacknowledged.length) this.entered = null;
    const value = String(this.entered ?? this.threshold);
    const position = this.live.positionOf(this.threshold);
    this.knob.style.left = `${100 * position}%`;
    setText(this.text, words ?? value);
    if (movingHandle && movingHandle !== this) return;
    if (!movingHandle) this.range.value = String(position);
    this.range.ariaValueText = words ?? value;
    if (!this.isTyping && this.box.value !== value) this.box.value = value;
    const flagsEverything = this.live.flagsEverything(this.threshold);
    this.box.title = flagsEverything ? `${value} flags every row, even one that scores 0` : value;
  }
}

/** A track with one handle, or with two and the review band between them. */
export class Slider {
  /**
   * @param {Board} board
   * @param {HTMLElement} element The line that holds the slider.
   * @param {number | null} label
   */
  constructor(board, element, label) {
    this.board = board;
    this.label = label;
    this.reviewBand = find(element, ".between");
    this.handles = board.live.levels.map((level) => new Handle(board, element, label, level));
  }

  /** @param {SentLabel["words"]} wordsByLevel */
  draw(wordsByLevel = []) {
    const { live } = this.board;
    for (const handle of this.handles) handle.draw(wordsByLevel[handle.level]);
    if (this.handles.length === 1) return;
    const ends = live.thresholds(this.label).map((threshold) => live.positionOf(threshold));
    spanBetween(this.reviewBand, ends);
  }

  /** @param {boolean} isDisabled */
  setDisabled(isDisabled) {
    for (const { range, box } of this.handles) {
      range.disabled = isDisabled;
      box.disabled = isDisabled;
    }
  }
}
