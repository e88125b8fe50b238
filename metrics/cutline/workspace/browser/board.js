// The board: the sliders, their bars and the tiles above them. It sends the user's actions to the server.

/** @import { Handle } from "./slider.js" */

import BOARD_HTML from "./board.html";
import { Controls } from "./controls.js";
import { addShadowRoot, createElement, find, findControl, setText } from "./elements.js";
import { changeText, countText, FORMATS } from "./formats.js";
import { LiveState } from "./live.js";
import { LabelRow } from "./row.js";
import { Slider } from "./slider.js";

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
    /** @type {HTMLElement[]} */
    this.tiles = [];
    /** @type {WeakSet<Element>} */
    this.rowsOutOfSight = new WeakSet();
    this.rowObserver = new IntersectionObserver((entries) => {
      for (const { target, isIntersecting } of entries) {
        if (isIntersecting) this.rowsOutOfSight.delete(target);
        else this.rowsOutOfSight.add(target);
      }
    });
    this.controls = new Controls(this);
    this.globalSlider = new Slider(this, find(root, ".shared"), null);
    this.drawPayload();
  }

  /**
   * Send an action. Actions are numbered and repeated until they are acknowledged, so none is lost or done twice.
   * @param {Action} action
   */
  act(...action) {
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
    const needsNewSliders = isOtherData || data.shared.thresholds.length !== this.live.levels.length;
    this.live = new LiveState(data);
    if (needsNewSliders) this.resetSliders();
    this.drawPayload();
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
    find(this.root, ".status").style.minHeight = "";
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
    this.controls.draw(live.data);
    this.buildTiles();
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
      long: data.rows.some((row) => row.name.length > LONG_NAME),
      paged: data.view.found > data.view.size,
    };
    for (const [name, applies] of Object.entries(classes)) this.root.classList.toggle(name, applies);
    const lengths = data.rows.flatMap(({ thresholds, words }) =>
      thresholds.map((threshold, level) => (words[level] ?? String(threshold)).length),
    );
    this.root.style.setProperty("--letters", String(Math.min(WIDEST_BOX, Math.max(NARROWEST_BOX, ...lengths))));
  }

  buildTiles() {
    const { tiles, measures } = this.live.data;
    this.tiles = tiles.map(({ title, help, measure }) => {
      const element = this.cloneTemplate("tile");
      element.title = `${title}. ${help}`;
      element.dataset.metric = title;
      element.style.setProperty("--colour", measures[measure].colour);
      setText(find(element, ".title"), title);
      return element;
    });
    find(this.root, ".headline").replaceChildren(...this.tiles);
  }

  buildRows() {
    const { listed } = this.live.data;
    if (this.rowOrder === listed.join()) return;
    this.rowOrder = listed.join();
    this.rows = new Map(listed.map((label) => [label, this.rows.get(label) ?? new LabelRow(this, label)]));
    const elements = [...this.rows.values()].map(({ element }) => element);
    this.rowObserver.disconnect();
    for (const element of elements) this.rowObserver.observe(element);
    find(this.root, ".rows").replaceChildren(...(elements.length ? elements : ["No label has that in its name."]));
  }

  drawWaiting() {
    const isTuning = this.unacknowledged.some(([, name]) => name === "tune");
    const button = findControl(this.root, ".tune");
    this.root.dataset.settled = String(!this.unacknowledged.length);
    button.disabled = isTuning;
    setText(button, isTuning ? "Tuning…" : "Tune");
  }

  drawSoon() {
    this.requestedFrame ??= requestAnimationFrame(() => this.draw());
  }

  /** Draw the parts that follow a drag, and tell the host about the chosen label. */
  draw() {
    this.requestedFrame = null;
    const { live, movingHandle } = this;
    this.root.classList.toggle("sliding-all", movingHandle?.label === null);
    this.drawTiles();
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

  drawTiles() {
    const { live } = this;
    const { tiles, measures, sides, untuned, scored, unsupported } = live.data;
    const sumsBySide = sides.map((_, side) => live.levels.map((level) => live.sums(side, level)));
    const hasDefault = scored && live.isOnTheTrack(live.data.default);
    for (const [index, tile] of tiles.entries()) {
      const element = this.tiles[index];
      const [, valueElement, changeElement, testElement] = element.children;
      const { format, formula, over } = measures[tile.measure];
      // A metric that counts rows across labels comes from the server, so it is stale until the release.
      const [value, testValue] = tile.counted ?? sumsBySide.map((sums, side) => live.overallValue(tile, sums, side));
      element.classList.toggle("stale", Boolean(tile.counted) && live.hasMoved);
      const isSupported = !unsupported.includes(formula);
      setText(valueElement, isSupported ? FORMATS[format](value) : "–");
      setText(testElement, testValue === undefined ? "" : `test ${FORMATS[format](testValue)}`);
      if (isSupported && hasDefault && over === "flag") {
        const change = value - live.overallValue(tile, [untuned], 0);
        setText(changeElement, `${changeText(change, format)} from ${live.data.default}`);
      }
    }
  }
}

/**
 * Say how many labels use the global threshold.
 * @param {number} followers
 * @param {number} labels
 */
function followersText(followers, labels) {
  if (followers === labels) return `Used by all ${countText(labels)} labels`;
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
  else boards.set(element, new Board(addShadowRoot(element, BOARD_HTML), data, send));
}
