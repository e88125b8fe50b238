// The board: the goal, the headline metrics and the sliders. It sends the user's actions to the server.

/** @import { Handle } from "./slider.js" */

import BOARD_STYLE from "./board.css";
import BOARD_HTML from "./board.html";
import { addShadowRoot, createElement, find, findAll, setText } from "./elements.js";
import { countText } from "./formats.js";
import HEADLINE_STYLE from "./headline.css";
import { LiveState } from "./live.js";
import OFFLINE_STYLE from "./offline.css";
import { OutcomePanel } from "./outcome.js";
import { LabelRow } from "./row.js";
import { Slider } from "./slider.js";
import { Tiles } from "./tiles.js";
import { Tools } from "./tools.js";
import { TuningControls } from "./tuning.js";

const STYLE = HEADLINE_STYLE + BOARD_STYLE + OFFLINE_STYLE;
export const LONG_NAME = 17; // letters
// The width of a value box, in letters. A longer threshold shows whole on hover or focus.
const NARROWEST_BOX = 7;
const WIDEST_BOX = 11;

export class Board {
  /**
   * @param {HTMLElement} root
   * @param {Payload} data
   * @param {(message: ActionMessage) => void} send
   */
  constructor(root, data, send) {
    this.root = root;
    this.send = send;
    this.live = new LiveState(data);
    this.client = Math.random().toString(36).slice(2);
    this.actionsSent = 0;
    this.isLeavingData = false;
    /** @type {NumberedAction[]} */
    this.unacknowledged = [];
    /** @type {Handle | null} */
    this.movingHandle = null;
    /** @type {number | null} */
    this.requestedFrame = null;
    /** @type {Map<number, LabelRow>} */
    this.rows = new Map();
    /** @type {string | null} The labels that `rows` was built for. */
    this.rowOrder = null;
    /** @type {WeakSet<Element>} */
    this.rowsOutOfSight = new WeakSet();
    this.rowObserver = new IntersectionObserver((entries) => {
      for (const { target, isIntersecting } of entries) {
        if (isIntersecting) this.rowsOutOfSight.delete(target);
        else this.rowsOutOfSight.add(target);
      }
    });
    this.tools = new Tools(this);
    this.tuning = new TuningControls(this);
    this.outcome = new OutcomePanel(this);
    this.tiles = new Tiles(this);
    this.globalSlider = new Slider(this, find(root, ".shared"), null);
    this.drawPayload();
  }

  /**
   * Send an action. Actions are numbered and repeated until they are acknowledged, so none is lost or done twice.
   * @param {Action} action
   */
  act(...action) {
    if (this.isLeavingData) return;
    this.actionsSent += 1;
    this.unacknowledged.push([this.actionsSent, ...action]);
    this.drawWaiting();
    this.send({ client: this.client, data_id: this.live.data.data_id, actions: [...this.unacknowledged] });
  }

  /**
   * Take a new payload from the server.
   * @param {Payload} data
   * @param {(message: ActionMessage) => void} send
   */
  receive(data, send) {
    this.send = send;
    const isOtherData = data.data_id !== this.live.data.data_id;
    const lastDone = isOtherData ? Infinity : (data.acknowledged[this.client] ?? 0);
    this.unacknowledged = this.unacknowledged.filter(([number]) => number > lastDone);
    // An answer to an earlier move would pull the slider back from under the pointer.
    if (!isOtherData && (this.movingHandle || this.unacknowledged.length)) return;
    if (isOtherData) this.abandonTyping();
    const needsNewSliders = isOtherData || data.shared.thresholds.length !== this.live.levels.length;
    this.live = new LiveState(data);
    if (needsNewSliders) this.resetSliders();
    this.drawPayload();
  }

  /** Drop whatever is being typed. It was meant for the data that was open, and a box sends it when it loses the focus. */
  abandonTyping() {
    this.isLeavingData = true;
    for (const box of findAll(this.root, "input:focus")) box.blur();
    this.isLeavingData = false;
  }

  /** @param {number} label */
  choose(label) {
    if (this.live.chosen === label) return;
    this.live.chosen = label;
    this.draw();
    this.act("choose", label);
  }

  /** @param {string} name The class of a template in board.html. */
  cloneTemplate(name) {
    const template = /** @type {HTMLTemplateElement} */ (find(this.root, `template.${name}`));
    return /** @type {HTMLElement} */ (template.content.children[0].cloneNode(true));
  }

  resetSliders() {
    this.movingHandle = null;
    this.rowOrder = null;
    this.rows.clear();
    this.globalSlider = new Slider(this, find(this.root, ".shared"), null);
  }

