// Helpers for the DOM. A user's text is only ever inserted as text, never as HTML.

import BASE_STYLE from "./base.css";

/**
 * Draw our own HTML inside `parent` and return its root. A shadow root keeps our styles and the host's apart.
 * @param {Element} parent
 * @param {string} html
 * @param {string} style
 */
export function addShadowRoot(parent, html, style) {
  const shadow = parent.appendChild(document.createElement("div")).attachShadow({ mode: "open" });
  shadow.innerHTML = `<style>${BASE_STYLE}${style}</style>${html}`;
  return /** @type {HTMLElement} */ (shadow.lastElementChild);
}

/**
 * Return the first element that matches. The selectors name parts of our own HTML, so there is always one.
 * @param {Element} parent
 * @param {string} selector
 */
export function find(parent, selector) {
  return /** @type {HTMLElement} */ (parent.querySelector(selector));
}

/**
 * Like `find`, for an input, a menu or a button.
 * @param {Element} parent
 * @param {string} selector
 */
export function findControl(parent, selector) {
  return /** @type {HTMLInputElement} */ (parent.querySelector(selector));
}

/**
 * @param {Element} parent
 * @param {string} selector
 */
export function findAll(parent, selector) {
  return /** @type {HTMLElement[]} */ ([...parent.querySelectorAll(selector)]);
}

/**
 * @param {string} tag
 * @param {Record<string, unknown>} properties
 * @returns {HTMLElement}
 */
export function createElement(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

/**
 * Set an element's text cheaply enough to do it in every frame of a drag. Changing a text node costs less than
 * replacing it, and writing the same text again would still cost a layout.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (!element.firstChild) element.append(text);
  else if (element.firstChild.nodeValue !== text) element.firstChild.nodeValue = text;
}

/**
 * Set an input's value, unless someone is typing in it.
 * @param {HTMLInputElement} input
 * @param {string | number} value
 */
export function setValueUnlessFocused(input, value) {
  const root = /** @type {ShadowRoot} */ (input.getRootNode());
  if (root.activeElement !== input) input.value = String(value);
}

/**
 * Fill a menu. Options that have not changed are left alone, since replacing them would close an open menu.
 * @param {HTMLInputElement} menu
 * @param {(string | number)[][]} options Each option's value and text.
 * @param {string | number | null} chosen
 */
export function setOptions(menu, options, chosen = null) {
  const key = JSON.stringify(options);
  if (menu.dataset.options !== key) {
    menu.replaceChildren(...options.map(([value, text]) => new Option(String(text), String(value))));
    menu.dataset.options = key;
  }
  menu.value = String(chosen);
}

/**
 * Make an element cover the part of a track between two positions, each from 0 to 1.
 * @param {HTMLElement} element
 * @param {number[]} ends
 */
export function spanBetween(element, ends) {
  element.style.left = `${100 * Math.min(...ends)}%`;
  element.style.width = `${100 * Math.abs(ends[1] - ends[0])}%`;
}
