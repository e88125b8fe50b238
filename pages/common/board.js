// The sliders, bars and headline figures. A drag only looks counts up, in tables that the server sent.

const F1 = 2;
const HEADLINE = [
  ["Macro F1", "f1", "The mean of the labels' F1: every label counts alike", (f) => f.macro[2]],
  ["Macro precision", "precision", "The mean of the labels' precision: the share of flags that are right", (f) => f.macro[0]],
  ["Macro recall", "recall", "The mean of the labels' recall: the share of true cases that are found", (f) => f.macro[1]],
  ["Micro F1", "f1", "F1 over all decisions together: common labels count more", (f) => f.micro[2]],
  ["Micro precision", "precision", "The share of all flags that are right", (f) => f.micro[0]],
  ["Micro recall", "recall", "The share of all true cases that are found", (f) => f.micro[1]],
];
const ABSTAINING = [
  ["Answered right", "precision", "The share of answered rows whose class is right", (f) => f.micro[0]],
  ["Coverage", "", "The share of rows that are answered; the model abstains on the rest", (f) => f.coverage],
];
const STATUS = {
  borrowed: "few positives, so its threshold leans on the other labels",
  "few-positives": "few positives, so its threshold is rough",
  unmet: "no threshold meets its goal",
};

function nearest(stops, value) {
  let [low, high] = [0, stops.length - 1];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (stops[middle] <= value) low = middle;
    else high = middle;
  }
  return value - stops[low] <= stops[high] - value ? low : high;
}

function stepFrom(stops, value, steps) {
  const at = nearest(stops, value);
  const passed = Math.sign(stops[at] - value) === Math.sign(steps) ? Math.sign(steps) : 0;
  return stops[Math.max(0, Math.min(stops.length - 1, at + steps - passed))];
}

const parts = ({ tp, fp }, support) => [...rates(tp, fp, support), tp, fp];

class Board {
  constructor(root) {
    this.root = root;
    this.find = (selector) => root.querySelector(selector);
    this.client = Math.random().toString(36).slice(2);
    this.sent = 0;
    this.waiting = [];
    this.elements = new Map();
    this.watcher = new IntersectionObserver((entries) => {
      for (const entry of entries) entry.target.drawn.inSight = entry.isIntersecting;
    });
    this.bindSlider(this.find(".shared"), null);
    for (const button of root.querySelectorAll("[data-action]")) button.onclick = () => this.act(button.dataset.action);
    const list = () => this.act("list", this.find(".search").value, this.find(".order").value);
    this.find(".search").oninput = list;
    this.find(".order").onchange = list;
    this.find(".back").onclick = () => this.act("page", this.data.view.page - 1);
    this.find(".next").onclick = () => this.act("page", this.data.view.page + 1);
  }

  // Talking to the server

  act(...action) {
    this.waiting.push([++this.sent, ...action]);
    this.root.dataset.settled = "false";
    this.trigger("act", { client: this.client, dataset: this.data.dataset, actions: this.waiting });
  }

  receive(data, trigger) {
    this.trigger = trigger;
    const [client, done] = data.acknowledged;
    if (client === this.client) this.waiting = this.waiting.filter(([number]) => number > done);
    const fresh = data.dataset !== this.data?.dataset;
    // An answer to an earlier move would pull the slider back from under the pointer.
    if (!fresh && (this.moving || this.waiting.length)) return;
    this.data = data;
    this.shared = data.shared.threshold;
    this.chosen = data.chosen;
    this.rows = new Map(data.rows.map((sent) => [sent.label, { ...sent, sent }]));
    if (fresh) this.build();
    this.list();
    this.draw();
    this.root.dataset.settled = "true";
  }

  // Looking counts up

  table(row) {
    return (row.parsed ??= JSON.parse(row.table));
  }

  countsAt(row, threshold) {
    const { stops, sides } = this.table(row);
    const at = nearest(stops, threshold);
    return sides.map((side) => ({ tp: side.tp[at], fp: side.fp[at], tn: side.tn?.[at] ?? row.negatives - side.fp[at] }));
  }

