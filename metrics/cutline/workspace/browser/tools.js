// The tools around the list of sliders: search, order, undo, the parts that unfold, the headings and the pager.

/** @import { Board } from "./board.js" */

import { find, findAll, findControl, setOptions, setText, setValueUnlessFocused } from "./elements.js";
import { countText } from "./formats.js";

const FEW_LABELS = 8; // so few need no search
const OVERALL_HINT =
  "These are the overall thresholds. A grey tick marks a slice that has its own threshold. Choose that slice to move it.";
const SLICE_HINT =
  "These are the slice's thresholds and metrics, but the expected scores are for all rows. A grey tick marks the overall threshold.";
const RESET_HINT = "Put every label that is not locked back on the default threshold";
const OFFLINE_RESET_HINT = "Go back to the thresholds that this file opened with";

export class Tools {
  /** @param {Board} board */
  constructor(board) {
    this.board = board;
    this.root = board.root;
    /** @type {Set<string>} The names of the unfolded parts. board.css shows a part if the board has `shows-NAME`. */
    this.unfolded = new Set();
    for (const button of findAll(this.root, "[data-action]")) {
      button.onclick = () => button.ariaDisabled === "true" || board.act(String(button.dataset.action));
    }
    for (const control of findAll(this.root, "[data-unfolds]")) {
      const name = String(control.dataset.unfolds);
      control.onclick = () => this.setUnfolded(name, !this.unfolded.has(name));
    }
    this.actOn(".search", "input", (search) => ["list", search, this.control(".order").value]);
    this.actOn(".order", "change", (order) => ["list", this.control(".search").value, order]);
    this.actOn(".back", "click", () => ["page", board.live.data.view.page - 1]);
    this.actOn(".next", "click", () => ["page", board.live.data.view.page + 1]);
    this.actOn(".show", "change", (metrics) => ["show", metrics]);
    this.actOn(".slice", "change", (slice) => ["slice", Number(slice)]);
    this.actOn(".volume input", "change", (volume) => ["volume", volume]);
  }

  /** @param {string} selector */
  control(selector) {
    return findControl(this.root, selector);
  }

  /**
   * Send the server an action whenever a control has an event.
   * @param {string} selector
   * @param {string} event
   * @param {(value: string) => Action} actionFor It is given the control's value.
   */
  actOn(selector, event, actionFor) {
    const control = this.control(selector);
    control.addEventListener(event, () => this.board.act(...actionFor(control.value)));
  }

  /**
   * Fold or unfold a part at once. The server remembers it for the next visit to the page.
   * @param {string} name
   * @param {boolean} isUnfolded
   */
  setUnfolded(name, isUnfolded) {
    if (isUnfolded) this.unfolded.add(name);
    else this.unfolded.delete(name);
    this.drawFolds();
    this.board.act("unfold", [...this.unfolded]);
  }

  drawFolds() {
    for (const control of findAll(this.root, "[data-unfolds]")) {
      const isUnfolded = this.unfolded.has(String(control.dataset.unfolds));
      this.root.classList.toggle(`shows-${control.dataset.unfolds}`, isUnfolded);
      if (control instanceof HTMLInputElement) control.checked = isUnfolded;
      else control.ariaExpanded = String(isUnfolded);
    }
  }

  /** @param {Payload} data */
  draw(data) {
    this.unfolded = new Set(data.view.unfolded);
    this.drawFolds();
    this.drawMenus(data);
    this.drawHeadings(data);
    this.drawPager(data.view);
  }

  /** @param {Payload} data */
  drawMenus({ view, undo, redo, labels, slices, metrics, followers, isOffline }) {
    for (const [action, description] of Object.entries({ undo, redo })) {
      const button = this.control(`[data-action=${action}]`);
      button.ariaDisabled = String(!description); // A disabled button would lose the keyboard's focus.
      button.title = description ? `${button.ariaLabel}: ${description}` : "";
    }
    this.control("[data-action=reset]").title = isOffline ? OFFLINE_RESET_HINT : RESET_HINT;
    this.control("[data-action=follow-all]").ariaDisabled = String(followers === labels);
    this.control(".search").hidden = labels <= FEW_LABELS && !view.search;
    setValueUnlessFocused(this.control(".search"), view.search);
    /** @type {(names: string[]) => string[][]} */
    const entries = (names) => names.map((name) => [name, name]);
    setOptions(this.control(".order"), entries(view.orders), view.order);
    setOptions(this.control(".show"), entries(metrics.offered), metrics.shown);
    find(this.root, ".volume").hidden = !metrics.asksVolume;
    setValueUnlessFocused(this.control(".volume input"), metrics.volume ?? "");

    const sliceNames = slices.names.map((name, index) => [index, name]);
    setOptions(this.control(".slice"), sliceNames, slices.shown);
    for (const element of findAll(this.root, ".slice, .slice-hint")) element.hidden = slices.names.length < 2;
    setText(find(this.root, ".slice-hint"), slices.shown ? SLICE_HINT : OVERALL_HINT);
  }

  /** @param {Payload} data */
  drawHeadings({ measures, bars, lead, rows }) {
    const testHeading = find(this.root, ".heads .test");
    setText(testHeading, `Test ${measures[lead].name}`);
    testHeading.title = `${measures[lead].short} on the test file, at the same threshold`;
    for (const [index, heading] of findAll(this.root, ".heads .measure").entries()) {
      const { short, help, colour } = measures[bars[index]];
      heading.textContent = short;
      heading.title = help;
      heading.style.color = colour;
    }
    find(this.root, ".band-key").hidden = !rows.some(({ band }) => band);
  }

  /** @param {Payload["view"]} view */
  drawPager({ page, size, found }) {
    const first = page * size;
    const last = Math.min(first + size, found);
    find(this.root, ".pager").hidden = found <= size;
    const range = `${countText(first + 1)} to ${countText(last)}`;
    setText(find(this.root, ".pager span"), `${range} of ${countText(found)} labels`);
    this.control(".back").ariaDisabled = String(first === 0);
    this.control(".next").ariaDisabled = String(last === found);
  }
}
