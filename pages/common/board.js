// Streamlit's glue for the sliders, which follows their module.

// The focus panel may be drawn after the board has spoken.
window.addEventListener("cutline-focus", ({ detail }) => (window.cutlineFocus = detail), true);

export default function ({ data, parentElement }) {
  mount(parentElement, data, (message) => window.cutlineCourier.send(message));
}