  move(label, threshold) {
    if (label === null) this.shared = threshold;
    else this.rows.get(label).own = true;
    for (const row of this.rows.values()) {
      if (label === null ? !row.own : row.label === label) Object.assign(row, { threshold, counts: this.countsAt(row, threshold) });
    }
    this.chosen = label ?? this.chosen;
    this.frame ??= requestAnimationFrame(() => this.draw());
  }

  // The server's sums over all labels, corrected for the labels that have moved here since.
  sums(side) {
    const { shared, sides } = this.data;
    const moved = this.shared !== shared.threshold;
    const following = sides[side].following[nearest(shared.stops, this.shared)];
    const sums = moved ? sides[side].own.map((value, at) => value + following[at]) : [...sides[side].now];
    for (const row of this.rows.values()) {
      if (!row.own || row.counts === row.sent.counts) continue;
      const counted = moved && !row.sent.own ? this.countsAt(row, this.shared) : row.sent.counts;
      const before = parts(counted[side], row.support[side]);
      parts(row.counts[side], row.support[side]).forEach((value, at) => (sums[at] += value - before[at]));
    }
    return sums;
  }

  figures(sums, side) {
    const [tp, fp, support] = [sums[3], sums[4], this.data.sides[side].support];
    const macro = sums.slice(0, 3).map((sum) => Math.max(sum, 0) / this.data.labels);
    return { macro, micro: rates(tp, fp, support), coverage: share(tp + fp, support) };
  }

  position(threshold) {
    const { raw, low, high } = this.data.track;
    const along = Math.max(0, Math.min(1, (threshold - low) / (high - low)));
    return raw ? along : (Math.asin(Math.sqrt(along)) * 2) / Math.PI;
  }

  threshold(position) {
    const { raw, low, high } = this.data.track;
    return raw ? low + (high - low) * position : Math.sin((position * Math.PI) / 2) ** 2;
  }

  // Input. A null label is the global slider.

  bindSlider(element, label) {
    const [slider, box] = element.querySelectorAll("input");
    const stops = () => (label === null ? this.data.shared.stops : this.table(this.rows.get(label)).stops);
    const value = () => (label === null ? this.shared : this.rows.get(label).threshold);
    const report = (threshold) => (label === null ? this.act("share", threshold) : this.act("set", label, threshold));
    const slide = (threshold) => {
      this.moving = true;
      this.move(label, threshold);
    };
    const release = () => {
      if (!this.moving) return;
      this.moving = false;
      this.frame ??= requestAnimationFrame(() => this.draw());
      report(value());
    };
    const nudge = (event, keys) => {
      if (!(event.key in keys)) return;
      event.preventDefault();
      slide(stepFrom(stops(), value(), keys[event.key] * (event.shiftKey ? 10 : 1)));
      box.value = thresholdText(value());
    };
    const vertical = { ArrowUp: 1, ArrowDown: -1, PageUp: 10, PageDown: -10 };
    slider.oninput = () => slide(stops()[nearest(stops(), this.threshold(Number(slider.value)))]);
    slider.onkeydown = (event) => nudge(event, { ...vertical, ArrowRight: 1, ArrowLeft: -1 });
    slider.onchange = slider.onpointerup = slider.onpointercancel = slider.onkeyup = slider.onblur = release;
    box.onkeydown = (event) => nudge(event, vertical);
    box.onkeyup = release;
    box.onfocus = () => box.select();
    box.oninput = () => {
      box.dataset.typing = "true";
      box.setCustomValidity("");
    };
    box.onblur = () => {
      release();
      delete box.dataset.typing;
      box.setCustomValidity("");
      if (!this.waiting.length) this.drawSlider(slider, box, value());
    };
    box.onchange = () => {
      const typed = box.value.trim() ? Number(box.value.replace(",", ".")) : NaN;
      if (Number.isFinite(typed) && (this.data.track.raw || (typed >= 0 && typed <= 1))) {
        delete box.dataset.typing;
        return report(typed);
      }
      box.setCustomValidity(this.data.track.raw ? "Type a number." : "Type a probability from 0 to 1.");
      box.reportValidity();
    };
  }

  // Drawing

