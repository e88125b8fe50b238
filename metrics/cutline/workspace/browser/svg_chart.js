// A small line chart in plain SVG. A drag moves only its markers.

/**
 * @typedef {{ points: number[][], colour: string, name?: string, isGuide?: boolean }} Line A guide is dashed.
 *
 * @typedef {object} Target A point that can be clicked.
 * @property {number} x
 * @property {number} [y] Without it, only the distance along the x axis counts.
 * @property {() => string} describe
 * @property {() => void} choose
 *
 * @typedef {object} Outline Everything that a chart shows. Both axes run from 0 to 1.
 * @property {string} title
 * @property {string} subtitle
 * @property {string} across The title of the x axis.
 * @property {string} up The title of the y axis.
 * @property {[position: number, text: string][]} [xTicks] Only if the x axis shows thresholds.
 * @property {[position: number, text: string][]} [yTicks] Only if the y axis does not show a share.
 * @property {Line[]} lines
 * @property {Target[]} targets
 */

const AREA = { width: 250, height: 240, left: 40, right: 240, top: 42, bottom: 204 };
/** @type {[position: number, text: string][]} */
const SHARE_TICKS = [0, 0.5, 1].map((share) => [share, String(share)]);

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
 * @param {string} words
 * @param {Record<string, string | number>} attributes
 */
function text(words, attributes) {
  return svg("text", { "text-anchor": "middle", ...attributes }, words);
}

/** @param {number} x */
function pixelX(x) {
  return AREA.left + x * (AREA.right - AREA.left);
}

/** @param {number} y */
function pixelY(y) {
  return AREA.bottom - y * (AREA.bottom - AREA.top);
}

/** @param {Outline} outline */
function axes({ across, up, xTicks = SHARE_TICKS, yTicks = SHARE_TICKS }) {
  const middle = (AREA.top + AREA.bottom) / 2;
  return [
    ...yTicks.flatMap(([y, words]) => [
      svg("line", { class: "grid", x1: AREA.left, x2: AREA.right, y1: pixelY(y), y2: pixelY(y) }),
      text(words, { class: "tick", x: AREA.left - 4, y: pixelY(y) + 3, "text-anchor": "end" }),
    ]),
    ...xTicks.map(([x, words]) => text(words, { class: "tick", x: pixelX(x), y: AREA.bottom + 14 })),
    text(up, { transform: `translate(10 ${middle}) rotate(-90)` }),
    text(across, { x: pixelX(0.5), y: AREA.height - 6 }),
  ];
}

/**
 * Return a line, and the name of a guide beside its middle.
 * @param {Line} line
 */
function polyline({ points, colour, name, isGuide }) {
  const path = points.map(([x, y]) => `${pixelX(x).toFixed(1)},${pixelY(y).toFixed(1)}`).join(" ");
  const element = svg("polyline", { class: isGuide ? "guide" : "curve", points: path, stroke: colour });
  if (!isGuide || !name) return [element];
  const [[x0, y0], [x1, y1]] = points;
  const place = y0 === y1 ? { x: pixelX(x0) + 3, y: pixelY(y0) - 4 } : { x: pixelX(x1 / 2) + 4, y: pixelY(y1 / 2) + 9 };
  return [element, text(name, { class: "tick", "text-anchor": "start", ...place })];
}

export class SvgChart {
  /**
   * @param {string} name
   * @param {Outline} outline
   */
  constructor(name, outline) {
    this.targets = outline.targets;
    this.markers = ["flag", "review"].map((level) =>
      outline.xTicks
        ? svg("line", { class: `marker ${level}`, y1: AREA.top, y2: AREA.bottom })
        : svg("circle", { class: `marker ${level}`, r: 5.5 }),
    );
    const subtitle = text(outline.subtitle, { class: "subtitle", x: 2, y: 29, "text-anchor": "start" });
    for (const { name: lineName, colour, isGuide } of outline.lines) {
      if (lineName && !isGuide) subtitle.append(svg("tspan", { fill: colour }, `${lineName}\u2002`));
    }
    const tooltip = svg("title", {});
    this.element = svg(
      "svg",
      { viewBox: `0 0 ${AREA.width} ${AREA.height}`, role: "img", "aria-label": outline.title, "data-chart": name },
      tooltip,
      text(outline.title, { class: "title", x: 2, y: 13, "text-anchor": "start" }),
      subtitle,
      ...axes(outline),
      ...outline.lines.flatMap(polyline),
      ...this.markers,
    );
    this.element.onclick = (event) => this.nearestTarget(event)?.choose();
    this.element.onpointermove = (event) => {
      tooltip.textContent = this.nearestTarget(event)?.describe() ?? "";
    };
  }

  /**
   * Return the target that is nearest to the pointer, unless the pointer is on the titles or the axes.
   * @param {MouseEvent} event
   */
  nearestTarget(event) {
    const toChart = /** @type {SVGSVGElement} */ (this.element).getScreenCTM()?.inverse();
    const pointer = new DOMPoint(event.clientX, event.clientY).matrixTransform(toChart);
    const margin = 6;
    const isInside =
      pointer.x > AREA.left - margin && pointer.y > AREA.top - margin && pointer.y < AREA.bottom + margin;
    if (!isInside || !this.targets.length) return null;
    /** @type {(target: Target) => number} */
    const distance = ({ x, y }) => Math.hypot(pixelX(x) - pointer.x, y === undefined ? 0 : pixelY(y) - pointer.y);
    return this.targets.reduce((nearest, target) => (distance(target) < distance(nearest) ? target : nearest));
  }

  /**
   * @param {number} level
   * @param {number | null} x Null hides the marker.
   * @param {number} [y] A vertical line has none.
   */
  placeMarker(level, x, y) {
    const { style } = this.markers[level];
    style.display = x === null ? "none" : "";
    if (x !== null) style.transform = `translate(${pixelX(x)}px, ${y === undefined ? 0 : pixelY(y)}px)`;
  }
}
