// One label's line: its name, goal, lock, handles and bars.

const STATUS = {
  borrowed: "few positives, so its threshold leans on the other labels",
  "few-positives": "few positives, so its threshold is rough",
  unmet: "no threshold meets its goal",
};

class Row {
  constructor(board, label) {
    Object.assign(this, { board, label, element: board.clone("label"), inSight: true });
    const { name } = board.live.rows.get(label);
    for (const part of ["name", "link", "lock", "goal", "band", "marks", "support"]) this[part] = this.element.querySelector(`.${part}`);
    this.test = this.element.querySelector(".test b");
    this.bars = [...this.element.querySelectorAll(".bar")];
    this.handles = new Handles(board, this.element, label, name);
    this.element.row = this;
    writeName(this.name, name);
    this.goal.ariaLabel = `Goal of ${name}`;
    this.lock.ariaLabel = `Lock ${name}`;
    this.goal.onchange = () => board.act("goal-of", label, this.goal.value);
    this.goal.onkeydown = (event) => {
      if (event.key === "Enter") this.goal.blur(); // a handler that returned false would swallow the key
    };
    this.lock.onclick = () => board.act("lock", label, this.lock.ariaPressed !== "true");
    this.link.onclick = () => board.act("follow", label);
    this.element.onclick = () => board.choose(label);
  }

  // What only the server can change.
  update() {
    const { live } = this.board;
    const { name, band, status, note, goal, locked, totals, marks } = live.rows.get(this.label);
    this.band.hidden = !band;
    if (band) stretch(this.band, band.map((end) => live.position(end)));
    const mark = ([threshold, title]) => make("i", { title, style: `left: ${100 * live.position(threshold)}%` });
    this.marks.replaceChildren(...marks.map(mark));
    this.element.dataset.status = status ?? "";
    this.element.classList.toggle("locked", locked);
    this.name.title = STATUS[status] ? `${name}: ${note ?? STATUS[status]}` : name;
    this.lock.ariaPressed = String(locked);
    this.lock.title = locked ? "Locked: nothing moves it. Click to unlock." : "Lock this threshold, so that tuning leaves it";
    for (const slider of this.handles.sliders) slider.disable(locked);
    fill(this.goal, goal ?? "");
    this.goal.title = goal ?? `Follows the goal ${live.data.goal.text}. Type another for this label.`;
    write(this.support, whole(totals[0].positives));
    this.bars.forEach((bar, at) => bar.style.setProperty("--colour", live.data.measures[live.data.bars[at]].colour));
  }

  draw() {
    const { live } = this.board;
    const [row, { measures, bars, lead, leader }] = [live.rows.get(this.label), live.data];
    this.element.classList.toggle("chosen", this.label === live.chosen);
    this.element.classList.toggle("own", row.own);
    write(this.link, row.own ? "own ×" : leader);
    if (!this.board.moving) {
      this.link.disabled = !row.own || row.locked;
      this.link.title = row.own ? `Has its own threshold. Click to follow the ${leader} one again.` : `Follows the ${leader} threshold`;
    }
    this.handles.draw(row.words);
    this.bars.forEach((bar, at) => {
      const measure = measures[bars[at]];
      const value = live.ofRow(row, measure, 0);
      const isUnsupported = row.unsupported.includes(measure.formula);
      const fault = isUnsupported ? UNSUPPORTED : UNDEFINED[measure.formula]?.(row.counts[FLAG][0], row.totals[0]) || "";
      bar.firstChild.style.width = `${fault ? 0 : Math.max(0, Math.min(100, (100 * value) / (measure.full ?? row.dearest)))}%`;
      if (bar.title !== fault) bar.title = fault;
      write(bar.lastChild, fault ? "–" : FORMATS[measure.format](value));
    });
    if (row.totals.length > 1) write(this.test, FORMATS[measures[lead].format](live.ofRow(row, measures[lead], 1)));
  }
}