  clone(name) {
    return this.find(`template.${name}`).content.firstElementChild.cloneNode(true);
  }

  build() {
    const { data } = this;
    this.moving = false;
    this.elements.clear();
    this.order = null;
    this.root.classList.toggle("tested", data.sides.length > 1);
    this.root.classList.toggle("unscored", !data.scored);
    this.root.classList.toggle("single", data.labels === 1);
    this.find(".order").replaceChildren(...data.view.orders.map((order) => new Option(`Sort: ${order}`, order)));
    const ticks = data.track.ticks.map((tick) => {
      const element = Object.assign(document.createElement("span"), { textContent: thresholdText(tick) });
      element.style.left = `${100 * this.position(tick)}%`;
      return element;
    });
    this.find(".ticks").replaceChildren(...ticks);
    const shown = data.labels === 1 ? HEADLINE.slice(0, 3) : data.task === "multiclass" ? [...ABSTAINING, ...HEADLINE.slice(0, 4)] : HEADLINE;
    this.headline = shown.map(([title, colour, help, pick]) => {
      const element = this.clone("figure");
      const name = data.labels === 1 ? title[6].toUpperCase() + title.slice(7) : title;
      Object.assign(element, { title: help, className: `figure ${colour}` }).dataset.figure = name;
      element.firstChild.textContent = name;
      return { element, pick };
    });
    this.find(".headline").replaceChildren(...this.headline.map(({ element }) => element));
  }

  buildRow(label) {
    const element = this.clone("label");
    const { name, support } = this.rows.get(label);
    const [title, link] = element.querySelectorAll("button");
    const [slider, box] = element.querySelectorAll("input");
    title.textContent = name;
    slider.ariaLabel = `Threshold of ${name}`;
    box.ariaLabel = `Type the threshold of ${name}`;
    element.querySelector(".support").textContent = whole(support[0]);
    element.onclick = (event) => {
      if (event.target === link) return this.act("follow", label);
      if (this.chosen === label) return;
      this.chosen = label;
      this.draw();
      this.act("choose", label);
    };
    this.bindSlider(element, label);
    const [bars, test] = [element.querySelectorAll(".bar"), element.querySelector(".test")];
    return (element.drawn = { element, title, link, slider, box, bars, test, inSight: true });
  }

  list() {
    const { listed, view, canUndo, flatters, expected, areas, scored, labels } = this.data;
    if (this.order !== listed.join()) {
      this.order = listed.join();
      this.elements = new Map(listed.map((label) => [label, this.elements.get(label) ?? this.buildRow(label)]));
      const rows = [...this.elements.values()].map(({ element }) => element);
      this.root.classList.toggle("long", listed.some((label) => this.rows.get(label).name.length > 17));
      this.watcher.disconnect();
      for (const row of rows) this.watcher.observe(row);
      this.find(".rows").replaceChildren(...(rows.length ? rows : ["No label has that in its name."]));
    }
    for (const [label, { element, title }] of this.elements) {
      const { band, status, name } = this.rows.get(label);
      const [low, high] = (band ?? [0, 0]).map((end) => this.position(end));
      const style = `left: calc(${low} * (100% - 14px) + 4px); width: calc(${high - low} * (100% - 14px) + 6px)`;
      element.querySelector(".band").style.cssText = band ? style : "display: none";
      element.dataset.status = status ?? "";
      title.title = STATUS[status] ? `${name}: ${STATUS[status]}` : name;
    }
    const [first, last] = [view.page * view.size, Math.min((view.page + 1) * view.size, view.found)];
    this.root.classList.toggle("paged", view.found > view.size);
    this.find(".pager").hidden = view.found <= view.size;
    write(this.find(".pager span"), `${whole(first + 1)} to ${whole(last)} of ${whole(view.found)} labels`);
    this.find(".back").disabled = first === 0;
    this.find(".next").disabled = last === view.found;
    this.find("[data-action=undo]").disabled = !canUndo;
    for (const selector of [".search", ".order", "[data-action=best-all]"]) this.find(selector).hidden = labels === 1;
    this.find(".search").value = view.search;
    this.find(".order").value = view.order;
    const macro = labels > 1 ? "macro " : "";
    const ranking = ["ROC-AUC", "average precision"].flatMap((name, at) => (areas[at] === null ? [] : `${macro}${name} ${areas[at].toFixed(3)}`));
    let remark = `At any threshold: ${ranking.join(", ") || "no label has positives"}.`;
    if (expected) {
      const [low, high] = expected.intervals.f1.map((end) => end.toFixed(3));
      remark += ` Tuned: expect a ${macro}F1 of ${expected.f1.toFixed(3)} (${low} to ${high}) on new rows.`;
    }
    if (flatters) remark = "The best F1 on these rows flatters: new rows will score less. The Tune page picks thresholds that hold.";
    if (!scored) remark = "These predictions have no scores, so there is nothing to slide. Save a score with each span to tune it.";
    write(this.find(".remark"), remark);
    this.find(".remark").classList.toggle("flatters", flatters);
  }

