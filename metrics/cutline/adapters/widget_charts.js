// The chosen label's curves as plain SVG. A drag moves only their markers.

const PLOT = { width: 280, height: 210, left: 42, right: 270, top: 24, bottom: 174 };
const QUARTERS = [0, 0.25, 0.5, 0.75, 1];
const ROOM_FOR_A_TICK = 0.09; // of the axis; one that is nearer to an end would run into the end's own

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

class Plot {
  // `outline` is the kernel's. `moveTo` takes the label and the cut of a point that was clicked.
  constructor(name, outline, moveTo) {
    const scaled = outline.isLog ? Math.log : (value) => value;
    const heights = outline.lines.flatMap((line) => line.points.map(([, y]) => scaled(y)));
    const [low, high] = outline.isShare ? [0, 1] : [Math.min(...heights), Math.max(...heights)];
    this.x = (x) => PLOT.left + x * (PLOT.right - PLOT.left);
    this.y = (y) => PLOT.bottom - ((scaled(y) - low) / (high - low || 1)) * (PLOT.bottom - PLOT.top);
    const levels = QUARTERS.map((share) => low + share * (high - low)).map(outline.isLog ? Math.exp : Number);

    this.isOverThresholds = Boolean(outline.ticks);
    this.markers = ["flag", "review"].map((level) =>
      this.isOverThresholds
        ? svg("line", { class: `marker ${level}`, y1: PLOT.top, y2: PLOT.bottom })
        : svg("circle", { class: `marker ${level}`, r: 5 }),
    );
    const box = { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img", "aria-label": outline.title, "data-chart": name };
    this.element = svg("svg", box, ...this.axes(outline, levels), ...outline.lines.map((line) => this.line(line)), ...this.markers);
    this.element.onclick = (event) => outline.clicks.length && moveTo(this.nearest(outline.clicks, event).slice(2));
  }

  axes({ title, across, up, ticks, lines }, levels) {
    const text = (words, x, y, anchor, more) => svg("text", { x, y, "text-anchor": anchor, ...more }, words ?? "");
    const legend = lines.filter((line) => ticks && line.name).map((line) => svg("tspan", { fill: line.colour, dx: 7 }, line.name));
    const hasRoom = ([at]) => [0, 1].every((end) => at === end || Math.abs(at - end) > ROOM_FOR_A_TICK);
    const [middle, centre] = [(PLOT.top + PLOT.bottom) / 2, (PLOT.left + PLOT.right) / 2];
    return [
      text(title, PLOT.left, 13, "start", { class: "title" }),
      ...levels.flatMap((level) => [
        svg("line", { class: "grid", x1: PLOT.left, x2: PLOT.right, y1: this.y(level), y2: this.y(level) }),
        text(Number(level.toPrecision(2)), PLOT.left - 4, this.y(level) + 3, "end"),
      ]),
      ...(ticks?.filter(hasRoom) ?? QUARTERS.map((share) => [share, share])).map(([at, words]) => text(words, this.x(at), PLOT.bottom + 13, "middle")),
      svg("text", { x: centre, y: PLOT.height - 7, "text-anchor": "middle" }, across, ...legend),
      text(up, 0, 0, "middle", { transform: `translate(10 ${middle}) rotate(-90)` }),
    ];
  }

  line({ points, colour, isGuide }) {
    const path = points.map(([x, y]) => `${this.x(x).toFixed(1)},${this.y(y).toFixed(1)}`).join(" ");
    return svg("polyline", { class: isGuide ? "guide" : "curve", points: path, stroke: colour });
  }

  nearest(clicks, event) {
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.element.getScreenCTM().inverse());
    const distance = ([x, y]) => Math.hypot(this.x(x) - at.x, this.y(y) - at.y);
    return clicks.reduce((best, point) => (distance(point) < distance(best) ? point : best));
  }

  // A null `x` hides the marker.
  mark(level, x, y) {
    const { style } = this.markers[level];
    style.display = x === null ? "none" : "";
    if (x !== null) style.transform = `translate(${this.x(x)}px, ${this.isOverThresholds ? 0 : this.y(y)}px)`;
  }
}
