// Draws rows as cards, and sends the user's corrections to the workspace. workspace/cards.py says what is on a card.

import { addShadowRoot, createElement, find, findAll, findControl } from "cutline/elements.js";
import STYLE from "./cards.css";
import HTML from "./cards.html";

/** @type {Record<string, number>} */
const STEP_KEYS = { ArrowDown: 1, ArrowRight: 1, j: 1, ArrowUp: -1, ArrowLeft: -1, k: -1 };

/**
 * @param {string} tag
 * @param {string} className
 * @param {(Node | string)[]} children Strings are inserted as text.
 */
function element(tag, className, ...children) {
  const made = createElement(tag, { className });
  made.append(...children);
  return made;
}

/** @param {[text: string, tag: string][]} pieces */
function markedText(pieces) {
  const parts = pieces.map(([text, tag]) => (tag ? element("mark", "", text, element("small", "", tag)) : text));
  return Object.assign(element("p", "text", ...parts), { dir: "auto" });
}

/** @param {Card} card */
function contentOf({ image, texts, marked }) {
  const parts = [];
  if (image) parts.push(createElement("img", { src: image, alt: "The row's image" }));
  if (image === "") parts.push(element("p", "note", "This image is not in the folder, or cannot be read."));
  for (const [name, text] of texts) {
    if (texts.length > 1 || marked.length) parts.push(element("p", "note", name));
    parts.push(markedText([[text, ""]]));
  }
  for (const [index, pieces] of marked.entries()) {
    parts.push(element("p", "note", index ? "Flagged entities" : "True entities"), markedText(pieces));
  }
  return parts;
}

class Cards {
  /** @param {HTMLElement} root */
  constructor(root) {
    this.root = root;
    this.list = find(root, ".list");
    /** @type {CardsPayload | null} */
    this.data = null;
    /** @type {number | null} The card that gets the focus when the next page arrives. -1 is the last one. */
    this.focusOnNextPage = null;
    this.list.onkeydown = (event) => this.handleKey(event);
    this.list.onpointerdown = () => {
      this.focusOnNextPage = null;
    };
    find(root, ".previous").onclick = () => this.turnPage(-1);
    find(root, ".next").onclick = () => this.turnPage(1);
  }

  /** @param {Action} action */
  act(action) {
    if (this.data) window.cutlineConnection.act(this.data.data_id, action);
  }

  /** @param {number} step */
  turnPage(step) {
    const page = (this.data?.page ?? 0) + step;
    if (page < 0 || page >= (this.data?.pages ?? 0)) return;
    this.focusOnNextPage = step > 0 ? 0 : -1;
    this.act(["cards", page]);
  }

  /** @param {KeyboardEvent} event */
  handleKey(event) {
    const target = /** @type {HTMLElement} */ (event.target);
    const card = /** @type {HTMLElement} */ (target.closest(".card"));
    const isCommand = event.ctrlKey || event.metaKey;
    if (target instanceof HTMLSelectElement || event.altKey) return;
    if (isCommand && event.key.toLowerCase() === "z") {
      this.act([event.shiftKey ? "redo" : "undo"]);
    } else if (!isCommand && event.key in STEP_KEYS) {
      const cards = findAll(this.list, ".card");
      const next = cards[cards.indexOf(card) + STEP_KEYS[event.key]];
      if (next) next.focus();
      else this.turnPage(STEP_KEYS[event.key]);
    } else if (!isCommand && event.key.toLowerCase() === "x" && !event.repeat) {
      const isTurningPage = this.focusOnNextPage !== null; // The key was meant for a card that has not arrived.
      if (!isTurningPage) findAll(card, ".line:first-child button")[0]?.click();
    } else {
      return;
    }
    event.preventDefault();
    event.stopPropagation();
  }

