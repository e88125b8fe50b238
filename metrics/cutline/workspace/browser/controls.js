// Everything around the sliders: the goal and Tune, the remark, the tools and the pager.

const TYPED_GOAL = "typed";
const REMARK_HEIGHT = 38; // two lines
const SLICE_HINTS = [
  "These are the overall thresholds. A grey tick is a slice that has its own, and stays there: pick the slice to move it.",
  "These are the slice's thresholds and figures; what is expected is for all rows. A grey tick is the overall threshold.",
];

class Controls {
  constructor(board) {
    this.find = board.find;
    const on = (selector, event, action) => (this.find(selector)[event] = ({ target }) => board.act(...action(target.value)));
    const list = () => ["list", this.find(".search").value, this.find(".order").value];
    for (const button of board.root.querySelectorAll("[data-action]")) button.onclick = () => board.act(button.dataset.action);
    on(".search", "oninput", list);
    on(".order", "onchange", list);
    on(".back", "onclick", () => ["page", board.live.data.view.page - 1]);
    on(".next", "onclick", () => ["page", board.live.data.view.page + 1]);
    on(".show", "onchange", (figures) => ["show", figures]);
    on(".slice", "onchange", (slice) => ["slice", Number(slice)]);
    on(".volume input", "onchange", (volume) => ["volume", volume]);
    on(".goal-text", "onchange", (text) => ["goal", text]);
    this.find(".goal-text").oninput = () => (this.isTypingGoal = true);
    on(".goal-number input", "onchange", (number) => ["goal-form", Number(this.find(".goal-form").value), number]);
    this.find(".goal-form").onchange = ({ target }) => {
      this.isTypingGoal = target.value === TYPED_GOAL;
      if (!this.isTypingGoal) return board.act("goal-form", Number(target.value), null);
      this.drawGoal(board.live.data.goal);
      this.find(".goal-text").select();
    };
  }

  draw(data) {
    this.drawGoal(data.goal);
    this.drawTools(data);
    this.drawPager(data.view);
    const remark = this.find(".remark");
    write(remark, data.remark.text);
    remark.dataset.tone = data.remark.tone;
    // It never shrinks, so that no slider jumps when a move shortens it.
    if (!data.oneRow) remark.style.minHeight = `${Math.max(remark.offsetHeight, REMARK_HEIGHT)}px`;
    this.find(".heads .test").title = `${data.measures[data.lead].short} on the test file, at the same threshold`;
    this.find(".heads .test").style.color = data.measures[data.lead].colour;
    this.find(".heads").querySelectorAll(".measure").forEach((head, at) => {
      const { short, help, colour } = data.measures[data.bars[at]];
      Object.assign(head, { textContent: short, title: help }).style.color = colour;
    });
  }

  drawGoal({ forms, form, number, text, examples, promise }) {
    write(this.find(".promise"), promise);
    const isTyped = form === null || this.isTypingGoal;
    const options = [...forms.map(({ id, title }) => [id, title]), [TYPED_GOAL, "Another goal, typed…"]];
    offer(this.find(".goal-form"), options, isTyped ? TYPED_GOAL : form);
    const asked = !isTyped && forms.find(({ id }) => id === form).around;
    this.find(".goal-number").hidden = !asked;
    this.find(".goal-text").hidden = !isTyped;
    this.find(".goal-number input").value = number ?? "";
    fill(this.find(".goal-text"), text);
    if (asked) this.find(".goal-number").querySelectorAll("span").forEach((span, at) => write(span, asked[at]));
    offer(this.find("datalist"), examples.map((example) => [example, ""]));
  }

  drawTools({ view, undo, redo, labels, slices, figures }) {
    for (const [action, what] of Object.entries({ undo, redo })) {
      const button = this.find(`[data-action=${action}]`);
      Object.assign(button, { disabled: !what, title: what ? `${button.ariaLabel}: ${what}` : "" });
    }
    for (const selector of [".search", ".order", "[data-action=best-all]"]) this.find(selector).hidden = labels === 1;
    fill(this.find(".search"), view.search);
    offer(this.find(".order"), view.orders.map((order) => [order, `Sort: ${order}`]), view.order);
    offer(this.find(".show"), figures.offered.map((name) => [name, `Show: ${name}`]), figures.shown);
    offer(this.find(".slice"), slices.names.map((name, at) => [at, name]), slices.shown);
    this.find(".slice").hidden = slices.names.length < 2;
    this.find(".slice-hint").hidden = slices.names.length < 2;
    write(this.find(".slice-hint"), SLICE_HINTS[Math.min(slices.shown, 1)]);
    this.find(".volume").hidden = !figures.asksVolume;
    fill(this.find(".volume input"), figures.volume ?? "");
  }

  drawPager({ page, size, found }) {
    const [first, last] = [page * size, Math.min((page + 1) * size, found)];
    this.find(".pager").hidden = found <= size;
    write(this.find(".pager span"), `${whole(first + 1)} to ${whole(last)} of ${whole(found)} labels`);
    this.find(".back").disabled = first === 0;
    this.find(".next").disabled = last === found;
  }
}