  /** Draw everything, including the parts that change only when the server sends a payload. */
  drawPayload() {
    const { live } = this;
    this.setLayout();
    const ticks = live.data.track.ticks.map((value) =>
      createElement("span", { textContent: value, style: `left: ${100 * live.positionOf(value)}%` }),
    );
    find(this.root, ".ticks").replaceChildren(...ticks);
    this.tuning.draw(live.data);
    this.outcome.draw(live.data);
    this.tools.draw(live.data);
    this.tiles.build(live.data);
    this.buildRows();
    for (const row of this.rows.values()) row.drawPayload();
    this.draw();
    this.drawWaiting();
  }

  /** Tell board.css which columns to show, and how wide they are. */
  setLayout() {
    const { data, levels } = this.live;
    const classes = {
      tested: data.sides.length > 1,
      unscored: !data.scored,
      single: data.labels === 1,
      reviewed: levels.length > 1,
      "in-slice": data.slices.shown > 0,
      "one-row": data.oneRow,
      offline: Boolean(data.isOffline),
      long: data.rows.some((row) => row.shortName.length > LONG_NAME),
      paged: data.view.found > data.view.size,
    };
    for (const [name, applies] of Object.entries(classes)) this.root.classList.toggle(name, applies);
    const lengths = data.rows.flatMap(({ thresholds, words }) =>
      thresholds.map((threshold, level) => (words[level] ?? String(threshold)).length),
    );
    this.root.style.setProperty("--letters", String(Math.min(WIDEST_BOX, Math.max(NARROWEST_BOX, ...lengths))));
  }

  buildRows() {
    const { listed } = this.live.data;
    if (this.rowOrder === listed.join()) return;
    this.rowOrder = listed.join();
    for (const row of this.rows.values()) row.closeGoalLine();
    this.rows = new Map(listed.map((label) => [label, this.rows.get(label) ?? new LabelRow(this, label)]));
    const elements = [...this.rows.values()].map(({ element }) => element);
    this.rowObserver.disconnect();
    for (const element of elements) this.rowObserver.observe(element);
    find(this.root, ".rows").replaceChildren(...(elements.length ? elements : ["No label has that in its name."]));
  }

  get isTuning() {
    return this.unacknowledged.some(([, name]) => name === "tune" || name === "way-out");
  }

  drawWaiting() {
    const button = find(this.root, ".tune");
    this.root.dataset.settled = String(!this.unacknowledged.length);
    button.ariaDisabled = String(this.isTuning); // A disabled button would lose the keyboard's focus.
    setText(button, this.isTuning ? "Tuning…" : "Tune");
  }

  drawSoon() {
    this.requestedFrame ??= requestAnimationFrame(() => this.draw());
  }

  /** Draw the parts that follow a drag, and tell the host about the chosen label. */
  draw() {
    this.requestedFrame = null;
    const { live, movingHandle } = this;
    this.root.classList.toggle("sliding-all", movingHandle?.label === null);
    this.tiles.draw();
    this.globalSlider.draw();
    setText(find(this.root, ".followers"), followersText(live.followers(), live.data.labels));
    for (const row of this.rows.values()) {
      // During a drag, rows that are scrolled out of sight wait for the release.
      if (!movingHandle || !this.rowsOutOfSight.has(row.element)) row.draw();
    }
    /** @type {ChosenLabel} */
    const detail = { live, row: live.row(live.chosen), act: (...action) => this.act(...action) };
    this.root.dispatchEvent(new CustomEvent("cutline-focus", { detail, bubbles: true, composed: true }));
  }
}

/**
 * Say how many labels use the global threshold.
 * @param {number} followers
 * @param {number} labels
 */
function followersText(followers, labels) {
  if (followers === labels) return `Used by all ${countText(labels)} labels`;
  if (!followers) return "Every label has its own";
  return `Used by ${countText(followers)} of ${countText(labels)} labels`;
}

/** @type {WeakMap<Element, Board>} */
const boards = new WeakMap();

/**
 * Draw `Workspace.payload()` inside `element`. Call it again with each new payload.
 *
 * The board raises a "cutline-focus" event, with a `ChosenLabel` as its detail, each time that it draws. A host may
 * set the CSS variables --cutline-accent, --cutline-text, --cutline-background and --cutline-font, and
 * --cutline-rows for the height of the list.
 * @param {Element} element
 * @param {Payload} data
 * @param {(message: ActionMessage) => void} send It must pass the message on to `Workspace.receive`.
 */
export function mountBoard(element, data, send) {
  const board = boards.get(element);
  if (board) board.receive(data, send);
  else boards.set(element, new Board(addShadowRoot(element, BOARD_HTML, STYLE), data, send));
}
