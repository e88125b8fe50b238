// Shared by board.js and focus.js: the same arithmetic as cutline.core.counts, on counts sent by the server.

const share = (top, bottom) => (bottom ? top / bottom : 0);

const rates = (tp, fp, support) => [share(tp, tp + fp), share(tp, support), share(2 * tp, tp + fp + support)];

const whole = (number) => number.toLocaleString("en-US");

function thresholdText(value) {
  if (value > 0.9 && value < 1) return String(Number((1 - Number((1 - value).toPrecision(3))).toPrecision(15)));
  return String(Number(value.toPrecision(Math.abs(value) < 1 ? 3 : 6)));
}

// Writing the same text again would still cost a layout.
function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
