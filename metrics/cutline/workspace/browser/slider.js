// One handle and its value box. The range input is invisible, and takes the pointer, the keys and screen readers;
// what shows is a knob and a text that can be moved without laying out a form control in every frame.

const VERTICAL_KEYS = { ArrowUp: 1, ArrowDown: -1, PageUp: 10, PageDown: -10 };
const SLIDER_KEYS = { ...VERTICAL_KEYS, ArrowRight: 1, ArrowLeft: -1 };

class Slider {
  constructor(board, row, label, level, name) {
    Object.assign(this, { board, label, level });
    const kind = level === FLAG ? "flag" : "review";
    this.range = row.querySelector(`.track input.${kind}`);
    this.knob = row.querySelector(`.knob.${kind}`);
    this.box = row.querySelector(`.entry.${kind} input`);
    this.shown = row.querySelector(`.entry.${kind} span`);
    const what = `${level === FLAG ? "" : "review "}threshold`;
    this.range.ariaLabel = name === null ? `Global ${what}` : `The ${what} of ${name}`;
    this.box.ariaLabel = name === null ? `Type the global ${what}` : `Type the ${what} of ${name}`;
    this.bindRange();
    this.bindBox();
  }

  get live() {
    return this.board.live;
  }

  get value() {
    return this.live.thresholds(this.label)[this.level];
  }

  bindRange() {
    const { range } = this;
    range.oninput = () => {
      const stops = this.live.stops(this.label);
      this.slide(stops[nearest(stops, this.live.threshold(Number(range.value)))]);
    };
    range.onkeydown = (event) => this.nudge(event, SLIDER_KEYS);
    range.onchange = range.onpointerup = range.onpointercancel = range.onkeyup = range.onblur = () => this.release();
  }

  bindBox() {
    const { box } = this;
    box.onfocus = () => box.select();
    box.oninput = () => {
      this.isTyping = true;
      box.setCustomValidity("");
    };
    box.onkeydown = (event) => {
      if (event.key === "Enter") this.enter();
      else if (event.key === "Escape") this.stopTyping();
      else this.nudge(event, VERTICAL_KEYS);
    };
    box.onkeyup = () => this.release();
    box.onblur = () => {
      this.release();
      if (this.isTyping && this.typed() !== null) this.enter();
      else if (this.isTyping) this.stopTyping();
    };
  }

  typed() {
    const text = this.box.value.trim().replace(",", ".");
    const value = text ? Number(text) : NaN;
    const isProbability = (value >= 0 && value <= 1) || value === FLAG_EVERYTHING;
    return Number.isFinite(value) && (this.live.data.track.raw || isProbability) ? value : null;
  }

  // Also when the value is the present one: that gives the label a threshold of its own.
  enter() {
    const typed = this.typed();
    if (typed === null) {
      this.box.setCustomValidity(this.live.data.track.raw ? "Type a number." : "Type a probability from 0 to 1.");
      return this.box.reportValidity();
    }
    this.isTyping = false;
    this.entered = typed;
    write(this.shown, String(typed));
    this.report(typed);
  }

  stopTyping() {
    this.isTyping = false;
    this.box.setCustomValidity("");
    this.box.value = String(this.entered ?? this.value);
  }

  nudge(event, keys) {
    if (!(event.key in keys)) return;
    event.preventDefault();
    const from = (this.isTyping ? this.typed() : null) ?? this.entered ?? this.value;
    this.slide(stepFrom(this.live.stops(this.label), from, keys[event.key] * (event.shiftKey ? 10 : 1)));
    this.stopTyping();
  }

  slide(threshold) {
    this.entered = null;
    this.board.moving = this;
    this.live.move(this.label, this.level, threshold);
    this.board.drawSoon();
  }

  release() {
    if (this.board.moving !== this) return;
    this.board.moving = null;
    this.board.drawSoon();
    this.report(this.value);
  }

  report(threshold) {
    if (this.label === null) this.board.act("share", threshold, this.level);
    else this.board.act("set", this.label, threshold, this.level);
  }

  // A threshold is shown whole, never rounded: whoever copies it gets the same decisions.
  draw(words) {
    if (!this.board.waiting.length) this.entered = null;
    const [text, position] = [String(this.entered ?? this.value), this.live.position(this.value)];
    this.knob.style.left = `${100 * position}%`;
    write(this.shown, words ?? text);
    if (this.board.moving && this.board.moving !== this) return;
    if (!this.board.moving) this.range.value = position;
    this.range.ariaValueText = words ?? text;
    if (!this.isTyping && this.box.value !== text) this.box.value = text;
    this.box.title = this.live.flagsEverything(this.value) ? `${text} flags every row, even one that scores 0` : text;
  }

  disable(isDisabled) {
    this.range.disabled = this.box.disabled = isDisabled;
  }
}

// The one or two handles of a row, and the stretch between them.
class Handles {
  constructor(board, row, label, name) {
    Object.assign(this, { board, label, between: row.querySelector(".between") });
    this.sliders = board.live.levels.map((level) => new Slider(board, row, label, level, name));
  }

  draw(words = []) {
    const { live } = this.board;
    for (const slider of this.sliders) slider.draw(words[slider.level]);
    if (this.sliders.length > 1) stretch(this.between, live.thresholds(this.label).map((end) => live.position(end)));
  }
}

function stretch(element, ends) {
  element.style.left = `${100 * Math.min(...ends)}%`;
  element.style.width = `${100 * Math.abs(ends[1] - ends[0])}%`;
}
