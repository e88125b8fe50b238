// A box for a number that shows, while the user types, how the number is understood.

import { createElement, setText } from "./elements.js";
import { percentText, readRate } from "./formats.js";

/**
 * @typedef {object} Reader
 * @property {(text: string) => string | null} read It returns the standard spelling, or null if the text is invalid.
 * @property {string} hint What to say of invalid text.
 */

/** @type {Record<string, Reader>} */
export const READERS = {
  rate: {
    read(text) {
      const share = readRate(text);
      return share === null ? null : percentText(share);
    },
    hint: "Type a rate, such as 90% or 0.9.",
  },
  "inner rate": {
    read(text) {
      const share = readRate(text);
      return share && share < 1 ? percentText(share) : null;
    },
    hint: "Type a rate above 0% and below 100%.",
  },
  number: {
    read(text) {
      const hasThousands = /^[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(text);
      const digits = hasThousands ? text.replaceAll(",", "") : text.replace(",", ".");
      return /^[\d.]+$/.test(digits) && Number(digits) > 0 ? String(Number(digits)) : null;
    },
    hint: "Type a number above 0.",
  },
  "whole number": {
    read: (text) => (/^\d{1,9}$/.test(text) ? String(Number(text)) : null),
    hint: "Type a whole number.",
  },
};

export class NumberField {
  /**
   * @param {string} name For screen readers.
   * @param {Reader} reader
   * @param {(text: string) => void} onChange It gets the standard spelling. Invalid text is never passed on.
   */
  constructor(name, reader, onChange) {
    this.reader = reader;
    this.isEdited = false;
    const properties = { type: "text", inputMode: "decimal", ariaLabel: name };
    this.input = /** @type {HTMLInputElement} */ (createElement("input", properties));
    this.understood = createElement("span", { className: "understood", ariaLive: "polite" });
    this.element = createElement("span", { className: "number-field" });
    this.element.append(this.input, this.understood);
    this.input.onfocus = () => this.input.select();
    this.input.oninput = () => {
      this.isEdited = true;
      this.drawUnderstood();
    };
    const submit = () => {
      const text = this.standardText();
      if (!this.isEdited || text === null) return;
      this.isEdited = false;
      onChange(text);
    };
    this.input.onchange = this.input.onblur = submit;
  }

  /** Return the box's number in its standard spelling, or null. A box may be blank only if it has a placeholder. */
  standardText() {
    const text = this.input.value.trim();
    return !text && this.input.placeholder ? "" : this.reader.read(text);
  }

  /**
   * Show the server's value. What the user is typing is left alone, and so is another spelling of the same value.
   * @param {string} value
   */
  draw(value) {
    if (!this.isEdited && this.standardText() !== value) this.replace(value);
  }

  /** @param {string} value It replaces even what the user is typing. */
  replace(value) {
    this.isEdited = false;
    this.input.value = value;
    this.drawUnderstood();
  }

  drawUnderstood() {
    const text = this.standardText();
    this.input.setCustomValidity(text === null ? this.reader.hint : "");
    if (text === null) setText(this.understood, this.reader.hint);
    else setText(this.understood, text === this.input.value.trim() ? "" : `= ${text}`);
  }
}
