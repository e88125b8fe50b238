"""Chooses thresholds for goals, and estimates what they will score on new rows. `tune.py` runs these steps in order.

1. What is asked: `goals`, `label_goals`, `request`, and `like` for tuning again like an earlier file.
2. The search, which `procedure` runs on `ranked_rows`:
   - `search` finds one cut for each label, from the observed counts or from `pooled_model`, a smooth model of them.
     `piecewise_model` serves a label that contradicts that model.
     `bins` groups the scores for both, and defines the words *step*, *objective* and *slopes*.
   - `constraints` moves a cut until it meets its constraints, and `guarantees` makes them hold on new rows.
   - `shared_threshold` finds one cut for all labels.
   - `joint` finds the cuts for a goal that holds for all labels together.
   - `slices` and `slice_model` find a cut for each slice, and `review` a lower cut for review.
3. The estimate for new rows: `held_out` gives the counts to expect, `estimates` adds intervals, and `expected` builds
   the result. All three use `metrics_at_cuts`.
4. What the thresholds file reports: `bands` (the thresholds that are about as good) and `findings`.
   `calibrating` stores the pooled model's curves there.

`current` is used after a tuning. It decides which results are still valid once a threshold has been moved by hand.
"""
