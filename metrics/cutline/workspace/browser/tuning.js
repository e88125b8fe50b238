// Where tuning is asked for: the goal, its guarantee, the options, and the Tune button.

/** @import { Board } from "./board.js" */

import { createElement, find, findAll, findControl, setOptions, setText } from "./elements.js";
import { GoalPicker } from "./goal_picker.js";
import { NumberField, READERS } from "./number_field.js";

/** @typedef {{ element: HTMLElement, draw: (option: OptionField, data: Payload) => void }} OptionControl */

/** @type {Record<OptionField["kind"], (label: string, set: (value: string | boolean) => void) => OptionControl>} */
const OPTION_CONTROLS = {
  switch(label, set) {
    const box = /** @type {HTMLInputElement} */ (createElement("input", { type: "checkbox", ariaLabel: label }));
    box.onchange = () => set(box.checked);
    return { element: box, draw: ({ value }) => Object.assign(box, { checked: value }) };
  },
  column(label, set) {
    const menu = /** @type {HTMLInputElement} */ (createElement("select", { ariaLabel: label }));
    menu.onchange = () => set(menu.value);
    return {
      element: menu,
      draw: ({ columns, value }) =>
        setOptions(menu, [["", "No column"], ...columns.map((name) => [name, name])], String(value)),
    };
  },
  rate: (label, set) => numberControl(new NumberField(label, READERS["inner rate"], set)),
  "whole number": (label, set) => numberControl(new NumberField(label, READERS["whole number"], set)),
  "review goal"(label, set) {
    const picker = new GoalPicker(label, set);
    return {
      element: picker.element,
      draw: ({ value }, { menus }) => picker.draw(menus.review, /** @type {ChosenGoal} */ (value)),
    };
  },
};

/**
 * @param {NumberField} field
 * @returns {OptionControl}
 */
function numberControl(field) {
  return {
    element: field.element,
    draw({ value, blank }) {
      field.input.placeholder = blank;
      field.draw(String(value));
    },
  };
}

export class TuningControls {
  /** @param {Board} board */
  constructor(board) {
    this.board = board;
    this.root = board.root;
    /** @type {Map<string, OptionControl & { line: HTMLElement }>} */
    this.options = new Map();
    this.goal = new GoalPicker("Goal", (goal) => board.act("goal", goal));
    find(this.root, ".goal-bar .goal").append(this.goal.element);
    this.scope = findControl(this.root, ".goal-scope");
    this.scope.onchange = () => {
      this.goal.wantsToType = false;
      board.act("goal-scope", this.scope.value);
    };

    /** @param {string} confidence */
    const guarantee = (confidence) => board.act("option", "confidence", confidence);
    this.confidence = new NumberField("Confidence", READERS["inner rate"], guarantee);
    find(this.root, ".confidence .field").append(this.confidence.element);
    this.guaranteeBox = findControl(this.root, ".guarantee [type=checkbox]");
    this.guaranteeBox.onchange = () => guarantee(this.guaranteeBox.checked ? board.live.data.guarantee.confidence : "");
    find(this.root, ".tune").onclick = () => this.tune("tune");
  }

  /**
   * Send an action that tunes, unless a box holds an invalid number. The server has not seen that number, and would
   * tune for the one before.
   * @param {Action} action
   */
  tune(...action) {
    if (this.board.isTuning) return;
    const invalid = findAll(this.root, ".number-field input:invalid").find((box) => !box.closest("[hidden]"));
    if (!invalid) return this.board.act(...action);
    if (invalid.closest(".options")) this.board.tools.setUnfolded("options", true);
    /** @type {HTMLInputElement} */ (invalid).reportValidity();
  }

  /** @param {Payload} data */
  draw(data) {
    const forms = data.menus.common.filter(({ scope }) => scope === data.goal.scope);
    this.scope.value = data.goal.scope;
    this.goal.draw(forms.length ? forms : data.menus.common, data.goal);
    this.drawGuarantee(data.guarantee);
    this.drawOwnGoals(data);
    this.drawOptions(data);
  }

  /** @param {Payload} data */
  drawOwnGoals({ ownGoals, labels }) {
    const line = find(this.root, ".own-goals");
    if (!ownGoals && line.matches(":focus-within")) find(this.root, ".tune").focus();
    line.hidden = !ownGoals;
    const subject = ownGoals === 1 ? "One label has its" : `${ownGoals} of ${labels} labels have their`;
    setText(find(line, "span"), `${subject} own goal in place of this one.`);
  }

  /** @param {Payload["guarantee"]} guarantee */
  drawGuarantee({ applies, subject, isPossible, isOn, confidence }) {
    find(this.root, ".guarantee").hidden = !applies;
    setText(find(this.root, ".guarantee label span"), `Guarantee ${subject} on new data`);
    this.guaranteeBox.checked = isOn;
    this.guaranteeBox.disabled = !isPossible;
    find(this.root, ".confidence").hidden = !isOn;
    if (isOn) this.confidence.draw(confidence);
    else this.confidence.replace(confidence);
    const without = "Without a guarantee, new data often falls short.";
    const note = isPossible ? without : "A guarantee needs rows without weights or a set share of positives.";
    setText(find(this.root, ".guarantee .note"), isOn ? "" : note);
  }

  /** @param {Payload} data */
  drawOptions(data) {
    const lines = data.options.map((option) => {
      const control = this.options.get(option.name) ?? this.addOption(option);
      control.draw(option, data);
      return control.line;
    });
    // Lines are added and removed one by one, since putting a line in again would take the keyboard's focus from it.
    const list = find(this.root, ".options .fields");
    for (const line of [...list.children]) if (!lines.some((kept) => kept === line)) line.remove();
    for (const [index, line] of lines.entries()) {
      if (list.children[index] !== line) list.insertBefore(line, list.children[index] ?? null);
    }
    const inUse = data.options.filter(({ isSet }) => isSet).length;
    setText(find(this.root, "[data-unfolds=options]"), inUse ? `Options (${inUse} set)` : "Options");
  }

  /** @param {OptionField} option */
  addOption({ name, kind, label, help }) {
    const control = OPTION_CONTROLS[kind](label, (value) => this.board.act("option", name, value));
    const line = this.board.cloneTemplate("option");
    line.dataset.option = name;
    line.dataset.kind = kind;
    setText(find(line, ".title"), label);
    setText(find(line, ".note"), help);
    find(line, "label").append(control.element);
    this.options.set(name, { ...control, line });
    return { ...control, line };
  }
}
