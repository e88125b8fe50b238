// The thresholds and counts while the pointer moves. They are only looked up, in tables that the server sent.
// A "side" is the open file or the test file, and a null label is the global slider.

const FLAG_EVERYTHING = -1;

function nearest(stops, value) {
  let [low, high] = [0, stops.length - 1];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (stops[middle] <= value) low = middle;
    else high = middle;
  }
  return value - stops[low] <= stops[high] - value ? low : high;
}

function stepFrom(stops, value, steps) {
  const at = nearest(stops, value);
  const passed = Math.sign(stops[at] - value) === Math.sign(steps) ? Math.sign(steps) : 0;
  return stops[Math.max(0, Math.min(stops.length - 1, at + steps - passed))];
}

class Live {
  constructor(data) {
    this.data = data;
    this.chosen = data.chosen;
    this.shared = [...data.shared.thresholds];
    this.levels = this.shared.map((_, level) => level);
    const copy = (sent) => ({ ...sent, sent, thresholds: [...sent.thresholds], counts: [...sent.counts], words: [...sent.words] });
    this.rows = new Map(data.rows.map((sent) => [sent.label, copy(sent)]));
    this.hasMoved = false;
  }

  position(threshold) {
    const { raw, low, high } = this.data.track;
    const along = Math.max(0, Math.min(1, (threshold - low) / (high - low)));
    return raw ? along : (Math.asin(Math.sqrt(along)) * 2) / Math.PI;
  }

  threshold(position) {
    const { raw, low, high } = this.data.track;
    return raw ? low + (high - low) * position : Math.sin((position * Math.PI) / 2) ** 2;
  }

  isOnTheTrack(threshold) {
    return threshold >= this.data.track.low && threshold <= this.data.track.high;
  }

  flagsEverything(threshold) {
    return threshold === FLAG_EVERYTHING && !this.data.track.raw;
  }

  table(row) {
    return (row.parsed ??= JSON.parse(row.table));
  }

  thresholds(label) {
    return label === null ? this.shared : this.rows.get(label).thresholds;
  }

  stops(label) {
    if (label === null) return this.data.shared.stops;
    const { stops, steps } = this.table(this.rows.get(label));
    return steps ?? stops;
  }

  // One entry for each side.
  countsAt(row, level, threshold) {
    const { stops, levels } = this.table(row);
    const at = nearest(stops, threshold);
    return levels[level].map((side) => ({ tp: side.tp[at], fp: side.fp[at], tn: side.tn?.[at], cost: side.cost?.[at] ?? 0 }));
  }

  // The review cut never passes the one that flags: it stops there, or is pushed along.
  move(label, level, threshold) {
    const now = this.thresholds(label);
    const crosses = (flag, review) => (this.data.track.lowerIsPositive ? review < flag : review > flag);
    this.place(label, level, level === REVIEW && crosses(now[FLAG], threshold) ? this.reviewLimit(label) : threshold);
    if (level === FLAG && now.length > 1 && crosses(threshold, now[REVIEW])) this.place(label, REVIEW, threshold);
    this.chosen = label ?? this.chosen;
    this.hasMoved = true;
  }

  // The last stop on the review side of the threshold that flags, which need not be a stop itself.
  reviewLimit(label) {
    const [stops, flag] = [this.stops(label), this.thresholds(label)[FLAG]];
    return stops.includes(flag) ? flag : stepFrom(stops, flag, this.data.track.lowerIsPositive ? 1 : -1);
  }

  place(label, level, threshold) {
    if (label === null) this.shared[level] = threshold;
    else this.rows.get(label).own = true;
    for (const row of this.rows.values()) {
      if (label === null ? row.own : row.label !== label) continue;
      const { stops, words } = this.table(row);
      row.thresholds[level] = threshold;
      row.counts[level] = this.countsAt(row, level, threshold);
      row.words[level] = words?.[nearest(stops, threshold)];
    }
  }

  // What adds up over labels: TP, FP, the cost, a 1 for the mean, and then each measure.
  parts(counts, totals) {
    const counted = Number(!this.data.skipsAbsentLabels || totals.positives + counts.tp + counts.fp > 0);
    return [counts.tp, counts.fp, counts.cost, counted, ...this.data.measures.map((measure) => counted * figure(measure, counts, totals))];
  }

  // The server's sums over all labels, corrected for the labels that have moved here since.
  sums(side, level) {
    const { shared, sides } = this.data;
    const { now, own, following } = sides[side].levels[level];
    const sharedMoved = this.shared[level] !== shared.thresholds[level];
    const atStop = following[nearest(shared.stops, this.shared[level])];
    const sums = sharedMoved ? own.map((value, at) => value + atStop[at]) : [...now];
    for (const row of this.rows.values()) {
      const wasFollowing = sharedMoved && !row.sent.own;
      if (!row.own || (!wasFollowing && row.counts[level] === row.sent.counts[level])) continue;
      const counted = wasFollowing ? this.countsAt(row, level, this.shared[level]) : row.sent.counts[level];
      const before = this.parts(counted[side], row.totals[side]);
      this.parts(row.counts[level][side], row.totals[side]).forEach((value, at) => (sums[at] += value - before[at]));
    }
    return sums;
  }

  // A tile's figure, from the `sums` of each level.
  overall(tile, sums, side) {
    const measure = this.data.measures[tile.measure];
    return over(measure, (level) => {
      const [tp, fp, cost, labels, ...figures] = sums[level];
      if (tile.mean === "micro") return figure(measure, { tp, fp, cost }, this.data.sides[side].totals);
      return share(figures[tile.measure], tile.mean === "macro" ? labels : 1);
    });
  }

  ofRow(row, measure, side) {
    return over(measure, (level) => figure(measure, row.counts[level][side], row.totals[side]));
  }

  followers() {
    return this.data.followers - [...this.rows.values()].filter((row) => row.own && !row.sent.own).length;
  }
}
