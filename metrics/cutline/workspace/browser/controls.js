// Everything around the sliders: the goal and its Tune button, the status, the tools, the headings and the pager.

/** @import { Board } from "./board.js" */

import { find, findAll, findControl, setOptions, setText, setValueUnlessFocused } from "./elements.js";
import { countText } from "./formats.js";

const TYPED_GOAL = "typed"; // the last option of the menu of goals
const STATUS_HEIGHT = 38; // two lines, in pixels
const OVERALL_HINT =
  "These are the overall thresholds. A grey tick marks a slice that has its own threshold. Choose that slice to move it.";
const SLICE_HINT =
  "These are the slice's thresholds and metrics, but the expected scores are for all rows. A grey tick marks the overall threshold.";

export class Controls {
  /** @param {Board} board */
  constructor(board) {
    this.board = board;
    this.root = board.root;
    this.isTypingGoal = false;
    this.listenToTools();
    this.listenToGoal();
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

  listenToTools() {
    for (const button of findAll(this.root, "[data-action]")) {
      button.onclick = () => this.board.act(String(button.dataset.action));
    }
    this.actOn(".search", "input", (search) => ["list", search, this.control(".order").value]);
    this.actOn(".order", "change", (order) => ["list", this.control(".search").value, order]);
    this.actOn(".back", "click", () => ["page", this.board.live.data.view.page - 1]);
    this.actOn(".next", "click", () => ["page", this.board.live.data.view.page + 1]);
    this.actOn(".show", "change", (metrics) => ["show", metrics]);
    this.actOn(".slice", "change", (slice) => ["slice", Number(slice)]);
    this.actOn(".volume input", "change", (volume) => ["volume", volume]);
  }

  listenToGoal() {
    const menu = this.control(".goal-form");
    this.actOn(".goal-text", "change", (text) => ["goal", text]);
    this.actOn(".goal-number input", "change", (number) => ["goal-form", Number(menu.value), number]);
    this.control(".goal-text").oninput = () => {
      this.isTypingGoal = true;
    };
    menu.onchange = () => {
      this.isTypingGoal = menu.value === TYPED_GOAL;
      if (this.isTypingGoal) {
        this.drawGoal(this.board.live.data.goal);
        this.control(".goal-text").select();
      } else {
        this.board.act("goal-form", Number(menu.value), null);
      }
    };
  }

  /** @param {Payload} data */
  draw(data) {
    this.drawGoal(data.goal);
    this.drawStatus(data);
    this.drawTools(data);
    this.drawHeadings(data);
    this.drawPager(data.view);
  }

  /** @param {Payload["goal"]} goal */
  drawGoal({ forms, form, number, text, examples, guarantee }) {
    setText(find(this.root, ".guarantee"), guarantee);
    const isTyped = form === null || this.isTypingGoal;
    const options = [...forms.map(({ id, title }) => [id, title]), [TYPED_GOAL, "Type another goal…"]];
    setOptions(this.control(".goal-form"), options, isTyped ? TYPED_GOAL : form);
    this.control(".goal-text").hidden = !isTyped;
    setValueUnlessFocused(this.control(".goal-text"), text);
    const suggestions = examples.map((example) => [example, ""]);
    setOptions(this.control("datalist"), suggestions);

    const wordsAroundNumber = isTyped ? null : forms.find(({ id }) => id === form)?.around;
    find(this.root, ".goal-number").hidden = !wordsAroundNumber;
    this.control(".goal-number input").value = number ?? "";
    if (!wordsAroundNumber) return;
    for (const [index, span] of findAll(this.root, ".goal-number span").entries()) {
      setText(span, wordsAroundNumber[index]);
    }
  }

  /** @param {Payload} data */
  drawStatus({ status, oneRow }) {
    const element = find(this.root, ".status");
    setText(element, status.text);
    element.dataset.tone = status.tone;
    // It never shrinks, so that the sliders under it do not jump when a move shortens it.
    if (!oneRow) element.style.minHeight = `${Math.max(element.offsetHeight, STATUS_HEIGHT)}px`;
  }

  /** @param {Payload} data */
  drawTools({ view, undo, redo, labels, slices, metrics }) {
    for (const [action, description] of Object.entries({ undo, redo })) {
      const button = this.control(`[data-action=${action}]`);
      button.disabled = !description;
      button.title = description ? `${button.ariaLabel}: ${description}` : "";
    }
    for (const selector of [".search", ".order", "[data-action=best-all]"]) {
      this.control(selector).hidden = labels === 1;
    }
    setValueUnlessFocused(this.control(".search"), view.search);
    const orders = view.orders.map((order) => [order, `Sort: ${order}`]);
    setOptions(this.control(".order"), orders, view.order);

    const metricSets = metrics.offered.map((name) => [name, `Show: ${name}`]);
    setOptions(this.control(".show"), metricSets, metrics.shown);
    find(this.root, ".volume").hidden = !metrics.asksVolume;
    setValueUnlessFocused(this.control(".volume input"), metrics.volume ?? "");

    const sliceNames = slices.names.map((name, index) => [index, name]);
    setOptions(this.control(".slice"), sliceNames, slices.shown);
    for (const element of findAll(this.root, ".slice, .slice-hint")) element.hidden = slices.names.length < 2;
    setText(find(this.root, ".slice-hint"), slices.shown ? SLICE_HINT : OVERALL_HINT);
  }

  /** @param {Payload} data */
  drawHeadings({ measures, bars, lead }) {
    const testHeading = find(this.root, ".heads .test");
    testHeading.title = `${measures[lead].short} on the test file, at the same threshold`;
    testHeading.style.color = measures[lead].colour;
    for (const [index, heading] of findAll(this.root, ".heads .measure").entries()) {
      const { short, help, colour } = measures[bars[index]];
      heading.textContent = short;
      heading.title = help;
      heading.style.color = colour;
    }
  }

  /** @param {Payload["view"]} view */
  drawPager({ page, size, found }) {
    const first = page * size;
    const last = Math.min(first + size, found);
    find(this.root, ".pager").hidden = found <= size;
    const range = `${countText(first + 1)} to ${countText(last)}`;
    setText(find(this.root, ".pager span"), `${range} of ${countText(found)} labels`);
    this.control(".back").disabled = first === 0;
    this.control(".next").disabled = last === found;
  }
}
