// It stands on every page, so what the sliders say reaches the server even if their page is left in the same moment.
// It also sets the browser's cookie, keeps the work in its storage, and saves charts as pictures.

const PREFIX = "cutline:";
const MOST_KEPT = 20;
const LONGEST_KEPT = 2e6; // characters; what is longer might not fit even alone, so nothing makes room for it
const DOWNLOAD = '[data-testid="stDownloadButton"] button';

function oldestFirst() {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
  const times = new Map(keys.map((key) => [key, JSON.parse(localStorage[key]).at]));
  return keys.sort((a, b) => times.get(a) - times.get(b));
}

// The oldest work makes room for the newest.
function keep(key, text) {
  if (!(key in localStorage)) for (const old of oldestFirst().slice(0, 1 - MOST_KEPT)) localStorage.removeItem(old);
  try {
    localStorage.setItem(key, text);
  } catch (error) {
    const oldest = oldestFirst().find((other) => other !== key);
    if (!oldest || text.length > LONGEST_KEPT) throw error;
    localStorage.removeItem(oldest);
    keep(key, text);
  }
}

class Courier {
  constructor() {
    this.outbox = {};
    document.addEventListener("click", (event) => this.holdDownload(event), true);
    document.addEventListener("click", ({ target }) => target.dataset?.save && savePicture(target));
  }

  send(message) {
    this.outbox[message.client] = message;
    this.post();
  }

  post() {
    this.setState("mail", { outbox: Object.values(this.outbox), found: this.found ?? null });
  }

  receive(data, setState) {
    this.setState = setState;
    document.cookie = `${data.cookie}; path=/; SameSite=Strict`;
    for (const [client, { actions }] of Object.entries(this.outbox)) {
      if (actions.at(-1)[0] <= (data.acknowledged[client] ?? 0)) delete this.outbox[client];
    }
    const isNewData = data.opening !== this.work?.opening;
    this.work = data;
    if (isNewData) this.lookForEarlierWork();
    this.store();
    if (this.heldDownload && !Object.keys(this.outbox).length) this.releaseDownload();
  }

  // A file that is made while a move is still on its way would lack that move.
  holdDownload(event) {
    const button = event.target.closest?.(DOWNLOAD);
    if (!button || !Object.keys(this.outbox).length) return;
    event.stopPropagation();
    this.heldDownload = button.closest('[class*="st-key-"]').className.match(/st-key-\S+/)[0];
  }

  releaseDownload() {
    const selector = `.${this.heldDownload} ${DOWNLOAD}`;
    this.heldDownload = null;
    const click = () => {
      if (!document.querySelector('[data-test-script-state="notRunning"]')) return requestAnimationFrame(click);
      document.querySelector(selector)?.click();
    };
    click();
  }

  // Storage can be full, switched off or hold something else. None of that may stop the page.

  lookForEarlierWork() {
    const { opening, fingerprints } = this.work;
    try {
      const kept = JSON.parse(localStorage.getItem(PREFIX + fingerprints[0]));
      if (!kept || kept.memo === this.work.memo) return;
      this.found = { opening, fingerprint: fingerprints[0], memo: kept.memo, tuning: kept.tuning };
      this.post();
    } catch (error) {
      console.warn("cutline could not read the browser's storage", error);
    }
  }

  store() {
    const { memo, fingerprints, opening, heard } = this.work ?? {};
    if (this.found?.opening === opening && !heard) return; // the server has yet to offer what was found
    if (!memo || (memo === this.stored?.memo && this.tuning === this.stored.tuning)) return;
    this.stored = { memo, tuning: this.tuning };
    const text = JSON.stringify({ at: Date.now(), memo, tuning: this.tuning ?? null });
    try {
      for (const fingerprint of fingerprints) keep(PREFIX + fingerprint, text);
    } catch (error) {
      console.warn("cutline could not keep the work in the browser's storage", error);
    }
  }
}

const LEAST_WIDTH = 560;
const INK = "#1f2430";
const AXIS = { automargin: true, gridcolor: "#e8e9ed" };

// The live markers lie over the chart, and are no part of it.
function markerShapes(plot) {
  const markers = [...plot.querySelectorAll(":scope > :is(.dot, .rule)")].filter(({ point }) => point.x !== null);
  return markers.map((marker) => {
    const [{ x, y }, color] = [marker.point, getComputedStyle(marker).backgroundColor];
    if (y === undefined) return { type: "line", x0: x, x1: x, y0: 0, y1: 1, yref: "paper", line: { color } };
    const size = { xsizemode: "pixel", ysizemode: "pixel", x0: -5, x1: 5, y0: -5, y1: 5 };
    return { type: "circle", xanchor: x, yanchor: y, ...size, fillcolor: color, line: { color } };
  });
}

// In black on white, whatever the theme, since it is meant for paper.
function savePicture(button) {
  const plot = button.closest('[class*="st-key-chart-"]').querySelector(".js-plotly-plot");
  const { title, meta: subject, shapes = [] } = plot.layout;
  const layout = {
    ...plot.layout,
    title: { ...title, text: subject ? `${subject}: ${title.text}` : title.text, pad: { t: 6, l: 6 } },
    shapes: [...shapes, ...markerShapes(plot)],
    template: { layout: { xaxis: AXIS, yaxis: AXIS } },
    paper_bgcolor: "white",
    plot_bgcolor: "white",
    font: { color: INK },
  };
  const data = plot.data.map((trace) =>
    trace.textfont ? { ...trace, textfont: { ...trace.textfont, color: INK } } : trace,
  );
  const { save: format, name: filename } = button.dataset;
  const size = { width: Math.max(plot._fullLayout.width, LEAST_WIDTH), height: plot._fullLayout.height };
  window.Plotly.downloadImage({ data, layout }, { format, filename, ...size, scale: format === "png" ? 3 : 1 });
}

export default function ({ data, setStateValue }) {
  const courier = (window.cutlineConnection ??= new Courier());
  if ("tuning" in data) {
    courier.tuning = data.tuning;
    courier.store();
  } else courier.receive(data, setStateValue);
}
