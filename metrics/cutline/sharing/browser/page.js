// Runs the page: it connects the board to a workspace that needs no server, and saves the reader's choice.

/** @import { Choice } from "./choice.js" */

import { mountBoard } from "cutline/board.js";
import { createElement, find, setText } from "cutline/elements.js";
import { mountFocus } from "cutline/focus.js";
import { countText } from "cutline/formats.js";
import { thresholdsText } from "./thresholds_file.js";
import { OfflineWorkspace } from "./workspace.js";

const FILE_NAME = "thresholds.json";

const page = document.body;
/** @type {SlidersData} */
const data = JSON.parse(String(find(page, "#data").textContent));
const workspace = new OfflineWorkspace(data);
const board = find(page, ".board-host");
/** @type {Choice | null} */
let savedChoice = null;

function hasUnsavedMoves() {
  return workspace.choice.labelsMovedFrom(savedChoice ?? workspace.openingChoice).length > 0;
}

/**
 * Write a label's thresholds, such as "0.7" or "0.7 (review 0.4)".
 * @param {Position[]} positions
 */
function positionsText(positions) {
  const [flag, review] = positions.map(({ threshold, words }) => words ?? String(threshold));
  return review ? `${flag} (review ${review})` : flag;
}

/** Say which thresholds differ from the opening ones, and whether that is saved. */
function drawChanges() {
  const { choice, openingChoice } = workspace;
  const lines = choice.labelsMovedFrom(openingChoice).map((label) => {
    const [before, after] = [openingChoice, choice].map((each) => positionsText(each.positions(label)));
    return createElement("li", { textContent: `${data.opening.rows[label].name}: from ${before} to ${after}` });
  });
  find(page, ".saving ul").replaceChildren(...lines);
  const moved =
    lines.length > 1 ? `${countText(lines.length)} thresholds have` : `${lines.length ? "One" : "No"} threshold has`;
  const saved = savedChoice ? ` Saved as ${FILE_NAME}.` : "";
  setText(find(page, ".saving summary"), `${moved} moved.${hasUnsavedMoves() ? " Not saved yet." : saved}`);
}

function draw() {
  mountBoard(board, workspace.payload(), (message) => {
    workspace.receive(message);
    draw();
  });
  drawChanges();
}

function save() {
  const text = thresholdsText(data, workspace.openingChoice, workspace.choice);
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  createElement("a", { href, download: FILE_NAME }).click();
  savedChoice = workspace.choice;
  drawChanges();
}

/** Replace the note about JavaScript with the sliders. */
function start() {
  const drawFocus = mountFocus(find(page, ".focus-host"), false);
  board.addEventListener("cutline-focus", ({ detail }) => drawFocus(detail));
  find(page, ".saving button").onclick = save;
  addEventListener("beforeunload", (event) => {
    if (hasUnsavedMoves()) event.preventDefault();
  });
  draw();
  find(page, ".saving").hidden = false;
  find(page, ".not-running").remove();
}

start();