  drawSlider(slider, box, threshold) {
    slider.value = this.position(threshold);
    slider.ariaValueText = thresholdText(threshold);
    const exact = String(threshold);
    if (!box.dataset.typing) box.value = exact.length <= 7 ? exact : thresholdText(threshold);
    box.title = exact;
  }

  drawRow(row, drawn) {
    drawn.element.classList.toggle("chosen", row.label === this.chosen);
    const state = JSON.stringify([row.threshold, row.own, row.counts]);
    if (drawn.state === state) return;
    drawn.state = state;
    drawn.element.classList.toggle("own", row.own);
    drawn.link.disabled = !row.own;
    drawn.link.title = row.own ? "Has its own threshold. Click to follow the global one again." : "Follows the global threshold";
    write(drawn.link, row.own ? "own ×" : "global");
    this.drawSlider(drawn.slider, drawn.box, row.threshold);
    const [{ tp, fp }, test] = row.counts;
    const faults = [tp + fp ? "" : "Nothing is flagged", row.support[0] ? "" : "It has no positives"];
    faults.push(faults[0] && faults[1]);
    rates(tp, fp, row.support[0]).forEach((value, at) => {
      const bar = drawn.bars[at];
      bar.style.backgroundSize = `${100 * value}% 100%`;
      if (bar.title !== faults[at]) bar.title = faults[at];
      write(bar.lastChild, faults[at] ? "–" : value.toFixed(3));
    });
    if (test) write(drawn.test, rates(test.tp, test.fp, row.support[1])[F1].toFixed(3));
  }

  draw() {
    this.frame = null;
    const { data } = this;
    const [now, test] = data.sides.map((_, side) => this.figures(this.sums(side), side));
    const untuned = this.figures(data.untuned, 0);
    for (const { element, pick } of this.headline) {
      const change = pick(now) - pick(untuned);
      const sign = Math.abs(change) < 0.0005 ? "±" : change > 0 ? "+" : "−";
      write(element.children[1], pick(now).toFixed(3));
      write(element.children[2], data.scored ? `${sign}${Math.abs(change).toFixed(3)} from ${data.default}` : "");
      if (test) write(element.children[3], `test ${pick(test).toFixed(3)}`);
    }
    this.drawSlider(...this.find(".shared").querySelectorAll("input"), this.shared);
    const left = [...this.rows.values()].filter((row) => row.own && !row.sent.own).length;
    write(this.find(".followers"), `${whole(data.followers - left)} of ${whole(data.labels)} follow it`);
    // During a drag, rows that are scrolled out of sight wait for the release.
    for (const [label, drawn] of this.elements) if (!this.moving || drawn.inSight) this.drawRow(this.rows.get(label), drawn);
    const row = this.rows.get(this.chosen);
    // The charts are the server's, so they show the label that it last heard of.
    window.cutlineFocus = { row, unit: data.unit, scored: data.scored, position: this.position(row.threshold), charted: this.chosen === data.chosen, act: (...action) => this.act(...action) };
    window.dispatchEvent(new Event("cutline-focus"));
  }
}

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".board");
  root.board ??= new Board(root);
  root.board.receive(data, setTriggerValue);
}