  /** @param {LabelLine} line */
  lineOf({ name, score, decision, truth, is_wrong, in_the_file, buttons }) {
    const corrected = in_the_file ? [element("span", "corrected", `corrected from ${in_the_file}`)] : [];
    const controls = buttons.map(([text, action]) => {
      const button = createElement("button", { textContent: text, ariaLabel: `${text}: ${name}` });
      button.onclick = ({ detail: clicks }) => {
        if (clicks > 1) return; // The second click of a double click would take the correction back.
        button.classList.add("waiting");
        this.act(action);
      };
      return button;
    });
    return element(
      "li",
      is_wrong ? "line wrong" : "line",
      element("span", "name", name),
      element("span", "model", `${score}, ${decision}`),
      element("span", "truth", `truth: ${truth}`, ...corrected),
      element("span", "buttons", ...controls),
    );
  }

  /**
   * Return the menu that gives a row any label. Its options are made only when it is used, as there may be thousands.
   * @param {number} row
   * @param {CardsPayload} data
   */
  menuOf(row, { names, menu: title }) {
    const menu = /** @type {HTMLSelectElement} */ (createElement("select", { ariaLabel: title }));
    menu.append(new Option(title, ""));
    const fill = () => menu.length === 1 && menu.append(...names.map((name, label) => new Option(name, String(label))));
    menu.onfocus = menu.onpointerdown = fill;
    menu.onchange = () => {
      if (menu.value) this.act(["correct", row, Number(menu.value), true]);
      menu.value = "";
    };
    // On some systems a key changes a closed menu at once, which would correct the row before a label is chosen.
    menu.onkeydown = (event) => {
      if (["Tab", "Escape", "Enter", " "].includes(event.key) || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      menu.showPicker?.();
    };
    return menu;
  }

  /**
   * @param {Card} card
   * @param {CardsPayload} data
   */
  cardOf(card, data) {
    const facts = [`row ${card.row}`, ...card.facts.map(([name, value]) => `${name}: ${value}`)].join(" · ");
    const made = element(
      "article",
      card.labels.some((line) => line.in_the_file) ? "card has-correction" : "card",
      ...contentOf(card),
      element("ul", "lines", ...card.labels.map((line) => this.lineOf(line))),
      ...(card.note ? [element("p", "subject", card.note)] : []),
      element(
        "footer",
        "",
        element("span", "note", facts),
        ...(data.names.length ? [this.menuOf(card.row, data)] : []),
      ),
    );
    return Object.assign(made, { tabIndex: 0, ariaLabel: `Row ${card.row}` });
  }

  /** @param {CardsPayload} data */
  draw(data) {
    const before = this.data;
    const isSamePage = before?.list === data.list && before.page === data.page;
    const old = findAll(this.list, ".card");
    const focused = old.findIndex((card) => card.matches(":focus-within"));
    this.data = data;
    // A card that has not changed is kept, and so are its focus, its scroll position and any open menu.
    for (const [index, card] of data.cards.entries()) {
      if (isSamePage && old[index] && JSON.stringify(card) === JSON.stringify(before.cards[index])) continue;
      const made = this.cardOf(card, data);
      if (old[index]) old[index].replaceWith(made);
      else this.list.append(made);
      if (isSamePage && index === focused) made.focus({ preventScroll: true });
    }
    for (const card of old.slice(data.cards.length)) card.remove();
    for (const button of findAll(this.list, ".waiting")) button.classList.remove("waiting");
    if (!isSamePage) {
      this.list.scrollTop = 0;
      if (this.focusOnNextPage !== null) findAll(this.list, ".card").at(this.focusOnNextPage)?.focus();
      this.focusOnNextPage = null;
    }
    find(this.root, ".pager").hidden = data.pages < 2;
    find(this.root, ".place").textContent = `Page ${data.page + 1} of ${data.pages}`;
    findControl(this.root, ".previous").disabled = data.page === 0;
    findControl(this.root, ".next").disabled = data.page === data.pages - 1;
    find(this.root, ".keys").hidden = !data.cards.some((card) => card.labels.length);
  }
}

/** @type {WeakMap<HTMLElement, Cards>} */
const mounted = new WeakMap();

/** @param {ComponentArguments<CardsPayload>} component */
export default function ({ data, parentElement }) {
  const cards = mounted.get(parentElement) ?? new Cards(addShadowRoot(parentElement, HTML, STYLE));
  mounted.set(parentElement, cards);
  cards.draw(data);
}
