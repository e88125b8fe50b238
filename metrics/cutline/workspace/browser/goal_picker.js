// A menu of goals in plain words, with a box for the chosen entry's number. It serves the common goal, a label's own
// goal and the review goal.

import { createElement, setOptions, setText, setValueUnlessFocused } from "./elements.js";
import { NumberField, READERS } from "./number_field.js";

const TYPED = "typed"; // the value of the menu's last entry

export class GoalPicker {
  /**
   * @param {string} name For screen readers.
   * @param {(goal: string) => void} onChange
   */
  constructor(name, onChange) {
    this.onChange = onChange;
    /** @type {GoalForm[]} */
    this.forms = [];
    this.wantsToType = false;
    this.menu = /** @type {HTMLInputElement} */ (createElement("select", { className: "goal-form", ariaLabel: name }));
    this.number = new NumberField(`${name}: its number`, READERS.rate, (number) => this.send(number));
    this.prompt = [createElement("span", {}), createElement("span", {})];
    this.numberPart = createElement("label", { className: "goal-number" });
    this.numberPart.append(this.prompt[0], this.number.element, this.prompt[1]);
    const properties = { className: "goal-text", ariaLabel: `${name}: type it`, spellcheck: false };
    const placeholder = "f2 and precision>=20%";
    this.text = /** @type {HTMLInputElement} */ (createElement("input", { ...properties, placeholder }));
    this.words = createElement("span", { className: "understood" });
    this.element = createElement("span", { className: "goal-picker" });
    this.element.append(this.menu, this.numberPart, this.text, this.words);

    this.menu.onchange = () => this.chooseForm();
    this.text.oninput = () => {
      this.wantsToType = true;
      setText(this.words, "");
    };
    this.text.onchange = () => onChange(this.text.value);
  }

  get form() {
    return this.forms.find(({ template }) => template === this.menu.value);
  }

  chooseForm() {
    const { form } = this;
    this.wantsToType = !form;
    this.drawForm();
    this.number.replace(form?.default || "1");
    if (form) return this.send(form.default);
    this.text.focus();
    this.text.select();
  }

  /** @param {string} number */
  send(number) {
    this.onChange(this.menu.value.replace("{}", number));
  }

  /**
   * @param {GoalForm[]} forms
   * @param {ChosenGoal} goal
   */
  draw(forms, goal) {
    this.forms = forms;
    const entries = [...forms.map(({ template, title }) => [template, title]), [TYPED, "Type another goal…"]];
    const before = this.menu.value;
    setOptions(this.menu, entries, this.wantsToType ? TYPED : (goal.form ?? TYPED));
    this.drawForm();
    if (this.menu.value !== before || this.numberPart.hidden) this.number.replace(goal.number || "1");
    else this.number.draw(goal.number);
    setValueUnlessFocused(this.text, goal.text);
    setText(this.words, goal.words && `= ${goal.words}`);
  }

  /** Show the box that the menu's entry needs, if any. */
  drawForm() {
    const { form } = this;
    this.text.hidden = this.words.hidden = Boolean(form);
    this.numberPart.hidden = !form?.prompt;
    this.number.reader = READERS[form?.takes ?? "rate"];
    for (const [index, words] of (form?.prompt ?? "").split("{}").entries()) setText(this.prompt[index], words);
  }
}
