// Small steps on the DOM. A user's text only ever goes in as text.

// A shadow root keeps the host's styles out, and ours in.
function shadowIn(element, html) {
  const host = element.appendChild(document.createElement("div"));
  host.attachShadow({ mode: "open" }).innerHTML = `<style>${STYLE}</style>${html}`;
  return host.shadowRoot.lastElementChild;
}

const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

// Changing a text node costs less than replacing it, and writing the same text again would still cost a layout.
function write(element, text) {
  if (!element.firstChild) element.append(text);
  else if (element.firstChild.data !== text) element.firstChild.data = text;
}

const isFocused = (element) => element.getRootNode().activeElement === element;

// What someone is typing is theirs until they leave the box.
function fill(input, value) {
  if (!isFocused(input)) input.value = value;
}

function offer(select, options, chosen) {
  const key = JSON.stringify(options);
  if (select.offered !== key) select.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
  select.offered = key;
  select.value = chosen;
}

const KEPT_ENDING = 9;

// Only the first span can shrink, so a long name loses its middle, and names that begin alike stay apart.
function writeName(element, name) {
  const letters = [...name];
  const cut = letters.length > 2 * KEPT_ENDING ? -KEPT_ENDING : letters.length;
  const parts = [letters.slice(0, cut), letters.slice(cut)];
  element.replaceChildren(...parts.map((part) => make("span", { textContent: part.join("") })));
}
