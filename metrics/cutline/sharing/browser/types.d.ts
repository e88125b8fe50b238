// The shape of the data inside a file of sliders, which sliders_data.py writes. Only the type checker reads this file.

/** What the file knows of a label, beyond its `SentLabel`. */
interface LabelFacts {
  /** By level, as the thresholds file writes them. */
  openingCuts: number[];
  /** What its counts are of, such as "weighted rows". */
  rowsInWords: string;
  areas: Pick<Curve, "rocAuc" | "averagePrecision">;
  /** The goals that it keeps once it has moved. With no goal, its threshold is recorded as fixed. */
  goalIfMoved: string | null;
  reviewGoalIfMoved: string | null;
  /** Whether its counts are those of independent, unweighted rows, none of which lacks truth. */
  countsEveryRowOnce: boolean;
}

interface SlidersData {
  /** The board at the opening thresholds, with the rows of all labels. */
  opening: Payload;
  /** By the entry of the "Show" menu. */
  layouts: Record<string, Pick<Payload, "measures" | "bars" | "lead"> & { tilesByAverage: Record<string, Tile[]> }>;
  labels: LabelFacts[];
  /** The cut of every stop, as the thresholds file writes it. */
  cuts: [threshold: number, cut: number][];
  curveNote: string;
  /** The text of the thresholds file at the opening thresholds. */
  thresholdsFile: string;
}

/** Where one handle rests, and what it counts there. */
interface Position {
  threshold: number;
  cut: number;
  /** By side. */
  counts: Counts[];
  words: string | null | undefined;
}

/** The keys of a thresholds file that a move affects. docs/thresholds-file.md describes them. */
interface ThresholdsDocument {
  labels: { name: string; tuned_on: Record<string, number | null>; calibration?: object }[];
  findings: { code: string; labels: string[] }[];
  tuning: { workspace: object };
  data: object;
}
