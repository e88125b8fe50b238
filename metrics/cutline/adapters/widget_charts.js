// The chosen label's curves as plain SVG. A drag moves only their markers.

/**
 * @typedef {{ points: number[][], colour: string, isGuide: boolean, name: string | null }} Line
 *
 * @typedef {object} Outline What widget.py keeps of a Plotly chart.
 * @property {string} title
 * @property {string} across The title of the x axis.
 * @property {string} up The title of the y axis.
 * @property {[position: number, text: string][] | null} ticks Only if the x axis shows thresholds.
 * @property {boolean} isShare Whether the y axis runs from 0 to 1.
 * @property {boolean} isLog
 * @property {Line[]} lines
 * @property {number[][]} clicks The x, y, label and cut of each point that can be clicked.
 */

const AREA = { width: 280, height: 210, left: 42, right: 270, top: 24, bottom: 174 };
const QUARTERS = [0, 0.25, 0.5, 0.75, 1];
const TICK_MARGIN = 0.09; // a tick that is nearer than this to an end of the axis would overlap the end's own tick

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * @param {string | number | null} words
 * @param {Record<string, string | number>} attributes
 */
function text(words, attributes) {
  return svg("text", { "text-anchor": "middle", ...attributes }, String(words ?? ""));
}

export class SvgChart {
  /**
   * @param {string} name
   * @param {Outline} outline
   * @param {(labelAndCut: number[]) => void} onClick
   */
  constructor(name, outline, onClick) {
    this.outline = outline;
    const heights = outline.lines.flatMap((line) => line.points.map(([, y]) => this.scaled(y)));
    this.low = outline.isShare ? 0 : Math.min(...heights);
    this.high = outline.isShare ? 1 : Math.max(...heights);
    this.markers = ["flag", "review"].map((level) =>
      outline.ticks
        ? svg("line", { class: `marker ${level}`, y1: AREA.top, y2: AREA.bottom })
        : svg("circle", { class: `marker ${level}`, r: 5 }),
    );
    this.element = svg(
      "svg",
      { viewBox: `0 0 ${AREA.width} ${AREA.height}`, role: "img", "aria-label": outline.title, "data-chart": name },
      text(outline.title, { class: "title", x: AREA.left, y: 13, "text-anchor": "start" }),
      ...this.yAxis(),
      ...this.xAxis(),
      ...outline.lines.map((line) => this.polyline(line)),
      ...this.markers,
    );
    if (outline.clicks.length) this.element.onclick = (event) => onClick(this.nearestPoint(event).slice(2));
  }

  /** @param {number} y */
  scaled(y) {
    return this.outline.isLog ? Math.log(y) : y;
  }

  /** @param {number} x From 0 to 1. */
  pixelX(x) {
    return AREA.left + x * (AREA.right - AREA.left);
  }

  /** @param {number} y */
  pixelY(y) {
    return AREA.bottom - ((this.scaled(y) - this.low) / (this.high - this.low || 1)) * (AREA.bottom - AREA.top);
  }

  yAxis() {
    const gridLines = QUARTERS.flatMap((share) => {
      const height = this.low + share * (this.high - this.low);
      const value = this.outline.isLog ? Math.exp(height) : height;
      const y = this.pixelY(value);
      return [
        svg("line", { class: "grid", x1: AREA.left, x2: AREA.right, y1: y, y2: y }),
        text(Number(value.toPrecision(2)), { x: AREA.left - 4, y: y + 3, "text-anchor": "end" }),
      ];
    });
    const middle = (AREA.top + AREA.bottom) / 2;
    return [...gridLines, text(this.outline.up, { transform: `translate(10 ${middle}) rotate(-90)` })];
  }

  /** Return the ticks and the title. On a chart over thresholds, the title is followed by the legend. */
  xAxis() {
    const { across, ticks, lines } = this.outline;
    const title = text(across, { x: this.pixelX(0.5), y: AREA.height - 7 });
    const y = AREA.bottom + 13;
    if (!ticks) return [title, ...QUARTERS.map((x) => text(x, { x: this.pixelX(x), y }))];
    for (const { name, colour } of lines) if (name) title.append(svg("tspan", { fill: colour, dx: 7 }, name));
    const withRoom = ticks.filter(([x]) => [0, 1].every((end) => x === end || Math.abs(x - end) > TICK_MARGIN));
    return [title, ...withRoom.map(([x, words]) => text(words, { x: this.pixelX(x), y }))];
  }

  /** @param {Line} line */
  polyline({ points, colour, isGuide }) {
    const path = points.map(([x, y]) => `${this.pixelX(x).toFixed(1)},${this.pixelY(y).toFixed(1)}`).join(" ");
    return svg("polyline", { class: isGuide ? "guide" : "curve", points: path, stroke: colour });
  }

  /** @param {MouseEvent} event */
  nearestPoint(event) {
    const toChart = /** @type {SVGSVGElement} */ (this.element).getScreenCTM()?.inverse();
    const click = new DOMPoint(event.clientX, event.clientY).matrixTransform(toChart);
    /** @type {(point: number[]) => number} */
    const distance = ([x, y]) => Math.hypot(this.pixelX(x) - click.x, this.pixelY(y) - click.y);
    return this.outline.clicks.reduce((nearest, point) => (distance(point) < distance(nearest) ? point : nearest));
  }

  /**
   * @param {number} level
   * @param {number | null} x Null hides the marker.
   * @param {number} [y] A vertical line has none.
   */
  placeMarker(level, x, y) {
    const { style } = this.markers[level];
    style.display = x === null ? "none" : "";
    if (x !== null) style.transform = `translate(${this.pixelX(x)}px, ${y === undefined ? 0 : this.pixelY(y)}px)`;
  }
}
