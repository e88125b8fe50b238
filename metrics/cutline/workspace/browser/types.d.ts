// The shapes of what Python sends to the sliders. Only the type checker reads this file.
// A "side" is the open file (0) or the test file (1). A "level" is the threshold that flags (0) or the review one (1).

/** One label's counts at a threshold, or their sums over labels. */
interface Counts {
  tp: number;
  fp: number;
  cost: number;
  /** Only for spans, where tokens outside any entity take the place of true negatives. */
  tn?: number | null;
}

/** What does not depend on the threshold. */
interface Totals {
  positives: number;
  negatives: number;
  rows: number;
}

/** A metric as the bars and tiles show it. */
interface Measure {
  /** A key of `FORMULAS` in metrics.js. */
  formula: string;
  /** The formula's parameter: beta, or the number of rows a day. */
  factor: number;
  /** Its name inside a sentence, and as a heading. */
  name: string;
  short: string;
  help: string;
  colour: string;
  format: "rate" | "percent" | "count" | "amount";
  /** The value that fills a bar, or null for a cost, whose scale is each label's own. */
  full: number | null;
  over: "flag" | "review" | "band";
}

/** One of the large numbers above the sliders. */
interface Tile {
  title: string;
  help: string;
  mean: "macro" | "micro" | "sum" | "rows";
  /** An index into `Payload.measures`. */
  measure: number;
  /** For each side, a value that only the server can compute. It is null if there is none. */
  counted?: (number | null)[];
}

/** A label's counts at every stop of its slider. */
interface CountTable {
  stops: number[];
  /** By level, then side. */
  levels: { tp: number[]; fp: number[]; tn?: number[]; cost?: number[] }[][];
  /** If the scores are a few grades: the only stops that a slider visits, and each stop in words. */
  steps?: number[];
  words?: (string | null)[];
}

/** An entry in a menu of goals. `GoalForm` in goal_menu.py explains its fields. */
interface GoalForm {
  title: string;
  template: string;
  prompt: string;
  default: string;
  takes: "rate" | "number";
  scope: "each" | "all";
}

/** A goal as a menu shows it. `form` is the template of its entry, or null if it can only be typed. */
interface ChosenGoal {
  text: string;
  form: string | null;
  number: string;
  words: string;
  scope: GoalForm["scope"];
}

/** A tuning option. `OptionField` in options.py explains its fields. */
interface OptionField {
  name: string;
  label: string;
  kind: "switch" | "column" | "rate" | "whole number" | "review goal";
  value: boolean | string | ChosenGoal;
  help: string;
  columns: string[];
  blank: string;
  isSet: boolean;
}

/** What the last tuning gave. `Outcome` in outcome.py explains its fields. */
interface Outcome {
  estimates: { title: string; value: string; interval: string }[];
  caption: string;
  warning: string;
  error: string;
  unmet: {
    sentence: string;
    labels: { label: number; name: string; reach: string }[];
    ways_out: { key: string; title: string; help: string }[];
  } | null;
}

/** The curves of the label that the server knows to be chosen: its counts at each cut, and the areas under them. */
interface Curve {
  tp: number[];
  fp: number[];
  cuts: number[];
  rocAuc?: number | null;
  averagePrecision?: number | null;
  note: string;
}

interface SentLabel {
  label: number;
  name: string;
  shortName: string;
  /** Whether it has a threshold of its own, and so does not follow the global one. */
  own: boolean;
  locked: boolean;
  /** Its own goal, whose text is blank if it has none. */
  goal: ChosenGoal;
  /** By level. */
  thresholds: number[];
  words: (string | null | undefined)[];
  /** By level, then side. */
  counts: Counts[][];
  /** By side. */
  totals: Totals[];
  /** The cost that fills a bar. */
  full_bar_cost: number;
  band: number[] | null;
  shortfall: string | null;
  status: string | null;
  note: string | null;
  marks: [threshold: number, title: string][];
  /** Formulas that would mislead, because whether a row has truth depends on its score. */
  unsupported: string[];
  /** A `CountTable` as JSON, which is parsed only if the slider moves. */
  table: string;
  /** Only in a file of sliders: what its counts are of, and whether it differs from how the file opened. */
  rowsInWords?: string;
  canReset?: boolean;
}

/** A label as it stands in the browser, which may be ahead of what the server `sent`. */
interface LiveLabel extends SentLabel {
  sent: SentLabel;
  parsedTable?: CountTable;
}

/** Sums over labels of the terms that `termsOf` in live.js lists. */
interface LevelSums {
  now: number[];
  /** Over the labels that have their own threshold. */
  own: number[];
  /** Over the other labels, at each stop of the global slider. A file of sliders computes them when asked. */
  following: Pick<number[][], "at">;
}

interface Payload {
  /** Changes whenever other data is opened. */
  data_id: string;
  /** For each browser tab, the number of the last action that the server has done. */
  acknowledged: Record<string, number>;
  undo: string | null;
  redo: string | null;
  /** Why the last action was refused, if it was. */
  refusal: string | null;
  outcome: Outcome;
  canRestore: boolean;
  oneRow: boolean;
  listsRows: boolean;
  /** Whether the board is in a file of sliders, which has no Python to tune with. */
  isOffline?: boolean;
  unit: string;
  scored: boolean;
  hasNegatives: boolean;
  labels: number;
  skipsAbsentLabels: boolean;
  track: { raw: boolean; low: number; high: number; ticks: number[]; lowerIsPositive: boolean };
  menus: Record<"common" | "label" | "review", GoalForm[]>;
  goal: ChosenGoal;
  guarantee: { applies: boolean; subject: string; isPossible: boolean; isOn: boolean; confidence: string };
  /** How many labels have a goal of their own. */
  ownGoals: number;
  options: OptionField[];
  view: {
    search: string;
    order: string;
    orders: string[];
    page: number;
    size: number;
    found: number;
    unfolded: string[];
  };
  metrics: { offered: string[]; shown: string; asksVolume: boolean; volume: number | null };
  slices: { names: string[]; shown: number };
  /** The name of the threshold that labels follow: "global", or "overall" within a slice. */
  leader: string;
  measures: Measure[];
  bars: number[];
  lead: number;
  tiles: Tile[];
  /** What the tiles mean, if none of them is an average over the labels. */
  tilesCaption: string;
  average: { shown: string; help: Record<string, string> };
  curve: Curve | null;
  shared: { thresholds: number[]; stops: number[] };
  followers: number;
  sides: { totals: Totals; levels: LevelSums[] }[];
  unsupported: string[];
  rows: SentLabel[];
  listed: number[];
  chosen: number;
}

/** The name of an action of `Workspace.receive`, and its arguments. */
type Action = [name: string, ...values: unknown[]];
type NumberedAction = [number: number, ...action: Action];

interface ActionMessage {
  client: string;
  data_id: string;
  actions: NumberedAction[];
}

/** What a board tells its host each time that it draws. */
interface ChosenLabel {
  live: import("./live.js").LiveState;
  row: LiveLabel;
  act: (...action: Action) => void;
}

/** Puts a dot on a chart, or a vertical line if there is no y. A null x hides the marker. */
type PlaceMarker = (chart: string, level: number, x: number | null, y?: number) => void;

interface GlobalEventHandlersEventMap {
  "cutline-focus": CustomEvent<ChosenLabel>;
}

declare module "*.html" {
  const text: string;
  export default text;
}

declare module "*.css" {
  const text: string;
  export default text;
}
