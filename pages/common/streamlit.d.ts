// The parts of Streamlit and Plotly that the pages' scripts use. Only the type checker reads this file.

interface ComponentArguments<Data> {
  data: Data;
  parentElement: HTMLElement;
  setStateValue: (name: string, value: unknown) => void;
}

/** Plotly does not document these, so a test covers them. */
interface PlotlyAxis {
  _offset: number;
  _length: number;
  /** Turns a value into pixels from the start of the axis. */
  l2p: (value: number) => number;
}

interface PlotlyChart extends HTMLElement {
  data: { textfont?: object }[];
  layout: { title: { text: string }; meta?: string; shapes?: object[] };
  _fullLayout: { xaxis: PlotlyAxis; yaxis: PlotlyAxis; width: number; height: number };
}

/** An element that focus.js lays over a chart. */
interface Marker extends HTMLElement {
  point: { x: number | null; y?: number };
}

/** What the server sends to the connection on every run. */
interface ServerState {
  cookie: string;
  /** The id under which the server knows this tab. */
  tab: string;
  acknowledged: Record<string, number>;
  data_id: string;
  /** The keys under which the work on this data is stored. */
  fingerprints: string[];
  /** The work as text, or null if there is none to store. */
  memo: string | null;
  /** Whether the server has been told of the earlier work that the browser found. */
  is_reported: boolean;
}

/** The server's answer to a click on a download button. `text` is null if the file could not be made. */
interface MadeFile {
  id: string;
  name: string;
  text: string | null;
}

interface Window {
  Plotly: { downloadImage: (chart: unknown, options: object) => void };
  cutlineConnection: import("./connection.js").Connection;
  cutlineFocus?: ChosenLabel;
}
