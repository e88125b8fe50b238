// The sliders, bars and headline figures, and the talk with the server.

const LONG_NAME = 17;
const [FEWEST_LETTERS, MOST_LETTERS] = [7, 11]; // in a value box; a longer threshold shows whole on hover or focus

class Board {
  constructor(root) {
    this.root = root;
    this.find = (selector) => root.querySelector(selector);
    this.client = Math.random().toString(36).slice(2);
    this.sent = 0;
    this.waiting = [];
    this.moving = null;
    this.rows = new Map();
    this.watcher = new IntersectionObserver((entries) => {
      for (const entry of entries) entry.target.row.inSight = entry.isIntersecting;
    });
    this.controls = new Controls(this);
  }

  // Actions are numbered, and repeated until they are acknowledged, so that none is lost or done twice.
  act(...action) {
    this.waiting.push([++this.sent, ...action]);
    this.showWaiting();
    this.send({ client: this.client, opening: this.live.data.opening, actions: [...this.waiting] });
  }

  showWaiting() {
    const isTuning = this.waiting.some(([, name]) => name === "tune");
    this.root.dataset.settled = String(!this.waiting.length);
    this.find(".tune").disabled = isTuning;
    write(this.find(".tune"), isTuning ? "Tuning…" : "Tune");
  }

  receive(data, send) {
    this.send = send;
    const isOtherData = data.opening !== this.live?.data.opening;
    const done = isOtherData ? Infinity : (data.acknowledged[this.client] ?? 0);
    this.waiting = this.waiting.filter(([number]) => number > done);
    // An answer to an earlier move would pull the slider back from under the pointer.
    if (!isOtherData && (this.moving || this.waiting.length)) return;
    const needsBuilding = isOtherData || data.shared.thresholds.length !== this.live.levels.length;
    this.live = new Live(data);
    if (needsBuilding) this.build();
    this.update();
    this.draw();
    this.showWaiting();
  }

  choose(label) {
    if (this.live.chosen === label) return;
    this.live.chosen = label;
    this.draw();
    this.act("choose", label);
  }

  clone(name) {
    return this.find(`template.${name}`).content.firstElementChild.cloneNode(true);
  }

  build() {
    this.moving = this.order = null;
    this.rows.clear();
    this.find(".remark").style.minHeight = "";
    this.shared = new Handles(this, this.find(".shared"), null, null);
  }

  // What only the server can change.
  update() {
    const { data } = this.live;
    const states = {
      tested: data.sides.length > 1,
      unscored: !data.scored,
      single: data.labels === 1,
      reviewed: this.live.levels.length > 1,
      "in-slice": data.slices.shown > 0,
      "one-row": data.oneRow,
      long: data.rows.some((row) => row.name.length > LONG_NAME),
      paged: data.view.found > data.view.size,
    };
    for (const [name, holds] of Object.entries(states)) this.root.classList.toggle(name, holds);
    const texts = data.rows.flatMap((row) => row.thresholds.map((value, level) => row.words[level] ?? String(value)));
    this.root.style.setProperty("--letters", Math.min(MOST_LETTERS, Math.max(FEWEST_LETTERS, ...texts.map((text) => text.length))));
    const tick = (value) => make("span", { textContent: value, style: `left: ${100 * this.live.position(value)}%` });
    this.find(".ticks").replaceChildren(...data.track.ticks.map(tick));
    this.controls.draw(data);
    this.buildTiles();
    this.buildRows();
    for (const row of this.rows.values()) row.update();
  }

  buildTiles() {
    const { tiles, measures } = this.live.data;
    this.tiles = tiles.map((tile) => {
      const element = Object.assign(this.clone("figure"), { title: tile.help });
      element.dataset.figure = element.firstChild.textContent = tile.title;
      element.style.setProperty("--colour", measures[tile.measure].colour);
      return element;
    });
    this.find(".headline").replaceChildren(...this.tiles);
  }

  buildRows() {
    const { listed } = this.live.data;
    if (this.order === listed.join()) return;
    this.order = listed.join();
    this.rows = new Map(listed.map((label) => [label, this.rows.get(label) ?? new Row(this, label)]));
    const elements = [...this.rows.values()].map(({ element }) => element);
    this.watcher.disconnect();
    for (const element of elements) this.watcher.observe(element);
    this.find(".rows").replaceChildren(...(elements.length ? elements : ["No label has that in its name."]));
  }

  drawSoon() {
    this.frame ??= requestAnimationFrame(() => this.draw());
  }

  draw() {
    this.frame = null;
    const { live, moving } = this;
    this.root.classList.toggle("sliding-all", moving?.label === null);
    this.drawTiles();
    this.shared.draw();
    write(this.find(".followers"), `${whole(live.followers())} of ${whole(live.data.labels)} follow it`);
    // During a drag, rows that are scrolled out of sight wait for the release.
    for (const row of this.rows.values()) if (!moving || row.inSight) row.draw();
    const detail = { live, row: live.rows.get(live.chosen), act: (...action) => this.act(...action) };
    this.root.dispatchEvent(new CustomEvent("cutline-focus", { detail, bubbles: true, composed: true }));
  }

  drawTiles() {
    const { live } = this;
    const { tiles, measures, sides, untuned, scored } = live.data;
    const sums = sides.map((_, side) => live.levels.map((level) => live.sums(side, level)));
    tiles.forEach((tile, at) => {
      const [, value, change, test] = this.tiles[at].children;
      const { format, formula, over: cut } = measures[tile.measure];
      // A figure that counts rows across labels is the server's, and waits for the release.
      const [here, there] = tile.counted ?? sums.map((ofSide, side) => live.overall(tile, ofSide, side));
      this.tiles[at].classList.toggle("stale", Boolean(tile.counted) && live.hasMoved);
      const isSupported = !live.data.unsupported.includes(formula);
      write(value, isSupported ? FORMATS[format](here) : "–");
      const isCompared = isSupported && scored && live.isOnTheTrack(live.data.default) && cut === "flag";
      write(change, isCompared ? `${changeText(here - live.overall(tile, [untuned], 0), format)} from ${live.data.default}` : "");
      write(test, there === undefined ? "" : `test ${FORMATS[format](there)}`);
    });
  }
}

const boards = new WeakMap();

export function mount(element, data, send) {
  if (!boards.has(element)) boards.set(element, new Board(shadowIn(element, BOARD_HTML)));
  boards.get(element).receive(data, send);
}
